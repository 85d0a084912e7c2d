# Reads lines of FILE, KIND and random terms. Prints each fit's log-likelihood, and 1 if it failed or warned.
fit <- function(data, kind, terms) {
  if (kind == "4pl") {
    varying <- if (grepl("top", terms)) top + place ~ 1 | g else place ~ 1 | g
    return(nlme::nlme(y ~ bottom + (top - bottom) / (1 + (x / exp(place))^hill), data,
      fixed = bottom + top + place + hill ~ 1, random = varying, start = c(5, 100, log(5), 1), method = "REML"))
  }
  formula <- as.formula(paste(if (kind == "binomial") "cbind(y, n - y)" else "y", "~ x +", terms))
  if (kind == "normal") lme4::lmer(formula, data) else lme4::glmer(formula, data, family = kind)
}

for (call in strsplit(readLines("stdin"), "\t")) {
  complained <- 0
  note <- function(condition) {
    complained <<- 1
    invokeRestart("muffleWarning")
  }
  value <- tryCatch(
    withCallingHandlers(suppressMessages(logLik(fit(read.csv(call[1]), call[2], call[3]))), warning = note),
    error = function(condition) NaN
  )
  cat(format(as.numeric(value), digits = 15), max(complained, is.nan(value)), "\n")
}
