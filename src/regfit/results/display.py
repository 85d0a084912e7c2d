"""How a result shows itself at a Python prompt and in a notebook.

The formats know the results, and not the reverse, so the package hands in the function that renders them.
"""

from collections.abc import Callable
from typing import Any

_renderers: list[Callable[[Any, str], str]] = []


def render_with(renderer: Callable[[Any, str], str]) -> None:
    _renderers[:] = [renderer]


def as_text(result: Any) -> str:
    return _renderers[0](result, "table").rstrip()


def as_html(result: Any) -> str:
    return _renderers[0](result, "html")
