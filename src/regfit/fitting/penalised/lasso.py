"""Exact lasso and elastic-net solutions by an active-set method.

Each minimises  b'Gb/2 - c'b + sum(l1 * |b|) + sum(l2 * b²)/2  for G with a unit diagonal.
"""

from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.fitting.penalised.homotopy import follow

SLACK = 1e-10  # of the optimality conditions, as a share of the largest gradient at zero
RECRUITS = 300  # columns that join a wide problem at a time
_LEAST_L2 = 1e-4  # below this, dividing by it loses the digits that SLACK asks for
DAMPING = 1e-14  # keeps a step finite should the start hold columns that repeat each other


class NoConvergence(ArithmeticError):
    pass


class Penalty(NamedTuple):
    """l1 and l2 are each column's for λ = 1."""

    lambdas: Array  # falling
    l1: Array
    l2: Array


def lasso_path(gram: Array, c: Array, penalty: Penalty, root: Array | None = None) -> Array:
    """A row for each λ. The pure lasso is followed along its path; what that misses is solved afresh.

    `root @ root.T` is the gram, if it has one with few columns.
    """
    lambdas, l1, l2 = penalty
    slack = SLACK * np.abs(c).max(initial=0.0)
    path = np.zeros((len(lambdas), len(c))) if l2.any() else follow(gram, c, l1, lambdas)
    gradients = c - path @ gram - lambdas[:, None] * l2 * path
    for i in np.flatnonzero(~(_misses(path, gradients, np.outer(lambdas, l1)) <= slack).all(axis=1)):
        b, gradient = (path[i - 1], gradients[i - 1]) if i else (np.zeros(len(c)), c)
        # Between changes of the active set the gradient moves steadily, so it foretells who enters.
        entering = np.abs(2 * gradient - (gradients[i - 2] if i > 1 else c)) > lambdas[i] * l1 + slack
        signs = np.sign(np.where(b != 0, b, gradient * entering))
        at_penalty = (gram, c, lambdas[i] * l1, lambdas[i] * l2)
        solved = _by_swapping(*at_penalty, signs, slack, 2 * int(np.count_nonzero(b)) + 30, root)
        path[i], gradients[i] = solved or _by_descent(*at_penalty, b, slack)
    return path


def _misses(b: Array, gradient: Array, l1: Array) -> Array:
    """By how much each optimality condition fails."""
    return np.where(b == 0, np.abs(gradient) - l1, np.abs(gradient - l1 * np.sign(b)))


