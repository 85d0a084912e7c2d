"""--random: what it says varies, and what the design and the data add where it does not say."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from regfit.errors import UsageError, quoted
from regfit.fitting.parts import Fitting, Mean, Optimum, Scatter, ScatterChoice, Unidentified, Varying
from regfit.fitting.scatter.default import overdispersion
from regfit.fitting.scatter.random.design import units_within, varying_within
from regfit.fitting.scatter.random.effects import RandomEffects
from regfit.fitting.scatter.random.groups import Grouping
from regfit.formula.parser import parse_label, parse_terms
from regfit.formula.rows import EachRow, Label, Rows
from regfit.formula.scanner import split_outside_brackets
from regfit.formula.terms import Term
from regfit.numerics.distributions import chi_squared_tail
from regfit.read.cells.columns import Columns
lazy from regfit.fitting.scatter.noise import Noise
lazy from regfit.fitting.scatter.random.screen import variance_scores

_ALARM = 0.1  # for a slope that no conclusion rests on
_MOST_VARYING = 6  # by one factor, unless they are named
_EACH_ROW = Label.of([EachRow.KEY])


class _Addition(NamedTuple):
    label: Label
    varying: Varying | None  # None for the factor itself


def _named(texts: Sequence[str], columns: Columns) -> dict[Label, list[str] | None]:
    """Each factor, with the names before its bar if it has one. lme4's brackets may stay."""
    found: dict[Label, list[str] | None] = {}
    for text in texts:
        plain = text.replace("｜", "|").strip()
        is_bracketed = "|" in plain and plain.startswith("(") and plain.endswith(")")
        for piece in (
            [each[1:-1] for each in split_outside_brackets(plain, ",+")] if is_bracketed else [plain]
        ):
            left, bar, right = ("", "", text) if text in columns else piece.rpartition("|")
            names = split_outside_brackets(left, ",+") if bar else None
            if names is not None and ("|" in left or not left.strip() or {"0", "-1"} & set(names)):
                raise UsageError(
                    f"--random {quoted(text)}: write the slopes, or 1, then one bar and the factor, as in "
                    "'day|plant'. The intercept always varies, and is correlated with them."
                )
            found |= dict.fromkeys(_labels(right.strip() if bar else right, columns), names)
    return found


def _labels(text: str, columns: Columns) -> Iterator[Label]:
    for crossed in [text] if text in columns else split_outside_brackets(text, ",+"):
        nested = [crossed] if crossed in columns else split_outside_brackets(crossed, "/")
        yield from map(Label.of, accumulate(parse_label(each, columns).parts for each in nested))


def _noise_in(scatter: Scatter) -> Noise | None:
    return scatter if isinstance(scatter, Noise) else None


