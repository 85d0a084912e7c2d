"""Which panels a result gets."""

from collections.abc import Sequence

import numpy as np

from regfit.api.analysis import Outcome
from regfit.models.grouped import GroupedFit
from regfit.models.results import Fit
from regfit.passes.replay import Replay
from regfit.passes.sample import SAMPLE_SIZE, ResidualSample, residual_sample, scatter
from regfit.report.figures import Panel, fit_panel, penalty_panels, residual_panels, selection_panel
from regfit.report.narrative import mean_label


def panels_of(
    result: Fit | GroupedFit, replay: Replay, parts: Sequence[tuple[Outcome, object]]
) -> list[Panel]:
    """`parts` pairs each fit with its own rows."""
    model = result.model
    panels = [fit_panel(scatter(replay, model), mean_label(model), model.level)]
    if isinstance(result, Fit) and result.selection:
        panels.insert(0, selection_panel(result.selection))
    if isinstance(result, Fit) and result.penalty and (path := parts[0][0].path):
        names = [row.term for row in result.coefficients[model.formula.intercept :]]
        panels = penalty_panels(result.penalty, path, names) + panels
    samples: list[ResidualSample] = []
    lines: set[int] = set()
    for (fit, solved, _), rows in parts:
        if fit.diagnostics and solved and isinstance(rows, Replay):
            named = tuple(row.line for row in fit.diagnostics.influential if row.file is None)
            samples.append(
                residual_sample(rows, solved, max(SAMPLE_SIZE * rows.size // replay.size, 1), named)
            )
            lines.update(named)
    if samples:
        panels += residual_panels(ResidualSample(*map(np.concatenate, zip(*samples, strict=True))), lines)
    return panels
