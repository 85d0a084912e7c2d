"""A fit as a document: the equation, how it was fitted, the coefficients and the statistics."""

from collections.abc import Iterator

from regfit.design.terms import Factor
from regfit.errors import counted, listing
from regfit.models.grouped import GroupedFit
from regfit.models.model import Model
from regfit.models.results import Fit
from regfit.report import sections
from regfit.report.document import Grid, Section, Sentence, grid, prose
from regfit.report.text import DEFAULT_DIGITS, NOTHING, digits_to_resolve, number, p_value

EQUATION_TERMS = 12  # a longer equation would only repeat the table


def narrate(result: Fit | GroupedFit, digits: int | None) -> Iterator[Section]:
    if isinstance(result, GroupedFit):
        yield from _groups(result, digits)
        return
    if result.selection:
        yield from sections.selection(result.selection, digits or DEFAULT_DIGITS)
    yield [_equation(result, digits), *_description(result, counted(result.n, "row"))]
    yield [_coefficients(result, digits)]
    yield [_statistics(result, digits or DEFAULT_DIGITS)]
    yield from _extras(result, digits or DEFAULT_DIGITS)


def _extras(fit: Fit, digits: int) -> Iterator[Section]:
    if fit.method.link in ("logit", "log") and len(fit.coefficients) > fit.model.formula.intercept:
        yield [sections.ratios(fit, digits)]
    if fit.method.name == "bayes":
        yield sections.priors(fit, digits)
    if fit.penalty:
        yield sections.penalty(fit.penalty, digits)
    if fit.anova is not None:
        yield from sections.anova(fit, digits)
    if fit.diagnostics:
        yield from sections.diagnostics(fit, fit.diagnostics, digits)


def mean_label(model: Model) -> str:
    """What the fitted values are values of."""
    response = model.formula.response
    if trials := model.formula.roles.get("trials"):
        return f"{response.label} / {trials.label}"
    return (
        f"P({response.name} = {model.outcomes[1]})"
        if model.outcomes and isinstance(response, Factor)
        else response.label
    )


def _left_side(fit: Fit) -> str:
    link = fit.method.link
    return mean_label(fit.model) if link in (None, "identity") else f"{link}({mean_label(fit.model)})"


def _equation(fit: Fit, digits: int | None) -> Sentence:
    # Terms that cancel, as powers of a year do, need more digits for the sum to come out right.
    cancelling = (
        digits_to_resolve(fit.coefficients[0].estimate, fit.statistics.sigma) if fit.coefficients else 0
    )
    least = cancelling + 1 if cancelling > DEFAULT_DIGITS and fit.model.formula.intercept else DEFAULT_DIGITS
    phrases: list[str] = []
    for i, row in enumerate(fit.coefficients):
        if row.estimate or (i == 0 and fit.model.formula.intercept):
            value = row.estimate or 0.0
            sign = ("− " if value < 0 else "+ ") if phrases else "−" * (value < 0)
            size = number(abs(value), digits or max(least, digits_to_resolve(value, row.std_error)))
            phrases.append(sign + size + ("" if i == 0 and fit.model.formula.intercept else f" × {row.term}"))
    if len(phrases) > EQUATION_TERMS:
        phrases = [*phrases[:4], f"+ {len(phrases) - 4:,} more terms"]
    if offset := fit.model.formula.roles.get("offset"):
        phrases.append(f"+ {offset.label}")
    return Sentence([f"{_left_side(fit)} =", *(phrases or ["0"])], "bold")


def _description(fit: Fit, size: str) -> list[Sentence]:
    method, roles = fit.method, fit.model.formula.roles
    name = "Bayesian linear regression" if method.name == "bayes" else method.name.capitalize()
    parts = [f"{name} regression, {method.link} link" if method.link else name, size]
    parts += [f"{role} {roles[role].label}" for role in ("weights", "frequency") if role in roles]
    if method.standard_errors:
        kind = {"cluster": "cluster-robust CR2", "cluster hc1": "cluster-robust CR1"}.get(
            method.standard_errors, method.standard_errors.upper()
        )
        parts.append(
            f"{kind} standard errors" + (f" ({method.clusters:,} clusters)" if method.clusters else "")
        )
    text = ", ".join(parts) + "."
    if method.baselines:
        text += f" Baseline: {listing(f'{factor} = {level}' for factor, level in method.baselines.items())}."
    return [prose(text, "dim")]


