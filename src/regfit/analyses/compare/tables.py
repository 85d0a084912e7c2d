"""How means and comparisons are shown."""

from collections.abc import Iterator, Sequence
from typing import Any

from regfit.inference.estimates import interval_columns, test_name
from regfit.inference.fitted import Fitted
from regfit.results.document import Section, prose
from regfit.results.fit import Fit
from regfit.results.table import Column, ResultTable

LONG_TABLE = 28  # comparisons: past this the letters say it better
_METHODS = ("Tukey's method", "Dunnett's method")
_UNPOOLED_METHODS = ("the Games-Howell method", "Dunnett's method for unequal SDs")


def _df_column(fitted: Fitted) -> list[Column]:
    return (
        [Column("df", "df", "df")] if fitted.estimates and fitted.estimates.covariance.has_separate_df else []
    )


def _names(headings: Sequence[str]) -> list[Column]:
    return [
        *([Column("within", headings[1], "text")] if all(headings) else []),
        Column("level", headings[0] or headings[1], "text"),
    ]


def shown_means(table: ResultTable, headings: Sequence[str], title: str, fitted: Fitted) -> ResultTable:
    numbers = [
        Column("n", "n", "count"),
        Column("estimate", "estimate", "resolved"),
        Column("std_error", "SE"),
    ]
    marks = [Column("letters", "letters", "text")] if any(table.data["letters"]) else []
    return table.shown_as(
        *_names(headings),
        *numbers,
        *_df_column(fitted),
        *interval_columns(fitted.model.level),
        *marks,
        title=title,
    )


def shown_pairs(
    table: ResultTable, headings: Sequence[str], measure: str, control: int | None, fitted: Fitted
) -> ResultTable:
    assert fitted.estimates is not None
    covariance = fitted.estimates.covariance
    tests = [Column("statistic", test_name(covariance), "fixed"), Column("p_value", "adjusted p", "p")]
    of_all_pairs, with_control = _UNPOOLED_METHODS if covariance.is_unpooled else _METHODS
    title = f"Comparisons, adjusted by {of_all_pairs if control is None else with_control}"
    return table.shown_as(
        *_names(headings),
        Column("versus", "versus", "text"),
        Column("estimate", measure, "resolved"),
        Column("std_error", "SE"),
        *_df_column(fitted),
        *(tests if covariance.has_tests else []),
        *interval_columns(fitted.model.level),
        title=title if covariance.has_tests else "Comparisons, with posterior intervals",
    )


def tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    means: Any = fit.means
    has_letters = bool(means) and any(means.data["letters"])
    if means:
        key = prose(f"Levels that share a letter do not differ at p < {1 - fit.method.level:.2g}.", "dim")
        yield [means.grid(digits), *([key] if has_letters else [])]
    if not fit.comparisons:
        return
    if has_letters and len(fit.comparisons) > LONG_TABLE:
        differing = sum(
            (row.p_value or 0) < 1 - fit.method.level for row in fit.comparisons if row.p_value is not None
        )
        yield [
            prose(
                f"{differing:,} of {len(fit.comparisons):,} pairs differ, "
                f"{fit.comparisons.title.replace('Comparisons, adjusted ', '')}. "
                "--show comparisons lists them all."
            )
        ]
    else:
        yield [fit.comparisons.grid(digits)]
