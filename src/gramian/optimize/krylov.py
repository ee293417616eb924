"""The local model of a large unconstrained problem, from Hessian-vector products alone."""

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, minres

from gramian.core.arrays import Array
from gramian.optimize.model import (
    FLAT,
    LEAST,
    ROUNDING,
    LocalModel,
    dense_model,
    differentiate,
    natural_units,
    remeasured,
)
from gramian.optimize.probes import MAX_DIRECTIONS
from gramian.optimize.problem import Function, Problem, finite

MAX_DENSE_VARIABLES = 500
LANCZOS_STEPS = 30


def _is_dense(problem: Problem) -> bool:
    return problem.constrained or problem.start.size <= MAX_DENSE_VARIABLES


def slopes_and_stiffness(problem: Problem, x: Array) -> tuple[float, Array, Array, Array]:
    """f, its gradient, the Jacobian and a model's `stiffness`, with zero for what is not finite."""
    if _is_dense(problem) and (at := differentiate(problem, x)):
        return at.value, at.g, at.A, at.sizes.diagonal()
    (value, g), stiffness = problem.value_and_gradient(x), np.zeros(x.size)
    if not _is_dense(problem):
        d, curved = _equilibrate(problem.hessian_operator(x), x.size, np.random.default_rng(0))
        stiffness[curved] = d[curved] ** -2.0
    return value, finite(g), finite(problem.jacobian(x)), finite(stiffness)


def local_model(problem: Problem, x: Array) -> LocalModel | None:
    """The model at x, dense where that is affordable; None where a derivative is not finite."""
    if _is_dense(problem):
        at = differentiate(problem, x)
        return dense_model(problem, at) if at else None
    value, g = problem.value_and_gradient(x)
    rng = np.random.default_rng(0)
    hessian_times = problem.hessian_operator(x)
    d, curved = _equilibrate(hessian_times, x.size, rng)
    if not all(np.isfinite(part).all() for part in (value, g, d)):
        return None
    H = LinearOperator((x.size,) * 2, lambda v: d * hessian_times(d * v), dtype=float)
    curvatures, V = _ritz_pairs(H, rng)
    V, flat = d[:, None] * V, np.abs(curvatures) <= FLAT
    terms = np.max([np.abs(H @ (x / d * rng.choice([-1, 1], x.size))) for _ in range(4)], axis=0)
    step = d * _solve(H, np.where(np.abs(d * g) > ROUNDING * terms, -d * g, 0))
    step *= -1 if g @ step > 0 else 1
    none, stiffness = np.empty((0, x.size)), np.where(curved, d**-2.0, 0)
    units = natural_units(x, g, none, stiffness, np.abs(problem.start))
    if flat.any():
        # A slope along these can be real although each entry of the gradient could be rounding.
        curvatures[flat], V[:, flat], shaken = remeasured(
            problem, x, np.zeros(0), units, V[:, flat]
        )
        slopes = g @ V[:, flat]
        clear = np.abs(slopes) > shaken + ROUNDING * np.abs(g) @ np.abs(V[:, flat])
        lengths = -slopes / np.maximum(np.abs(curvatures[flat]), LEAST * FLAT)
        step = V[:, flat] @ (lengths * clear) + step
    down = curvatures < -FLAT
    straight = [np.eye(1, x.size, i) for i in np.flatnonzero(~curved)[:MAX_DIRECTIONS]]
    return LocalModel(
        x=x,
        value=value,
        gradient=g,
        units=units,
        stiffness=stiffness,
        restoring=np.zeros(x.size),
        tangent=step,
        evident=step,
        # The iteration mixes all variables, and is itself good to some ten digits.
        blur=d * (ROUNDING * np.abs(x / d).max() + 1e-8 * np.abs(step / d).max()),
        downhill=(V[:, down] / np.sqrt(-curvatures[down])).T,
        flat=np.vstack([*straight, V.T[flat]]),
        constraints=np.zeros(0),
        jacobian=none,
        multipliers=np.zeros(0),
        binding=np.zeros(0, bool),
    )


def _equilibrate(hessian_times: Function, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """d such that the rows of diag(d) H diag(d) have about unit length, and which are not zero."""
    d = np.ones(n)
    for _ in range(8):
        probes = [d * hessian_times(d * rng.choice([-1, 1], n)) for _ in range(4)]
        lengths = np.abs(probes).max(axis=0)
        d /= np.sqrt(np.where(lengths == 0, 1, lengths))
    return d, lengths > 0


def _solve(H: LinearOperator, b: Array) -> Array:
    """H⁻¹b, lengthened by whatever part of b the iteration left unexplained."""
    size = np.abs(b).max()
    if size == 0:
        return b
    z = minres(H, b / size, rtol=1e-12, maxiter=min(2 * b.size, 5000))[0]
    left = b / size - H @ z
    return size * (z + left / (1 if np.abs(left).max() <= 1e-4 else FLAT))


def _ritz_pairs(H: LinearOperator, rng: np.random.Generator) -> tuple[Array, Array]:
    """Those of one Lanczos run, and the further flat ones of more: a run finds only one."""
    values, V = _lanczos(H, rng, np.empty((0, H.shape[0])))
    n_known = 0
    while n_known < (flat := np.abs(values) <= FLAT).sum() < MAX_DIRECTIONS:
        n_known, (more, W) = flat.sum(), _lanczos(H, rng, V.T[flat])
        new = np.abs(more) <= FLAT
        values, V = np.append(values, more[new]), np.hstack([V, W[:, new]])
    return values, V


def _lanczos(H: LinearOperator, rng: np.random.Generator, known: Array) -> tuple[Array, Array]:
    """Ritz pairs across the `known` rows, lowest first. Unlike ARPACK's, they need not converge."""
    v = rng.standard_normal(H.shape[0])
    v -= (known @ v) @ known
    basis, diagonal, beside = [v / np.linalg.norm(v)], [], []
    for _ in range(LANCZOS_STEPS):
        v, Q = H @ basis[-1], np.array([*known, *basis])
        diagonal.append(basis[-1] @ v)
        for _ in range(2):
            v = v - (Q @ v) @ Q
        beside.append(np.linalg.norm(v))
        if beside[-1] <= ROUNDING:
            break
        basis.append(v / beside[-1])
    values, vectors = eigh_tridiagonal(diagonal, beside[:-1])
    return values, Q[len(known) :].T @ vectors
