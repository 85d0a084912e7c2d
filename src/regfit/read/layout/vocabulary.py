"""The names that people give to statistics, and a quick search for rows that may bear one."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.read.text.syntax import set_bits

# What a row of that name may hold. Nothing can be checked under "other".
_NAMES = {
    "sum": "sum 合計 総計 小計 累計 summe somme",
    "sum mean": "total totals subtotal grandtotal overall 計 集計 全体 gesamt",
    "mean": "mean means average avg ave 平均 平均値 mittelwert moyenne",
    "sd": "sd stdev stddev std standarddeviation 標準偏差",
    "se": "se sem stderr standarderror 標準誤差",
    "min": "min minimum 最小 最小値",
    "max": "max maximum 最大 最大値",
    "n": "n count 個数 例数",
    "median": "median 中央値",
    "cv percent_cv": "cv rsd 変動係数",
    "variance": "var variance 分散",
    "range": "range",
    "other": "slope intercept r r2 rsq rsquared correlation 傾き 切片 相関係数 決定係数",
}
# These are also names, places and units, so the label alone raises no doubt.
_EVERYDAY = {"n", "r", "r2", "se", "ave", "std", "min", "max", "count", "cv", "var", "range", "slope", "全体"}
_ALSO_CONDITIONS = {"median", "cv", "variance", "range", "other"}  # as in "low variance"
_TOTALS = {"total", "totals", "grandtotal", "合計", "総計"}
LETTER = 0x40  # bytes from here up are letters, or parts of characters that are not ASCII


class Meaning(NamedTuple):
    word: str
    label: str  # the whole cell, folded
    statistics: tuple[str, ...]
    is_firm: bool  # the label claims to be a summary, whatever its numbers

    @property
    def key(self) -> str:
        """Under which such rows are counted."""
        return self.word or self.label

    @property
    def is_total(self) -> bool:
        return self.label in _TOTALS


UNLABELLED = Meaning("", "", ("sum", "mean", "sd"), False)  # where other rows have a label
SET_APART = UNLABELLED._replace(label="below a gap")  # in a table whose rows have none


@cache
def _words() -> dict[str, tuple[str, ...]]:
    words = {word: tuple(held.split()) for held, names in _NAMES.items() for word in names.split()}
    # A single kanji is too little to tell cp932 by, and cp1252 reads this one's bytes as Œv.
    return words | {_plain("Œv"): words["計"]}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=4096)
def meaning(cell: str) -> Meaning | None:
    """Which statistic a cell names: as a whole, as in Mean (n=3), or in part, as in A Total."""
    if len(cell) > 60 or not cell.strip("0123456789.,-"):
        return None
    tokens = re.findall(r"[^\W_]+", re.sub(r"\(.*?\)|[.^]", "", _plain(cell)))
    label, words = "".join(tokens), _words()
    if label in words:
        return Meaning(label, label, words[label], label not in _EVERYDAY)
    closing = [
        *tokens[-1:],
        *(word for word in words if word > "\u3000" and word[1:] and label.endswith(word)),
    ]
    opening = [
        *tokens[:1],
        *(word for word in words if word > "\u3000" and word[1:] and label.startswith(word)),
    ]
    for word in closing + opening:
        if word in words and word not in _EVERYDAY:
            is_firm = word in closing and words[word][0] not in _ALSO_CONDITIONS
            return Meaning(word, label, words[word], is_firm)
    return None


@lru_cache(maxsize=8)
def _endings(encoding: str, retired: frozenset[str]) -> tuple[Array, dict[int, list[int]]]:
    """A table of the words' last two bytes, and by length their last bytes as numbers, all in lower case."""
    last_two, by_length = np.zeros(1 << 16, bool), dict[int, list[int]]()
    for word in _words().keys() - retired - {"n", "r"}:
        ending = bytes(
            byte | 0x20 for byte in word.encode("utf-8" if encoding == "utf-8" else "cp932", "ignore")
        )
        if len(ending) >= 2:
            last_two[int.from_bytes(ending[-2:], "little")] = True
            by_length.setdefault(len(ending[-7:]), []).append(int.from_bytes(ending[-7:], "little"))
    return last_two, by_length


def eight_bytes(data: bytes, starts: Array) -> Array:
    """The bytes from each start as one number, the first lowest. Starts are held within the data."""
    data = data.ljust(8)
    windows = np.ndarray(len(data) - 7, "<u8", data, strides=1)
    held = np.clip(starts, 0, len(windows) - 1)
    values = windows[held]
    for i in np.flatnonzero(held != starts).tolist():  # only at the two ends
        start = int(starts[i])
        values[i] = int.from_bytes(bytes(max(-start, 0)) + data[max(start, 0) : start + 8], "little")
    return np.asarray(values)


def word_ends(data: bytes, encoding: str, retired: Collection[str]) -> Array:
    """Where one of the words may end. It errs towards too many, and costs little for each byte."""
    # A bit for each byte, the first highest: a word of two letters or more ends where the bits read 110.
    letters = np.packbits(np.frombuffer(data, np.uint8) >= LETTER).astype(np.uint16)
    letters[1:] |= letters[:-1] * np.uint16(256)
    ends = set_bits(((letters >> 2) & (letters >> 1) & ~letters).astype(np.uint8))
    if not len(ends):
        return ends
    last_two, by_length = _endings(encoding, frozenset(retired))
    pairs = np.ndarray(len(data) - 1, "<u2", data, strides=1)
    ends = ends[last_two.take(pairs[ends - 2] | 0x2020)]
    if not len(ends):
        return np.asarray(ends)
    windows = eight_bytes(data, ends - 8) | np.uint64(0x2020202020202020)
    found = np.zeros(len(ends), bool)
    for length, endings in by_length.items():
        before = (windows >> np.uint64(56 - 8 * length)) & np.uint64(0xFF)
        is_inside_a_word = (
            (before >= ord("a")) & (before <= ord("z")) & (windows >> np.uint64(56) <= ord("z"))
        )
        matches = np.isin(windows >> np.uint64(64 - 8 * length), np.array(endings, np.uint64))
        found |= matches if length == 7 or encoding != "utf-8" else matches & ~is_inside_a_word
    return np.asarray(ends[found])
