"""What is timed, against whom, and how the answers are compared."""

import csv
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

PEERS = Path(__file__).parent / "peers"
REGFIT = Path(sys.executable).with_name("regfit")
R = f"Rscript {PEERS}/peers.R"
FIXEST = f"{os.environ.get('FIXEST_RSCRIPT', 'Rscript')} {PEERS}/peers.R"
PYTHON = f"{sys.executable} {PEERS}/peers.py"


class Peer(NamedTuple):
    name: str
    command: str  # {} is the data file; the answer is the last number printed
    compare: bool = True


class Case(NamedTuple):
    name: str
    data: dict
    arguments: str
    answer: Callable  # from regfit's open output
    peers: list[Peer]
    tolerance: float = 1e-6
    setup: str = ""


def slope(output, key="estimate", term="x1"):
    return float(next(row[key] for row in csv.DictReader(output) if row["term"] == term))


def slope_in_table(output):
    return float(next(line.split()[1] for line in output if line.startswith("x1 ")))


def proven_value(output):
    selection = json.load(output)["selection"]
    if selection["method"] == "all-subsets" and not selection["proven_optimal"]:
        raise RuntimeError("the search did not finish")
    return selection["value"]


LM = Peer("Rscript lm", f"{R} lm {{}}")
FEOLS = Peer("fread + fixest", f"{FIXEST} feols {{}}")
POLARS = Peer("polars + lstsq", f"{PYTHON} polars_lstsq {{}}")
CHUNKS = Peer("bare pyarrow chunks", f"{PYTHON} arrow_chunks {{}}")
STATSMODELS = Peer("statsmodels", f"{PYTHON} statsmodels_ols {{}}")
GRETL = Peer(
    "gretl",
    r"""printf 'open "%s" -q\nols y 0 x* -q\neval $coeff[2]\n' {} | gretlcli -t -b - | grep '^ *-*[0-9]'""",
)
MILLER = Peer("Miller", "mlr --icsv --onidx stats2 -a linreg-ols -f x1,y then cut -f x1_y_ols_m {}")
IMPORTS = Peer(
    "import numpy, click, rich", f"{sys.executable} -c 'import numpy, click, rich.console, rich.table'", False
)
BARE_R = Peer("bare Rscript lm", "Rscript -e 'x <- lm(mpg ~ wt, mtcars)'", False)
FIT = "fit {} --y y --format csv"
SUBSETS = "select {} --y y --method all-subsets --format json"
TEN = ",".join(f"x{j}" for j in range(1, 11))
SEARCHES = {"signal": {"seed": 1}, "noise": {"kind": "noise"}, "correlation 0.9": {"correlation": 0.9}}
MESSES = ("clean", "crlf", "quoted", "missing", "title", "cp932", "semicolons")


def shape(rows, columns, **rest):
    return {"rows": rows, "columns": columns, **rest}


def over_searches(name, data, *rest):
    """A search's time depends on its data, so each is timed on several kinds."""
    return [Case(f"{name}, {kind}", data | settings, *rest) for kind, settings in SEARCHES.items()]


