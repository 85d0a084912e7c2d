"""How a result shows itself at a Python prompt and in a notebook."""

from typing import Any


def as_text(result: Any) -> str:
    from regfit.report.formats import render

    return render(result).rstrip()


def as_html(result: Any) -> str:
    from regfit.report.formats import render

    return render(result, "html")
