"""Damping for a fixed-point iteration, which shortens its steps while they swing to and fro."""

from typing import NamedTuple

from regfit.arrays import Array


class Stride(NamedTuple):
    share: float = 1.0  # of a full step
    move: Array | None = None  # the last full step

    def after(self, move: Array) -> Stride:
        last = self.move
        if last is None or len(last) != len(move):
            return self._replace(move=move)
        is_swinging = move @ last < -0.5 * (last @ last)
        return Stride(self.share / 2 if is_swinging else min(self.share * 1.2, 1.0), move)
