"""The leading eigenpairs of a positive semidefinite operator, by block Lanczos with restarts."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.decomposition.axes.products import times, without

Operator = Callable[[Array], Array]  # V ↦ VS, for a symmetric S

TIE = 1e-5  # eigenvalues nearer than this may be copies of one
WORST_CONDITION = 1e6
LEAST_SIZE = 256


def suits_lanczos(size: int, count: object) -> bool:
    return isinstance(count, int) and size >= LEAST_SIZE and 0 < count <= size // 16


def basis_size(count: int, width: int) -> int:
    """The most vectors that are held at once."""
    return 2 * count + 12 * width


def _orthonormal(V: Array) -> Array:
    """An orthonormal basis of the rows: by Cholesky, unless they are far from being one."""
    G = V @ V.T
    lower, failed = lapack.dpotrf(G, lower=True)
    if not failed:
        inverse = lapack.dtrtri(lower, lower=True)[0]
        if (inverse**2 @ G.diagonal()).max() < WORST_CONDITION:
            return inverse @ V
    return np.linalg.qr(V.T)[0].T


def _new_directions(V: Array, basis: Array) -> Array:
    """Orthonormal rows outside the basis that span what V has there."""
    for _ in range(3):
        V = without(_orthonormal(V), basis)
        if np.linalg.eigvalsh(V @ V.T)[0] > 0.5:  # so little was lost that rounding is harmless
            break
    return _orthonormal(V)


def _lanczos(
    apply: Operator, start: Array, count: int, tolerance: float, max_steps: int, rounding: float
) -> tuple[Array, Array]:
    width, size = start.shape
    capacity = min(basis_size(count, width), size - width)
    Q, H = np.empty((capacity, size)), np.zeros((capacity, capacity))  # H = QSQᵀ, lower triangle
    block, held, coupled, next_check = _orthonormal(_orthonormal(start)), 0, 0, 0
    for step in range(1, max_steps + 1):
        new, held = slice(held, held + width), held + width
        Q[new] = block
        image = apply(block)
        # But for rounding, S couples a block only to its neighbours, or after a restart to all.
        H[new, :held], near = 0, slice(coupled, held)
        H[new, near] = image @ Q[near].T
        leak = image - H[new, near] @ Q[near]
        block, coupled = _new_directions(leak, Q[:held]), new.start
        full = held + width > capacity
        if not (full or step == max_steps or (held >= count and step >= next_check)):
            continue
        values, Y = np.linalg.eigh(H[:held, :held])
        values, Y = values[::-1], Y.T[::-1]
        # S maps all but the newest block into the basis, so only that block leaves a residual.
        residuals = np.linalg.norm(Y[:count, new] @ (leak @ block.T), axis=1)
        allowed = np.maximum(tolerance * values[:count], max(EPS * values[0], rounding))
        progress.report(f"Lanczos step {step}, {np.sum(residuals <= allowed)} of {count} axes")
        if np.all(residuals <= allowed) or step == max_steps:
            break
        next_check = step + 1 + step // 6
        if full:
            kept = (count + held - width) // 2
            Q[:kept], H[:kept, :kept] = times(Y[:kept], Q[:held]), np.diag(values[:kept])
            held, coupled = kept, 0
    return values[:count], times(Y[:count], Q[:held])


def leading_eigenpairs(
    apply: Operator,
    size: int,
    count: int,
    *,
    width: int,
    tolerance: float,
    max_steps: int,
    rng: np.random.Generator,
    rounding: float = 0.0,
) -> tuple[Array, Array]:
    """The `count` largest eigenvalues λ and their vectors v, with ‖Sv − λv‖ ≤ tolerance·λ.

    A residual within `rounding`, the error of the operator itself, is small enough too.
    After `max_steps` products with a block of `width` vectors it returns the best so far, for the
    caller's certificate to judge. `size` must be at least four times `count` and `width`.
    """
    start = rng.standard_normal((width, size))
    values, vectors = _lanczos(apply, start, count, tolerance, max_steps, rounding)
    # A block finds at most `width` copies of an eigenvalue: that many may hide more.
    if width < count and np.any(values[width - 1 : -1] > (1 - TIE) * values[: count - width]):
        start = rng.standard_normal((count, size))
        return _lanczos(apply, start, count, tolerance, max_steps, rounding)
    return values, vectors