class RandomChoice(ScatterChoice):
    moves_estimates = True

    def __init__(
        self,
        texts: Sequence[str],
        columns: Columns,
        within: Scatter | None,
        may_add_rows: bool,
        is_compared: bool,
    ) -> None:
        """`within` is what --scatter names. `may_add_rows` says that a variance for each row could be
        needed."""
        self._named = _named(texts, columns)
        self._columns = columns
        self._is_compared = is_compared
        self._noise = _noise_in(within) if within else None
        self._has_rows = bool(within and within.name == "extra")
        self._may_add_rows = may_add_rows and not within
        self.labels = {
            **{f"random {i}": label for i, label in enumerate(self._named)},
            **(within.labels if within else {}),
            **({"each row": _EACH_ROW} if self._has_rows or self._may_add_rows else {}),
        }

    def needs_term(self, term: Term) -> bool:
        names = (name for names in self._named.values() for name in names or ())
        return any(
            term.identity == each.identity for name in names for each in parse_terms(name, self._columns)
        )

    def settled(self, mean: Mean, fit: Fitting) -> Optimum:
        is_textbook = not self._noise and all(names == ["1"] for names in self._named.values())

        def fit_with(additions: Sequence[_Addition]) -> Optimum:
            return fit(RandomEffects(self._groupings(mean, additions), self._noise, is_textbook))

        needed, optional = self._from_design(mean)
        needed += [_Addition(_EACH_ROW, None)] * self._has_rows
        try:
            kept, best = needed, fit_with(needed)
        except Unidentified:  # then as many of them as the rows can tell apart
            kept, best = [], fit_with([])
            for addition in needed:
                if trial := _if_identified(fit_with, kept, addition):
                    kept, best = [*kept, addition], trial
        for addition in _most_promising(mean, best, optional):
            if (trial := _if_identified(fit_with, kept, addition)) and _p_value(best, trial) < _ALARM:
                kept, best = [*kept, addition], trial
        if self._may_add_rows and not best.family.has_parameters and _is_overdispersed(mean, best):
            return _if_identified(fit_with, kept, _Addition(_EACH_ROW, None)) or best
        return best

    def _from_design(self, mean: Mean) -> tuple[list[_Addition], list[_Addition]]:
        """What the conclusions rest on, and what else might vary."""
        open_labels = [label for label, names in self._named.items() if names is None]
        units: list[Label] = []
        for label in open_labels:
            units += list(units_within(mean.sample, label, [*self._named, *units]))
        needed = [_Addition(unit, None) for unit in units]
        optional = []
        candidates = mean.may_vary()
        for label in open_labels + units:
            found = varying_within(mean.sample, label, candidates)
            is_alone = not self._is_compared and len({each.along for each in found}) == 1
            tested = [each for i, each in enumerate(found) if each.is_tested or (is_alone and i == 0)]
            needed += [_Addition(label, each.varying) for each in tested[:_MOST_VARYING]]
            optional += [
                _Addition(label, each.varying) for each in found if each not in tested[:_MOST_VARYING]
            ]
        return needed, optional

    def _groupings(self, mean: Mean, additions: Sequence[_Addition]) -> list[Grouping]:
        groupings = []
        for label in dict.fromkeys([*self._named, *(addition.label for addition in additions)]):
            added = [each.varying for each in additions if each.label == label and each.varying]
            groupings.append(Grouping(label, mean.varying_by(self._named.get(label) or [], added)))
        return groupings


def _most_promising(mean: Mean, optimum: Optimum, optional: Sequence[_Addition]) -> Iterator[_Addition]:
    """No more slopes are tried than may vary. Among hundreds, some would pass the test by chance."""
    for label in dict.fromkeys(addition.label for addition in optional):
        slopes = [each.varying for each in optional if each.label == label and each.varying]
        if len(slopes) > _MOST_VARYING:
            highest = variance_scores(mean, optimum, label, slopes).argsort()[-_MOST_VARYING:]
            slopes = [slopes[i] for i in sorted(highest)]
        yield from (_Addition(label, slope) for slope in slopes)


def _if_identified(
    fit_with: Callable[[Sequence[_Addition]], Optimum], kept: Sequence[_Addition], addition: _Addition
) -> Optimum | None:
    if sum(each.label == addition.label and each.varying is not None for each in kept) >= _MOST_VARYING:
        return None
    try:
        return fit_with([*kept, addition])
    except Unidentified:
        return None


def _p_value(smaller: Optimum, larger: Optimum) -> float:
    small, large = smaller.likelihood, larger.likelihood
    df = max(large.other_parameters - small.other_parameters, 1)
    return chi_squared_tail(max(2 * (large.log - small.log), 0.0), df)


def _is_overdispersed(mean: Mean, optimum: Optimum) -> bool:
    """By Pearson's χ² about each row's own levels."""
    solved = optimum.spread.solved

    def squares(rows: Rows) -> float:
        residuals = solved.residuals(rows)
        return float(residuals.weights @ residuals.values**2)

    pearson = sum(mean.sample.rows.map(squares, solved.width))
    return overdispersion(pearson, solved.n - solved.rank - optimum.idle_df) is not None
