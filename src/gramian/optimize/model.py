"""The quadratic model of a problem at one point, and Newton's step on its KKT conditions.

Every decision here compares like with like, so none changes with the units of f, of a variable
or of a constraint. The solvers take the step; the certificate measures it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from gramian.core.arrays import EPS, Array
from gramian.linalg.lapack import eigh, one_thread, pivoted_reflections
from gramian.optimize.problem import Problem, finite

# The error of a computed quantity, relative to the sum of the sizes of its terms.
ROUNDING = 16 * EPS
# Equilibrated curvatures: none below LEAST is believed, and one within ±FLAT may be zero.
# Within ±WEAK, a slope that could be rounding error can still stand for a step worth taking.
LEAST, FLAT, WEAK = 1e-15, 1e-8, 1e-3
MOST_ACTIVE_SET_CHANGES = 20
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
    rival = np.minimum(own, _rivals(A, size, own, largest)) if len(A) else own
    rivalled = np.where(size > 0, np.maximum(size, np.minimum(rival, largest)), rival)
    return np.where(rival < np.inf, rivalled, np.where(size > 0, size, largest))


def _rivals(A: Array, size: Array, own: Array, largest: float) -> Array:
    """The least change in each variable that rivals the other terms of some constraint."""
    rows = np.abs(A[np.count_nonzero(A, axis=1) > 1])
    terms = rows @ size
    rivals = terms[:, None] / rows
    # A constraint among variables that are all but zero says nothing of their units.
    widest = np.where(rivals < np.inf, rivals, 0).max(axis=0, initial=0)
    telling = terms > 1e-12 * rows @ np.minimum(np.where(own < np.inf, own, widest), largest)
    return least_positive(rivals[telling])


def least_positive(rows: Array) -> Array:
    """The least positive entry of each column, or infinity."""
    return np.where(rows > 0, rows, np.inf).min(axis=0, initial=np.inf)


@dataclass(frozen=True, eq=False)
class Derivatives:
    """f, its gradient g, the constraints c and their Jacobian A at x, with the Hessian H.

    Attributes:
        H: That of the Lagrangian, for a first guess at the `multipliers`.
        sizes: The sum of the sizes of the terms of H.
        near: Which constraints are tight, or nearly.
    """

    x: Array
    value: float
    g: Array
    c: Array
    A: Array
    H: Array
    sizes: Array
    units: Array
    multipliers: Array
    near: Array

    @property
    def forces(self) -> Array:
        """The sum of the sizes of the terms of the Lagrangian's gradient."""
        return np.abs(self.g) + np.abs(self.multipliers) @ np.abs(self.A)

    @property
    def noise(self) -> Array:
        """A bound on the rounding error of that gradient."""
        return ROUNDING * (self.forces + self.sizes @ np.abs(self.x))


def differentiate(problem: Problem, x: Array) -> Derivatives | None:
    """The derivatives at x, or None where one is not finite."""
    value, g, H = problem.second_order(x)
    if not np.isfinite(value):
        return None
    c, A = problem.constraints(x), problem.jacobian(x)
    if not all(np.isfinite(part).all() for part in (g, c, A, H)):
        return None
    is_ineq, start, sizes = problem.is_ineq, np.abs(problem.start), np.abs(H)
    units = natural_units(x, g, A, sizes.diagonal(), start)
    if not len(c):
        return Derivatives(x, value, g, c, A, H, sizes, units, c, is_ineq)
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
    return Derivatives(x, value, g, c, A, H + bending, sizes, units, multipliers, near)


def dense_model(problem: Problem, at: Derivatives) -> LocalModel:
    """Guess which inequalities bind, release those that pull, and hold those the step crosses."""
    is_ineq, c, A, seen = problem.is_ineq, at.c, at.A, set()
    rows = at.near & (~is_ineq | (at.multipliers > 0))
    while True:
        with one_thread(at.H.size + A.size):
            model = _holding(problem, at, rows)
        if not is_ineq.any():
            return model
        seen.add(rows.tobytes())
        step = model.restoring + model.evident
        # A multiplier is real if it moves some entry of the gradient by more than rounding does.
        force = model.multipliers * np.fmax.reduce(np.abs(A) / at.noise, axis=1, initial=0)
        pulling = np.where(is_ineq & model.binding & (model.multipliers < 0), force, 0)
        slack = ROUNDING * np.abs(A) @ (np.abs(at.x) + np.abs(step))
        crossed = is_ineq & ~rows & (c + A @ step > slack) & A.any(axis=1)
        if crossed.any():
            rows[np.where(crossed, np.where(c < 0, -c / (A @ step), 0), np.inf).argmin()] = True
        elif pulling.min() < -1:
            rows[pulling.argmin()] = False
        if rows.tobytes() in seen or len(seen) > MOST_ACTIVE_SET_CHANGES:
            return model


