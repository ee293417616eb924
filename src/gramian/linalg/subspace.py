"""Subspaces as values, and the four that a matrix has."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import EPS, Array
from gramian.linalg.dependence import Dependence, clearly_independent
from gramian.linalg.inputs import as_matrix, as_vectors, precision
from gramian.linalg.lapack import SMALL, qr
from gramian.linalg.scaling import lengths, rounding_level
from gramian.linalg.triangular import graded_qr, gram_root, inverse, substitute


class Subspace:
    """The span of the columns of a matrix. Only their directions matter, never their lengths.

    `v in S`, `S <= T`, `S == T`, `S + T` (the sum) and `S & T` (the intersection) are decided at
    the rounding level of the vectors given. Methods take one vector, or several as columns.

    Attributes:
        basis: Independent columns that span the subspace, chosen from those given.
    """

    _origin: float | Dependence | None = None  # of a subspace made by `from_basis`

    def __init__(self, columns: ArrayLike) -> None:
        self.basis = self._given = as_matrix(columns, "columns")
        self._precision = precision(columns)
        if not clearly_independent(self._given, self._precision):
            self.basis = self._given.take(self._found.pivots, 1)

    @cached_property
    def _found(self) -> Dependence:
        return Dependence.of_vectors(self._given, self._precision)

    @cached_property
    def _error(self) -> float:
        """The angle by which each basis vector may be off."""
        if self._origin is None:
            return self._found.cut
        tilt = self._origin.tilt if isinstance(self._origin, Dependence) else self._origin
        return rounding_level(self.ambient_dim, tilt)

    @property
    def _tilt(self) -> float:
        """The angle by which the subspace as a whole may be off."""
        return self._found.tilt if self._origin is None else self._error

    @classmethod
    def span(cls, *vectors: ArrayLike) -> "Subspace":
        """The span of vectors given one by one."""
        shapes = {np.shape(vector) for vector in vectors}
        if len(shapes) != 1 or len(min(shapes)) != 1:
            raise ValueError(f"span needs vectors of one length; got shapes {sorted(shapes)}.")
        return cls(np.column_stack(vectors))

    @classmethod
    def from_basis(cls, basis: Array, tilt: float | Dependence = EPS) -> "Subspace":
        """The span of columns known to be independent, and right to within the angle `tilt`.

        A `Dependence` is asked for its tilt only when that is needed.
        """
        space = object.__new__(cls)
        space.basis, space._given, space._origin = basis, basis, tilt
        return space

    @property
    def dim(self) -> int:
        return self.basis.shape[1]

    @property
    def ambient_dim(self) -> int:
        return self.basis.shape[0]

    @property
    def independent(self) -> bool:
        """Whether the vectors given were linearly independent."""
        return self.dim == self._given.shape[1]

    @property
    def dependencies(self) -> Array:
        """The witnesses: columns of weights c, not all zero, with (the vectors given) @ c = 0."""
        if self.independent:
            return np.zeros((self.dim, 0), self.basis.dtype)
        return self._found.null_basis()

    @cached_property
    def _qr(self) -> tuple[Array, Array, Array]:
        Q = self.basis / lengths(self.basis)
        if Q.size <= SMALL or (first := gram_root(Q, 1e3)) is None:
            return graded_qr(Q)
        # Dividing by R keeps each row's digits too, and a second round restores orthogonality.
        Q = substitute(first, Q.conj().T, adjoint=True).conj().T
        second = np.linalg.cholesky(Q.conj().T @ Q).conj().T
        return Q @ inverse(second), second @ first, np.arange(self.dim)

    @property
    def orthonormal_basis(self) -> Array:
        return self._qr[0]

    @property
    def projector(self) -> Array:
        """The matrix QQᴴ = A(AᴴA)⁻¹Aᴴ of `project`."""
        return self.orthonormal_basis @ self.orthonormal_basis.conj().T

    def project(self, v: ArrayLike) -> Array:
        """The point of the subspace nearest to v."""
        Q = self.orthonormal_basis
        return Q.dot(Q.conj().T.dot(as_vectors(v, len(Q), "v")))

    def residual(self, v: ArrayLike) -> Array:
        """v − project(v), orthogonal to the subspace even when v nearly lies in it."""
        rest = as_vectors(v, self.ambient_dim, "v") - self.project(v)
        return rest - self.project(rest)

    def coordinates(self, v: ArrayLike) -> Array:
        """The c with basis @ c = v."""
        if v not in self:
            raise ValueError("v is not in the subspace. Only project(v) has coordinates in it.")
        return (self._unit_coordinates(np.asarray(v)).T / lengths(self.basis)).T

    def complement(self) -> "Subspace":
        """All vectors orthogonal to this subspace."""
        Q = qr(self.orthonormal_basis, complete=True)[0]
        return Subspace.from_basis(Q[:, self.dim :], self._tilt)

    def __contains__(self, v: ArrayLike) -> bool:
        return self._holds(as_vectors(v, self.ambient_dim, "v"), precision(v))

    def __le__(self, other: "Subspace") -> bool:
        self._require_same_space(other)
        return self.dim <= other.dim and other._holds(self.basis, self._error)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Subspace):
            return NotImplemented
        return self.basis.shape == other.basis.shape and self <= other

    def __add__(self, other: "Subspace") -> "Subspace":
        both, found = self._beside(other)
        return Subspace.from_basis(both[:, found.pivots], found)

    def __and__(self, other: "Subspace") -> "Subspace":
        both, found = self._beside(other)
        shared = both[:, : self.dim] @ found.null_basis()[: self.dim]
        return Subspace.from_basis(shared, found)

    def __repr__(self) -> str:
        return f"Subspace(dim={self.dim}, ambient_dim={self.ambient_dim})"

    def _unit_coordinates(self, v: Array) -> Array:
        Q, R, order = self._qr
        return substitute(R, Q.conj().T @ as_vectors(v, len(Q), "v"))[order.argsort()]

    def _holds(self, v: Array, error: float) -> bool:
        """Whether errors in the basis, and a relative `error` in v, explain v's distance."""
        by_basis = self._error * lengths(self._unit_coordinates(v))
        allowed = np.minimum(by_basis, self._tilt * lengths(v))
        allowed = allowed + rounding_level(self.ambient_dim, error) * lengths(v)
        return bool(np.all(lengths(self.residual(v)) <= allowed))

    def _beside(self, other: "Subspace") -> tuple[Array, Dependence]:
        self._require_same_space(other)
        both = np.hstack([self.orthonormal_basis, other.orthonormal_basis])
        return both, Dependence.of_vectors(both, max(self._tilt, other._tilt))

    def _require_same_space(self, other: "Subspace") -> None:
        if not isinstance(other, Subspace):
            raise TypeError(f"Expected a Subspace; got {type(other).__name__}.")
        if other.ambient_dim != self.ambient_dim:
            sizes = f"{self.ambient_dim} and {other.ambient_dim}"
            raise ValueError(f"The subspaces lie in different spaces, of dimension {sizes}.")


def null_space_of(found: Dependence) -> Subspace:
    return Subspace.from_basis(found.null_basis(), found)


class FourSubspaces:
    """The column, row, null and left null spaces of A, from one rank decision (that of `rank`).

    Each is built when first asked for. For complex A, `row` is the column space of Aᴴ.
    """

    def __init__(self, A: ArrayLike, *, noise: float | None = None) -> None:
        self._A = as_matrix(A)
        self._found = Dependence.of_matrix(self._A, precision(A), noise)
        self.rank = self._found.rank
        self.nullity = self._A.shape[1] - self.rank
        self.injective = self.nullity == 0
        self.surjective = self.rank == self._A.shape[0]

    @cached_property
    def column(self) -> Subspace:
        return Subspace.from_basis(self._A[:, self._found.pivots], self._found)

    @cached_property
    def row(self) -> Subspace:
        return Subspace.from_basis(self._found.row_basis(), self._found)

    @cached_property
    def null(self) -> Subspace:
        return null_space_of(self._found)

    @cached_property
    def left_null(self) -> Subspace:
        return null_space_of(self._found.transposed())

    def __repr__(self) -> str:
        return f"FourSubspaces(shape={self._A.shape}, rank={self.rank}, nullity={self.nullity})"
