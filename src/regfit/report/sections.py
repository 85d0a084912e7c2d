"""The parts of a document that options add."""

from collections.abc import Iterator

from regfit.errors import listing
from regfit.models.results import Diagnostics, Fit, Penalty, Selection, Subset, Validation
from regfit.report.document import Grid, Section, Sentence, grid, prose
from regfit.report.text import NOTHING, number, p_value

CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Cp", "ebic": "EBIC"}
LONG_LIST = 50  # characters of terms past which runners-up are shown as changes to the best


def fixed(value: float | None, decimals: int, sign: str = "") -> str:
    if value is None:
        return NOTHING
    return f"{value:{sign}z.{decimals}f}" if abs(value) < 1e9 else f"{value:{sign}.3e}"


def degrees(value: float | None) -> str:
    """Of freedom: whole, unless they are an approximation."""
    return fixed(value, 1).removesuffix(".0")


def p_phrase(value: float | None, digits: int) -> str:
    return f"p = {p_value(value, digits)}".replace("= <", "< ")


def probability(value: float | None) -> str:
    return ">0.999" if (value or 0) > 0.999 else "<0.001" if (value or 0) < 0.001 else fixed(value, 3)


def ratios(fit: Fit, digits: int) -> Grid:
    rows, level = fit.coefficients[fit.model.formula.intercept :], f"{100 * (fit.method.level or 0):g}%"
    name = {"binomial": "odds ratio", "poisson": "rate ratio"}.get(fit.method.name, "ratio of means")
    return grid(
        "",
        {
            "term": [row.term for row in rows],
            name: [number(row.ratio, digits) for row in rows],
            f"{level} lower": [number(row.ratio_lower, digits) for row in rows],
            f"{level} upper": [number(row.ratio_upper, digits) for row in rows],
        },
    )


def priors(fit: Fit, digits: int) -> Section:
    rows = fit.coefficients[fit.model.formula.intercept :]
    columns = {
        "term": [row.term for row in rows],
        "mean": [number(row.prior_mean, digits) for row in rows],
        "SD": [number(row.prior_sd, digits) for row in rows],
    }
    flat = "The intercept's prior is flat. " * fit.model.formula.intercept
    return [
        grid("Normal priors", columns),
        prose(f"{flat}σ's is exponential with mean {number(fit.method.sigma_prior_mean, digits)}."),
    ]


def penalty(found: Penalty, digits: int) -> Section:
    how = {"auto": " (least held-out error)", "1se": " (largest within one SE of the least error)"}
    phrases = [f"λ = {number(found.lambda_, digits)}{how.get(found.chosen_by or '', '')}"]
    phrases += [f"L1 ratio = {found.l1_ratio:g}"] * (0 < found.l1_ratio < 1)
    phrases.append("on standardised columns" if found.standardized else "on raw columns")
    if found.folds:
        phrases.append(
            f"held-out mean squared error = {number(found.cv_error, digits)} ({found.folds} folds)"
        )
    entries = [entry for entry in found.entry_order if entry.lambda_ >= found.lambda_]
    if not entries:
        return [Sentence(phrases, gap="   ")]
    columns = {
        "term": [entry.term for entry in entries],
        "enters by λ": [number(entry.lambda_, digits) for entry in entries],
    }
    return [Sentence(phrases, gap="   "), Sentence([""]), grid("Order of entry", columns)]


def anova(fit: Fit, digits: int) -> Iterator[Section]:
    rows, is_robust = fit.anova or [], bool(fit.method.standard_errors)
    columns = {"term": [row.term for row in rows], "df": [str(row.df) for row in rows]}
    if is_robust:
        columns["denominator df"] = [degrees(row.df_denominator) for row in rows]
    for header, field in (("sum of squares", "sum_of_squares"), ("F", "f_statistic"), ("χ²", "chi_squared")):
        if any(getattr(row, field) is not None for row in rows):
            columns[header] = [number(getattr(row, field), digits) for row in rows]
    columns["p"] = [p_value(row.p_value, digits) for row in rows]
    kind = "robust Wald" if is_robust else "likelihood-ratio" if fit.method.link else "F"
    yield [grid(f"Type II {kind} tests", columns)]
    if fit.variation:
        columns = {
            "variation": [row.source for row in fit.variation],
            "df": [str(row.df) for row in fit.variation],
            "sum of squares": [number(row.sum_of_squares, digits) for row in fit.variation],
        }
        yield [grid("", columns)]


