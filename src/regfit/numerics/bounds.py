"""Batches of search nodes, and lower bounds on the RSS of the models below them."""

from typing import NamedTuple

import numpy as np

from regfit.numerics.double import Array


class Nodes(NamedTuple):
    """Each array has an entry for each node. All nodes have the same number of free columns."""

    inverse: Array
    slopes: Array
    terms: Array  # the term of each free column
    rss: Array
    kept: Array  # how many columns
    states: Array  # of every term: kept, dropped or 0

    @property
    def free(self) -> int:
        return int(self.slopes.shape[1])

    @staticmethod
    def first(root: Array, effects: Array, rss: float, kept: int, terms: Array, states: Array) -> "Nodes":
        fields = (root @ root.T, root @ effects, terms, rss, kept, states)
        return Nodes(*(np.asarray(field)[None] for field in fields))

    @staticmethod
    def join(batches: list["Nodes"]) -> "Nodes":
        return batches[0] if len(batches) == 1 else Nodes(*map(np.concatenate, zip(*batches, strict=True)))

    def take(self, which: Array | slice) -> "Nodes":
        return Nodes(*(field[which] for field in self))

    def costs(self) -> Array:
        return np.asarray(self.slopes**2 / np.einsum("nii->ni", self.inverse))

    def children(self, pivots: Array) -> tuple["Nodes", "Nodes"]:
        each = np.arange(len(pivots))
        a, b, terms = self.inverse, self.slopes, self.terms
        corner, slope = a[each, pivots, pivots], b[each, pivots]
        a[each, pivots], a[each, -1] = a[each, -1], a[each, pivots]
        a[each, :, pivots] = a[each, :, -1]
        b[each, pivots], terms[each, pivots] = b[:, -1], terms[:, -1]
        edge = a[:, -1, :-1]
        a, b, terms = a[:, :-1, :-1], b[:, :-1], terms[:, :-1]
        kept = Nodes(a, b, terms, self.rss, self.kept + 1, self.states)
        scaled = edge / corner[:, None]
        dropped = Nodes(
            a - scaled[:, :, None] * edge[:, None, :],
            b - scaled * slope[:, None],
            terms,
            self.rss + slope**2 / corner,
            self.kept,
            self.states,
        )
        return kept, dropped


def least_rss(nodes: Nodes) -> tuple[Array, Array]:
    scale = np.einsum("nii->ni", nodes.inverse) ** -0.5
    ceiling = (np.abs(nodes.inverse) @ scale[:, :, None])[:, :, 0] / scale
    bound = np.maximum(
        np.sort(nodes.costs(), axis=1), np.sort(nodes.slopes**2 / ceiling, axis=1).cumsum(axis=1)
    )
    return nodes.rss[:, None] + bound, nodes.kept[:, None] + np.arange(nodes.free - 1, -1, -1)


def promising(nodes: Nodes, limits: Array) -> Array:
    rss, columns = least_rss(nodes)
    return (rss <= limits[columns]).any(axis=1)
