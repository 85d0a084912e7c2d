"""--score: how well a model predicts rows whose response is known."""

import numpy as np

from regfit.arrays import Array
from regfit.errors import DataError, quoted
from regfit.prediction.job import Job
from regfit.results.stream import RowBlock
from regfit.results.table import OneTable, ResultTable, plain


def _sums(part: RowBlock) -> Array:
    """n, Σe², Σ|e|, the number inside their interval, and the response's mean and sum of squares."""
    known = np.isfinite(part.results["residual"])
    known_results = {
        name: values[known] for name, values in part.results.items() if not isinstance(values, list)
    }
    errors, seen = known_results["residual"], known_results["residual"] + known_results["predicted"]
    inside = ~((seen < known_results.get("lower", np.nan)) | (seen > known_results.get("upper", np.nan)))
    mean = seen.mean() if len(seen) else 0.0
    return np.array(
        [len(seen), errors @ errors, np.abs(errors).sum(), inside.sum(), mean, ((seen - mean) ** 2).sum()]
    )


def score(job: Job) -> OneTable:
    if "residual" not in job.names:
        raise DataError(f"--score needs the response, {quoted(job.formula.response.label)}, in these rows.")
    sums = np.array([*job.scan(_sums), np.zeros(6)]).T
    n, squares, sizes, inside = sums[:4].sum(axis=1)
    if not n:
        raise DataError("--score found no row with both a response and a prediction.")
    total = sums[5].sum() + sums[0] @ (sums[4] - sums[0] @ sums[4] / n) ** 2
    found = {
        "rmse": np.sqrt(squares / n),
        "mae": sizes / n,
        "r_squared": 1 - squares / total,
        "coverage": inside / n if job.interval == "prediction" else np.nan,
    }
    return OneTable(
        "score", ResultTable({"n": [int(n)]} | {key: [plain(figure)] for key, figure in found.items()}), True
    )