CASES = [
    Case("fit 50 x 4", shape(50, 4), "fit {} --y y", slope_in_table, [LM, STATSMODELS, GRETL, IMPORTS], 1e-3),
    Case(
        "fit 50 x 4, Japanese headings",
        shape(50, 4, kind="japanese"),
        "fit {} --y y",
        slope_in_table,
        [LM],
        1e-3,
    ),
    Case("fit 100,000 x 10", shape(100_000, 10), FIT, slope, [FEOLS, GRETL, POLARS], 1e-4),
    Case("fit 1,000,000 x 1", shape(1_000_000, 1), FIT, slope, [POLARS, MILLER]),
    Case("fit 5,000,000 x 10", shape(5_000_000, 10), FIT, slope, [POLARS, CHUNKS, FEOLS, STATSMODELS]),
    Case("fit 50,000 x 500", shape(50_000, 500), FIT, slope, [POLARS, CHUNKS, FEOLS]),
    Case(
        "predict 1,000,000 x 10",
        shape(1_000_000, 10),
        "predict {}.json {}",
        lambda output: float(next(csv.DictReader(output))["upper"]),
        [Peer("fread + predict.lm + fwrite", f"{R} predict {{}}")],
        setup=f"head -1001 {{}} > {{}}.top; {REGFIT} fit {{}}.top --y y --save {{}}.json; "
        f"{R} save {{}} {{}}.top",
    ),
    Case(
        "predict to Markdown, 200,000 x 10",
        shape(200_000, 10),
        "predict {}.json {} --format markdown",
        next,
        [Peer("regfit, to CSV", f"{REGFIT} predict {{}}.json {{}}", False)],
        setup=f"{REGFIT} fit {{}} --y y --save {{}}.json",
    ),
    Case(
        "10,000 groups, 1,000,000 x 3",
        shape(1_000_000, 3, kind="groups"),
        f"{FIT} --by g",
        slope,
        [Peer("data.table + .lm.fit", f"{R} groups {{}}")],
    ),
    Case(
        "binomial, 5,000 groups of 40",
        shape(200_000, 1, kind="screen"),
        f"{FIT} --x x1 --family binomial --by g",
        slope,
        [Peer("data.table + glm.fit", f"{R} binomial_groups {{}}")],
        1e-5,
    ),
    Case(
        "--compare, 5,000 groups of 20",
        shape(100_000, 1, kind="treatments"),
        f"{FIT} --compare trt --by g --show comparisons",
        lambda output: float(next(csv.DictReader(output))["estimate"]),
        [Peer("data.table + TukeyHSD", f"{R} tukey_groups {{}}")],
    ),
    Case(
        "negative binomial 1,000,000 x 10",
        shape(1_000_000, 10, kind="clumped"),
        f"{FIT} --family negative-binomial",
        slope,
        [Peer("fread + fenegbin", f"{FIXEST} negative_binomial {{}}")],
        1e-4,
    ),
    Case(
        "--join, 5,000,000 rows to 10,000",
        shape(5_000_000, 3, kind="joined"),
        f"{FIT} --join {{}}.second --x x1..x2,x3",
        slope,
        [Peer("polars + lstsq", f"{PYTHON} polars_join {{}}")],
    ),
    Case(
        "16,471 windows over 140 years",
        shape(140, 1, kind="windows"),
        "select {} --y y --join {}.second --x 'windows(t,11-01..04-30)' --get r_squared",
        lambda output: float(output.read()),
        [Peer("bare polars + NumPy", f"{PYTHON} polars_windows {{}}")],
    ),
    Case(
        "50 rows with --plot",
        shape(50, 1),
        f"{FIT} --plot {{}}.png",
        slope,
        [Peer("Rscript lm + plot", f"{R} plot {{}}")],
    ),
    Case(
        "20,000 groups of one row, all but one refused",
        shape(20_002, 1, kind="singles"),
        f"{FIT} --by g",
        slope,
        [],
    ),
    Case(
        "50-level factor, 1,000,000 x 10",
        shape(1_000_000, 10, kind="factor"),
        f"{FIT} --x {TEN},g",
        slope,
        [
            Peer("fread + fixest", f"{FIXEST} factor {{}}"),
            Peer("fixest, levels absorbed", f"{FIXEST} absorbed {{}}"),
        ],
    ),
    Case(
        "10,000-level factor, clustered, 1,000,000 x 3",
        shape(1_000_000, 3, kind="groups"),
        f"{FIT} --x x1..x3,g --cluster g",
        slope,
        [Peer("fixest, levels absorbed", f"{FIXEST} clustered {{}}")],
    ),
    Case(
        "hc3, 1,000,000 x 10",
        shape(1_000_000, 10),
        f"{FIT} --robust hc3",
        lambda output: slope(output, "std_error"),
        [Peer("fread + fixest", f"{FIXEST} hc3 {{}}")],
        1e-4,
    ),
    Case(
        "logistic 1,000,000 x 10",
        shape(1_000_000, 10, kind="binary"),
        f"{FIT} --family binomial",
        slope,
        [Peer("fread + feglm", f"{FIXEST} logistic {{}}")],
        1e-4,
    ),
    Case(
        "logistic 10,000,000 x 10",
        shape(10_000_000, 10, kind="binary"),
        f"{FIT} --family binomial",
        slope,
        [],
    ),
    *(
        Case(
            name,
            shape(rows, 1, kind="doses"),
            f"{FIT} --x x1 --curve 4pl {rest}",
            partial(slope, term="ec50"),
            peers,
            1e-4,
        )
        for name, rows, rest, peers in (
            ("one 4PL curve, 24 rows", 24, "", [Peer("Rscript nls", f"{R} nls {{}}")]),
            ("10,000 4PL curves", 240_000, "--by g", [Peer("curve_fit loop", f"{PYTHON} scipy_curves {{}}")]),
            ("4PL curve, 1,000,000 rows", 1_000_000, "", []),
            ("4PL curve, 10,000,000 rows", 10_000_000, "", []),
        )
    ),
    *(
        Case(
            name,
            shape(rows, 3, kind=kind),
            f"{FIT} {flags}",
            slope,
            [Peer("fread + lme4", f"{R} {kind} {{}}")],
            1e-5,
        )
        for name, rows, kind, flags in (
            ("random, 1,000,000 rows, 10,000 levels", 1_000_000, "nested", "--random '1|g'"),
            ("random, 100,000 rows, 3,000 x 500 levels", 100_000, "crossed", "--random '1|g' --random '1|h'"),
        )
    ),
    Case(
        "random slopes, 1,000,000 rows, 10,000 levels",
        shape(1_000_000, 1, kind="slopes"),
        f"{FIT} --random g",
        slope,
        [Peer("lme4", f"{R} slopes {{}}")],
        1e-5,
    ),
    Case(
        "random Poisson, 200,000 rows, 2,000 levels",
        shape(200_000, 1, kind="counts"),
        f"{FIT} --family poisson --random '1|g'",
        slope,
        [Peer("glmmTMB", f"{R} counts {{}}")],
        1e-4,
    ),
    Case(
        "random 4PL, 384 runs of 24 rows",
        shape(384 * 24, 1, kind="runs"),
        f"{FIT} --x x1 --curve 4pl --random 'top,ec50|g'",
        partial(slope, term="ec50"),
        [Peer("nlme", f"{R} runs {{}}")],
        1e-3,
    ),
    *(
        Case(
            f"small {flags}",
            shape(200, 1, kind="factor"),
            f"{FIT} {flags}",
            slope,
            [Peer("regfit, plain", f"{REGFIT} {FIT} --x x1,g", False)],
        )
        for flags in ("--random '1|g'", "--x x1,g --compare g --control g1")
    ),
    Case(
        "10,000 responses, 200 rows",
        shape(200, 10_000, kind="responses"),
        "fit {} --y y0..y9999 --format csv",
        slope,
        [Peer("fread + .lm.fit", f"{R} responses {{}}")],
    ),
    *(
        Case(f"{name}, {rows:,} x 10", shape(rows, 10), f"fit {{}} {flags} --format csv", next, [])
        for name, flags in (("--show rows", "--y y --show rows"), ("--stack", "--y x1..x10 --stack k --x y"))
        for rows in (1_000_000, 5_000_000)
    ),
    *over_searches(
        "all-subsets 1,000 x 40", shape(1000, 40), SUBSETS, proven_value, [Peer("leaps", f"{R} subsets {{}}")]
    ),
    *over_searches("all-subsets 1,000 x 60", shape(1000, 60), SUBSETS, proven_value, [BARE_R]),
    *over_searches(
        "backward 5,000 x 100",
        shape(5000, 100),
        "select {} --y y --method backward --format json",
        proven_value,
        [Peer("leaps", f"{R} backward {{}}")],
    ),
    *over_searches(
        "lasso auto 10,000 x 200",
        shape(10_000, 200),
        "fit {} --y y --lasso auto --format json",
        lambda output: json.load(output)["penalty"]["cv_error"],
        [Peer("LassoCV", f"{PYTHON} sklearn_lasso {{}}"), Peer("cv.glmnet", f"{R} glmnet {{}}")],
        0.01,  # each draws its own folds
    ),
    *(
        Case(
            f"lasso auto {rows:,} x {columns:,}",
            shape(rows, columns),
            "fit {} --y y --lasso auto --get penalty.cv_error",
            lambda output: float(output.read()),
            [Peer("cv.glmnet", f"{R} glmnet {{}}")],
            0.1,
        )
        for rows, columns in ((2000, 1000), (100, 20_000))
    ),
    Case(
        "backward 3,000 x 1,000",
        shape(3000, 1000),
        "select {} --y y --method backward --format json",
        proven_value,
        [Peer("leaps", f"{R} backward {{}}")],
    ),
    Case(
        "binomial select 2,000 x 100",
        shape(2000, 100, kind="binary"),
        "select {} --y y --family binomial --format json",
        proven_value,
        [],
    ),
    *(Case(f"mess: {kind}", shape(1_000_000, 10, kind=kind), FIT, slope, []) for kind in MESSES),
]
