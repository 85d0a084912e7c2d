"""The formats. One for programs is a module with `write(result, style)`,
one for people with `draw(sections, style)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from regfit.errors import UsageError

if TYPE_CHECKING:
    from regfit.results.fit import Fit
    from regfit.results.grouped import GroupedFit

FOR_PEOPLE = {"table": "terminal", "markdown": "markdown", "latex": "latex"}
FOR_PROGRAMS = {"json": "as_json", "csv": "as_csv"}
FORMATS = FOR_PEOPLE | FOR_PROGRAMS


class Style(NamedTuple):
    format: str = "table"
    digits: int | None = None
    verbatim: bool = False
    width: int | None = None  # of the terminal, if there is one
    styled: bool = False

    def checked(self) -> "Style":
        if self.format not in FORMATS:
            raise UsageError(f"--format must be one of {' '.join(FORMATS)}, not {self.format!r}.")
        if self.digits is not None and self.format in FOR_PROGRAMS:
            raise UsageError(
                f"--digits cannot be used with --format {self.format}, which keeps full precision."
            )
        if self.digits is not None and not 1 <= self.digits <= 17:
            raise UsageError("--digits must be from 1 to 17.")
        if self.verbatim and self.format != "csv":
            raise UsageError("--verbatim needs --format csv.")
        return self

    @property
    def module(self) -> Any:
        return import_module(f"regfit.report.{FORMATS[self.format]}")


def render(
    result: "Fit | GroupedFit",
    format: str = "table",
    *,
    digits: int | None = None,
    verbatim: bool = False,
    width: int | None = None,
    styled: bool = False,
) -> str:
    """The text that the command line prints. `width` and `styled` describe the terminal, if any."""
    style = Style(format, digits, verbatim, width, styled).checked()
    if format in FOR_PROGRAMS:
        return str(style.module.write(result, style))
    from regfit.results.narrative import narrate

    text = str(style.module.draw(narrate(result, digits), style))
    return f"{text}\n{result.drawing}\n" if result.drawing and format == "table" else text
