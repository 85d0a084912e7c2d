"""A command whose flags come from the catalogue, in the groups that `--help` shows."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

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
        self._command, self._first, self._examples = name, first, examples
        super().__init__(name, callback=run, params=[*arguments], help=run.__doc__)

    @cached_property
    def _groups(self) -> dict[str, list[_Flag]]:
        """Made only for the command that runs."""
        (title, leading), *groups, reading = option_groups(self._command).items()
        titled = ((title, (*self._first, *leading)), *groups, ("Output", delivery.OPTIONS), reading)
        return {title: list(map(_Flag, options)) for title, options in titled}

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        arguments = [each for each in self.params if isinstance(each, click.Argument)]
        self.params = [*arguments, *(each for group in self._groups.values() for each in group)]
        return super().get_params(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = {each.name: each for group in self._groups.values() for each in group}
        common = [flags[name] for name in COMMON if "y" in flags and name in flags]
        groups = {
            title: [each for each in group_options if each not in common]
            for title, group_options in self._groups.items()
        }
        for title, options in (each for each in {"Most used": common, **groups}.items() if each[1]):
            with formatter.section(title):
                formatter.write_dl([record for each in options if (record := each.get_help_record(ctx))])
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
    from glob import glob

    paths = []
    for pattern in patterns:
        matches = [] if os.path.exists(pattern) else sorted(glob(os.path.expanduser(pattern)))
        paths += matches or [pattern]
    return paths


def or_piped(paths: list[str]) -> list[str]:
    """With no FILE, standard input, unless that is a terminal or nothing at all."""
    return paths or ([] if stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode) else ["-"])
