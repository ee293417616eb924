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


def _some_eigenpairs(S: Array, start: int, stop: int) -> tuple[Array, Array, int]:
    """Those places of the rising order, by inverse iteration, and LAPACK's count of failures.

    This is `dsyevr`, but for its bisection, which for several values is slower than finding all.
    """
    size, count = len(S), stop - start
    reflectors, diagonal, beside, factors, _ = lapack.dsytrd(S, lower=True, lwork=16 * size)
    unit = max(np.abs(diagonal).max(), np.abs(beside).max(), TINY)  # as their squares are taken
    diagonal, beside = diagonal / unit, beside / unit
    if count > 3:
        values, failed = lapack.dsterf(diagonal, beside)
        values = values[start:stop]
    else:
        _, values, _, _, failed = lapack.dstebz(diagonal, beside, 2, 0, 0, start + 1, stop, 0, "E")
    if failed:
        return values, S, failed
    one_block = np.ones(size, np.intc), np.full(size, size, np.intc)
    Z, failed = lapack.dstein(diagonal, beside, values[:count], *one_block)
    Z[1:] = lapack.dormqr("L", "N", reflectors[1:, :-1], factors, Z[1:], 64 * count)[0]
    return values[:count] * unit, Z, failed or not np.isfinite(Z).all()


def top_eigenpairs(S: Array, count: int, skip: int = 0) -> tuple[Array, Array]:
    """At least `count` leading eigenvalues, after the first `skip`, of a matrix given by its lower
    triangle, and their vectors as rows."""
    size = len(S)
    if 0 < 3 * count < size < 1000 and size > 32:
        values, vectors, failed = _some_eigenpairs(S, size - skip - count, size - skip)
        if not failed:
            return values[::-1], vectors.T[::-1]
    failed = True
    if 0 < size <= 32:  # SciPy's wrapper is the quicker way in
        values, vectors, failed = lapack.dsyevd(S, lower=True)
    if failed:
        values, vectors = interruptible(lambda: np.linalg.eigh(S), 8 * size**3)
    return values[::-1][skip:], vectors.T[::-1][skip:]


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
    def excess_of(values: Array, residuals: Array, largest: float) -> float:
        allowed = np.maximum(tolerance * values, max(EPS * largest, rounding, TINY))
        return float((np.sqrt(np.vecdot(residuals, residuals)) / allowed).max())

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
        # S maps all but the newest block into the basis, so only that block leaves a residual.
        small, outward, excess = H[:held, :held], leak @ block.T, 0.0
        if not (full or step == max_steps) and held > 32:
            # The weakest pair is the last to converge, and costs a fraction of them all.
            values, Y = top_eigenpairs(small, 1, skip=count - 1)
            excess = excess_of(values[:1], Y[:1, new] @ outward, small.trace())
        if excess <= 1:
            values, Y = top_eigenpairs(small, held if full else count)
            excess = excess_of(values[:count], Y[:count, new] @ outward, values[0])
        if excess <= 1 or step == max_steps:
            break
        progress.report(f"Lanczos step {step}, {np.log10(excess):.0f} digits to go")
        # A check is dear, and a step seldom gains three digits.
        next_check = step + max(1, min(np.log10(excess) / 3, 3) // 1, step // 8)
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
