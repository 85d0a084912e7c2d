"""Ill-conditioned problems against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from support import close, column

import regfit


def exact_fit(rows, y, weights):
    """The coefficients, σ² and inverse of the normal equations, by Gauss-Jordan on fractions."""
    size = len(rows[0])
    full = [[*row, Fraction(value)] for row, value in zip(rows, y, strict=True)]
    weights = list(map(Fraction, weights))
    gram = [
        [sum(w * row[i] * row[j] for row, w in zip(full, weights, strict=True)) for j in range(size + 1)]
        for i in range(size + 1)
    ]
    work = [gram[i] + [Fraction(i == j) for j in range(size)] for i in range(size)]
    for i in range(size):
        work[i] = [value / work[i][i] for value in work[i]]
        for k in set(range(size)) - {i}:
            work[k] = [a - work[k][i] * b for a, b in zip(work[k], work[i], strict=True)]
    slopes = [row[size] for row in work]
    rss = gram[-1][-1] - sum(b * moment for b, moment in zip(slopes, gram[-1], strict=False))
    return slopes, rss / (len(rows) - size), [row[size + 1 :] for row in work]


def powers(low, high, degree, terms=None, lowest=0):
    def make(random, n):
        x = np.sort(random.uniform(low, high, n))
        t = (x - low) / (high - low)
        return {"x": x, "y": np.sin(3 * t) + 0.01 * random.normal(size=n)}

    return make, terms or f"poly(x,{degree})", lambda row: [row["x"] ** k for k in range(lowest, degree + 1)]


def near_twins(random, n):
    x = random.normal(1e4, 1, n)
    return {"x": x, "z": x + 2e-5 * random.normal(size=n), "y": x + random.normal(size=n)}


def tiny_residuals(random, n):
    x, z = random.normal(size=(2, n))
    return {"x": x, "z": z, "y": 1e-3 + 1e6 * x + 1e-2 * z + 1e-4 * random.normal(size=n)}


def offsets(random, n):
    x, z = random.normal(1.7e9, 1e3, n), random.normal(2000, 10, n)
    return {"x": x, "z": z, "y": (x - 1.7e9) * (z - 2000) / 1e4 + random.normal(size=n)}


PROBLEMS = {
    "years cubed": powers(1960, 2024, 3),
    "years to the sixth": powers(1960, 2024, 6),
    "an hour of epoch seconds, cubed": powers(1.7e9, 1.7e9 + 3600, 3),
    "molar concentrations": powers(1e-9, 5e-9, 4),
    "degree ten": powers(-9, -3, 10),
    "powers of years through the origin": powers(1960, 2024, 3, lowest=1),
    "near twins": (near_twins, "x,z", lambda row: [Fraction(1), row["x"], row["z"]]),
    "tiny residuals": (tiny_residuals, "x,z", lambda row: [Fraction(1), row["x"], row["z"]]),
    "a product of large offsets": (
        offsets,
        "x*z",
        lambda row: [Fraction(1), row["x"], row["z"], row["x"] * row["z"]],
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("is_weighted, in_blocks", [(False, False), (True, False), (True, True)])
def test_thirteen_digits(name, is_weighted, in_blocks, write, small_blocks):
    make, terms, expand = PROBLEMS[name]
    random, n = np.random.default_rng(7), 200 if in_blocks else 50
    data = make(random, n) | {"w": random.uniform(0.1, 9, n) if is_weighted else np.ones(n)}
    rows = [expand({key: Fraction(values[i]) for key, values in data.items()}) for i in range(n)]
    slopes, variance, inverse = exact_fit(rows, data["y"], data["w"])
    if in_blocks:
        small_blocks()
    lines = [",".join(map(repr, row)) for row in np.array(list(data.values())).T.tolist()]
    path = write("\n".join([",".join(data), *lines]))
    has_intercept = rows[0][0] == 1
    fit = regfit.fit(
        path, "y", terms, weights="w" if is_weighted else None, no_intercept=not has_intercept, save="m.json"
    )
    close(column(fit, "estimate"), slopes, 1e-13)
    close(
        column(fit, "std_error"), [float(variance * inverse[i][i]) ** 0.5 for i in range(len(slopes))], 1e-11
    )
    fitted = np.array([float(sum(a * b for a, b in zip(row, slopes, strict=True))) for row in rows])
    close(regfit.predict("m.json", path)["predicted"], fitted, 0, 1e-11 * np.abs(fitted).max())


def test_well_conditioned_data_does_not_pay(monkeypatch):
    monkeypatch.setattr("regfit.numerics.accumulate._exact", None)
    random = np.random.default_rng(0)
    data = {"year": np.sort(random.uniform(1900, 2024, 300_000)), "x": random.normal(1e9, 1, 300_000)}
    data["y"] = data["x"] + 0.1 * data["year"] + random.normal(size=300_000)
    close(column(regfit.fit(data, "y"), "estimate")[1:], [0.1, 1], 0.01)


def test_many_ill_conditioned_columns():
    """Whole numbers make the response exact, so the true slopes are known."""
    random = np.random.default_rng(0)
    x = random.integers(-9, 9, (70, 400)) + 10**6 * random.integers(-9, 9, 400)
    slopes = random.integers(1, 9, 70)
    fit = regfit.fit({f"x{j}": values for j, values in enumerate(x)} | {"y": 5 + slopes @ x}, "y")
    close(column(fit, "estimate"), [5, *slopes], 1e-13)
