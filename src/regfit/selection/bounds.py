"""Batches of search nodes, and lower bounds on the RSS of the models below them.

Dropping a set S of free columns adds b[S]' inv(A[S, S]) b[S] to the RSS. Take a diagonal D with
Q = D - A positive semidefinite. Then for every vector v that cost is at least

    sum over S of (b + Qv)² / D  -  v'Qv,

which sorting minimises over all S of each size at once. With v = 0 this is the plain eigenvalue
bound. A few ascent steps on v (the dual of the perspective relaxation) prune far more.
"""

from typing import NamedTuple

import numpy as np

from regfit.numerics.double import Array

ASCENT_STEPS = 3
STEP_SIZE = 0.4
SOFTNESS = 0.1  # how gradually a column passes from dropped to kept, as a share of its price


class Nodes(NamedTuple):
    """Each array has an entry for each node. All nodes have the same number of free columns."""

    inverse: Array  # A
    slopes: Array  # b
    duals: Array  # v, handed down as a warm start
    terms: Array  # the term of each free column
    rss: Array
    kept: Array  # how many columns
    states: Array  # of every term: kept, dropped or 0

    @property
    def free(self) -> int:
        return int(self.slopes.shape[1])

    @staticmethod
    def first(root: Array, effects: Array, rss: float, kept: int, terms: Array, states: Array) -> "Nodes":
        fields = (root @ root.T, root @ effects, np.zeros(len(effects)), terms, rss, kept, states)
        return Nodes(*(np.asarray(field)[None] for field in fields))

    @staticmethod
    def join(batches: list["Nodes"]) -> "Nodes":
        return batches[0] if len(batches) == 1 else Nodes(*map(np.concatenate, zip(*batches, strict=True)))

    def take(self, which: Array | slice) -> "Nodes":
        if not isinstance(which, slice) and which.all():
            return self
        return Nodes(*(field[which] for field in self))

    def costs(self) -> Array:
        """What dropping each free column alone adds to the RSS."""
        return np.asarray(self.slopes**2 / np.einsum("nii->ni", self.inverse))

    def sizes(self) -> Array:
        """The number of columns after dropping 1, 2… of the free ones."""
        return self.kept[:, None] + np.arange(self.free - 1, -1, -1)

    def children(self, pivots: Array) -> tuple["Nodes", "Nodes"]:
        """With each node's pivot column kept, and with it dropped. This batch is used up."""
        each, a = np.arange(len(pivots)), self.inverse
        corner, slope = a[each, pivots, pivots], self.slopes[each, pivots]
        # The last column takes the pivot's place, so that the children are slices.
        a[each, pivots], a[:, -1] = a[each, -1], a[each, pivots]
        a[each, :, pivots] = a[:, :, -1]
        for values in (self.slopes, self.duals, self.terms):
            values[each, pivots] = values[:, -1]
        slopes, duals, terms = (values[:, :-1] for values in (self.slopes, self.duals, self.terms))
        kept = Nodes(a[:, :-1, :-1], slopes, duals, terms, self.rss, self.kept + 1, self.states)
        edge = a[:, -1, :-1]
        scaled = edge / corner[:, None]
        update = np.einsum("ni,nj->nij", scaled, edge)
        return kept, kept._replace(
            inverse=np.subtract(kept.inverse, update, out=update),
            slopes=kept.slopes - scaled * slope[:, None],
            rss=self.rss + slope**2 / corner,
            kept=self.kept,
        )


def _times(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def least_rss(nodes: Nodes, limits: Array) -> tuple[Array, Array]:
    """For each of `nodes.sizes()` a lower bound on the RSS, and better duals.

    `limits` gives the RSS to beat at each size: the bounds are tightened where they fall most short of it.
    """
    a, b, v = nodes.inverse, nodes.slopes, nodes.duals
    scale = np.einsum("nii->ni", a) ** -0.5
    ceiling = _times(np.abs(a), scale) / scale  # Gershgorin's theorem makes this a valid D
    room = limits[nodes.sizes()] - nodes.rss[:, None]
    bound = np.sort(nodes.costs(), axis=1)
    each = np.arange(len(b))
    for step in range(ASCENT_STEPS):
        shift = ceiling * v - _times(a, v)
        target = (b + shift) / ceiling
        costs = target * (b + shift)
        ranked = np.sort(costs, axis=1)
        own = ranked.cumsum(axis=1) - np.einsum("ni,ni->n", v, shift)[:, None]
        np.maximum(bound, own, out=bound)
        if step == ASCENT_STEPS - 1 or not (bound <= room).any():
            break
        # Step towards the v that is exact for the set that now looks most promising.
        cut = np.where(bound <= room, room - own, -np.inf).argmax(axis=1)
        price = (ranked[each, cut] + ranked[each, np.minimum(cut + 1, nodes.free - 1)])[:, None] / 2 + 1e-300
        dropped = np.clip(0.5 + (1 - costs / price) / SOFTNESS, 0, 1)
        v = v + STEP_SIZE * (dropped * target - v)
    return nodes.rss[:, None] + bound, v


def promising(nodes: Nodes, limits: Array) -> Nodes:
    rss, duals = least_rss(nodes, limits)
    return nodes._replace(duals=duals).take(np.any(rss <= limits[nodes.sizes()], axis=1))
