"""The quadratic model of a problem at one point, and Newton's step on its KKT conditions.

Every decision here compares like with like, so none changes with the units of f, of a variable
or of a constraint. The solvers take the step; the certificate measures it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lu_factor, lu_solve, qr
from scipy.optimize import nnls

from gramian.core.arrays import EPS, Array
from gramian.optimize.problem import Problem

# The error of a computed quantity, relative to the sum of the sizes of its terms.
ROUNDING = 16 * EPS
# Equilibrated curvatures: none below LEAST is believed, and one within ±FLAT may be zero.
LEAST, FLAT = 1e-15, 1e-9
# A constraint this near, relative to the size of its terms, is first taken to be active.
NEAR = 1e-5


@dataclass(frozen=True, eq=False)
class LocalModel:
    """What first and second derivatives say about the point x.

    Attributes:
        units: For each variable, a change that matters; never less than its size.
        stiffness: The size of the Lagrangian's second derivative in each variable.
        binding: Which constraints the step holds at zero.
        restoring: The part of the step that brings those constraints to zero.
        tangent: The part that minimises along them.
        evident: `tangent` without what the rounding error of the gradient could account for.
        downhill: As rows, the tangent directions v with vᵀHv = −1, steepest first.
        flat: As rows, the tangent directions whose curvature cannot be told from zero.
    """

    x: Array
    value: float
    gradient: Array
    constraints: Array
    jacobian: Array
    multipliers: Array
    binding: Array
    units: Array
    stiffness: Array
    restoring: Array
    tangent: Array
    evident: Array
    downhill: Array
    flat: Array

    @property
    def step(self) -> Array:
        return self.restoring + self.tangent

    def length(self, step: Array) -> float:
        """The largest entry of `step`, in `units`."""
        return float(np.abs(step / self.units).max())


def natural_units(x: Array, g: Array, A: Array, stiffness: Array, fallback: Array) -> Array:
    """The size of each variable or, if more, the change in it that rivals the others' effect."""
    size = np.abs(x)
    rows = np.abs(np.vstack([g, A[np.count_nonzero(A, axis=1) > 1]]))
    terms = rows @ size
    terms[0] += stiffness @ size**2
    rivals = np.vstack([terms[:, None] / rows, np.sqrt(terms[0] / stiffness)])
    rival = np.where(rivals > 0, rivals, np.inf).min(axis=0)
    units = np.maximum(size, np.minimum(rival, max(size.max(), fallback.max())))
    return np.where(units > 0, units, np.where(rival < np.inf, rival, 1.0))


def dense_model(problem: Problem, x: Array) -> LocalModel | None:
    """The model from the whole Hessian, or None where a derivative is not finite."""
    value, g = problem.value_and_gradient(x)
    c, A, H = problem.constraints(x), problem.jacobian(x), problem.hessian(x)
    if not all(np.isfinite(part).all() for part in (value, g, c, A, H)):
        return None
    is_ineq, start = problem.is_ineq, np.abs(problem.start)
    units = natural_units(x, g, A, np.abs(H.diagonal()), start)
    reach = np.abs(A) @ units
    near = (~is_ineq | (c >= -NEAR * reach)) & (reach > 0)
    multipliers = np.zeros(len(c))
    multipliers[near] = _balance(g * units, A[near] * units, is_ineq[near])
    bending = problem.constraint_hessian(x, multipliers)
    if not np.isfinite(bending).all():
        return None
    H, sizes = H + bending, np.abs(H) + np.abs(bending)
    noise = ROUNDING * (np.abs(g) + np.abs(multipliers) @ np.abs(A) + sizes @ np.abs(x))

    def holding(rows: Array) -> LocalModel:
        kept, Z, restore, balance = _eliminate(A, units, rows)
        restoring = restore(-c[kept])
        curvatures, V = _principal_directions(H, sizes, Z, g)
        slopes = V.T @ (g + H @ restoring)
        clear = np.abs(slopes) > np.abs(V.T) @ (noise + ROUNDING * sizes @ np.abs(restoring))
        lengths = -slopes / np.maximum(np.abs(curvatures), LEAST)
        flat = np.abs(curvatures) <= FLAT
        tangent = V @ (lengths * (clear | (np.abs(curvatures) > 100 * LEAST)))
        evident = V @ (lengths * clear)
        found = np.zeros(len(c))
        found[kept] = balance(g + H @ (restoring + evident))
        binding = np.isin(np.arange(len(c)), kept)
        down = curvatures < -FLAT
        return LocalModel(
            *(x, value, g, c, A, found, binding, units, sizes.diagonal()),
            *(restoring, tangent, evident, (V[:, down] / np.sqrt(-curvatures[down])).T, V.T[flat]),
        )

    return _settle_active_set(holding, near & (~is_ineq | (multipliers > 0)), is_ineq, noise)


