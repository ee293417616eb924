"""LSMR (Fong and Saunders, 2011), with one pass over a sparse matrix for each step.

SciPy's takes two passes, and as long again in Python unless the matrix is very large.
"""

import math
from threading import Event
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.jit import REORDER, kernel
from gramian.core.sparse import Compressed

STOP = 1e-14


class Operator(NamedTuple):
    """A = [root·(S − mean); damping·I]·diag(factor), for a CSR matrix S."""

    S: Compressed
    root: Array
    mean: Array
    damping: float
    factor: Array


@kernel(fastmath=frozenset({"contract"}), no_cpython_wrapper=True)
def _sweep(A: Operator, w: Array, level: float, u: Array, share: float, back: Array) -> float:
    """Make u = root·(Sw − level) − share·u, and add Sᵀ(root·u) to `back`. Returns root·u."""
    (values, indices, starts), total = A.S, 0.0
    for i in range(len(A.root)):
        entries, product = range(np.uintp(starts[i]), np.uintp(starts[i + 1])), 0.0
        for p in entries:
            product += values[p] * w[indices[p]]
        u[i] = A.root[i] * (product - level) - share * u[i]
        weighted = A.root[i] * u[i]
        total += weighted
        for p in entries:
            back[indices[p]] += values[p] * weighted
    return total


@kernel(REORDER, no_cpython_wrapper=True)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@kernel()
def _bidiagonalise(
    A: Operator, u: Array, share: float, v: Array, w: Array, back: Array
) -> tuple[float, float]:
    """Make u = Av − share·u, of length β, and αv = Aᵀu/β − βv, for a unit v. Returns α and β."""
    tail = u[len(A.root) :]
    for j in range(len(v)):
        w[j] = A.factor[j] * v[j]
        tail[j] = A.damping * w[j] - share * tail[j]
        back[j] = A.damping * tail[j]
    total = _sweep(A, w, _dot(A.mean, w), u, share, back)
    beta = math.sqrt(_dot(u, u))
    if beta == 0:
        return 0.0, 0.0
    for j in range(len(v)):
        v[j] = A.factor[j] * (back[j] - A.mean[j] * total) * (1 / beta) - beta * v[j]
    alpha = math.sqrt(_dot(v, v))
    if alpha > 0:
        for j in range(len(v)):
            v[j] *= 1 / alpha
    return alpha, beta


@kernel()
def _advance(x: Array, h: Array, h_bar: Array, v: Array, a: float, b: float, c: float) -> float:
    """Move x along the next search direction. Returns ‖x‖."""
    for j in range(len(x)):
        h_bar[j] = h[j] - a * h_bar[j]
        x[j] += b * h_bar[j]
        h[j] = v[j] - c * h[j]
    return math.sqrt(_dot(x, x))


def _condition(diagonal: list[float], above: list[float]) -> float:
    """Of an upper bidiagonal matrix, whose extreme singular values approach A's from within."""
    if (k := len(diagonal)) < 2 or not np.isfinite(diagonal + above).all():
        return 1.0
    # These are the upper half of the eigenvalues of a tridiagonal matrix, with no squaring.
    beside = np.column_stack([diagonal, above]).ravel()[:-1]
    least, most = (
        eigvalsh_tridiagonal(np.zeros(2 * k), beside, select="i", select_range=(i, i))[0]
        for i in (k, 2 * k - 1)
    )
    return float(most / max(least, EPS * most))


def lsmr(A: Operator, b: Array, max_steps: int, abandoned: Event) -> tuple[Array, float]:
    """The shortest x that minimises ‖Ax − [b; 0]‖, and an estimate of A's condition number.

    Stops once ‖Aᵀr‖ / ‖A‖‖r‖ or ‖r‖ / (‖A‖‖x‖ + ‖b‖) is below `STOP`.
    """
    u, (x, v, h_bar, *scratch) = np.pad(b, (0, len(A.mean))), np.zeros((5, len(A.mean)))
    alpha, beta = _bidiagonalise(A, u, -1.0, v, *scratch)
    h, alpha_bar, zeta_bar, size, least = v.copy(), alpha, alpha * beta, beta, beta
    rho, rho_bar, c_bar, s_bar, squares, excess = 1.0, 1.0, 1.0, 0.0, 0.0, 0.0
    rhos, thetas = [], []
    for _ in range(max_steps if zeta_bar else 0):
        progress.report("iterating")
        squares += alpha**2
        alpha, beta = _bidiagonalise(A, u, alpha / beta, v, *scratch)
        squares += beta**2
        before, rho = rho * rho_bar, math.hypot(alpha_bar, beta)
        c, s = alpha_bar / rho, beta / rho
        theta, alpha_bar, theta_bar = s * alpha, c * alpha, s_bar * rho
        rhos.append(rho)
        thetas.append(theta)
        rho_bar = math.hypot(c_bar * rho, theta)
        c_bar, s_bar = c_bar * rho / rho_bar, theta / rho_bar
        zeta, zeta_bar = c_bar * zeta_bar, -s_bar * zeta_bar
        steps = theta_bar * rho / before, zeta / (rho * rho_bar), theta / rho
        length, norm = _advance(x, h, h_bar, v, *steps), math.sqrt(squares)
        # x is s̄² of its last value and c̄² of LSQR's, whose residual is the `least` so far.
        excess, least = s_bar**2 * math.hypot(excess, c * least), s * least
        residual = math.hypot(least, excess)
        is_stationary = not abs(zeta_bar) > STOP * norm * residual  # or NaN
        if is_stationary or residual <= STOP * (size + norm * length) or abandoned.is_set():
            break
    return x, _condition(rhos, thetas)
