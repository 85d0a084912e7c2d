"""Panels as a PNG, SVG or PDF, through matplotlib."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from regfit.errors import Notice, visible
from regfit.results.panels import Panel

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three more
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#777777",
)
JAPANESE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "MS Gothic"),
    *("IPAexGothic", "IPAGothic", "TakaoGothic", "VL Gothic"),
)
_NO_DATE: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def picture(panels: list[Panel], format: str) -> tuple[bytes, list[Notice]]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(name for name in JAPANESE_FONTS if name in installed)],
        "text.parse_math": False,
        "text.usetex": False,
        "svg.hashsalt": "regfit",  # the same input gives the same bytes
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    content = io.BytesIO()
    with matplotlib.rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        across = min(len(panels), 2)
        down = -(-len(panels) // across)
        figure = Figure(figsize=(1 + 5.2 * across, 0.4 + 4 * down), layout="constrained")
        for position, panel in enumerate(panels, 1):
            _draw(figure.add_subplot(down, across, position), panel)
        figure.savefig(content, format=format, dpi=150, metadata=_NO_DATE[format])
    notices = []
    if any("missing from" in str(warning.message) for warning in caught):
        notices.append(
            Notice(
                "missing_font",
                "Some labels have characters that no known font here has. Install Noto Sans CJK.",
            )
        )
    return content.getvalue(), notices


def _draw(axes: Any, panel: Panel) -> None:
    legend = []
    for kind, x, y, number, label in panel.series:
        colour = COLOURS[number % len(COLOURS)]
        if kind == "band":
            handle = axes.fill_between(x, *y, color=colour, alpha=0.18, linewidth=0)
        elif kind == "points":
            is_crowded = len(x) > 300
            handle = axes.scatter(
                x, y, color=colour, s=6 if is_crowded else 22, alpha=0.4 if is_crowded else 0.8, linewidths=0
            )
        else:
            (handle,) = (
                axes.plot(x, y, color=colour)
                if kind == "line"
                else axes.plot(x, y, "--", color="#888888", linewidth=1)
            )
        if label:
            legend.append((handle, visible(label)))
    for x_value, y_value, text in panel.marks:
        axes.annotate(text, (x_value, y_value), xytext=(4, 3), textcoords="offset points", fontsize=8)
    if 0 < len(panel.x_ticks) <= 30:
        slant = {"rotation": 40, "ha": "right"} if max(map(len, panel.x_ticks)) > 3 else {}
        axes.set_xticks(range(len(panel.x_ticks)), list(map(visible, panel.x_ticks)), **slant)
    axes.set(title=panel.title, xlabel=visible(panel.x_label), ylabel=visible(panel.y_label))
    if legend:
        axes.legend(*zip(*legend, strict=True), frameon=False, fontsize=9)