def _coefficients(fit: Fit, digits: int | None) -> Grid:
    rows, method, few = fit.coefficients, fit.method, digits or DEFAULT_DIGITS

    def resolved(field: str) -> list[str]:
        return [
            number(getattr(row, field), digits or digits_to_resolve(row.estimate, row.std_error))
            for row in rows
        ]

    is_bayes = method.name == "bayes"
    columns = {"term": [row.term for row in rows], "mean" if is_bayes else "estimate": resolved("estimate")}
    if method.level:
        columns["SD" if is_bayes else "SE"] = [number(row.std_error, few) for row in rows]
        if method.standard_errors == "cluster":
            columns["df"] = [sections.degrees(row.df) for row in rows]
        if method.test:
            columns[method.test] = [sections.fixed(row.statistic, 2) for row in rows]
            columns["p"] = [p_value(row.p_value, few) for row in rows]
        columns |= {f"{100 * method.level:g}% {end}": resolved(end) for end in ("lower", "upper")}
    if is_bayes:
        columns["P(>0)"] = [sections.probability(row.probability_positive) for row in rows]
    return grid("", columns)


def _near_one(value: float | None, digits: int) -> str:
    """A standard curve's 0.99996 must not read as 1.000."""
    return number(
        value,
        digits + digits_to_resolve(value, 1 - abs(value or 0)) - DEFAULT_DIGITS
        if value and abs(value) < 1
        else digits,
    )


def _statistics(fit: Fit, digits: int) -> Sentence:
    s = fit.statistics
    phrases = []
    label = "R²" if fit.model.formula.intercept else "uncentred R²"
    for name, value in ((label, s.r_squared), (f"adjusted {label}", s.adj_r_squared), ("r", s.r)):
        phrases += [f"{name} = {_near_one(value, digits)}"] * (value is not None)
    on_df = "" if s.df_residual is None else f" on {s.df_residual:,} df"
    if s.sigma is not None:
        interval = (
            f" ({number(s.sigma_lower, digits)} to {number(s.sigma_upper, digits)})" if s.sigma_upper else ""
        )
        phrases.append(f"σ = {number(s.sigma, digits)}{on_df}{interval}")
    if s.f_statistic is not None and s.f_df:
        phrases.append(
            f"F({s.f_df[0]}, {sections.degrees(s.f_df[1])}) = {number(s.f_statistic, digits)}, "
            f"{sections.p_phrase(s.f_p_value, digits)}"
        )
    if s.deviance is not None:
        phrases += [
            f"deviance = {number(s.deviance, digits)}{on_df}",
            f"null deviance = {number(s.null_deviance, digits)}",
        ]
        phrases += [f"dispersion = {number(s.dispersion, digits)}"] * (fit.method.name == "gamma")
    phrases += [
        f"{name} = {sections.fixed(value, 2)}"
        for name, value in (("AIC", s.aic), ("BIC", s.bic))
        if value is not None
    ]
    return Sentence(phrases, gap="   ")


def _groups(result: GroupedFit, digits: int | None) -> Iterator[Section]:
    fits = result.groups.fits()
    first, few = next(iter(fits.values())), digits or DEFAULT_DIGITS
    terms = " + ".join(term.label for term in first.model.formula.terms) or "1"
    method = first.method._replace(clusters=None)
    if any(fit.method.baselines != method.baselines for fit in fits.values()):
        method = method._replace(
            baselines=dict.fromkeys(method.baselines or (), "the first level in each group")
        )
    yield [
        prose(f"{_left_side(first)} against {terms}, by {result.by}", "bold"),
        *_description(first._replace(method=method), counted(len(result.groups), "group")),
    ]
    rows = [{row.term: row for row in fit.coefficients} for fit in fits.values()]
    headers, columns = [result.by, "n"], [list(fits), [str(fit.n) for fit in fits.values()]]
    for term in dict.fromkeys(term for own in rows for term in own):
        cells = [own.get(term) for own in rows]
        headers += [term, "SD" if method.name == "bayes" else "SE"][: 1 + bool(method.level)]
        columns.append([number(row.estimate, few) if row else NOTHING for row in cells])
        if method.level:
            columns.append([number(row.std_error, few) if row else NOTHING for row in cells])
    for header, field in (("R²", "r_squared"), ("σ", "sigma"), ("deviance", "deviance")):
        if getattr(first.statistics, field) is not None:
            headers.append(header if header != "R²" or first.model.formula.intercept else "uncentred R²")
            columns.append([number(getattr(fit.statistics, field), few) for fit in fits.values()])
    if first.penalty:
        headers.append("λ")
        columns.append([number(fit.penalty.lambda_, few) for fit in fits.values() if fit.penalty])
    yield [Grid("", headers, columns, [i > 0 for i in range(len(headers))])]
    if failures := result.groups.failures():
        yield [
            prose("Not fitted", "bold"),
            *(prose(f"{result.by} = {name}: {why}") for name, why in failures.items()),
        ]
    for name, fit in fits.items():
        if fit.anova is not None or fit.diagnostics:
            yield [prose(f"{result.by} = {name}", "bold")]
            yield from _extras(fit, few)
