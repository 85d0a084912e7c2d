"""Where each cell of a regular chunk starts and ends, by array operations alone."""

import numpy as np

from regfit.arrays import Array
from regfit.read.text.syntax import CR, LF, QUOTE, Records, positions

_SPACE = ord(" ")
_MOST_PADDING = 40  # a cell with more is left to the cell rules


def cell_spans(data: bytes, delimiter: str, rows: int, width: int) -> Array | None:
    """(rows, width, 2) offsets, within any quotes. None unless every row has that many cells."""
    view, ends = np.frombuffer(data, np.uint8), _cell_ends(data, delimiter)
    if len(ends) != rows * width or (view[ends[width - 1 :: width]] != LF).any():
        return None
    offsets = np.empty(2 * len(ends) + 1, np.int32)
    offsets[0], offsets[1::2] = 0, ends
    np.add(ends, 1, out=offsets[2::2], casting="unsafe")
    spans = offsets[:-1].reshape(rows, width, 2)
    if b"\r" in data:
        spans[:, -1, 1] -= view[spans[:, -1, 1] - 1] == CR
    if b'"' in data:
        quoted = np.flatnonzero(view.take(ends - 1 - (view.take(ends - 1) == CR)) == QUOTE)
        offsets[2 * quoted] += 1
        offsets[2 * quoted + 1] -= 1
    return spans


def with_empty_cell(records: Records, delimiter: str, position: int) -> Array:
    """Which records have nothing between the separators around that cell, the first and last excepted."""
    if not records.chunk.is_regular:  # its quotes cannot simply be counted, so err towards too many
        is_separator = np.frombuffer(records.chunk.data, np.uint8) == ord(delimiter)
        return np.searchsorted(records.ends, positions(is_separator[1:] & is_separator[:-1]), "right")
    ends = _cell_ends(records.chunk.data, delimiter)
    cell_ends = np.searchsorted(ends, records.starts) + position
    return np.flatnonzero(ends.take(cell_ends, mode="clip") - ends.take(cell_ends - 1, mode="clip") == 1)


def _cell_ends(data: bytes, delimiter: str) -> Array:
    view = np.frombuffer(data, np.uint8)
    is_end = view == ord(delimiter)
    is_end |= view == LF
    if b'"' in data:
        is_end &= _outside_quotes(view)
    return np.flatnonzero(is_end)


def _outside_quotes(view: Array) -> Array:
    """Where an even number of quotes has been passed, counted 64 bytes at a time."""
    bits = np.packbits(view == QUOTE, bitorder="little")
    words = np.pad(bits, (0, -len(bits) % 8)).view("<u8")
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    is_odd_before = np.bitwise_xor.accumulate(words[:-1] >> np.uint64(63))
    words[1:] ^= -is_odd_before
    return np.unpackbits(~words.view(np.uint8), count=len(view), bitorder="little").view(bool)


def unpadded(view: Array, spans: Array) -> Array:
    """(cells, 2) spans without the spaces at their ends."""
    starts, ends = (spans := spans.copy()).T
    for edges, step, back in ((starts, 1, 0), (ends, -1, 1)):
        padded = np.flatnonzero(view.take(edges - back) == _SPACE)
        for _ in range(_MOST_PADDING):
            if not len(padded := padded[starts[padded] < ends[padded]]):
                break
            edges[padded] += step
            padded = padded[view.take(edges[padded] - back) == _SPACE]
    return spans


def single_spaced(data: bytes) -> bytes:
    """One space between cells, and none at the ends of a line."""
    view = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    following = np.append(view[1:], np.uint8(LF))
    view = view[(view != _SPACE) | (following != _SPACE)]
    following, preceding = np.append(view[1:], np.uint8(LF)), np.append(np.uint8(LF), view[:-1])
    return bytes(view[(view != _SPACE) | ((preceding != LF) & (following != LF) & (following != CR))])
