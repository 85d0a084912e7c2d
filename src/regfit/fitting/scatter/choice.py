"""The scatter that a call asks for."""

from regfit.fitting.fitter import ModelRequest
from regfit.fitting.parts import Scatter, Varying
from regfit.fitting.scatter import ScatterSettings
from regfit.fitting.scatter.equal import Equal
from regfit.formula.design import INTERCEPT


def scatter_for(request: ModelRequest) -> Scatter:
    settings = request.given.settings(ScatterSettings)
    if settings.random:
        from regfit.fitting.scatter.random.effects import RandomEffects
        from regfit.fitting.scatter.random.groups import Grouping, random_labels

        level = (Varying(INTERCEPT, None),)
        return RandomEffects(
            [Grouping(label, level) for label in random_labels(settings.random, request.columns)]
        )
    if settings.robust or settings.cluster:
        from regfit.fitting.scatter.robust.errors import Robust

        return Robust(settings.robust)
    return Equal()
