"""Cross-validation of any fit: how well it predicts rows that it was not fitted on."""

from collections.abc import Iterator

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.formula.roles import role_or
from regfit.formula.rows import Rows
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.prediction.fitted_rows import predicted_means
from regfit.results.document import Section, Sentence
from regfit.results.fit import Fit
from regfit.results.styles import phrases
from regfit.results.table import plain, record
from regfit.runtime import progress
from regfit.sample.folds import Folds
from regfit.sample.replay import Replay
from regfit.sample.sample import Sample
from regfit.settings import Folding

_BLOCK_ROWS = 1 << 15


def run(fitted: Fitted, refit: Refit, settings: Folding) -> Finding:
    try:
        count, error, total = (fitted.held_out and fitted.held_out()) or _by_refitting(
            fitted, refit, settings
        )
    except DataError as fault:
        raise DataError(f"with a fold held out (--folds), {fault}") from fault
    found = {"folds": count, "cv_error": plain(error), "r_squared": plain(1 - np.divide(error, total))}
    return Finding({"cross_validation": record(found)}, _tell)


def _by_refitting(fitted: Fitted, refit: Refit, settings: Folding) -> tuple[int, float, float]:
    formula, replay = fitted.sample.formula, fitted.sample.rows
    folds = Folds(replay, formula, settings)

    def rows_of(fold: int, are_held_out: bool) -> Iterator[Rows]:
        for rows, numbers in folds.numbered(_BLOCK_ROWS):
            if (which := (numbers == fold) == are_held_out).any():
                yield rows.take(which)

    def weights(rows: Rows) -> Array:
        return np.asarray(
            np.prod(
                [role_or(rows, formula, name, 1.0) for name in ("weights", "frequency", "trials")], axis=0
            )
        )

    is_centred = formula.intercept or not fitted.model.scale.has_normal_errors
    origin = fitted.model.scale.observed(next(replay.stored()))[0] if is_centred else 0.0
    sums = np.zeros(4)
    for fold in range(folds.count):
        progress.report("Cross-validating", fold / folds.count)
        model = refit(Sample(formula, Replay(replay.schema, rows_of(fold, False)))).model
        for rows in rows_of(fold, True):
            for key, levels in model.predictor.levels.items():
                rows.refuse(
                    rows.level_index(key, levels) < 0, f"no other fold has this level of {quoted(key)}."
                )
            seen = model.scale.observed(rows)
            shifted, errors = seen - origin, seen - predicted_means(rows, model)
            sums += np.array([np.ones(rows.size), shifted, shifted**2, errors**2]) @ weights(rows)
    _, mean, square, error = sums / sums[0]
    return folds.count, error, square - mean**2 * is_centred


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    templates = (
        "In {folds:count} folds: held-out mean squared error = {cv_error:number}",
        "held-out R² = {r_squared:number}",
    )
    yield [Sentence(phrases(fit.cross_validation, templates, digits), gap="   ")]
