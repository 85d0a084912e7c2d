"""A command whose flags come from the catalogue, in the groups that `--help` shows."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any
lazy from glob import glob

import click

from regfit.catalogue import option_groups
from regfit.cli import delivery
from regfit.cli.output import is_windows
from regfit.options import Option

COMMON = ("y", "x", "where", "by", "compare", "curve", "plot", "output", "save")  # --help opens with these
_PATHS = ("FILE", "MODEL")


class _Flag(click.Option):
    """Given twice, an option that takes one value is refused: click would keep the last in silence."""

    def __init__(self, option: Option) -> None:
        name, _, metavar = option.usage.partition(" ")
        names = [*filter(None, [option.short]), name]
        self._is_single = not (option.is_switch or option.repeats)
        if option.is_switch:
            super().__init__(names, is_flag=True, help=option.help)
            return
        kind: Any = click.Choice(option.choices, case_sensitive=False) if option.choices else option.type
        kind = click.Path(readable=False) if metavar in _PATHS else kind
        super().__init__(names, metavar=metavar, help=option.help, type=kind, multiple=True)

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        values = super().process_value(ctx, value)
        if not self._is_single or not isinstance(values, tuple):
            return values
        if len(set(values)) > 1:
            raise click.UsageError(f"{self.opts[-1]} takes one value, and was given {len(values)}.")
        return values[0] if values else None


class Command(click.Command):
    def __init__(
        self,
        name: str,
        run: Callable[..., None],
        arguments: list[click.Argument],
        examples: str,
        first: Sequence[Option] = (),
    ) -> None:
        self._command = name
        self._arguments = arguments
        self._first = first
        self._examples = examples
        super().__init__(name, callback=run, params=[*arguments], help=run.__doc__)

    @cached_property
    def _groups(self) -> dict[str, tuple[Option, ...]]:
        (title, leading), *groups, reading = option_groups(self._command).items()
        return dict([(title, (*self._first, *leading)), *groups, ("Output", delivery.OPTIONS), reading])

    @property
    def options(self) -> list[Option]:
        return [option for group in self._groups.values() for option in group]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Only the flags that were typed are made: all of them take longer than a small fit does."""
        typed = {word.partition("=")[0] for word in args if word.startswith("--")}
        by_flag = {option.usage.split()[0]: option for option in self.options}
        may_suggest = ctx.resilient_parsing or not typed <= by_flag.keys()  # to complete, or mend, a flag
        needed = [option for name, option in by_flag.items() if may_suggest or option.short or name in typed]
        self.params = [*self._arguments, *map(_Flag, needed)]
        rest = super().parse_args(ctx, args)
        for option in self.options:
            ctx.params.setdefault(option.name, False if option.is_switch else () if option.repeats else None)
        return rest

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        by_name = {option.name: option for option in self.options}
        common = [by_name[name] for name in COMMON if "y" in by_name and name in by_name]
        groups = {
            title: [option for option in options if option not in common]
            for title, options in self._groups.items()
        }
        for title, options in (each for each in {"Most used": common, **groups}.items() if each[1]):
            with formatter.section(title):
                records = (_Flag(option).get_help_record(ctx) for option in options)
                formatter.write_dl(list(filter(None, records)))
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in self._examples.strip().splitlines()))


def files() -> click.Argument:
    return click.Argument(
        ["files"],
        nargs=-1,
        type=click.Path(allow_dash=True, readable=False),
        metavar="[FILE...]",
        callback=lambda _context, _argument, patterns: _expanded(patterns),
    )


def _expanded(patterns: tuple[str, ...]) -> list[str]:
    """Windows shells leave wildcards to the program. Only FILE gets them: in a term, * is an interaction."""
    if not is_windows():
        return list(patterns)
    paths = []
    for pattern in patterns:
        matches = [] if os.path.exists(pattern) else sorted(glob(os.path.expanduser(pattern)))
        paths += matches or [pattern]
    return paths


def or_piped(paths: list[str]) -> list[str]:
    """With no FILE, standard input, unless that is a terminal or nothing at all."""
    return paths or ([] if stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode) else ["-"])
