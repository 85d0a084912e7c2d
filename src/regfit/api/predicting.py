"""`predict`."""

import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from regfit import limits
from regfit.api.completing import completed
from regfit.api.inputs import Data, open_table
from regfit.api.wide import for_each_response
from regfit.catalogue import checked
from regfit.errors import Notice, UsageError, quoted
from regfit.model.predictor import Model
from regfit.prediction.forward import Forward
from regfit.prediction.job import Job
from regfit.prediction.model_file import load
from regfit.read.cells.values import to_level
from regfit.read.table import Table
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.runtime.files import FilePath
from regfit.settings import Prediction, Reading, Variables
lazy from regfit.formula.conditions import parse_condition
lazy from regfit.prediction.inverse import Inverse
lazy from regfit.prediction.score import score
lazy from regfit.read.sources.memory import MemoryTable
lazy from regfit.tables.filtered import FilteredTable


class Predictions(dict[str, Any]):
    """A column for each result, with an entry for each row; `pandas.DataFrame` takes it as it is.

    Numbers are arrays with NaN where a row has no result; `extrapolated` is then false.
    """

    notices: list[Notice]


@np.errstate(all="ignore")
def predict(
    model: Model | Fit | GroupedFit | FilePath,
    data: Data | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    **options: Any,
) -> Predictions:
    """Predict for each row of `data`, or for each combination of the values in `at`.

    The options are the flags of `regfit predict`, with underscores.
    """
    job = prepare(model, data, at, options)
    results = Predictions()
    if job.settings.score:
        results |= score(job).parts
    else:
        has_samples = job.settings.replicates is not None
        parts = list(job.scan(lambda part: (part.results, part.block.cells() if has_samples else [])))
        for i, name in enumerate(job.header if has_samples else ()):
            results[name] = [row[i] for _, rows in parts for row in rows]
        for name in job.names:
            pieces = [found[name] for found, _ in parts]
            is_text = name in ("note", "month_day")
            results[name] = (
                [text for texts in pieces for text in texts]
                if is_text
                else np.concatenate([np.zeros(0), *pieces])
            )
        results["extrapolated"] = results["extrapolated"] == 1
    results.notices = job.all_notices()
    return results


def prepare(
    model: Model | Fit | GroupedFit | FilePath,
    data: Data | None,
    at: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Job:
    """A job that has read no rows yet, for callers that write results as they come."""
    given = checked(options, "predict")
    settings, reading = given.settings(Prediction), given.settings(Reading)
    if (data is None) == (not at):
        raise UsageError("predict needs a file of new rows, or --at NAME=VALUE, but not both.")
    if not isinstance(model, Model):
        model = model.model if isinstance(model, Fit | GroupedFit) else load(model)
    names = {name for key in model.formula.keys for name in (key, *re.findall(r"^\w+\((.+)\)$", key))}
    table: Table
    if data is None:
        table = MemoryTable(_grid(at or {}, model, reading), reading, "--at")
    else:
        table = open_table(data, names | {settings.replicates or ""}, reading, grids=names)
    texts = [*sorted(model.formula.keys), model.formula.response.label, *given.settings(Variables).where]
    table = for_each_response(table, model, reading)
    read = {key for term in model.formula.terms for key in term.keys}
    needs_join = any(key not in table.columns for key in read) or any(
        name in given for name in ("on", "where", "inverse", "score")
    )
    table = completed(
        table, texts, names, given, needs_join or bool(model.formula.roles or model.formula.labels)
    )[0]
    if tests := given.settings(Variables).where:
        table = FilteredTable(table, [parse_condition(text, table.columns, reading) for text in tests])
    if settings.inverse:
        job: Job = Inverse(model, table, settings)
    else:
        job = Forward(model, table, settings)
    if data is None and "join" not in given:
        used = {
            table.columns.find(name).key
            for name in {*names, settings.dilution or ""}
            if name in table.columns
        }
        for name in (column.name for column in table.columns if column.key not in used):
            job.notices.append(Notice("unused_value", f"The model does not use {quoted(name)}."))
    return job


def _grid(at: Mapping[str, Any], model: Model, reading: Reading) -> dict[str, list[Any]]:
    """A row for each combination of the values."""
    levels = {name for each in model.predictors.values() for names in each.levels.values() for name in names}
    levels |= set(model.predictors)

    def values(name: str, given: Any) -> list[Any]:
        if not isinstance(given, str):
            return list(given) if np.ndim(given) else [given]
        if to_level(given) in levels or reading.decimal == "," or re.search(r"[A-Za-z] \d\d?, \d{4}", given):
            return [given]
        if re.fullmatch(r"\s*-?\d{1,3}(,\d{3})*,0\d\d(,\d{3})*(\.\d*)?\s*", given):
            raise UsageError(f"--at {name}={given}: commas separate values. Write thousands without them.")
        return re.split("[,、，]", given)

    columns = [values(name, given) for name, given in at.items()]
    if not 0 < math.prod(map(len, columns)) <= limits.MAX_GRID_ROWS:
        raise UsageError(f"--at must make from 1 to {limits.MAX_GRID_ROWS:,} rows.")
    return dict(zip(at, map(list, zip(*product(*columns), strict=True)), strict=True))
