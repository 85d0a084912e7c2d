"""What the rest of regfit knows of a kind of model."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from regfit.options import Option, Options

if TYPE_CHECKING:
    from regfit.kinds.solver import Solver


class Kind(NamedTuple):
    name: str  # its folder's, and its tag in a model file
    title: str  # above its options in --help
    options: tuple[Option, ...]
    chosen_by: tuple[str, ...]  # any one of these options
    offers: tuple[str, ...]  # what options of others ask for, such as "residuals"
    keys: str = ""  # those that only its results have
    instead: str = ""  # what to do where it would be wanted together with another kind
    implies: Callable[[Options], Iterable[str]] = lambda _: ()  # further features, for options that need them

    @property
    def solver(self) -> "type[Solver]":
        solver: type[Solver] = import_module(f"regfit.kinds.{self.name}.solver").SOLVER
        return solver
