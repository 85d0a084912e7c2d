"""Write a file whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress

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


def write_atomically(path: FilePath, content: Iterable[bytes]) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe cannot be replaced
            with open(path, "wb") as stream:
                stream.writelines(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}.") from error


def _replace(target: str, content: Iterable[bytes]) -> None:
    import tempfile

    # In a folder of its own the new file gets the usual permissions, and is cleared away on any failure.
    with tempfile.TemporaryDirectory(prefix=".regfit-", dir=os.path.dirname(target)) as folder:
        with open(staging := os.path.join(folder, "new"), "wb") as stream:
            stream.writelines(content)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            os.chmod(staging, os.stat(target).st_mode)
        os.replace(staging, target)