def diagnostics(fit: Fit, found: Diagnostics, digits: int) -> Iterator[Section]:
    yield [prose("Diagnostics", "bold"), *map(prose, found.findings)]
    values = {"Durbin-Watson": found.durbin_watson, "PRESS": found.press}
    phrases = [f"{name} = {number(value, digits)}" for name, value in values.items() if value is not None]
    for name, test in (
        ("Breusch-Pagan χ²", found.breusch_pagan),
        ("lack of fit F", found.lack_of_fit),
        ("RESET F", found.reset),
    ):
        if test:
            phrases.append(f"{name} = {number(test.statistic, digits)}, {p_phrase(test.p_value, digits)}")
    yield [Sentence(phrases, gap="   ")]
    if len(rows := [row for row in fit.coefficients if row.vif is not None]) > 1:
        yield [grid("", {"term": [row.term for row in rows], "VIF": [fixed(row.vif, 2) for row in rows]})]
    if found.influential:
        columns = {
            "influential row": [
                f"{row.file + ', ' if row.file else ''}line {row.line}" for row in found.influential
            ],
            "Cook's distance": [number(row.cooks_distance, digits) for row in found.influential],
            "leverage": [number(row.leverage, digits) for row in found.influential],
        }
        yield [grid("", columns)]


def selection(found: Selection, digits: int) -> Iterator[Section]:
    name = CRITERIA[found.criterion]
    title = f"{found.method.capitalize()} selection by {name}"
    if found.trace:
        values = [step.value if step.value < float("inf") else None for step in found.trace]
        changes = [
            None if a is None or b is None else b - a for a, b in zip([None, *values], values, strict=False)
        ]
        start = "every candidate" if found.method == "backward" else "the smallest model"
        columns = {
            "step": [step.action for step in found.trace],
            "term": [step.term or start for step in found.trace],
            name: [fixed(value, 2) for value in values],
            "change": ["" if change is None else fixed(change, 2, "+") for change in changes],
        }
        yield [grid(title, columns, text=(0, 1))]
    else:
        status = (
            "proven optimal"
            if found.proven_optimal
            else f"best found, within {fixed(found.gap, 2)} of optimal"
        )
        yield [_subsets(f"{title}: {status}", found.best, found, name)]
    if found.each_size:
        yield [_subsets("The best of each size", found.each_size, found, name)]
    if found.cross_validation:
        yield _validation(found.cross_validation, digits)


def _subsets(title: str, subsets: list[Subset], found: Selection, criterion: str) -> Grid:
    def as_changes(subset: Subset) -> str:
        changes = [f"+{term}" for term in subset.terms if term not in found.selected]
        return (
            " ".join(changes + [f"−{term}" for term in found.selected if term not in subset.terms])
            or "the model below"
        )

    names = [", ".join(subset.terms) or "(no terms)" for subset in subsets]
    is_long = max(map(len, names)) > LONG_LIST
    columns = {
        criterion: [fixed(subset.value, 2) for subset in subsets],
        "behind": [fixed(subset.value - found.value, 2) for subset in subsets],
        "size": [str(len(subset.terms)) for subset in subsets],
        "change from the best" if is_long else "terms": list(map(as_changes, subsets)) if is_long else names,
    }
    return grid(title, columns, text=(3,))


def _validation(found: Validation, digits: int) -> Section:
    chosen = [each for each in found.chosen if each.share]
    never = [each.term for each in found.chosen if not each.share]
    phrases = [
        f"held-out mean squared error = {number(found.cv_error, digits)}",
        f"held-out R² = {number(found.r_squared, digits)}",
    ]
    columns = {"term": [each.term for each in chosen], "chosen in": [f"{each.share:.0%}" for each in chosen]}
    return [
        grid(f"The whole search repeated in {found.folds} folds", columns),
        *([prose(f"Never chosen: {listing(never)}.")] if never else []),
        Sentence(phrases, gap="   "),
    ]
