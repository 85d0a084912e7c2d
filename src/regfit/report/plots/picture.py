"""Panels as a PNG, SVG or PDF that a journal takes, through matplotlib."""

import io
import logging
import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from regfit.errors import Notice, visible
from regfit.results.panels import Panel
from regfit.results.styles import width
from regfit.settings import Figure, parse_plot_size

INCH = 25.4
_NO_DATE: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_SETTINGS: Any = {
    "font.family": ["DejaVu Sans", "IPAexGothic", "sans-serif"],
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,
    "svg.hashsalt": "regfit",  # the same input gives the same bytes
    "timezone": "UTC",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


@contextmanager
def _drawing_settings() -> Iterator[None]:
    """The user's backend and matplotlibrc are for their own plots. Both are left as they were."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        import matplotlib

        with suppress(ValueError):  # a notebook's backend may not be installed beside regfit
            matplotlib.rcParams.update({"backend": backend} if backend else {})
        with matplotlib.rc_context():
            import matplotlib_fontja  # noqa: F401  # it registers IPAexGothic

            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_SETTINGS)
            yield
    finally:
        logger.setLevel(level)
        os.environ.update({"MPLBACKEND": backend} if backend else {})


def picture(panels: list[Panel], format: str, settings: Figure) -> tuple[bytes, list[Notice]]:
    content = io.BytesIO()
    with _drawing_settings(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        _figure(panels, settings).savefig(content, format=format, dpi=300, metadata=_NO_DATE[format])
    faults = {
        "missing from": Notice("missing_font", "Some labels have characters that regfit's fonts lack."),
        "collapsed": Notice("crowded_plot", "The plot is too small for its labels. Give a larger --size."),
    }
    said = " ".join(str(warning.message) for warning in caught)
    return content.getvalue(), [notice for words, notice in faults.items() if words in said]


def _figure(panels: list[Panel], settings: Figure) -> Any:
    import matplotlib
    import matplotlib.figure

    from regfit.report.plots.axes import draw, wrapped

    count, size = len(panels), parse_plot_size(settings.size or "")
    is_small = count == 1 and not panels[0].y_ticks  # a plate needs the page's width
    wide = size[0] if size else 120 if is_small else 180
    across = min(count if count <= 3 else math.ceil(math.sqrt(count)), max(int(wide / 28), 1))
    down = -(-count // across)
    high = (
        size[1]
        if size
        else 85
        if is_small
        else 14 + down * min(0.75 * wide / across, 62 if count > 1 else 110)
    )
    points = matplotlib.rcParams["font.size"] = 9 if wide / across > 100 else 8 if wide / across > 50 else 6.5
    letters = wide / (0.6 * points * INCH / 72)  # how many fit across the figure
    figure = matplotlib.figure.Figure(figsize=(wide / INCH, high / INCH), layout="constrained")
    firsts: dict[str, Any] = {}
    is_grid = count > 1 and len({panel.y_label for panel in panels}) == 1
    has_one_x = is_grid and len({panel.x_label for panel in panels}) == 1
    legends: list[dict[str, Any]] = []
    for i, panel in enumerate(panels):
        axes = figure.add_subplot(
            down, across, i + 1, **{f"share{share}": firsts.get(share) for share in panel.shares}
        )
        firsts = dict.fromkeys(panel.shares, axes) | firsts
        legends.append(
            draw(axes, panel if count > 1 else panel._replace(title=""), (letters - 8) / across - 2)
        )
        axes.set_ylabel(
            "" if is_grid else wrapped(panel.y_label.split(" "), 0.8 * letters * high / wide / down)
        )
        if is_grid and i % across and "y" in panel.shares:
            axes.tick_params("y", which="both", labelleft=False)
        if has_one_x and i // across < down - 1:
            axes.set_xlabel("")
            axes.tick_params("x", which="both", labelbottom="x" not in panel.shares or i + across >= count)
    if is_grid:
        figure.supylabel(visible(panels[0].y_label), fontsize="medium")
    _add_legends(figure, legends, letters)
    if settings.title is not None:
        figure.suptitle(wrapped(settings.title.split(" "), letters * 0.8))
    return figure


def _add_legends(figure: Any, legends: list[dict[str, Any]], letters: float) -> None:
    """One below the panels, where it covers no data, unless they need different ones."""
    different = {tuple(legend): legend for legend in legends if legend}
    if len(different) == 1:
        (entries,) = different.values()
        columns = max(min(len(entries), int(letters / (max(map(width, entries)) + 7))), 1)
        figure.legend(
            entries.values(), list(map(visible, entries)), loc="outside lower center", ncols=columns
        )
        return
    for axes, entries in zip(figure.axes, legends, strict=False):
        if entries:
            axes.legend(entries.values(), list(map(visible, entries)), fontsize="small")
