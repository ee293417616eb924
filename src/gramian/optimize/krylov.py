"""The local model of a large unconstrained problem, from Hessian-vector products alone."""

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, minres

from gramian.core.arrays import Array
from gramian.optimize.model import FLAT, ROUNDING, LocalModel, dense_model, natural_units
from gramian.optimize.problem import Problem

MAX_DENSE_VARIABLES = 500
LANCZOS_STEPS = 30


def local_model(problem: Problem, x: Array) -> LocalModel | None:
    """The model at x, dense where that is affordable; None where a derivative is not finite."""
    if problem.constrained or x.size <= MAX_DENSE_VARIABLES:
        return dense_model(problem, x)
    value, g = problem.value_and_gradient(x)
    rng = np.random.default_rng(0)
    d = _equilibrate(problem, x, rng)
    if not all(np.isfinite(part).all() for part in (value, g, d)):
        return None
    H = LinearOperator((x.size,) * 2, lambda v: d * problem.hessian_times(x, d * v), dtype=float)
    curvature, direction = _lowest_curvature(H, rng)
    tangent = _solve(H, -d * g) * d
    tangent *= -1 if g @ tangent > 0 else 1
    terms = np.max([np.abs(H @ (x / d * rng.choice([-1, 1], x.size))) for _ in range(4)], axis=0)
    evident = tangent * np.any(np.abs(d * g) > ROUNDING * terms)
    none, stiffness = np.empty((0, x.size)), d**-2.0
    units = natural_units(x, g, none, stiffness, np.abs(problem.start))
    lowest = (d * direction)[None]
    return LocalModel(
        *(x, value, g, np.zeros(0), none, np.zeros(0), np.zeros(0, bool), units, stiffness),
        *(np.zeros(x.size), tangent, evident),
        downhill=lowest / np.sqrt(-curvature) if curvature < -FLAT else none,
        flat=lowest if abs(curvature) <= FLAT else none,
    )


def _equilibrate(problem: Problem, x: Array, rng: np.random.Generator) -> Array:
    """d such that the rows of diag(d) H diag(d) have about unit length, by random probes."""
    d = np.ones(x.size)
    for _ in range(8):
        probes = [d * problem.hessian_times(x, d * rng.choice([-1, 1], x.size)) for _ in range(4)]
        lengths = np.abs(probes).max(axis=0)
        d /= np.sqrt(np.where(lengths == 0, 1, lengths))
    return d


def _solve(H: LinearOperator, b: Array) -> Array:
    """H⁻¹b, lengthened by whatever part of b the iteration left unexplained."""
    size = np.abs(b).max()
    if size == 0:
        return b
    z = minres(H, b / size, rtol=1e-12, maxiter=min(2 * b.size, 5000))[0]
    left = b / size - H @ z
    return size * (z if np.abs(left).max() <= 1e-4 else z + left / FLAT)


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
