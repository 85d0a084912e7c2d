"""Least squares: the default."""

from regfit.kinds.kind import Kind

KIND = Kind(
    "linear",
    title="",
    options=(),
    chosen_by=(),
    offers=(
        "terms",
        "weights",
        "intervals",
        "robust errors",
        "tests",
        "residuals",
        "pure error",
        "select",
        "folds",
    ),
)
