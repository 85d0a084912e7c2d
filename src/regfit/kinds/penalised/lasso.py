"""Exact lasso and elastic-net solutions by an active-set method.

Each minimises  b'Gb/2 - c'b + sum(l1 * |b|) + sum(l2 * b²)/2  for G with a unit diagonal.
"""

import numpy as np

from regfit.numerics.double import Array

SLACK = 1e-10  # of the optimality conditions, as a share of the largest gradient at zero
DAMPING = 1e-14  # keeps a step finite should the start hold columns that repeat each other


class NoConvergence(ArithmeticError):
    pass


def lasso_path(gram: Array, c: Array, l1: Array, l2: Array) -> Array:
    """A solution for each row of the penalties, which should fall from one row to the next."""
    path = np.zeros(l1.shape)
    slack = SLACK * np.abs(c).max(initial=0.0)
    b, gradient = np.zeros(len(c)), c
    earlier, is_lasso = gradient, not l2.any()
    i = 0
    while i < len(path):
        # Between changes of the active set the gradient moves steadily, so it foretells who enters.
        entering = np.abs(2 * gradient - earlier) > l1[i] + slack
        signs = np.sign(np.where(b != 0, b, gradient * entering))
        solved = _by_swapping(gram, c, l1[i], l2[i], signs, slack, 2 * int(np.count_nonzero(b)) + 30)
        earlier, before = gradient, np.sign(b)
        b, gradient = solved or _by_descent(gram, c, l1[i], l2[i], b, slack)
        path[i] = b
        i += 1
        if (
            is_lasso
            and (np.sign(b) == before).all()
            and len(run := _while_signs_hold(gram, c, l1[i:], before, slack))
        ):
            path[i : i + len(run)], i = run, i + len(run)
            b = run[-1]
            earlier = gradient = _gradient(gram, c, l2[0], b)
    return path


def _while_signs_hold(gram: Array, c: Array, l1: Array, signs: Array, slack: float) -> Array:
    """The lasso's solutions for the leading rows of `l1` that keep these signs, in one solve."""
    active, run = signs.nonzero()[0], np.zeros(l1.shape)
    try:
        run[:, active] = np.linalg.solve(gram[np.ix_(active, active)], (c - l1 * signs)[:, active].T).T
    except np.linalg.LinAlgError:
        return run[:0]
    gradients = c - run[:, active] @ gram[active]
    misses = np.where(signs == 0, np.abs(gradients) - l1, np.abs(gradients - l1 * signs))
    return np.asarray(run[np.logical_and.accumulate(((misses <= slack) & (run * signs >= 0)).all(axis=1))])


def _gradient(gram: Array, c: Array, l2: Array, b: Array) -> Array:
    active = b.nonzero()[0]
    return np.asarray(c - l2 * b - (b[active] @ gram[active] if 3 * len(active) < len(b) else gram @ b))


def _system(gram: Array, l2: Array, active: Array) -> Array:
    system = gram.take(active[:, None] * len(gram) + active)
    system.flat[:: len(active) + 1] += l2[active]
    return np.asarray(system)


def _by_swapping(
    gram: Array, c: Array, l1: Array, l2: Array, signs: Array, slack: float, most: int
) -> tuple[Array, Array] | None:
    """Guess the signs, solve, and correct every wrong guess at once. Quick, but it may not settle."""
    for _ in range(6):
        active = signs.nonzero()[0]
        if len(active) > most:  # the guesses are running away, as they do once columns outnumber rows
            return None
        b = np.zeros(len(c))
        try:
            b[active] = np.linalg.solve(_system(gram, l2, active), (c - l1 * signs)[active])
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
