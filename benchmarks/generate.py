"""Simulated inputs: `python -m benchmarks.generate PATH SPEC`, where SPEC is JSON for `write`."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

PIECE_ROWS = 1_000_000


def simulate(random, slopes, rows, correlation, kind):
    """Standard normal columns with correlated neighbours, and noise of SD 1."""
    if kind == "doses":
        return dose_responses(random, rows)
    if kind in ("slopes", "counts", "runs"):
        return repeated(random, rows, kind)
    if kind in ("screen", "treatments"):
        return screen(random, rows, kind)
    if kind == "responses":
        x, noise = random.standard_normal(rows), random.standard_normal((len(slopes), rows))
        return pl.DataFrame({"x1": x} | {f"y{j}": slope * x + noise[j] for j, slope in enumerate(slopes)})
    x = random.standard_normal((len(slopes), rows))
    for j in range(1, len(slopes)):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    signal = slopes @ x
    y = signal + random.standard_normal(rows)
    if kind == "binary":
        y = (random.random(rows) < 1 / (1 + np.exp(-signal))).astype(int)
    if kind == "clumped":
        y = random.poisson(np.exp(1 + signal) * random.gamma(3, 1 / 3, rows))
    columns = {"y": y} | {f"x{j}": column for j, column in enumerate(x, 1)}
    levels = {"groups": 10_000, "factor": 50, "quoted": 50, "cp932": 50}.get(kind)
    if levels:
        stem = {"quoted": "plot, no. ", "cp932": "試験区"}.get(kind, "g")
        columns["g"] = pl.Series([f"{stem}{i}" for i in range(levels)]).gather(
            random.integers(levels, size=rows)
        )
    if kind in ("nested", "crossed"):
        for name, count in ({"g": 10_000} if kind == "nested" else {"g": 3000, "h": 500}).items():
            columns[name] = random.integers(count, size=rows)
            columns["y"] = columns["y"] + random.standard_normal(count)[columns[name]]
    if kind == "singles":
        columns["g"] = np.maximum(np.arange(rows), 2)
    if kind == "japanese":
        columns = dict(zip(["y", "x1", "気温", "降水量", "日照時間"], columns.values(), strict=True))
    if kind == "missing":
        columns = {
            name: np.where(random.random(rows) < 0.01, np.nan, column) for name, column in columns.items()
        }
    return pl.DataFrame(columns).fill_nan(None)


def dose_responses(random, rows):
    """Curves of 8 doses in triplicate, each with its own plateaus, EC50 and slope."""
    count = -(-rows // 24)
    dose = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    bottom, top, log_ec50, hill = random.uniform((0, 80, -0.2, 0.8), (20, 120, 1, 2), (count, 4)).T[..., None]
    y = bottom + (top - bottom) / (1 + (dose / 10**log_ec50) ** hill) + random.normal(0, 4, (count, 24))
    return pl.DataFrame({"g": np.repeat(np.arange(count), 24), "x1": np.tile(dose, count), "y": y.ravel()})[
        :rows
    ]


def repeated(random, rows, kind):
    """Groups of 100 rows, each with its own line or rate; or runs of 24, each with its own top and EC50."""
    g = np.arange(rows) // (24 if kind == "runs" else 100)
    (first, second), x = random.standard_normal((2, g[-1] + 1))[:, g], random.uniform(0, 2, rows)
    if kind == "slopes":
        y = first + (1 + 0.5 * second + 0.2 * first) * x + random.standard_normal(rows)
    elif kind == "counts":
        y = random.poisson(np.exp(1 + 0.5 * first + 0.3 * x))
    else:
        x = np.array([0.03, 0.1, 0.3, 1, 3, 10, 30, 100])[np.arange(rows) // 3 % 8]
        y = 5 + (95 + 8 * first) / (1 + x / (2 * np.exp(0.3 * second))) + random.normal(0, 4, rows)
    return pl.DataFrame({"g": g, "x1": x, "y": y})


def screen(random, rows, kind):
    """Groups of 40 yes-or-no outcomes along x1, or of four treatments × 5 readings."""
    row = np.arange(rows)
    if kind == "treatments":
        y = 0.8 * (row // 5 % 4 == 1) + random.standard_normal(rows)
        return pl.DataFrame({"g": row // 20, "trt": np.array(list("abcd"))[row // 5 % 4], "y": y})
    x, slopes = random.standard_normal(rows), random.uniform(0, 1.2, rows // 40)[row // 40]
    return pl.DataFrame({"g": row // 40, "x1": x, "y": (random.logistic(size=rows) < slopes * x).astype(int)})


def two_tables(random, path, rows, kind):
    """The second goes to PATH.second: 10,000 plots, or the days of so many years."""
    if kind == "joined":
        plot, of_plots = random.integers(10_000, size=rows), random.standard_normal((2, 10_000))
        names, x = "p" + pl.Series(np.arange(10_000)).cast(str), random.standard_normal(rows)
        second = {"plot": names, "x1": of_plots[0], "x2": of_plots[1]}
        main = {
            "plot": names.gather(plot),
            "x3": x,
            "y": 0.3 * of_plots[0][plot] + x + random.standard_normal(rows),
        }
    else:
        days = np.arange(f"{2020 - rows}-01-01", "2021-01-01", dtype="datetime64[D]")
        warmth = np.convolve(random.normal(0, 2, len(days) + 19), 0.7 ** np.arange(20), "valid").round(1)
        springs = np.flatnonzero(days == days.astype("datetime64[Y]"))[1:, None] + np.arange(40, 80)
        second = {"date": days, "t": warmth}
        main = {
            "year": 2021 - rows + np.arange(rows),
            "y": 90 - 4 * warmth[springs].mean(axis=1) + random.normal(0, 2, rows),
        }
    pl.DataFrame(second).write_csv(f"{path}.second", float_precision=6 if kind == "joined" else 1)
    pl.DataFrame(main).write_csv(path, float_precision=6)


def experiment(random, rows, plates=40, columns=4, without=()):
    """A dose-response assay with treatments, plates, wells, dates and skewed covariates."""
    row, plate = np.arange(rows), np.arange(rows) * plates // rows
    dose, treatment = np.array([0, 0.1, 0.3, 1, 3, 10, 30, 100])[row % 8], random.integers(4, size=rows)
    covariates = random.gamma(3, 1, (columns, rows)) + random.standard_normal(rows)
    signal = 20 + 80 / (1 + dose / (2 + treatment / 2)) + covariates[:3].sum(axis=0)
    y = signal + 2 * random.standard_normal(plates)[plate] + random.normal(0, 3, rows)

    def labels(stem, numbers):
        return stem + pl.Series(numbers).cast(str)

    return pl.DataFrame(
        {
            "y": y,
            "count": random.poisson(y / 10),
            "hit": (y + random.normal(0, 30, rows) > 70).astype(int),
            "dose": dose,
            "w": random.integers(1, 4, rows),
            "trt": labels("t", treatment),
            "plate": labels("p", plate),
            "well": labels("w", row // 4),
            "batch": labels("b", random.integers(12, size=rows)),
            "day": np.datetime64("2021-01-01") + random.integers(1500, size=rows).astype("timedelta64[D]"),
            "elapsed": [f"{time // 3600}:{time // 60 % 60:02}:{time % 60:02}" for time in (row * 7).tolist()],
            "sparse": pl.Series(np.where(row % 6, np.nan, row)).fill_nan(None),
            **{f"v{j}": column for j, column in enumerate(covariates, 1)},
            "last": random.standard_normal(rows),
        }
    ).drop(without)


def write(path, rows, columns, kind="clean", correlation=0.5, seed=0):
    random = np.random.default_rng(seed)
    if kind in ("joined", "windows"):
        two_tables(random, path, rows, kind)
        return
    slopes = np.zeros(columns)
    if kind != "noise":
        active = random.permutation(columns)[: max(columns // 4, 1)]
        slopes[active] = random.uniform(0.1, 0.5, len(active))
    style = {
        "crlf": {"line_terminator": "\r\n"},
        "missing": {"null_value": "NA"},
        "semicolons": {"separator": ";", "decimal_comma": True},
    }.get(kind, {})
    unfinished = Path(f"{path}.part")
    with unfinished.open("wb") as file:
        file.write(b"Growth assay, bench 3\n\n" * (kind == "title"))
        for start in range(0, rows, PIECE_ROWS):
            frame = simulate(random, slopes, min(PIECE_ROWS, rows - start), correlation, kind)
            text = frame.write_csv(float_precision=6, include_header=start == 0, **style)
            file.write(text.encode("cp932" if kind == "cp932" else "utf-8"))
    unfinished.rename(path)


if __name__ == "__main__":
    spec = json.loads(sys.argv[2])
    if spec.get("kind") == "experiment":
        del spec["kind"]
        experiment(np.random.default_rng(7), **spec).write_csv(sys.argv[1], float_precision=4)
    else:
        write(sys.argv[1], **spec)
