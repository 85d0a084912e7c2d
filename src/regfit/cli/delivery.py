"""Where a result goes and in what form: the options that all commands share."""

from collections.abc import Iterable, Sequence
from typing import Any

from regfit.cli.output import emit, notify, terminal
from regfit.errors import Notice, UsageError, visible
from regfit.options import Option
from regfit.report import formats
from regfit.report.formats import FOR_PROGRAMS, FORMATS, SUFFIXES, Style
from regfit.settings import Joining
lazy from regfit.api.completing import paths_read
lazy from regfit.runtime.files import check_target

OPTIONS = (
    Option("--output FILE", f"Write to a file in place of the screen: {' '.join(SUFFIXES)}.", short="-o"),
    Option("--format NAME", f"One of {', '.join(FORMATS)}.", choices=tuple(FORMATS)),
    Option("--get NAME", "Print only this number, such as dose, dose.p_value or r_squared.", repeats=True),
    Option("--digits N", "Significant digits in tables.", int),
    Option("--verbatim", "In CSV, do not guard text that starts with = + - or @."),
    Option("--quiet", "No notices. Errors are still shown.", short="-q"),
)


_SPELT = {"None": "NA", "True": "true", "False": "false"}


class Delivery:
    def __init__(self, options: dict[str, Any], default: str, in_use: Sequence[str]) -> None:
        """Takes its own options out of `options`, and checks them before any work is done."""
        self.path, format, self.wanted, digits, verbatim, self.is_quiet = (
            options.pop(each.name) for each in OPTIONS
        )
        if self.path is not None:
            if format not in (None, default := formats.format_of(self.path)):
                raise UsageError(
                    f"--format {format} cannot be used with --output {self.path}: its suffix decides."
                )
            check_target(self.path, paths_read(list(in_use), Joining(options["join"] or None)))
        elif self.wanted:
            for name, value in {"format": format, "digits": digits, "show": options.get("show")}.items():
                if value is not None:
                    raise UsageError(f"--get cannot be used with --{name}: it prints bare numbers, in full.")
        self.style = Style(format or default, digits, verbatim, options.get("show"), **terminal()).checked()

    def send(self, result: Any) -> None:
        if self.path is not None:
            style = self.style
            formats.write(result, self.path, digits=style.digits, verbatim=style.verbatim, show=style.show)
        elif not self.wanted:
            emit(formats.pieces(result, self.style), is_data=self.style.format in FOR_PROGRAMS)

    def notify(self, notices: Iterable[Notice]) -> None:
        notify(() if self.is_quiet else notices)


def number_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    """For --get."""
    lines = ("\t".join(_SPELT.get(repr(value)) or visible(str(value)) for value in row) for row in rows)
    return "".join(line + "\n" for line in lines).encode()
