"""Write a file whole or not at all, and all of a run's files or none."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple
lazy import shutil

from regfit.errors import DataError, UsageError

FilePath = str | os.PathLike[str]


def check_target(path: FilePath, others: Iterable[FilePath]) -> None:
    """Refuse, before any work is done, a path that cannot be written or is otherwise in use."""
    target = os.path.realpath(path)
    for other in others:
        other = "/dev/stdin" if other == "-" else other
        is_same = os.path.isfile(path) and os.path.exists(other) and os.path.samefile(path, other)
        if is_same or target == os.path.realpath(other):
            raise UsageError(f"{path} is already in use by this command. Choose another name.")
    if os.path.isdir(target):
        raise DataError(f"cannot write {path}: it is a folder.")
    if not os.path.isdir(os.path.dirname(target)) and not os.path.exists(path):
        raise DataError(f"cannot write {path}: its folder does not exist.")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise DataError(f"cannot write {path}: it is read-only.")


class _Staged(NamedTuple):
    path: FilePath  # as it was given, for messages
    target: str
    sibling: str  # holds the new content


_staged: ContextVar[list[_Staged] | None] = ContextVar("staged files", default=None)


@contextmanager
def all_or_none() -> Iterator[None]:
    """Files that are written within this appear at its end, or on any failure not at all."""
    if _staged.get() is not None:  # the outermost decides
        yield
        return
    staged: list[_Staged] = []
    token = _staged.set(staged)
    try:
        yield
        _put_in_place(staged)
    finally:
        _staged.reset(token)
        for file in staged:
            _discard(file.sibling)


def write_atomically(path: FilePath, content: Iterable[bytes]) -> None:
    with all_or_none(), _writing(path):
        if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe cannot be replaced
            with open(path, "wb") as stream:
                stream.writelines(content)
        else:
            _stage(path, content)


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}.") from error


def _sibling_of(target: str) -> str:
    """Beside its target, a new file gets the folder's usual permissions and moves in one step."""
    return os.path.join(os.path.dirname(target), f".regfit-{os.urandom(8).hex()}")


def _stage(path: FilePath, content: Iterable[bytes]) -> None:
    staged, target = _staged.get(), os.path.realpath(path)
    assert staged is not None
    staged.append(_Staged(path, target, sibling := _sibling_of(target)))
    with open(sibling, "xb") as stream:
        stream.writelines(content)
        stream.flush()
        os.fsync(stream.fileno())
    with suppress(FileNotFoundError):
        os.chmod(sibling, os.stat(target).st_mode)


def _put_in_place(staged: list[_Staged]) -> None:
    """A later file may refuse, as one that is open in Excel does. The earlier ones are then put back."""
    if not staged:
        return
    first, *later = staged
    earlier_content = _sibling_of(first.target) if later and os.path.exists(first.target) else None
    try:
        with _writing(first.path):
            if earlier_content:
                shutil.copy2(first.target, earlier_content)
            os.replace(first.sibling, first.target)
        try:
            _put_in_place(later)
        except BaseException:
            if earlier_content:
                os.replace(earlier_content, first.target)
            else:
                _discard(first.target)
            raise
    finally:
        if earlier_content:
            _discard(earlier_content)


def _discard(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