def _balance(g: Array, A: Array, is_ineq: Array) -> Array:
    """The λ that makes g + Aᵀλ smallest, with λ ≥ 0 for inequalities."""
    if not (len(A) and g.any()):
        return np.zeros(len(A))
    size, lengths = np.abs(g).max(), np.abs(A).max(axis=1)
    normals = A / lengths[:, None]
    columns = np.vstack([normals, -normals[~is_ineq]]).T
    weights = nnls(columns, -g / size, maxiter=30 * columns.shape[1])[0]
    weights[: len(A)][~is_ineq] -= weights[len(A) :]
    return weights[: len(A)] * size / lengths


def _eliminate(
    A: Array, units: Array, rows: Array
) -> tuple[Array, Array, Callable[[Array], Array], Callable[[Array], Array]]:
    """Solve the independent ones among `rows` of A for as many variables.

    Returns those rows, a basis Z of their null space, the map from r to a d with Ad = r, and the
    map from g to the λ with g + Aᵀλ = 0. An orthogonal Z would mix variables that have nothing to
    do with each other, and let the rounding error of a large one hide a small one.
    """
    kept, n = np.flatnonzero(rows), len(units)
    if not len(kept):
        return kept, np.diag(units), lambda r: np.zeros(n), lambda g: np.zeros(0)
    B = A[kept] * units
    lengths = np.abs(B).max(axis=1)
    B /= lengths[:, None]
    R, order = qr(B.T, mode="r", pivoting=True)
    order = order[: np.count_nonzero(np.abs(R.diagonal()) > 1e3 * EPS * abs(R[0, 0]))]
    kept, B, lengths = kept[order], B[order], lengths[order]
    basic, free = np.split(qr(B, mode="r", pivoting=True)[1], [len(B)])
    lu = lu_factor(B[:, basic])
    Z = np.eye(n)[:, free]
    Z[basic] = -lu_solve(lu, B[:, free])
    Z[np.abs(Z) < ROUNDING] = 0

    def restore(r: Array) -> Array:
        d = np.zeros(n)
        d[basic] = lu_solve(lu, r / lengths, check_finite=False)
        return d * units

    def balance(g: Array) -> Array:
        return -lu_solve(lu, (g * units)[basic], trans=1, check_finite=False) / lengths

    return kept, Z * units[:, None], restore, balance


def _principal_directions(H: Array, sizes: Array, Z: Array, g: Array) -> tuple[Array, Array]:
    """Curvatures, and directions V in the span of Z, with VᵀHV = diag(curvatures).

    Z is first scaled to give ZᵀHZ a unit diagonal, so that a small curvature is a real degeneracy.
    """
    terms = np.abs(Z.T) @ sizes @ np.abs(Z)
    linear = terms.sum(axis=1) + np.abs(g) @ np.abs(Z)
    diagonal = np.where(terms.diagonal() > EPS**2 * linear, terms.diagonal(), linear)
    Z = Z / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    curvatures, vectors = np.linalg.eigh(np.nan_to_num(Z.T @ H @ Z))
    return curvatures, Z @ vectors


def _settle_active_set(
    holding: Callable[[Array], LocalModel], rows: Array, is_ineq: Array, noise: Array
) -> LocalModel:
    """Release inequalities that pull, and hold those that the step would cross."""
    seen = set()
    while True:
        model = holding(rows)
        seen.add(rows.tobytes())
        c, A, step = model.constraints, model.jacobian, model.restoring + model.evident
        rows = rows.copy()
        # A multiplier is real if it moves some entry of the gradient by more than rounding does.
        force = model.multipliers * np.nan_to_num(np.abs(A) / noise).max(axis=1)
        pulling = np.where(is_ineq & model.binding, force, 0)
        slack = ROUNDING * np.abs(A) @ (np.abs(model.x) + np.abs(step))
        crossed = is_ineq & ~rows & (c + A @ step > slack) & A.any(axis=1)
        if crossed.any():
            rows[np.where(crossed, np.where(c < 0, -c / (A @ step), 0), np.inf).argmin()] = True
        elif pulling.min(initial=0) < -1:
            rows[pulling.argmin()] = False
        if rows.tobytes() in seen or len(seen) > 20:
            return model