def wide_lasso_path(columns: Array, c: Array, penalty: Penalty) -> tuple[Array, Array]:
    """Some columns, and their path; the others stay at zero.

    G = columns @ columns.T is never formed: solve among likely columns, and add any that object.
    """
    lambdas, l1, l2 = penalty
    slack, urge = SLACK * np.abs(c).max(initial=0.0), np.abs(c) / l1
    chosen = np.zeros(0, int)
    while True:
        newcomers = np.argsort(-urge, kind="stable")[
            : min(max(RECRUITS, len(chosen) // 2), np.count_nonzero(urge))
        ]
        chosen = np.union1d(chosen, newcomers)
        chosen_columns = columns[chosen]
        found = lasso_path(
            chosen_columns @ chosen_columns.T,
            c[chosen],
            Penalty(lambdas, l1[chosen], l2[chosen]),
            chosen_columns,
        )
        fits, urge = (found @ chosen_columns).T, np.zeros(len(c))
        # Over λ, each gradient can be held against its column's own l1.
        scales = 1 / np.maximum(lambdas, slack + 1e-300)
        for start in range(0, len(c), 1024):
            part = slice(start, start + 1024)
            gradients = columns[part] @ fits
            gradients -= c[part, None]
            np.abs(gradients, out=gradients)
            gradients -= slack
            gradients *= scales
            urge[part] = (gradients.max(axis=1) / l1[part] - 1).clip(0.0)
        urge[chosen] = 0.0
        if not urge.any():
            return chosen, found


def _gradient(gram: Array, c: Array, l2: Array, b: Array) -> Array:
    active = b.nonzero()[0]
    return np.asarray(c - l2 * b - (b[active] @ gram[active] if 3 * len(active) < len(b) else gram @ b))


def _system(gram: Array, l2: Array, active: Array) -> Array:
    system = gram.take(active[:, None] * len(gram) + active)
    system.flat[:: len(active) + 1] += l2[active]
    return np.asarray(system)


def _solve(gram: Array, l2: Array, active: Array, target: Array, root: Array | None) -> Array:
    if root is None or len(active) <= root.shape[1] or not l2[active].min() > _LEAST_L2:
        return np.linalg.solve(_system(gram, l2, active), target)
    # An elastic net keeps more columns than there are rows, and Woodbury's identity needs only the rows.
    active_root = root[active]
    scaled = active_root / l2[active, None]
    fit = np.linalg.solve(np.eye(root.shape[1]) + active_root.T @ scaled, target @ scaled)
    return np.asarray(target / l2[active] - scaled @ fit)


def _by_swapping(
    gram: Array, c: Array, l1: Array, l2: Array, signs: Array, slack: float, most: int, root: Array | None
) -> tuple[Array, Array] | None:
    """Guess the signs, solve, and correct every wrong guess at once. Quick, but it may not settle."""
    for _ in range(6):
        active = signs.nonzero()[0]
        if len(active) > most:  # the guesses are running away, as they do once columns outnumber rows
            return None
        b = np.zeros(len(c))
        try:
            b[active] = _solve(gram, l2, active, (c - l1 * signs)[active], root)
        except np.linalg.LinAlgError:
            return None
        gradient = _gradient(gram, c, l2, b)
        leaving, entering = b * signs < 0, np.abs(gradient) > l1 + slack
        if not (leaving | entering).any():
            is_solved = np.abs(gradient - l1 * signs)[active].max(initial=0.0) <= slack
            return (b, gradient) if is_solved else None
        signs = np.where(leaving, 0.0, np.where(entering, np.sign(gradient), signs))
    return None


def _by_descent(gram: Array, c: Array, l1: Array, l2: Array, b: Array, slack: float) -> tuple[Array, Array]:
    """One column in or out at a time. The objective falls at each step, so it cannot cycle, and a
    column that the active ones span pushes one of them out, so the system never turns singular."""
    b, signs = b.copy(), np.sign(b)
    for _ in range(200 + 50 * len(c)):
        active = signs.nonzero()[0]
        system = _system(gram, l2 + DAMPING, active)
        direction = np.zeros(len(c))
        direction[active] = np.linalg.solve(system, (_gradient(gram, c, l2, b) - l1 * signs)[active])
        if not _advance(b, signs, direction, 1.0):
            continue
        gradient = _gradient(gram, c, l2, b)
        excess = np.where(signs == 0, np.abs(gradient) - l1, 0.0)
        j = int(excess.argmax())
        if excess[j] <= slack:
            return b, gradient
        signs[j] = np.sign(gradient[j])
        overlap = np.linalg.solve(system, gram[active, j])
        direction = np.zeros(len(c))
        direction[active], direction[j] = -signs[j] * overlap, signs[j]
        curvature = gram[j, j] + l2[j] - gram[active, j] @ overlap
        _advance(b, signs, direction, excess[j] / max(curvature, 1e-16))
    raise NoConvergence


def _advance(b: Array, signs: Array, direction: Array, length: float) -> bool:
    """Move that far, or until a coefficient reaches zero and leaves. True if none did."""
    shrinking = np.flatnonzero(direction * signs < 0)
    reach = -b[shrinking] / direction[shrinking]
    if reach.min(initial=np.inf) > length:
        b += length * direction
        return True
    b += reach.min() * direction
    b[shrinking[reach.argmin()]] = signs[shrinking[reach.argmin()]] = 0.0
    return False