def _holding(problem: Problem, at: Derivatives, rows: Array) -> LocalModel:
    """The model whose step holds these constraints at zero."""
    g, c, A, H, sizes, noise = at.g, at.c, at.A, at.H, at.sizes, at.noise
    kept, Z, restore, balance = _eliminate(A, at.units, rows)
    restoring = restore(-c[kept])
    curvatures, V = _principal_directions(H, sizes, Z, g)
    force = g + balance(g) @ A[kept] + H @ restoring
    shaken, least = np.full(len(curvatures), np.inf), LEAST
    # Look again at the weak directions along which the bound on rounding could hide a real step.
    hides = np.any(np.abs(V) * (noise @ np.abs(V)) > 1e-7 * np.abs(np.outer(at.x, curvatures)), 0)
    for limit, chosen in ((WEAK, hides & (np.abs(curvatures) > FLAT)), (FLAT, True)):
        weak = np.abs(curvatures) <= limit
        if (sizes @ np.abs(V[:, weak & chosen])).any():
            again = remeasured(problem, at.x, at.multipliers, at.units, V[:, weak])
            (curvatures[weak], V[:, weak], shaken[weak]), least = again, LEAST * FLAT
    flat = np.abs(curvatures) <= FLAT
    slopes, spans = V.T @ force, np.abs(V)
    doubt = np.fmin(noise @ spans, shaken + ROUNDING * at.forces @ spans)
    doubt += ROUNDING * np.abs(restoring) @ sizes @ spans
    clear = np.abs(slopes) > doubt
    lengths = -slopes / np.maximum(np.abs(curvatures), least)
    evident = V @ (lengths * clear)
    if not np.any(clear & (curvatures <= FLAT)):
        # V mixes the variables, so the rounding error of most can hide one far out on a tail.
        left = force + H @ evident
        hidden = ~A[kept].any(axis=0) & (np.abs(left) > noise + ROUNDING * sizes @ np.abs(evident))
        evident -= np.where(hidden & (H.diagonal() > 0), left / H.diagonal(), 0)
    # Away from the answer, a flat direction borrows slope from the others by its own error.
    borrowed = 1e3 * ROUNDING * np.abs(V @ (lengths * ~flat)) @ sizes @ spans
    taken = (clear & (np.abs(slopes) > borrowed * flat)) | (np.abs(curvatures) > 100 * LEAST)
    multipliers, binding = np.zeros(len(c)), np.zeros(len(c), bool)
    multipliers[kept], binding[kept] = balance(g + H @ (restoring + evident)), True
    down = curvatures < -FLAT
    blur = spans[:, ~flat] @ (doubt / np.abs(curvatures))[~flat]
    return LocalModel(
        x=at.x,
        value=at.value,
        gradient=g,
        units=at.units,
        stiffness=sizes.diagonal(),
        restoring=restoring,
        tangent=V @ (lengths * taken),
        evident=evident,
        blur=blur + 100 * ROUNDING * at.units * A[at.near | rows].any(axis=0),
        downhill=(V[:, down] / np.sqrt(-curvatures[down])).T,
        flat=V.T[flat],
        constraints=c,
        jacobian=A,
        multipliers=multipliers,
        binding=binding,
    )


def remeasured(
    problem: Problem, x: Array, multipliers: Array, units: Array, V: Array
) -> tuple[Array, Array, Array]:
    """Curvatures, principal directions and the error of their slopes, within the weak span of V.

    Forming H squares the condition number of a fit, and the bound on the gradient's rounding is as
    coarse. Derivatives taken along V keep the digits, and tiny moves of x show the real error.
    """
    curvatures, turn = _eigenpairs(problem.hessian_along(x, multipliers, V))
    V, move = V @ turn, 1e-11 * units * np.random.default_rng(0).uniform(-1, 1, x.size)
    slopes = np.array([problem.slope(x + k * move, multipliers) for k in range(-2, 4)])
    return curvatures, V, 4 * np.abs(np.diff(slopes, 2, axis=0) @ V).max(axis=0)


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
    R, order, _ = pivoted_reflections(B.T)
    order = order[: np.count_nonzero(np.abs(R.diagonal()) > 1e3 * EPS * abs(R[0, 0]))]
    kept, B, lengths = kept[order], B[order], lengths[order]
    variables = pivoted_reflections(B)[1]
    basic, free = variables[: len(B)], variables[len(B) :]
    lu = lapack.dgetrf(B[:, basic])[:2]
    Z = np.eye(n)[:, free]
    Z[basic] = -np.linalg.solve(B[:, basic], B[:, free])
    Z[np.abs(Z) < ROUNDING] = 0

    def restore(r: Array) -> Array:
        d = np.zeros(n)
        d[basic] = lapack.dgetrs(*lu, r / lengths)[0]
        return d * units

    def balance(g: Array) -> Array:
        return -lapack.dgetrs(*lu, (g * units)[basic], trans=1)[0] / lengths

    return kept, Z * units[:, None], restore, balance


def _principal_directions(H: Array, sizes: Array, Z: Array, g: Array) -> tuple[Array, Array]:
    """Curvatures, and directions V in the span of Z, with VᵀHV = diag(curvatures).

    Z is first scaled to give ZᵀHZ a unit diagonal, so that a small curvature is a real degeneracy.
    """
    terms = np.abs(Z.T) @ sizes @ np.abs(Z)
    linear = terms.sum(axis=1) + np.abs(g) @ np.abs(Z)
    diagonal = np.where(terms.diagonal() > EPS**2 * linear, terms.diagonal(), linear)
    Z = Z / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    curvatures, vectors = _eigenpairs(Z.T @ H @ Z)
    return curvatures, Z @ vectors


def _eigenpairs(S: Array) -> tuple[Array, Array]:
    """Lowest first. A zero row keeps its own axis exactly.

    LAPACK would lend it a trace of the others' slopes, and without curvature that is a vast step.
    """
    S = finite(S)
    if (curved := S.any(axis=1)).all():
        return eigh(S)
    values, vectors, block = np.zeros(len(S)), np.eye(len(S)), np.ix_(curved, curved)
    values[curved], vectors[block] = eigh(S[block])
    order = values.argsort(kind="stable")
    return values[order], vectors[:, order]
