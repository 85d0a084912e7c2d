"""A result in any output format."""

from collections.abc import Iterable

from regfit.models.grouped import GroupedFit
from regfit.models.results import Fit
from regfit.options import check_format
from regfit.report.document import Section


def render(
    result: Fit | GroupedFit,
    format: str = "table",
    *,
    digits: int | None = None,
    verbatim: bool = False,
    width: int | None = None,
    styled: bool = False,
) -> str:
    """The text that the command line prints. `width` and `styled` describe the terminal, if any."""
    check_format(format, digits, verbatim)
    if format in ("json", "csv"):
        from regfit.report.records import as_csv, as_json

        return as_json(result) if format == "json" else as_csv(result, verbatim)
    from regfit.report.narrative import narrate

    return draw(narrate(result, digits), format, width, styled) + (
        f"\n{result.drawing}\n" if result.drawing and format == "table" else ""
    )


def draw(sections: Iterable[Section], format: str, width: int | None, styled: bool) -> str:
    if format == "table":
        from regfit.report.terminal import as_text, lay_out

        return as_text(lay_out(sections, width), styled)
    from regfit.report.markup import latex, markdown

    return markdown(sections) if format == "markdown" else latex(sections)
