"""Every feature, with the size that it is usually given and the way in which that is made ten times as
large."""

from typing import NamedTuple


class Feature(NamedTuple):
    command: str
    options: str  # as flags, each with at most one value. SECOND is the table that goes with the data
    size: dict  # for `generate.experiment`, or with a `kind` for `generate.write`
    grows: str  # the keys of `size` that are multiplied
    model: str = ""  # for predict: the flags of its fit

    @property
    def name(self):
        fitted = f" after {self.model}" if self.model else ""
        return f"{self.command} {self.options}{fitted}; {self.grows}"


def along(grows, size, command, *variants):
    return [Feature(command, options, size, grows) for options in variants]


def predictions(grows, size, *pairs):
    return [Feature("predict", options, size, grows, model) for options, model in pairs]


LINE = "--y y --x trt*dose,v1"
CURVE = "--y y --x dose --curve 4pl"
ROWS = {"rows": 50_000}
GROUPS = {"rows": 4800, "plates": 200}
LEVELS = {"rows": 20_000, "plates": 1000}
COLUMNS = {"rows": 3000, "columns": 40}
WIDE = {"rows": 60, "columns": 2000}
PLOTS = {"kind": "joined", "rows": 200_000, "columns": 3}
YEARS = {"kind": "windows", "rows": 70, "columns": 1}
FEATURES = [
    *along(
        "rows",
        ROWS,
        "fit",
        f"{LINE} --anova --diagnostics",
        f"{LINE} --compare trt --estimate r=@2/@3",
        f"{LINE} --compare trt --slope dose --cluster plate",
        f"{LINE} --robust hac",
        f"{LINE} --robust hc3 --weights w",
        f"{LINE} --random plate --random batch --anova --compare trt",
        f"{LINE} --versus dose --folds 5",
        f"{LINE} --bayes --folds 5",
        f"{LINE} --show rows",
        f"{LINE} --show rows --output out.xlsx",
        f"{LINE} --plot out.png",
        f"{LINE} --where batch!=b3 --where day>=2021-06-01",
        "--y y --x doy(day),hours(elapsed)",
        "--y y --x sparse --fill sparse",
        "--y count --x trt*dose --family poisson --anova --diagnostics",
        "--y hit --x trt,v1..v4 --family binomial --link probit --cluster plate",
        "--y y --x trt,dose --family gamma --folds 5",
        "--y y --x dose --calibration",
        "--y v1..v4 --x dose",
        "--y v1..v4 --stack kind --x kind*dose --compare kind",
        f"{CURVE} --diagnostics --cluster plate",
        "--y y --x dose,trt --curve 4pl --share bottom --anova --compare trt",
        "--y y --x dose --curve hormesis",
        "--y y --x v1 --curve broken-line",
        "--y y --curve a+b*exp(-dose/c)",
        f"{LINE} --scatter trt --anova --compare trt",
        f"{LINE} --scatter mean",
        "--y y --x hours(elapsed),dose --scatter serial",
        f"{CURVE} --scatter mean",
        "--y count --x trt*dose --family negative-binomial --anova",
        "--y y --x trt*factor(dose) --relative dose=0",
        "--y y --x dose,trt --curve 4pl --relative dose=0 --plot out.png",
        "--y y --compare trt --plot out.png --draw boxes",
        f"{CURVE} --plot out.png --draw means",
        "--y y --x number(plate)",
    ),
    *along(
        "rows", PLOTS, "fit", "--y y --x x1,x2,x3 --join SECOND", "--y y --x x1,x3 --join SECOND --show rows"
    ),
    *along("rows", YEARS, "fit", "--y y --x mean(t,feb..mar),sum(t,11-01..01-31) --join SECOND"),
    *along(
        "rows",
        YEARS,
        "select",
        "--y y --x windows(t,11-01..04-30) --join SECOND --keep year --folds 5",
        "--y y --x windows(t,01-01..12-31) --join SECOND --plot out.png",
    ),
    *along(
        "rows",
        ROWS,
        "select",
        "--y y --x pairs(v1..v4,trt) --folds 5",
        "--y y --x v1..v4,trt --random plate",
        "--y count --x v1..v4,trt --family poisson",
        "--y y --x dose --curve 4pl --curve 5pl --curve exponential",
    ),
    *along(
        "rows plates",
        GROUPS,
        "fit",
        *(
            f"{options} --by plate"
            for options in (
                "--y y --x dose",
                "--y y --x dose --format json",
                "--y y --x dose --format table",
                "--y y --x dose --get dose",
                "--y y --x dose --save out.json",
                "--y y --x dose --output out.xlsx",
                "--y y --x dose --show rows",
                "--y y --x dose --plot out.png",
                "--y y --x dose,trt",
                "--y y --x dose,trt --anova --compare trt",
                "--y y --x dose --diagnostics",
                "--y y --x dose --cluster well",
                "--y y --x dose --random well",
                "--y y --x dose,well",
                "--y y --x dose --calibration",
                "--y count --x dose --family poisson",
                "--y count --x dose --family negative-binomial",
                "--y y --x dose --family gamma",
                "--y y --x trt*dose --anova",
                "--y y --compare trt",
                "--y y --compare trt --format table",
                "--y y --x v1..v4 --lasso auto",
                "--y y --x dose --bayes",
                CURVE,
                f"{CURVE} --save out.json",
                "--y y --curve a+b*exp(-dose/c)",
            )
        ),
    ),
    *along(
        "rows plates",
        LEVELS,
        "fit",
        *(
            f"--y y --x dose,v1,plate {options}"
            for options in (
                "--save out.json",
                "--cluster plate",
                "--cluster batch",
                "--cluster well",
                "--robust hc3",
                "--anova",
                "--diagnostics",
                "--folds 5",
                "--versus dose,plate",
                "--show rows",
                "--plot out.png",
            )
        ),
        "--y y --x trt*dose,plate --diagnostics",
        "--y count --x dose,plate --family poisson --anova",
        "--y y --x dose --cluster plate",
        "--y y --x dose --random plate/well --diagnostics",
        "--y y --x dose --random plate --random batch",
        "--y y --x dose --random plate/well --random batch",
        "--y y --x v1 --random v1|plate",
        "--y count --x trt --family poisson --random plate --compare trt",
        "--y y --x dose --random plate --scatter trt",
        f"{CURVE} --random plate",
    ),
    *along(
        "rows plates",
        {"rows": 480, "plates": 20},
        "fit",
        "--y y --compare plate",
        "--y y --compare plate --control p1",
        "--y y --compare plate --cluster batch",
        "--y y --compare plate --plot out.png",
        "--y y --x dose,plate --curve 4pl --share bottom,top",
    ),
    *along(
        "columns",
        COLUMNS,
        "fit",
        *(
            f"--y y --x v1..last {options}"
            for options in (
                "--anova",
                "--diagnostics",
                "--robust hc3",
                "--cluster plate",
                "--random plate --anova",
                "--bayes",
                "--ridge auto",
                "--elastic-net auto --l1-ratio 0.5",
                "--folds 10",
                "--show rows",
                "--show correlations",
                "--plot out.png",
            )
        ),
    ),
    *along("columns", COLUMNS, "select", "--y y --x v1..last", "--y hit --x v1..last --family binomial"),
    *along(
        "columns",
        WIDE,
        "fit",
        "--y y --x v1..last --lasso auto",
        "--y y --x v1..last --ridge auto",
        "--y y --x v1..last --elastic-net 1se --l1-ratio 0.5 --save out.json",
        "--y v1..last --x dose --format json",
        "--y v1..last --stack kind --x dose",
    ),
    *along("columns", WIDE, "select", "--y y --x v1..last --folds 5"),
    *along("columns", {"rows": 200, "columns": 15}, "select", "--y y --x pairs(v1..last)"),
    *predictions(
        "rows",
        ROWS,
        *(
            (f"--format {name}", LINE)
            for name in ("csv", "tsv", "json", "markdown", "latex", "html", "table")
        ),
        ("--output out.xlsx", LINE),
        ("--get predicted", LINE),
        ("--score --where dose>0", LINE),
        ("", f"{LINE} --bayes"),
        ("", f"{LINE} --random plate"),
        ("--inverse", CURVE),
        ("--inverse --replicates well --dilution w", CURVE),
        ("--inverse", "--y y --x hidden,v1"),
    ),
    *predictions(
        "rows plates",
        GROUPS,
        ("", f"{CURVE} --by plate"),
        ("--inverse", f"{CURVE} --by plate"),
        ("", "--y y --x dose,trt --by plate"),
    ),
    *predictions("rows plates", LEVELS, ("", "--y y --x dose,plate")),
    *predictions("columns", WIDE, ("--format json", "--y y --x v1..last --lasso 0.1")),
]
