"""Random intercepts, nested or crossed: `reml` finds their variances, and `solver` makes a fit of them."""

from regfit.kinds.kind import Kind
from regfit.options import Option

KIND = Kind(
    "mixed",
    title="Plates, blocks and repeated measures",
    options=(
        Option(
            "--random FACTOR",
            "A random intercept for each level. Repeat it for crossed factors; block/plot nests, "
            "and trt:plate is one factor made of two.",
            repeats=True,
            conflicts=("method=all-subsets", "criterion=cp"),
        ),
    ),
    chosen_by=("random",),
    offers=("terms", "weights", "intervals", "tests", "residuals", "select"),
    keys="random",
    instead="Random effects are only for linear models with normal errors. A GLM or curve takes --cluster.",
)
