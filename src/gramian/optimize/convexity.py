"""Looking for evidence that a function is not convex."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.optimize.curvature import classify_hessian
from gramian.optimize.problem import Function, Problem, as_point

FRACTIONS = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class Convexity:
    """The violations found by three tests. It is true if there are none, which is not a proof.

    Attributes:
        chord: Pairs (i, j) of points between which f rises above the chord.
        tangent: Pairs (i, j) where f at point j lies below the tangent plane at point i.
        hessian: The points i at which the Hessian has a negative eigenvalue.
    """

    chord: Array
    tangent: Array
    hessian: Array

    def __bool__(self) -> bool:
        return not (len(self.chord) or len(self.tangent) or len(self.hessian))


@np.errstate(all="ignore")
def check_convexity(f: Function, points: ArrayLike, *, max_pairs: int = 2000) -> Convexity:
    """Test f at each of `points`, and between all pairs of them or a sample of `max_pairs`."""
    given = as_point(points, "points")
    if given.ndim == 0 or len(given) < 2:
        raise ValueError("Convexity is checked between points: give at least two.")
    problem, X, n = Problem.pose(f, given[0]), given.reshape(len(given), -1), len(given)
    values, G = map(np.array, zip(*map(problem.value_and_gradient, X), strict=True))
    if not np.isfinite(values).all():
        raise ValueError(f"f is not finite at point {np.isfinite(values).argmin()}.")
    terms, concave = np.abs(values) + np.abs(G * X).sum(axis=1), []
    for k, H in enumerate(map(problem.hessian, X)):
        if np.isfinite(H).all():
            terms[k] += np.abs(X[k]) @ np.abs(H) @ np.abs(X[k])
            concave += [k] if _curves_down(X, k, H, terms[k]) else []
    if n * (n - 1) // 2 <= max_pairs:
        i, j = np.triu_indices(n, 1)
    else:
        i, j = np.random.default_rng(0).integers(n, size=(2, max_pairs))
    noise = 1e3 * EPS * (terms[i] + terms[j])
    above = np.zeros(len(i), bool)
    for t in FRACTIONS:
        between = np.array([problem.value(x) for x in (1 - t) * X[i] + t * X[j]])
        above |= ~(between <= (1 - t) * values[i] + t * values[j] + noise)
    pairs = np.column_stack([i, j])
    both = np.vstack([pairs, pairs[:, ::-1]])
    at, to = both.T
    rise = G[at] * (X[to] - X[at])
    noise = np.tile(noise, 2) + 1e3 * EPS * np.abs(rise).sum(axis=1)
    below = values[to] < values[at] + rise.sum(axis=1) - noise
    return Convexity(pairs[above], both[below], np.array(concave, dtype=int))


def _curves_down(X: Array, k: int, H: Array, terms: float) -> bool:
    """Whether H has negative curvature that matters across the points, beyond its rounding."""
    spread = np.ptp(X, axis=0)
    spread = np.where(spread > 0, spread, np.abs(X[k]))
    floor = 1e3 * EPS * terms / np.where(spread > 0, spread, np.inf) ** 2
    return bool(classify_hessian(H + np.diag(floor)).negative)
