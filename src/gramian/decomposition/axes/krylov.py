"""The leading eigenpairs of a positive semidefinite operator, by block Lanczos with restarts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.threads import interruptible
from gramian.decomposition.axes.products import times, without

Operator = Callable[[Array], Array]  # V ↦ VS, for a symmetric S

TIE = 1e-5  # eigenvalues nearer than this may be copies of one
WORST_CONDITION = 1e6
TINY = 1e-200  # makes 0 / 0 zero, and is far below any sum of squares of `Centred` data
LEAST_SIZE = 256
SPARE_BLOCKS = 12  # more need fewer steps, but each step is dearer


def suits_lanczos(size: int, count: object) -> bool:
    return isinstance(count, int) and size >= LEAST_SIZE and 0 < count <= size // 12


class Eigenpairs(NamedTuple):
    """Values in falling order, their vectors V as rows, and the `images` VS."""

    values: Array
    vectors: Array
    images: Array


def top_eigenpairs(S: Array, count: int) -> tuple[Array, Array]:
    """At least `count` leading eigenvalues of a matrix given by its lower triangle, and their
    vectors as rows."""
    size = len(S)
    if 0 < 8 * count < size < 1000 and size > 32:
        values, vectors, found, _, failed = lapack.dsyevr(
            S, range="I", lower=True, il=size - count + 1, iu=size
        )
        if found == count and not failed:
            return values[:count][::-1], vectors.T[::-1]
    values, vectors = interruptible(lambda: np.linalg.eigh(S), 8 * size**3)
    return values[::-1], vectors.T[::-1]


def _orthonormal(V: Array) -> tuple[Array, float]:
    """An orthonormal basis of the rows, and the trace of (VVᵀ)⁻¹, or infinity if that is large."""
    G = V @ V.T
    lower, failed = lapack.dpotrf(G, lower=True)
    if not failed:
        inverse = lapack.dtrtri(lower, lower=True)[0]
        if ((squares := inverse * inverse) @ G.diagonal()).max() < WORST_CONDITION:
            return inverse @ V, squares.sum()
    return np.linalg.qr(V.T)[0].T, np.inf


def _new_directions(V: Array, basis: Array) -> Array:
    """Orthonormal rows outside the basis that span what V has there."""
    V = _orthonormal(V)[0]
    for _ in range(3):
        V, growth = _orthonormal(without(V, basis))
        if growth < len(V) + 1:  # no direction lost half its square, so rounding is harmless
            break
    return V


def _lanczos(
    apply: Operator, start: Array, count: int, tolerance: float, max_steps: int, rounding: float
) -> Eigenpairs:
    width, size = start.shape
    capacity = min(2 * count + SPARE_BLOCKS * width, size - width)
    Q, QS = np.empty((capacity, size)), np.empty((capacity, size))
    H = np.zeros((capacity, capacity))  # QSQᵀ, in the lower triangle
    block, held, coupled, next_check = _new_directions(start, Q[:0]), 0, 0, 0
    for step in range(1, max_steps + 1):
        new, held = slice(held, held + width), held + width
        Q[new], QS[new], image = block, apply(block), QS[new]
        # But for rounding, S couples a block only to its neighbours, or after a restart to all.
        H[new, :held], near = 0, slice(coupled, held)
        H[new, near] = image @ Q[near].T
        leak = image - H[new, near] @ Q[near]
        block, coupled = _new_directions(leak, Q[:held]), new.start
        full = held + width > capacity
        if not (full or step == max_steps or (held >= count and step >= next_check)):
            continue
        values, Y = top_eigenpairs(H[:held, :held], held if full else count)
        # S maps all but the newest block into the basis, so only that block leaves a residual.
        residuals = np.linalg.norm(Y[:count, new] @ (leak @ block.T), axis=1)
        allowed = np.maximum(tolerance * values[:count], max(EPS * values[0], rounding, TINY))
        progress.report(f"Lanczos step {step}, {np.sum(residuals <= allowed)} of {count} axes")
        if np.all(residuals <= allowed) or step == max_steps:
            break
        # A check is dear, and a step seldom gains three digits.
        digits = np.log10(np.max(residuals / allowed))
        next_check = step + max(1, min(digits / 3, 3) // 1, step // 8)
        if full:
            kept = (count + held - width) // 2
            Q[:kept], QS[:kept] = times(Y[:kept], Q[:held]), times(Y[:kept], QS[:held])
            H[:kept, :kept], held, coupled = np.diag(values[:kept]), kept, 0
    return Eigenpairs(values[:count], times(Y[:count], Q[:held]), times(Y[:count], QS[:held]))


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
) -> Eigenpairs:
    """The `count` largest eigenvalues λ and their vectors v, with ‖Sv − λv‖ ≤ tolerance·λ.

    A residual within `rounding`, the error of the operator itself, is small enough too.
    After `max_steps` products with a block of `width` vectors it returns the best so far, for the
    caller's certificate to judge. `size` must be at least four times `count` and `width`.
    """
    start = rng.standard_normal((width, size))
    found = _lanczos(apply, start, count, tolerance, max_steps, rounding)
    values = found.values
    # A block finds at most `width` copies of an eigenvalue: that many may hide more.
    if width < count and np.any(values[width - 1 : -1] > (1 - TIE) * values[: count - width]):
        start = rng.standard_normal((count, size))
        return _lanczos(apply, start, count, tolerance, max_steps, rounding)
    return found
