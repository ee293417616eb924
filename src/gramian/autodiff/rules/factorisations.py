"""Cholesky, QR, eigenvalues, singular values and least squares from `numpy.linalg`.

A factorisation is computed once, on plain values. Each factor is then a primitive of its own, with
all the factors as its setting, so that a factor nobody uses cannot spoil the derivative.
"""

from typing import Any

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.rules.matrices import INV, SOLVE
from gramian.autodiff.rules.table import implements
from gramian.autodiff.tracer import RULES, Tracer, as_real, plain
from gramian.autodiff.transposed import Pulled, Pushed


def _symmetric(a: Any, upper: bool) -> Any:
    """The matrix that LAPACK sees: one triangle, mirrored."""
    lower = np.tri(a.shape[-1], dtype=bool)
    return np.where(lower.T if upper else lower, a, a.mT)


def _cholesky_rule(g: Any, L: Any, _a: Any) -> Any:
    n = L.shape[-1]
    inner, inverse = (L.mT @ g) * (np.tri(n) - np.eye(n) / 2), INV(L)
    return inverse.mT @ ((inner + inner.mT) / 2) @ inverse


CHOLESKY = Pulled("cholesky", np.linalg.cholesky, _cholesky_rule)


@implements(np.linalg.cholesky)
def _cholesky(a: Any, *, upper: bool = False) -> Any:
    L = CHOLESKY(_symmetric(a, upper))
    return L.mT.copy() if upper else L


def _inverse_gaps(w: Any) -> Any:
    """1 / (wⱼ − wᵢ) off the diagonal. NaN for a tie: there the vectors have no derivative."""
    gaps, diagonal = w[..., None, :] - w[..., None], np.eye(w.shape[-1], dtype=bool)
    rounding = 4 * w.shape[-1] * np.finfo(float).eps * abs(plain(w)).max(-1)[..., None, None]
    factor = np.where(abs(plain(gaps)) > rounding, 1.0, np.nan)
    return np.where(diagonal, 0.0, factor / np.where(diagonal, 1.0, gaps))


def _eigenvalue_rule(g: Any, _out: Any, a: Any, factors: Any) -> Any:
    V = EIGENVECTORS(a, factors)
    return (V * g[..., None, :]) @ V.mT


EIGENVALUES = Pulled("eigenvalues", lambda _a, factors: factors[0], _eigenvalue_rule, settings=1)
EIGENVECTORS = Pushed(
    "eigenvectors",
    lambda _a, factors: factors[1],
    lambda da, V, a, factors: V @ (_inverse_gaps(EIGENVALUES(a, factors)) * (V.mT @ da @ V)),
    settings=1,
)


@implements(np.linalg.eigh)
def _eigh(a: Any, UPLO: Any = "L") -> Any:
    factors = np.linalg.eigh(plain(a), UPLO)
    a = _symmetric(a, UPLO.upper() == "U")
    return type(factors)(EIGENVALUES(a, factors), EIGENVECTORS(a, factors))


RULES[np.linalg.eigvalsh] = lambda a, UPLO="L": _eigh(a, UPLO)[0]


def _right_vectors(a: Any, factors: Any) -> Any:
    return LEFT_VECTORS(a.mT, factors[::-1])


def _left_vector_rule(da: Any, U: Any, a: Any, factors: Any) -> Any:
    s = SINGULAR_VALUES(a, factors)
    moved = da @ _right_vectors(a, factors)
    inner = U.mT @ moved
    scaled = inner * s[..., None, :]
    within = U @ (_inverse_gaps(s) * (scaled + scaled.mT) / _sums(s))
    return within + (moved - U @ inner) / s[..., None, :] if U.shape[-2] > U.shape[-1] else within


def _sums(s: Any) -> Any:
    """sᵢ + sⱼ off the diagonal, and 1 on it."""
    return np.where(np.eye(s.shape[-1], dtype=bool), 1.0, s[..., None, :] + s[..., None])


# The setting is (U, s, V), with A = U diag(s) Vᵀ.
SINGULAR_VALUES: Pulled = Pulled(
    "singular_values",
    lambda _a, factors: factors[1],
    lambda g, _o, a, f: (LEFT_VECTORS(a, f) * g[..., None, :]) @ _right_vectors(a, f).mT,
    settings=1,
)
LEFT_VECTORS: Pushed = Pushed(
    "singular_vectors", lambda _a, factors: factors[0], _left_vector_rule, settings=1
)


@implements(np.linalg.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    result = np.linalg.svd(plain(a), full_matrices=False)
    factors = result.U, result.S, result.Vh.mT
    s = SINGULAR_VALUES(a, factors)
    if not compute_uv:
        return s
    if full_matrices and a.shape[-1] != a.shape[-2]:
        raise NotDifferentiableError("numpy.linalg.svd is differentiable with full_matrices=False.")
    return type(result)(LEFT_VECTORS(a, factors), s, _right_vectors(a, factors).mT)


RULES[np.linalg.svdvals] = lambda x: _svd(x, compute_uv=False)
RULES[np.linalg.cond] = lambda x: (s := _svd(x, compute_uv=False))[..., 0] / s[..., -1]


def _q_rule(da: Any, Q: Any, a: Any, _value: Any) -> Any:
    moved = SOLVE(np.triu(Q.mT @ a).mT, da.mT).mT
    inner = Q.mT @ moved
    below = np.tril(inner, -1)
    return moved + Q @ (below - below.mT - inner)


ORTHONORMAL_FACTOR = Pushed("qr", lambda _a, value: value, _q_rule, settings=1)


@implements(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "r"):
        raise NotDifferentiableError(f"numpy.linalg.qr has no derivative rule for mode={mode!r}.")
    result = np.linalg.qr(plain(a))
    leading = a[..., : a.shape[-2]]
    _require_full_rank("qr", leading, np.linalg.matrix_rank(plain(leading)))
    Q = ORTHONORMAL_FACTOR(leading, result.Q)
    R = np.triu(Q.mT @ a)
    return R if mode == "r" else type(result)(Q, R)


def _require_full_rank(name: str, a: Any, rank: Any) -> None:
    if type(a) is Tracer and np.any(rank < min(a.shape[-2:])):
        raise NotDifferentiableError(
            f"numpy.linalg.{name} has no derivative at a rank-deficient matrix."
        )


def _pinv_rule(g: Any, P: Any, a: Any, _value: Any) -> Any:
    """At full rank, either PA or AP is the identity, and its term drops out."""
    if a.shape[-2] < a.shape[-1]:
        return _pinv_rule(g.mT, P.mT, a.mT, None).mT
    turned = g.mT @ (P @ P.mT)
    return turned - a @ (P @ turned) - P.mT @ (g @ P.mT)


PINV = Pulled("pinv", lambda _a, value: value, _pinv_rule, settings=1)


@implements(np.linalg.pinv)
def _pinv(a: Any) -> Any:
    _require_full_rank("pinv", a, np.linalg.matrix_rank(plain(a)))
    return PINV(a, np.linalg.pinv(plain(a)))


@implements(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, Any, Any]:
    a, b = as_real(a), as_real(b)
    _, residuals, rank, _ = np.linalg.lstsq(plain(a), plain(b), rcond)
    _require_full_rank("lstsq", a, rank)
    U, s, Vh = np.linalg.svd(plain(a), full_matrices=False)
    x = PINV(a, (Vh[:rank].T / s[:rank]) @ U[:, :rank].T) @ b
    if residuals.size:
        residuals = np.atleast_1d(np.square(b - a @ x).sum(0))
    return x, residuals, rank, np.linalg.svdvals(a)
