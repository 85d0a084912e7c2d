"""`regfit select`."""

from typing import Any

from regfit.cli import shared
from regfit.cli.shared import option

EXAMPLES = """
regfit select sample_data/cherry_blossom.csv --y bloom_doy --folds 10
regfit select sample_data/cherry_blossom.csv --y bloom_doy \\
    --method all-subsets --criterion bic --save model.json
"""


def run(**arguments: Any) -> None:
    """Choose the best terms, then fit them. FILE is CSV, gzip or xlsx; - is standard input."""
    shared.run_model("select", **arguments)


select = shared.Command(
    "select",
    run,
    [shared.files(required=True)],
    {
        "Candidates": shared.MODEL,
        "Search": [
            option("--method NAME", "stepwise (default), forward, backward or all-subsets."),
            option(
                "--criterion NAME",
                "aic, aicc, bic, ebic or cp. Default: aic, or ebic with more candidates than rows.",
            ),
            option("--keep TERMS", "Terms that every model has.", repeats=True),
            option("--max-terms K", "The most terms that a model may have.", int),
            option("--top N", "Runners-up to list, for all-subsets. Default 5.", int),
            option("--each-size", "Also the best model of each size, for all-subsets."),
            option("--time-limit SECONDS", "Then all-subsets gives the best so far. Default 60.", float),
            *shared.FOLDS,
        ],
        "Inference on the chosen model": shared.INFERENCE,
        "Counts and proportions": shared.FAMILY,
        "Output": shared.OUTPUT,
        "Reading (seldom needed)": shared.READING,
    },
    EXAMPLES,
)
