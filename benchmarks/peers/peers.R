# Rscript peers.R TASK FILE. Prints one number that regfit's answer is checked against.
arguments <- commandArgs(trailingOnly = TRUE)
path <- arguments[2]

fast_read <- function() data.table::fread(path, nThread = parallel::detectCores())
predictors <- function(data) grep("^x", names(data), value = TRUE)
formula_of <- function(data, rest = "") as.formula(paste("y ~", paste(predictors(data), collapse = "+"), rest))
with_fixest <- function(fitter, rest = "", column = 1, ...) {
  data <- fast_read()
  fit <- fitter(formula_of(data, rest), data = data, nthreads = parallel::detectCores(), ...)
  fixest::coeftable(fit)["x1", column]
}
with_lme4 <- function(rest) {
  data <- fast_read()
  lme4::fixef(lme4::lmer(formula_of(data, rest), data))[["x1"]]
}
with_leaps <- function(method) {
  data <- read.csv(path)
  found <- summary(leaps::regsubsets(as.matrix(data[-1]), data$y, nvmax = ncol(data) - 1, method = method, really.big = TRUE))
  n <- nrow(data)
  rss <- c(sum((data$y - mean(data$y))^2), found$rss)
  aic <- n * (log(2 * pi * rss / n) + 1) + 2 * (seq_along(rss) + 1)
  # Backward search stops at the first drop that does not help.
  if (method == "backward") aic[max(which(c(TRUE, diff(aic) < 0)))] else min(aic)
}

answer <- switch(arguments[1],
  lm = coef(summary(lm(y ~ ., read.csv(path))))["x1", 1],
  feols = with_fixest(fixest::feols),
  factor = with_fixest(fixest::feols, "+ g"),
  absorbed = with_fixest(fixest::feols, "| g"),
  clustered = with_fixest(fixest::feols, "| g", cluster = ~g),
  hc3 = with_fixest(fixest::feols, column = 2, vcov = "hc3"),
  logistic = with_fixest(fixest::feglm, family = binomial()),
  negative_binomial = with_fixest(fixest::fenegbin),
  plot = {
    fit <- lm(y ~ x1, data <- read.csv(path))
    png(tempfile(), 1417, 1004, res = 300)
    plot(y ~ x1, data)
    abline(fit)
    dev.off()
    coef(fit)[["x1"]]
  },
  binomial_groups = {
    library(data.table)
    fits <- suppressWarnings(fast_read()[, as.list(glm.fit(cbind(1, x1), y, family = binomial())$coefficients), keyby = g])
    fwrite(fits, tempfile())
    fits[[3]][1]
  },
  tukey_groups = {
    library(data.table)
    fits <- fast_read()[, as.data.table(TukeyHSD(aov(y ~ factor(trt)))[[1]]), keyby = g]
    fwrite(fits, tempfile())
    fits$diff[1]
  },
  nls = {
    data <- read.csv(path)
    start <- list(bottom = min(data$y), top = max(data$y), ec50 = 3, hill = 1)
    coef(summary(nls(y ~ bottom + (top - bottom) / (1 + (x1 / ec50)^hill), data, start, algorithm = "port", lower = c(-Inf, -Inf, 1e-3, 0.01))))["ec50", 1]
  },
  nested = with_lme4("+ (1 | g)"),
  crossed = with_lme4("+ (1 | g) + (1 | h)"),
  slopes = with_lme4("+ (x1 | g)"),
  counts = glmmTMB::fixef(glmmTMB::glmmTMB(y ~ x1 + (1 | g), fast_read(), family = poisson))$cond[["x1"]],
  runs = {
    fit <- nlme::nlme(y ~ bottom + (top - bottom) / (1 + (x1 / exp(place))^hill), read.csv(path),
      fixed = bottom + top + place + hill ~ 1, random = top + place ~ 1 | g, start = c(5, 100, log(2), 1))
    exp(nlme::fixef(fit)[["place"]])
  },
  responses = {
    data <- as.matrix(fast_read())
    slopes <- .lm.fit(cbind(1, data[, 1]), data[, -1])$coefficients
    data.table::fwrite(data.table::as.data.table(t(slopes)), tempfile())
    slopes[2, 1]
  },
  subsets = with_leaps("exhaustive"),
  backward = with_leaps("backward"),
  groups = {
    library(data.table)
    fits <- fast_read()[, as.list(.lm.fit(cbind(1, x1, x2, x3), y)$coefficients), keyby = g]
    fwrite(fits, tempfile())
    fits[[3]][1]
  },
  predict = {
    data <- fast_read()
    bands <- predict(readRDS(paste0(path, ".rds")), data, interval = "prediction")
    data.table::fwrite(cbind(data, bands), tempfile(), nThread = parallel::detectCores())
    bands[1, 3]
  },
  save = {
    saveRDS(lm(y ~ ., read.csv(arguments[3])), paste0(path, ".rds"))
    0
  },
  glmnet = {
    data <- fast_read()
    min(glmnet::cv.glmnet(as.matrix(data[, -1]), data$y)$cvm)
  }
)
cat(format(answer, digits = 15), "\n")
