"""A result as plain data, and so as JSON, at full precision."""

from collections.abc import Callable, Iterator
from typing import Any

import orjson

from regfit.report.formats import Style
from regfit.results.fit import Fit
from regfit.results.grouped import GroupedFit
from regfit.results.stream import RowBlock, RowStream
from regfit.results.table import OneTable, ResultTable

_SIMPLE = (float, int, str, bool, type(None))


def _plain(value: Any, pack: Callable[[Any], Any]) -> Any:
    """`pack` is applied to each item of an iterator, which may have a great many."""
    if isinstance(value, dict):
        return {
            key: member if type(member) in _SIMPLE else _plain(member, pack) for key, member in value.items()
        }
    if isinstance(value, ResultTable):
        keys = list(value.data)
        return [dict(zip(keys, row, strict=False)) for row in zip(*value.lists.values(), strict=True)]
    if hasattr(value, "_fields"):
        return _plain(
            {key.removesuffix("_"): member for key, member in zip(value._fields, value, strict=True)}, pack
        )
    if isinstance(value, list | tuple):
        return [_plain(item, pack) for item in value]
    return [pack(_plain(item, pack)) for item in value] if isinstance(value, Iterator) else value


def to_dict(result: Fit | GroupedFit) -> dict[str, Any]:
    """What `--format json` prints, as Python data."""
    return dict(_plain(result.parts, lambda item: item))


def write(result: Fit | GroupedFit | OneTable, style: Style) -> Iterator[bytes]:
    """Indented, except that a group takes one line."""
    data = _plain(result.parts, lambda item: orjson.Fragment(orjson.dumps(item).decode()))
    yield orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def write_rows(stream: RowStream, style: Style) -> Iterator[bytes]:
    def lines(part: RowBlock) -> bytes:
        records = (dict(zip(keys, row, strict=True)) for row in zip(*stream.columns(part), strict=True))
        return ",\n".join([orjson.dumps(record).decode() for record in records]).encode()

    keys, opening = stream.keys, f'{{"{stream.key}": [\n'.encode()
    for text in map(lines, stream.scan(lambda part: part)):  # as objects, one block fills enough memory
        yield opening + text
        opening = b",\n"
    yield (b"" if opening == b",\n" else opening) + b"\n]}\n"
