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
LEAST, FLAT = 1e-15, 1e-8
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
        blur: How far rounding errors could move the end of the step.
        downhill: As rows, the tangent directions v with vᵀHv = −1, steepest first.
        flat: As rows, the tangent directions whose curvature cannot be told from zero.
    """

    x: Array
    value: float
    gradient: Array
    units: Array
    stiffness: Array
    restoring: Array
    tangent: Array
    evident: Array
    blur: Array
    downhill: Array
    flat: Array
    constraints: Array
    jacobian: Array
    multipliers: Array
    binding: Array

    @property
    def step(self) -> Array:
        return self.restoring + self.tangent

    @property
    def convex(self) -> bool:
        """Whether the model curves upwards in every tangent direction."""
        return not len(self.flat) and not len(self.downhill)

    @property
    def reach(self) -> Array:
        """For each constraint, a change that matters."""
        reach = np.abs(self.jacobian) @ self.units
        return np.where(reach > 0, reach, 1.0)

    def length(self, step: Array) -> float:
        """The largest entry of `step`, in `units`."""
        return float(np.abs(step / self.units).max())


def natural_units(x: Array, g: Array, A: Array, stiffness: Array, start: Array) -> Array:
    """The size of each variable or, if more, the change in it that rivals the others' effect."""
    size = np.abs(x)
    # On a flat tail no change has any effect, so the largest variable sets a limit.
    largest = max(size.max(), start.max()) or 1.0
    height = np.abs(g) @ size + stiffness @ size**2
    own = least_positive(np.array([height / np.abs(g), np.sqrt(height / stiffness)]))
    rows = np.abs(A[np.count_nonzero(A, axis=1) > 1])
    terms = rows @ size
    rivals = terms[:, None] / rows
    # A constraint among variables that are all but zero says nothing of their units.
    widest = np.where(rivals < np.inf, rivals, 0).max(axis=0, initial=0)
    telling = terms > 1e-12 * rows @ np.minimum(np.where(own < np.inf, own, widest), largest)
    rival = np.minimum(own, least_positive(rivals[telling]))
    rivalled = np.where(size > 0, np.maximum(size, np.minimum(rival, largest)), rival)
    return np.where(rival < np.inf, rivalled, np.where(size > 0, size, largest))


def least_positive(rows: Array) -> Array:
    """The least positive entry of each column, or infinity."""
    return np.where(rows > 0, rows, np.inf).min(axis=0, initial=np.inf)


def dense_model(problem: Problem, x: Array, changes: int) -> LocalModel | None:
    """The model from the whole Hessian, or None where a derivative is not finite."""
    value, g = problem.value_and_gradient(x)
    if not np.isfinite(value):
        return None
    c, A, H = problem.constraints(x), problem.jacobian(x), problem.hessian(x)
    if not all(np.isfinite(part).all() for part in (g, c, A, H)):
        return None
    is_ineq, start = problem.is_ineq, np.abs(problem.start)
    units = natural_units(x, g, A, np.abs(H.diagonal()), start)
    # The units weigh the multipliers, which bend the Lagrangian, which sets the units.
    for _ in range(4):
        reach = np.abs(A) @ units
        near = (~is_ineq | (c >= -NEAR * reach)) & (reach > 0)
        multipliers = np.zeros(len(c))
        multipliers[near] = _balance(g * units, A[near] * units, is_ineq[near])
        bending = problem.constraint_hessian(x, multipliers)
        if not np.isfinite(bending).all():
            return None
        sizes = np.abs(H) + np.abs(bending)
        units, earlier = natural_units(x, g, A, sizes.diagonal(), start), units
        if np.abs(np.log10(units / earlier)).max() < 1:
            break
    H = H + bending
    noise = ROUNDING * (np.abs(g) + np.abs(multipliers) @ np.abs(A) + sizes @ np.abs(x))

    def holding(rows: Array) -> LocalModel:
        kept, Z, restore, balance = _eliminate(A, units, rows)
        restoring = restore(-c[kept])
        curvatures, V = _principal_directions(H, sizes, Z, g)
        force = g + balance(g) @ A[kept] + H @ restoring
        slopes = V.T @ force
        doubt = np.abs(V.T) @ (noise + ROUNDING * sizes @ np.abs(restoring))
        clear = np.abs(slopes) > doubt
        lengths = -slopes / np.maximum(np.abs(curvatures), LEAST)
        flat = np.abs(curvatures) <= FLAT
        tangent = V @ (lengths * (clear | (np.abs(curvatures) > 100 * LEAST)))
        evident = V @ (lengths * clear)
        held = A[kept].any(axis=0)
        if not np.any(clear & (curvatures <= FLAT)):
            # V mixes the variables, so the rounding error of most can hide one far out on a tail.
            left = force + H @ evident
            hidden = ~held & (np.abs(left) > noise + ROUNDING * sizes @ np.abs(evident))
            evident -= np.where(hidden & (H.diagonal() > 0), left / H.diagonal(), 0)
        found = np.zeros(len(c))
        found[kept] = balance(g + H @ (restoring + evident))
        binding = np.isin(np.arange(len(c)), kept)
        down = curvatures < -FLAT
        blur = np.abs(V[:, ~flat]) @ (doubt / np.abs(curvatures))[~flat]
        return LocalModel(
            x=x,
            value=value,
            gradient=g,
            units=units,
            stiffness=sizes.diagonal(),
            restoring=restoring,
            tangent=tangent,
            evident=evident,
            blur=blur + 100 * ROUNDING * units * A[near | rows].any(axis=0),
            downhill=(V[:, down] / np.sqrt(-curvatures[down])).T,
            flat=V.T[flat],
            constraints=c,
            jacobian=A,
            multipliers=found,
            binding=binding,
        )

    first_guess = near & (~is_ineq | (multipliers > 0))
    return _settle_active_set(holding, first_guess, is_ineq, noise, changes)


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
    holding: Callable[[Array], LocalModel], rows: Array, is_ineq: Array, noise: Array, changes: int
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
        if rows.tobytes() in seen or len(seen) > changes:
            return model
