"""`regfit fit`."""

from typing import Any

from regfit.cli import shared
from regfit.cli.shared import option

EXAMPLES = """
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --x temp_feb,temp_mar
regfit fit sample_data/auxin.csv --y elongation \\
    --x 'genotype*log10(dose)' --where 'dose>0' --anova
regfit fit sample_data/standard_curve.csv --y absorbance --save curve.json
regfit fit sample_data/cherry_blossom.csv --y bloom_doy --lasso auto
"""


def strength(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # auto, 1se, or a mistake that the API names


def run(**arguments: Any) -> None:
    """Fit a regression. FILE is CSV, gzip or xlsx; - is standard input."""
    shared.run_model("fit", **arguments)


fit = shared.Command(
    "fit",
    run,
    [shared.files(required=True)],
    {
        "Model": [*shared.MODEL, option("--by COLUMN", "One fit for each group.")],
        "Inference": shared.INFERENCE,
        "Penalties (L is a number, auto or 1se)": [
            option("--ridge L", "Minimise RSS + L |b|².", strength),
            option("--lasso L", "Minimise RSS/2n + L |b|₁.", strength),
            option("--elastic-net L", "A mix of the two; needs --l1-ratio.", strength),
            option("--l1-ratio A", "The lasso's share of the elastic net, from 0 to 1.", float),
            option("--no-standardize", "Penalise raw coefficients."),
            *shared.FOLDS,
        ],
        "Counts and proportions": shared.FAMILY,
        "Bayes": [
            option("--bayes", "Posterior means, SDs and credible intervals."),
            option("--prior TERM=MEAN,SD", "A slope's normal prior. May be repeated.", repeats=True),
        ],
        "Output": shared.OUTPUT,
        "Reading (seldom needed)": shared.READING,
    },
    EXAMPLES,
)
