"""The multivariate normal distribution, closed under all that is linear."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gramian.autodiff import stop_gradient
from gramian.core.arrays import Array
from gramian.linalg import square_root
from gramian.linalg.inputs import as_matrix, as_numbers, precision
from gramian.linalg.lapack import qr
from gramian.linalg.scaling import lengths, nonzero, rounding_level
from gramian.linalg.triangular import graded_qr, gram_root, substitute
from gramian.probability.factor import Factor
from gramian.probability.inputs import as_points, require_level

Indices = int | slice | Sequence[int] | Array

_IN_CACHE = 2**15  # entries
_IF_ROUNDED = (
    "If that is rounding error from a subtraction, use `conditional` or `observe` instead, or "
    "state its size: Gaussian.from_factor(mean, linalg.square_root(covariance, noise=...))."
)


class Gaussian:
    """N(mean, covariance). The covariance may be singular, and each variable in its own units.

    A number or a vector as `covariance` gives the variances of independent variables. All work is
    done on a square root, so no variance can turn negative. Points are rows.

    `A @ X + b`, `c * X` and `X + Y` (for independent X and Y) are the distributions of those.
    """

    __array_ufunc__ = None  # so that `array @ gaussian` reaches __rmatmul__

    def __init__(self, mean: ArrayLike, covariance: ArrayLike) -> None:
        centre = _vector(mean, "mean")
        if np.ndim(covariance) < 2:
            F = np.diag(_deviations(covariance, len(centre), "covariance"))
        else:
            as_matrix(covariance, "covariance", square=True, real=True, copy=None)
            try:
                F = square_root(covariance, name="covariance")
            except ValueError as error:
                error.add_note(_IF_ROUNDED)
                raise
        self._hold(centre, Factor(F, precision=precision(covariance)))

    @classmethod
    def from_factor(cls, mean: ArrayLike, factor: ArrayLike) -> "Gaussian":
        """mean + factor @ z for standard normal z: the covariance FFᵀ, without forming it."""
        F = as_matrix(factor, "factor", real=True)
        return cls._of(_vector(mean, "mean"), Factor(F, precision=precision(factor)))

    @classmethod
    def fit(cls, X: ArrayLike) -> "Gaussian":
        """The maximum-likelihood fit to the rows of X, with divisor N."""
        rows = as_matrix(
            np.reshape(X, (-1, 1)) if np.ndim(X) == 1 else X, "X", real=True, copy=None
        )
        if not rows.size:
            raise ValueError("X has no observations.")
        data = rows - (first := rows[0])
        data -= (offset := np.einsum("ij->j", data) / len(data))
        R = gram_root(data, condition=30)
        F = np.asarray(np.linalg.qr(data, mode="r") if R is None else R).T / math.sqrt(len(data))
        mean = first + offset
        # The data were rounded at their own size, not at that of their spread.
        given = precision(X)
        scale = np.hypot(lengths(F, axis=1), mean * (given / rounding_level(len(mean), given)))
        return cls._of(mean, Factor(F, scale, given))

    @classmethod
    def _of(cls, mean: Array, root: Factor) -> "Gaussian":
        gaussian = object.__new__(cls)
        gaussian._hold(mean, root)
        return gaussian

    def _hold(self, mean: Array, root: Factor) -> None:
        if len(root.raw) != len(mean):
            sizes = f"{len(mean)} entries, but the covariance is for {len(root.raw)} variables"
            raise ValueError(f"The mean has {sizes}.")
        self.mean, self._root = mean, root

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def factor(self) -> Array:
        """F with covariance FFᵀ and `rank` columns, so that draws are mean + F @ z."""
        return self._root.F

    @property
    def rank(self) -> int:
        return self.factor.shape[1]

    @cached_property
    def covariance(self) -> Array:
        return self._root.raw @ self._root.raw.T

    @property
    def std(self) -> Array:
        return self._root.std

    @property
    def correlation(self) -> Array:
        """With zeros in the row and column of a constant."""
        directions = self._root.raw / nonzero(self.std)[:, None]
        return np.clip(directions @ directions.T, -1, 1)

    def entropy(self) -> float:
        return self.rank * (1 + math.log(2 * math.pi)) / 2 + self._root.log_volume

    def whiten(self, x: ArrayLike) -> Any:
        """The z with x = mean + factor @ z."""
        return (self._points(x) - self.mean) @ self._root.whitener.T

    def mahalanobis(self, x: ArrayLike) -> Any:
        """The distance from the mean in deviations; infinite where the distribution never goes."""
        return np.sqrt(self._squared_distance(x))

    def logpdf(self, x: ArrayLike) -> Any:
        """Differentiable in x. If singular, the density is within the subspace that has mass."""
        return -self._squared_distance(x) / 2 + (self.rank / 2 - self.entropy())

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    def sample(self, n: int, rng: Any = None) -> Array:
        F = self._root.raw
        draws = np.random.default_rng(rng).standard_normal((n, F.shape[1])) @ F.T
        draws += self.mean
        return draws

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """For each variable alone, the central interval with this probability."""
        half = -special.ndtri((1 - require_level(level)) / 2) * self.std
        return self.mean - half, self.mean + half

    def mass_within(self, radius: ArrayLike) -> Any:
        """The probability inside the ellipsoid of this Mahalanobis radius."""
        if not np.all(np.greater_equal(radius, 0)):
            raise ValueError(f"radius must be 0 or more; got {radius!r}.")
        if not self.rank:
            return np.ones(np.shape(radius))[()]
        return special.gammainc(self.rank / 2, np.square(radius) / 2)

    def ellipsoid(self, level: float = 0.95) -> Array:
        """The semi-axes of the ellipsoid with this probability, as columns, longest first."""
        U, s, _ = np.linalg.svd(self.factor, full_matrices=False)
        return U * s * math.sqrt(2 * special.gammaincinv(self.rank / 2, require_level(level)))

    def marginal(self, indices: Indices) -> "Gaussian":
        """The distribution of these variables, in this order."""
        kept, root = self._select(indices), self._root
        return Gaussian._of(
            self.mean[kept], Factor(root.raw[kept], root.scale[kept], root.precision)
        )

    def conditional(self, indices: Indices, values: ArrayLike) -> "Gaussian":
        """The other variables, in their order, given that these have these values."""
        known = self._select(indices)
        rest = np.ones(self.dim, bool)
        rest[known] = False
        if not rest.any():
            raise ValueError("Conditioning on every variable leaves none.")
        return self._given(known, _vector(values, "values", len(known))).marginal(rest)

    def observe(self, A: ArrayLike, y: ArrayLike, noise: "ArrayLike | Gaussian") -> "Gaussian":
        """The posterior of x after seeing y = Ax + e.

        `noise` is the distribution of e, or its variance, variances or covariance, which may be
        zero. The evidence is `(A @ prior + Gaussian(0 * y, noise)).logpdf(y)`.
        """
        matrix = self._map(A)
        seen = _vector(y, "y", len(matrix))
        if not isinstance(noise, Gaussian) and np.ndim(noise) < 2:
            std = _deviations(noise, len(seen), "noise")
            if std.all():
                return self._update(matrix / std[:, None], (seen - matrix @ self.mean) / std)
        error = noise if isinstance(noise, Gaussian) else Gaussian(np.zeros(len(seen)), noise)
        if error.dim != len(seen):
            raise ValueError(f"The noise has {error.dim} variables, but y has {len(seen)}.")
        if error.rank == error.dim:
            whitened = error._root.whitener @ matrix
            return self._update(whitened, error.whiten(seen - matrix @ self.mean))
        d, n = self.dim, error.dim
        joint = np.vstack([np.eye(d), matrix]) @ self + np.eye(d + n, n, -d) @ error
        return joint.conditional(slice(d, None), seen)

    def product(self, other: "Gaussian") -> "Gaussian":
        """The product of the two densities, normalised by `(self - other).pdf(0)`."""
        self._require_dim(other)
        return self.observe(np.eye(self.dim), np.zeros(self.dim), -other)

    def __rmatmul__(self, A: ArrayLike) -> "Gaussian":
        matrix = self._map(A)
        root = Factor(matrix @ self.factor, np.abs(matrix) @ self.std)
        return Gaussian._of(matrix @ self.mean, root)

    def __add__(self, other: "ArrayLike | Gaussian") -> "Gaussian":
        if not isinstance(other, Gaussian):
            return Gaussian._of(self.mean + _vector(other, "The shift", self.dim), self._root)
        self._require_dim(other)
        return Gaussian._of(self.mean + other.mean, Factor(np.hstack([self.factor, other.factor])))

    def __mul__(self, scale: ArrayLike) -> "Gaussian":
        if isinstance(scale, Gaussian):
            raise TypeError("X * Y is not Gaussian. X.product(Y) multiplies the densities.")
        c, root = _vector(scale, "The scale", self.dim), self._root
        scaled = Factor(c[:, None] * root.raw, np.abs(c) * root.scale, root.precision)
        return Gaussian._of(c * self.mean, scaled)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, scale: ArrayLike) -> "Gaussian":
        return self * (1 / _vector(scale, "The divisor", self.dim))

    def __neg__(self) -> "Gaussian":
        return self * -1

    def __sub__(self, other: "ArrayLike | Gaussian") -> "Gaussian":
        return self + (
            -other if isinstance(other, Gaussian) else -_vector(other, "The shift", self.dim)
        )

    def __rsub__(self, other: ArrayLike) -> "Gaussian":
        return -self + other

    def __repr__(self) -> str:
        return f"Gaussian(mean={self.mean}, std={self.std})"

    def _update(self, A: Array, residual: Array) -> "Gaussian":
        """Observe with standard noise: least squares for z, with its prior as further rows."""
        F = self.factor
        Q, R, order = graded_qr(np.vstack([A @ F, np.eye(self.rank)]))
        shrunk = substitute(R, F[:, order].T, adjoint=True).T
        return Gaussian._of(self.mean + shrunk @ (residual @ Q[: len(A)]), Factor(shrunk))

    def _given(self, known: Array, values: Array) -> "Gaussian":
        """Fix the part of z that the known variables show, and leave the rest of it free."""
        F = self.factor
        seen = Factor(F[known], self._root.scale[known], self._root.precision)
        if not seen.reaches(values, self.mean[known]):
            raise ValueError("Cannot condition on values that this singular Gaussian never takes.")
        shown = seen.whitener @ seen.raw  # orthonormal rows, but for rounding
        Q, R = qr(shown.T, complete=True)
        k = len(shown)
        z = Q[:, :k] @ substitute(R, seen.whitener @ (values - self.mean[known]), adjoint=True)
        return Gaussian._of(self.mean + F @ z, Factor(F @ Q[:, k:], self.std))

    def _squared_distance(self, x: ArrayLike) -> Any:
        points = self._points(x)

        def of_rows(rows: Any) -> Any:
            z = (rows - self.mean) @ self._root.whitener.T
            return np.einsum("...i,...i", z, z)

        if type(points) is np.ndarray and points.ndim > 1 and points.size > 4 * _IN_CACHE:
            squares = np.concatenate([of_rows(rows) for rows in _blocks(points)])
        else:
            squares = of_rows(points)
        if not self._root.singular:
            return squares
        return squares + np.where(self._root.reaches(stop_gradient(points), self.mean), 0, np.inf)

    def _points(self, x: ArrayLike) -> Any:
        points = as_points(x, "x")
        if points.shape[-1:] == (self.dim,):
            return points
        if self.dim == 1 or not points.ndim:
            return points[..., None] * np.ones(self.dim)
        raise ValueError(f"Points must be rows of {self.dim} entries; got shape {points.shape}.")

    def _map(self, A: ArrayLike) -> Array:
        matrix = as_matrix(np.atleast_2d(A), real=True)
        if matrix.shape[1] != self.dim:
            raise ValueError(f"A must have {self.dim} columns; got shape {matrix.shape}.")
        return matrix

    def _select(self, indices: Indices) -> Array:
        return np.atleast_1d(
            np.arange(self.dim)[list(indices) if type(indices) is tuple else indices]
        )

    def _require_dim(self, other: "Gaussian") -> None:
        if other.dim != self.dim:
            raise ValueError(f"The Gaussians have {self.dim} and {other.dim} variables.")


def _blocks(rows: Array) -> Iterator[Array]:
    """Few enough rows to stay in cache, unless products need more."""
    step = max(_IN_CACHE // rows[0].size, 1024)
    return (rows[i : i + step] for i in range(0, len(rows), step))


def _vector(values: ArrayLike, name: str, size: int | None = None) -> Array:
    """A vector; of `size` entries if that is given, which a single number then fills."""
    vector = as_numbers(values, name, real=True)
    if not vector.ndim:
        return np.full(1 if size is None else size, vector)
    if vector.ndim > 1 or (not len(vector) if size is None else len(vector) != size):
        wanted = "one or more" if size is None else size
        raise ValueError(f"{name} must be a vector of {wanted} entries; got shape {vector.shape}.")
    return vector


def _deviations(variances: ArrayLike, size: int, name: str) -> Array:
    vector = _vector(variances, name, size)
    if (vector < 0).any():
        raise ValueError(f"{name} has the negative variance {vector.min():.6g}.")
    return np.sqrt(vector)
