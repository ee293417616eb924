"""What every kernel can do: give its matrix, multiply by it, combine, and be tuned."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields
from itertools import islice, pairwise
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.blocks import for_rows
from gramian.core.memory import require_memory
from gramian.kernels.blockwise import TILE_COLUMNS, TILE_ROWS, BlockGram, symmetric_matrix, tiles_of
from gramian.kernels.gram import Gram, LazyGram
from gramian.kernels.tiles import Formula, evaluate, matrix
from gramian.linalg import definiteness

STEP = 1e-5  # of a central difference in the logarithm of a hyperparameter
MANY_SUMS = 24  # from which BLAS on stored tiles outruns the compiled loop
NO_MATRIX = "Use fewer rows, or `kernel.times`, which stores no matrix."


Block = Array | float  # a number stands for a block that is full of it


class Derivatives(NamedTuple):
    """factor·block or, given points, factor·block·(xₖ − cₖ)² for each column k of theirs."""

    block: Block
    factor: float = 1.0
    points: tuple[Array, Array] | None = None

    def times(self, other: Block) -> "Derivatives":
        if not isinstance(other, np.ndarray):
            return Derivatives(self.block, self.factor * other, self.points)
        if not isinstance(self.block, np.ndarray):
            return Derivatives(other, self.factor * self.block, self.points)
        return Derivatives(self.block * other, self.factor, self.points)


def as_points(X: Any, centres: Any) -> tuple[Any, Any]:
    X, centres = (
        A if type(A) is np.ndarray or issparse(A) else np.asarray(A) for A in (X, centres)
    )
    if X.ndim != 2 or centres.ndim != 2 or X.shape[1] != centres.shape[1]:
        raise ValueError(
            "A kernel takes two matrices with the same number of columns, "
            f"not shapes {X.shape} and {centres.shape}."
        )
    return X, centres


def _one_for_each(weights: Array, m: int) -> Array:
    if weights.shape[1:] != (m,) or not len(weights):
        raise ValueError(f"Each of the {m} centres needs a weight in every sum.")
    return weights


@dataclass(frozen=True)
class Kernel(ABC):
    """A symmetric function of two points, evaluated in float64 on all cores.

    Kernels add, multiply, scale by a positive number and take whole powers. `fixed` names the
    hyperparameters that a Gaussian process must leave as they are.
    """

    fixed: str | tuple[str, ...] = field(default=(), kw_only=True)

    tunable: ClassVar[tuple[str, ...]] = ()
    __array_ufunc__ = None  # so that a NumPy number times a kernel reaches __rmul__

    def __post_init__(self) -> None:
        fixed = (self.fixed,) if isinstance(self.fixed, str) else tuple(self.fixed)
        if unknown := set(fixed) - set(self.tunable):
            has = ", ".join(self.tunable) or "none"
            raise ValueError(f"Cannot fix {unknown.pop()!r}: the hyperparameters here are {has}.")
        object.__setattr__(self, "fixed", fixed)
        for name in self.tunable:
            if (given := getattr(self, name)) is None:
                continue
            value: Any = given if type(given) is float else np.asarray(given, np.float64).tolist()
            several = isinstance(value, list) and name == "length_scale"
            numbers = value if several and value else [value]
            if not all(type(x) is float and 0 < x < np.inf for x in numbers):
                raise ValueError(f"{name} must be a positive, finite number, not {given!r}.")
            object.__setattr__(self, name, tuple(value) if several else value)

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            if isinstance(value, tuple):
                return f"[{', '.join(map(shown, value[:32]))}{', …' * (len(value) > 32)}]"
            return f"{value:.4g}" if isinstance(value, float) else repr(value)

        given = [
            f"{f.name}={shown(value)}"
            for f in sorted(fields(self), key=lambda f: f.name == "fixed")
            if (value := getattr(self, f.name)) is not None
            and (f.default is MISSING or f.name in self.tunable or value != f.default)
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def _changed(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, without its checks, which would dominate a small search."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def __call__(self, X: ArrayLike, centres: ArrayLike | None = None) -> Array:
        """K[i, j] = k(X[i], centres[j]). Without centres, X against itself, with `White` noise."""
        points, others = as_points(X, X if centres is None else centres)
        n, m = points.shape[0], others.shape[0]
        require_memory(8.0 * n * m, f"A kernel matrix of {n:,} × {m:,}", NO_MATRIX)
        if (formula := self.compiled) is not None and points is others:
            K = symmetric_matrix(formula, self._embed(points, points)[0])
        elif formula is not None or 0 < n * m <= TILE_ROWS * TILE_COLUMNS:
            K = self.block(points, others)
        else:
            K = np.empty((n, m))

            def fill(rows: slice) -> None:
                for part, columns in tiles_of(rows, m):
                    K[part, columns] = self.block(points[part], others[columns])

            for_rows(fill, n, 5.0 * m)
        if centres is None:
            K[np.diag_indices(n)] += self.noise(points)
        return K

    def times(self, X: ArrayLike, centres: ArrayLike, weights: ArrayLike) -> Array:
        """K @ weights for a vector or a matrix of weights, without storing K."""
        (points, others), columns = as_points(X, centres), np.asarray(weights).T
        rows = _one_for_each(np.atleast_2d(columns), m := others.shape[0])
        sums = self._sums(points, others, rows, np.array([0, m]))[0]
        return sums[0] if columns.ndim == 1 else sums.T

    def group_sums(
        self, X: ArrayLike, centres: ArrayLike, weights: ArrayLike, sizes: ArrayLike
    ) -> Array:
        """S[g, r, i] = Σ weights[r, j]·K[i, j] over the gᵗʰ run of centres, of length sizes[g]."""
        points, others = as_points(X, centres)
        sizes, m = np.asarray(sizes), others.shape[0]
        weights = _one_for_each(np.asarray(weights), m)
        groups = np.zeros(len(sizes) + 1, np.intp)
        groups[1:] = sizes.cumsum()
        if groups[-1] != m or sizes.min() < 0:
            raise ValueError(f"Groups of sizes {sizes} do not make up {m} centres.")
        return self._sums(points, others, weights, groups)

    def gram(self, X: Any) -> Gram:
        """The matrix on the rows of X, as the support vector solvers take it."""
        if (formula := self.compiled) is None:
            return BlockGram(self, X)
        return LazyGram(formula, self._embed(X, X)[0])

    @property
    def positive_definite(self) -> bool:
        """Whether every matrix of this kernel is known to be positive semi-definite."""
        return True

    def check(self, X: ArrayLike) -> "Definiteness":
        """Whether the matrix on these rows is positive semi-definite. One "no" refutes a kernel."""
        n = as_points(X, X)[0].shape[0]
        require_memory(40.0 * n * n, f"Checking {n:,} rows", "Check a sample of them.")
        verdict = definiteness(K := self(X))
        values, vectors = np.linalg.eigh(K)
        return Definiteness(verdict.startswith("positive"), float(values[0]), vectors[:, 0])

    def features(self, X: ArrayLike) -> Array:
        """Φ with Φ(X) Φ(Z)ᵀ = k(X, Z), for a kernel whose feature space has finite dimension."""
        raise ValueError(
            f"{self!r} has no finite feature map; see kernels.Landmarks for a near one."
        )

    def __add__(self, other: "Kernel | float") -> "Kernel":
        from gramian.kernels.algebra import Sum

        return Sum.of(self, other) if isinstance(other, Kernel | Real) else NotImplemented

    def __radd__(self, other: float) -> "Kernel":
        from gramian.kernels.algebra import Sum

        if not isinstance(other, Real):
            return NotImplemented
        return Sum.of(other, self) if other else self  # `sum` starts from 0

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from gramian.kernels.algebra import Product

        return Product.of(self, other) if isinstance(other, Kernel | Real) else NotImplemented

    def __rmul__(self, other: float) -> "Kernel":
        from gramian.kernels.algebra import Product

        return Product.of(other, self) if isinstance(other, Real) else NotImplemented

    def __pow__(self, exponent: int) -> "Kernel":
        from gramian.kernels.algebra import Power

        return Power(self, exponent)

    # What a kind of kernel supplies. X and the centres are checked matrices.

    @property
    def compiled(self) -> Formula | None:
        """What the compiled loop makes of the points from `_embed`; None if it cannot serve."""
        return None

    def _embed(self, X: Any, centres: Any) -> tuple[Any, Any]:
        return X, centres

    def block(self, X: Any, centres: Any) -> Array:
        """A new matrix of kernel values, with no checks. It may take several times its size."""
        assert self.compiled is not None
        return matrix(self.compiled, *self._embed(X, centres))

    def _sums(self, X: Any, centres: Any, weights: Array, groups: Array) -> Array:
        n, shape = X.shape[0], (len(groups) - 1, len(weights), X.shape[0])
        many = len(weights) >= max(MANY_SUMS, X.shape[1]) and len(groups) == 2
        many = many and not (issparse(X) or issparse(centres))
        if (formula := self.compiled) is not None and not many:
            X, centres = self._embed(X, centres)
            sums = evaluate(formula, X, np.arange(n), centres, weights, groups)
            return sums[:, :n].reshape(shape)
        sums = np.zeros(shape)

        def add(rows: slice) -> None:
            for g, (start, stop) in enumerate(pairwise(groups)):
                for part, run in tiles_of(rows, stop, start):
                    sums[g, :, part] += weights[:, run] @ self.block(X[part], centres[run]).T

        with serial_blas():
            for_rows(add, n, (5 + 0.05 * len(weights)) * centres.shape[0])
        return sums

    @abstractmethod
    def diagonal(self, X: Any) -> Array:
        """k(x, x) for each row, without noise."""

    def noise(self, X: Any) -> Array:
        """The variance that `White` terms add to an observation at each row."""
        return np.zeros(X.shape[0])

    def on_line(self, s: Any, t: Any) -> Any:
        """k(s, t) for arrays of numbers with s ≥ t, in NumPy that autodiff can follow."""
        raise NotImplementedError

    @property
    def smoothness(self) -> float:
        """How many derivatives the functions of this kernel's space have at every point."""
        return np.inf

    @property
    def stationary(self) -> bool:
        """Whether a shift of both points is known to change nothing."""
        return False

    @property
    def isotropic(self) -> bool:
        """Whether a rotation of both points is known to change nothing, and a shift too."""
        return False

    @property
    def noisy(self) -> bool:
        """Whether `noise` may be other than 0."""
        return False

    # Hyperparameters, as logarithms.

    @property
    def free(self) -> tuple[str, ...]:
        names, fixed = self.tunable, self.fixed
        return tuple(name for name in names if name not in fixed) if fixed else names

    def hyperparameters(self) -> list[tuple[str, float]]:
        """The name and value of each number that is not fixed."""
        named = [(name, getattr(self, name)) for name in self.free]
        return [(name, x) for name, v in named for x in (v if isinstance(v, tuple) else [v])]

    @property
    def theta(self) -> Array:
        """The logarithms of the `hyperparameters`."""
        return np.log([value for _, value in self.hyperparameters()])

    def with_theta(self, theta: Array) -> Self:
        return self._with(iter(np.exp(theta).tolist()))

    def _with(self, values: Iterator[float]) -> Self:
        """A copy that takes as many `values` as it has hyperparameters."""
        changes: dict[str, Any] = {}
        for name in self.free:
            old = getattr(self, name)
            several = isinstance(old, tuple)
            changes[name] = tuple(islice(values, len(old))) if several else next(values)
        return self._changed(**changes)

    def linearise(self, X: Any, centres: Any) -> tuple[Block, Iterator[Derivatives]]:
        """The block, and its derivatives by `theta` in order. None of these may be written to."""
        differences = (
            Derivatives(above.block(X, centres) - below.block(X, centres), 0.5 / STEP)
            for above, below in self._neighbours()
        )
        return self.block(X, centres), differences

    def noise_derivatives(self, X: Any) -> Array:
        """Of `noise`, with a row for each of `theta`."""
        out = np.zeros((len(self.hyperparameters()), X.shape[0]))
        if self.noisy:
            for row, (above, below) in zip(out, self._neighbours(), strict=True):
                row[:] = (above.noise(X) - below.noise(X)) / (2 * STEP)
        return out

    def _neighbours(self) -> Iterator[tuple[Self, Self]]:
        for step in STEP * np.eye(len(theta := self.theta)):
            yield self.with_theta(theta + step), self.with_theta(theta - step)


@dataclass(frozen=True, eq=False)
class Definiteness:
    """True if K is positive semi-definite to rounding. vᵀKv is least at v = `witness`."""

    ok: bool
    smallest_eigenvalue: float
    witness: Array = field(repr=False)

    def __bool__(self) -> bool:
        return self.ok
