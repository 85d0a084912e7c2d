"""Batches of search nodes, and lower bounds on the RSS of the models below them.

Dropping a set S of free columns adds b[S]' inv(A[S, S]) b[S] to the RSS. Take a diagonal D with
Q = D - A positive semidefinite. Then for every vector v that cost is at least

    sum over S of (b + Qv)² / D  -  v'Qv,

which sorting minimises over all S of each size at once. With v = 0 this is the plain eigenvalue
bound. A few ascent steps on v (the dual of the perspective relaxation) prune far more.

That is weakest for the smallest models, which have most to gain from a criterion. But those, with the kept
columns and at most two more, are few enough to be scored exactly from the cross-product.
"""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array

ASCENT_STEPS = 3
STEP_SIZE = 0.4
ROUNDING = 1e-7  # of the first node's total: the most by which a forward sum of squares may be too high
SOFTNESS = 0.1  # how gradually a column passes from dropped to kept, as a share of its price


class Nodes(NamedTuple):
    """Each array has an entry for each node. All nodes have the same number of free columns."""

    inverse: Array  # A
    slopes: Array  # b
    duals: Array  # v, handed down as a warm start
    terms: Array  # the term of each free column
    rss: Array
    gram: Array  # the inverse of A: the free columns' cross-product, net of the kept ones
    products: Array  # theirs with the response, likewise
    kept_rss: Array  # of the kept columns alone
    kept: Array  # how many columns
    states: Array  # of every term: kept, dropped or 0

    @property
    def free(self) -> int:
        return int(self.slopes.shape[1])

    @staticmethod
    def first(r: Array, root: Array, kept: int, terms: Array, states: Array) -> Nodes:
        """`r` is the triangular factor of the free columns and the response,
        and `root` the columns' inverse."""
        gram, rss = r.T @ r, r[-1, -1] ** 2
        backward = (root @ root.T, root @ r[:-1, -1], np.zeros(len(root)), terms, rss)
        forward = (gram[:-1, :-1], gram[:-1, -1], gram[-1, -1] * (1 - ROUNDING))
        return Nodes(*(np.asarray(field)[None] for field in (*backward, *forward, kept, states)))

    @staticmethod
    def join(batches: list[Nodes]) -> Nodes:
        return batches[0] if len(batches) == 1 else Nodes(*map(np.concatenate, zip(*batches, strict=True)))

    def take(self, which: Array | slice) -> Nodes:
        if not isinstance(which, slice) and which.dtype == bool and which.all():
            return self
        return Nodes(*(field[which] for field in self))

    def costs(self) -> Array:
        """What dropping each free column alone adds to the RSS."""
        return np.asarray(self.slopes**2 / np.einsum("nii->ni", self.inverse))

    def gains(self) -> Array:
        """What each free column alone takes from the RSS of the kept ones."""
        return np.asarray(self.products**2 / np.einsum("nii->ni", self.gram))

    def best_pair(self) -> Array:
        """The most that any two take from it."""
        scale = np.einsum("nii->ni", self.gram) ** -0.5
        alone, shared = self.products * scale, self.gram * scale[:, None] * scale[:, :, None]
        second = (alone[:, None] - shared * alone[:, :, None]) ** 2 / np.maximum(1 - shared**2, 1e-12)
        return np.asarray((alone**2 + second.max(axis=2)).max(axis=1))

    def sizes(self) -> Array:
        """The number of columns after dropping 1, 2… of the free ones."""
        return self.kept[:, None] + np.arange(self.free - 1, -1, -1)

    def children(self, pivots: Array) -> tuple[Nodes, Nodes]:
        """With each node's pivot column kept, and with it dropped. This batch is used up."""
        each = np.arange(len(pivots))
        # The pivot trades places with the last column, so that the children are slices.
        for values in (self.inverse, self.gram, self.slopes, self.products, self.duals, self.terms):
            for view in (values, values.mT) if values.ndim == 3 else (values,):
                view[each, pivots], view[:, -1] = view[:, -1].copy(), view[each, pivots]
        both = self._replace(
            inverse=self.inverse[:, :-1, :-1],
            gram=self.gram[:, :-1, :-1],
            **{name: getattr(self, name)[:, :-1] for name in ("slopes", "products", "duals", "terms")},
        )
        gram, products, gain = _eliminate_last(self.gram, self.products)
        inverse, slopes, cost = _eliminate_last(self.inverse, self.slopes)
        return (
            both._replace(gram=gram, products=products, kept_rss=self.kept_rss - gain, kept=self.kept + 1),
            both._replace(inverse=inverse, slopes=slopes, rss=self.rss + cost),
        )


def _eliminate_last(matrices: Array, vectors: Array) -> tuple[Array, Array, Array]:
    """Also the sum of squares that this moves.
    Keeping a column does to the gram what dropping it does to A."""
    edge, corner, last = matrices[:, -1, :-1], matrices[:, -1, -1], vectors[:, -1]
    scaled = edge / corner[:, None]
    update = np.einsum("ni,nj->nij", scaled, edge)
    rest = np.subtract(matrices[:, :-1, :-1], update, out=update)
    return rest, vectors[:, :-1] - scaled * last[:, None], last**2 / corner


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
    forward = nodes.kept_rss - nodes.rss
    for size, exact in enumerate((forward, forward - nodes.gains().max(axis=1))[: nodes.free], 1):
        np.maximum(bound[:, -size], exact, out=bound[:, -size])
    each = np.arange(len(b))
    for step in range(ASCENT_STEPS):
        shift = ceiling * v - _times(a, v)
        target = (b + shift) / ceiling
        costs = target * (b + shift)
        ranked = np.sort(costs, axis=1)
        running_bound = ranked.cumsum(axis=1) - np.einsum("ni,ni->n", v, shift)[:, None]
        np.maximum(bound, running_bound, out=bound)
        if step == ASCENT_STEPS - 1 or not (bound <= room).any():
            break
        # Step towards the v that is exact for the set that now looks most promising.
        cut = np.where(bound <= room, room - running_bound, -np.inf).argmax(axis=1)
        price = (ranked[each, cut] + ranked[each, np.minimum(cut + 1, nodes.free - 1)])[:, None] / 2 + 1e-300
        dropped = np.clip(0.5 + (1 - costs / price) / SOFTNESS, 0, 1)
        v = v + STEP_SIZE * (dropped * target - v)
    return nodes.rss[:, None] + bound, v


def promising(nodes: Nodes, limits: Array) -> Nodes:
    rss, duals = least_rss(nodes, limits)
    is_open = rss <= limits[nodes.sizes()]
    if nodes.free > 2:  # the pairs cost most, so they are scored only where nothing else is open
        last = np.flatnonzero(is_open[:, -3] & (is_open.sum(axis=1) == 1))
        some = nodes.take(last)
        is_open[last, -3] = some.kept_rss - some.best_pair() <= limits[some.kept + 2]
    return nodes._replace(duals=duals).take(np.asarray(is_open.any(axis=1)))
