"""The local model of a large unconstrained problem, from Hessian-vector products alone."""

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, minres

from gramian.core.arrays import Array
from gramian.optimize.model import FLAT, ROUNDING, LocalModel, dense_model, natural_units
from gramian.optimize.probes import MAX_DIRECTIONS
from gramian.optimize.problem import Function, Problem

MAX_DENSE_VARIABLES = 500
LANCZOS_STEPS = 30


def local_model(problem: Problem, x: Array, changes: int = 20) -> LocalModel | None:
    """The model at x, dense where that is affordable; None where a derivative is not finite.

    The set of binding constraints is guessed, and then corrected at most `changes` times.
    """
    if problem.constrained or x.size <= MAX_DENSE_VARIABLES:
        return dense_model(problem, x, changes)
    value, g = problem.value_and_gradient(x)
    rng = np.random.default_rng(0)
    hessian_times = problem.hessian_operator(x)
    d, curved = _equilibrate(hessian_times, x.size, rng)
    if not all(np.isfinite(part).all() for part in (value, g, d)):
        return None
    H = LinearOperator((x.size,) * 2, lambda v: d * hessian_times(d * v), dtype=float)
    curvature, direction = _lowest_curvature(H, rng)
    terms = np.max([np.abs(H @ (x / d * rng.choice([-1, 1], x.size))) for _ in range(4)], axis=0)
    step = d * _solve(H, np.where(np.abs(d * g) > ROUNDING * terms, -d * g, 0))
    step *= -1 if g @ step > 0 else 1
    none, stiffness = np.empty((0, x.size)), np.where(curved, d**-2.0, 0)
    units = natural_units(x, g, none, stiffness, np.abs(problem.start))
    lowest = (d * direction)[None]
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
        downhill=lowest / np.sqrt(-curvature) if curvature < -FLAT else none,
        flat=np.vstack([*straight, lowest if abs(curvature) <= FLAT else none]),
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


def _lowest_curvature(H: LinearOperator, rng: np.random.Generator) -> tuple[float, Array]:
    """The lowest Ritz pair of a few Lanczos steps. Unlike ARPACK's, it needs no convergence."""
    v = rng.standard_normal(H.shape[0])
    basis, diagonal, beside = [v / np.linalg.norm(v)], [], []
    for _ in range(LANCZOS_STEPS):
        v, Q = H @ basis[-1], np.array(basis)
        diagonal.append(basis[-1] @ v)
        for _ in range(2):
            v = v - (Q @ v) @ Q
        beside.append(np.linalg.norm(v))
        if beside[-1] <= FLAT:
            break
        basis.append(v / beside[-1])
    values, vectors = eigh_tridiagonal(diagonal, beside[:-1])
    return values[0], vectors[:, 0] @ Q
