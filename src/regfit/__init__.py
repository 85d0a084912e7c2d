"""Regression on CSV files and columns of numbers: `fit`, `select`, `predict` and `load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regfit.errors import DataError, RegfitError, UsageError
from regfit.results import display

if TYPE_CHECKING:
    from regfit.api.fitting import fit, select
    from regfit.api.predicting import Predictions, predict
    from regfit.model.predictor import Model
    from regfit.prediction.model_file import load, save
    from regfit.report.as_json import to_dict
    from regfit.report.formats import render, write
    from regfit.results.fit import Fit
    from regfit.results.grouped import GroupedFit
    from regfit.results.lookup import get

__version__ = "0.3.0.dev0"
__all__ = [
    "DataError",
    "Fit",
    "GroupedFit",
    "Model",
    "Predictions",
    "RegfitError",
    "UsageError",
    "fit",
    "get",
    "load",
    "predict",
    "render",
    "save",
    "select",
    "to_dict",
    "write",
]

# Imported on first use, so that `regfit --help` never loads NumPy.
_HOMES = {
    "api.fitting": ("fit", "select"),
    "api.predicting": ("Predictions", "predict"),
    "model.predictor": ("Model",),
    "prediction.model_file": ("load", "save"),
    "results.fit": ("Fit",),
    "results.grouped": ("GroupedFit",),
    "report.as_json": ("to_dict",),
    "report.formats": ("render", "write"),
    "results.lookup": ("get",),
}

display.render_with(lambda result, format: import_module("regfit.report.formats").render(result, format))

if not TYPE_CHECKING:

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                found = getattr(import_module(f"regfit.{module}"), name)
                if not isinstance(found, type):
                    found = import_module("regfit.api.python").for_python(found)
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'regfit' has no attribute {name!r}")
