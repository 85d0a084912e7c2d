"""A standard curve's limits of detection and quantification, and how well it recovers its own standards."""

from collections.abc import Iterator

import numpy as np

from regfit import limits
from regfit.analyses import NoSettings
from regfit.arrays import Array
from regfit.errors import DataError, Notice, UsageError
from regfit.formula.expressions import undo
from regfit.formula.roles import role_or
from regfit.formula.rows import Schema, join
from regfit.formula.terms import Numeric
from regfit.inference.fitted import Finding, Fitted, Refit
from regfit.model.predictor import Model
from regfit.prediction import replicates
from regfit.prediction.inverse import Inverse
from regfit.read.sources.memory import MemoryTable
from regfit.results.document import Section, Sentence
from regfit.results.fit import Fit
from regfit.results.styles import phrases
from regfit.results.table import Column, ResultTable, plain, record
from regfit.settings import Prediction, Reading

MULTIPLES = np.array([3.3, 10.0])  # of σ, as in ICH Q2


def run(fitted: Fitted, refit: Refit, settings: NoSettings) -> Finding:
    model, formula = fitted.model, fitted.model.formula
    response = formula.response
    is_plain = isinstance(response, Numeric) and undo(response.base)[0].op == "column"
    if fitted.sample.rows.size > limits.MAX_GRID_ROWS:
        raise DataError(
            f"--calibration takes at most {limits.MAX_GRID_ROWS:,} rows. Choose some with --where."
        )
    if len(formula.leaves) != 1 or formula.factors or not is_plain:
        raise UsageError(
            "--calibration needs one column of readings and one numeric predictor. For several curves, "
            "use --by."
        )
    assert isinstance(response, Numeric)
    (leaf,), rows = formula.leaves, join(list(fitted.sample.rows.stored()))
    rows = rows.take(rows.of(leaf).argsort(kind="stable"))
    standards = replicates.averaged(rows._replace(codes=rows.codes * 0), response.base, [leaf])
    values = standards.rows.of(leaf)
    ends = np.array([[0.0, values[-1]]])
    blank, top = model.predictor.mean(
        Schema(None, formula.predictors).rows(ends, rows.codes[:0, :2], rows.lines[:2])
    )
    # Where the scatter is uneven, that near zero is taken to be the lowest standard's.
    lowest = standards.rows.take(slice(1))
    noise = 1 / role_or(lowest, formula, "weights", 1.0)
    sigma = np.sqrt(model.predictor.reading_variance(lowest, model.predictor.mean(lowest), noise)[0])
    thresholds = blank + np.sign(top - blank) * MULTIPLES * sigma
    found = _read_back(model, np.append(thresholds, standards.rows.of(response.base)))
    lod, loq = plain(np.where(found[:2] > 0, found[:2], np.nan))
    data = {"value": values, "n": standards.counts.astype(int), "recovered": found[2:]}
    table = ResultTable(
        data | {"recovery": 100 * found[2:] / np.where(values == 0, np.nan, values), "cv": standards.cv},
        [
            Column("value", leaf.args[0]),
            Column("n", "n", "count"),
            Column("recovered", "recovered"),
            Column("recovery", "recovery %", "fixed"),
            Column("cv", "CV %", "fixed"),
        ],
        "Standards, read back from the curve",
    )
    why = "has no value at zero" if np.isnan(blank) else "never moves 10σ from its value at zero"
    notices = (
        [Notice("no_limit", f"There is no limit of quantification: the curve {why}.")] if loq is None else []
    )
    return Finding(
        {"calibration": record({"lod": lod, "loq": loq, "standards": table})},
        _tell,
        notices,
        limits=(lod, loq),
        place="answers",
    )


def _read_back(model: Model, readings: Array) -> Array:
    """The readings are on the model's scale."""
    assert isinstance(model.formula.response, Numeric)
    column, to_measured_units = undo(model.formula.response.base)
    alone = model._replace(formula=model.formula._replace(labels={}))
    job = Inverse(
        alone,
        MemoryTable({column.args[0]: to_measured_units(readings)}, Reading()),
        Prediction(interval="none"),
    )
    return np.concatenate(list(job.scan(lambda part: part.results["predicted"])))


def _tell(fit: Fit, digits: int | None) -> Iterator[Section]:
    templates = ("limit of detection = {lod:number}", "limit of quantification = {loq:number}")
    yield [
        fit.calibration.standards.grid(digits),
        Sentence(phrases(fit.calibration, templates, digits), gap="   "),
    ]
