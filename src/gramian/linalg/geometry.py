"""Lengths and angles under any inner product, and frames that are orthonormal under it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.linalg.definite import cholesky
from gramian.linalg.dependence import Dependence, clearly_independent
from gramian.linalg.inputs import as_matrix, as_numbers, as_vectors, precision
from gramian.linalg.lapack import qr
from gramian.linalg.scaling import largest, lengths
from gramian.linalg.subspace import Subspace
from gramian.linalg.systems import least_squares
from gramian.linalg.triangular import substitute


class InnerProduct:
    """⟨u, v⟩ = uᴴMv for positive definite M; without M, the dot product.

    With M = LLᴴ this is the dot product of Lᴴu and Lᴴv, which is how all is computed.
    """

    def __init__(self, M: ArrayLike | None = None) -> None:
        self._L = None if M is None else cholesky(M).L

    def __call__(self, u: ArrayLike, v: ArrayLike) -> Any:
        """A number for two vectors; for matrices, the Gram matrix of their columns."""
        return self.to_euclidean(u).conj().T @ self.to_euclidean(v)

    def norm(self, v: ArrayLike) -> Any:
        return lengths(self.to_euclidean(v))

    def distance(self, u: ArrayLike, v: ArrayLike) -> float:
        first, second = _pair(u, v)
        return float(self.norm(first - second))

    def angle(self, u: ArrayLike, v: ArrayLike) -> float:
        """In radians, and accurate near 0 and π, where an arccosine loses half the digits."""
        a, b = map(self.to_euclidean, _pair(u, v))
        if not (a.any() and b.any()):
            raise ValueError("The zero vector has no direction, so it makes no angle.")
        a, b = a / lengths(a), b / lengths(b)
        return 2 * float(np.arctan2(lengths(a - b), lengths(a + b)))

    def cauchy_schwarz_gap(self, u: ArrayLike, v: ArrayLike) -> float:
        """‖u‖‖v‖ − |⟨u, v⟩|: never negative, and zero for parallel vectors."""
        first, second = _pair(u, v)
        a, b = self.norm(first), self.norm(second)
        if not (a and b):
            return 0.0
        first, second = first / a, second / b
        phase = np.exp(1j * np.angle(self(second, first)))
        return float(a * b * self.distance(first, np.real_if_close(phase) * second) ** 2 / 2)

    def project(self, v: ArrayLike, onto: Subspace) -> Array:
        """The point of the subspace nearest to v, as this product measures distance."""
        return onto.basis @ least_squares(self.to_euclidean(onto.basis), self.to_euclidean(v)).x

    def to_euclidean(self, v: ArrayLike) -> Array:
        """Lᴴv: coordinates in which this product is the dot product."""
        if self._L is None:
            return as_numbers(v, "v")
        return self._L.conj().T @ as_vectors(v, len(self._L), "v")

    def from_euclidean(self, z: ArrayLike) -> Array:
        """The inverse of `to_euclidean`. It carries the unit circle to this product's."""
        if self._L is None:
            return as_numbers(z, "z")
        return substitute(self._L, as_vectors(z, len(self._L), "z"), lower=True, adjoint=True)


def _pair(u: ArrayLike, v: ArrayLike) -> tuple[Array, Array]:
    first = as_vectors(u, np.size(u), "u", several=False)
    return first, as_vectors(v, len(first), "v", several=False)


@dataclass(frozen=True, eq=False)
class Frame:
    """A = QR, where R is upper triangular with a positive diagonal.

    Attributes:
        Q: Columns that would be orthonormal but for rounding.
        R: The coordinates of A's columns in Q.
    """

    Q: Array
    R: Array
    _inner: InnerProduct | None = field(repr=False)

    @cached_property
    def orthogonality_loss(self) -> float:
        """‖I − ⟨Q, Q⟩‖₂."""
        gram = (self._inner or InnerProduct())(self.Q, self.Q)
        return float(largest(np.linalg.eigvalsh(np.eye(len(gram)) - gram)))


def _gram_schmidt(A: Array, modified: bool) -> tuple[Array, Array]:
    """Take each finished direction out of all later columns.

    The classical method measures the shadows of the original columns, the modified one of what
    is left of them.
    """
    Q, R = A.T.copy(), np.zeros((A.shape[1], A.shape[1]), A.dtype)
    measured = Q if modified else A.T
    for k in range(len(Q)):
        R[k, k] = lengths(Q[k])
        Q[k] /= R[k, k]
        R[k, k + 1 :] = measured[k + 1 :] @ Q[k].conj()
        Q[k + 1 :] -= np.outer(R[k, k + 1 :], Q[k])
    return Q.T, R


def _householder(A: Array) -> tuple[Array, Array]:
    Q, R = qr(A)
    signs = np.sign(R.diagonal().real)
    return Q * signs, signs[:, None] * R


_METHODS = {
    "classical": lambda A: _gram_schmidt(A, modified=False),
    "modified": lambda A: _gram_schmidt(A, modified=True),
    "householder": _householder,
}


def orthonormalize(
    A: ArrayLike,
    method: Literal["householder", "modified", "classical"] = "householder",
    *,
    inner: InnerProduct | None = None,
) -> Frame:
    """Orthonormalise independent columns, in their order.

    At condition number κ, classical Gram–Schmidt loses orthogonality like εκ², the modified
    method like εκ, and Householder reflections only like ε.
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {', '.join(_METHODS)}; got {method!r}.")
    B, given = as_matrix(A, copy=None), precision(A)
    B = inner.to_euclidean(B) if inner else B
    if not clearly_independent(B, given) and len(free := Dependence.of_vectors(B, given).free):
        raise np.linalg.LinAlgError(
            f"Column {free[0]} (counting from 0) is a combination of the others. "
            "Subspace(A).basis keeps an independent set."
        )
    Q, R = _METHODS[method](B)
    return Frame(inner.from_euclidean(Q) if inner else Q, R, inner)


def unit_ball(p: float, n_points: int = 360) -> Array:
    """Points once round the plane's curve ‖x‖ₚ = 1, as rows. A multiple of 8 meets the corners."""
    if not p > 0:
        raise ValueError(f"p must be positive; got {p}.")
    angles = np.linspace(0, 2 * np.pi, n_points, endpoint=False)
    square = np.column_stack([np.cos(angles), np.sin(angles)])
    square /= np.abs(square).max(axis=1, keepdims=True)  # so that a large p cannot underflow
    return square / np.linalg.norm(square, p, axis=1, keepdims=True)
