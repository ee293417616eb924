"""What kind of matrix this is, and which factorisation suits it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.linalg.definite import definiteness, is_hermitian
from gramian.linalg.dependence import Dependence
from gramian.linalg.eigen import diagonalize
from gramian.linalg.inputs import as_matrix, precision
from gramian.linalg.scaling import largest, rounding_level, unit_of

# The first property that a matrix has decides: the factorisation, its call, and the reason.
_ADVICE = {
    "rank deficient": (
        "SVD",
        "gramian.linalg.least_squares",
        "it has no inverse, and singular values show which directions it loses",
    ),
    "diagonal": ("none", "numpy.divide", "each equation has one unknown"),
    "orthogonal": ("none", "numpy.transpose", "its (conjugate) transpose is its inverse"),
    "triangular": ("none", "scipy.linalg.solve_triangular", "substitution solves it as it stands"),
    "positive definite": (
        "Cholesky",
        "gramian.linalg.cholesky",
        "that needs no pivoting and half the work of LU",
    ),
    "symmetric": ("LDLᵀ", "scipy.linalg.ldl", "symmetry halves the work, though Cholesky fails"),
    "square": ("LU", "scipy.linalg.lu_factor", "it is invertible, with no structure to exploit"),
    "tall": ("QR", "scipy.linalg.qr", "QR solves least squares without squaring the condition"),
    "wide": ("QR of the transpose", "scipy.linalg.qr", "that gives the shortest solution"),
}


@dataclass(frozen=True)
class Structure:
    """A matrix's `properties`, and the `factorization` to solve with, by its `call` and `reason`.

    `"symmetric" in structure` asks for one property.
    """

    properties: tuple[str, ...]
    rank: int
    factorization: str
    call: str
    reason: str

    def __contains__(self, name: str) -> bool:
        if name not in PROPERTIES:
            raise ValueError(f"Unknown property {name!r}. Choose from: {', '.join(PROPERTIES)}.")
        return name in self.properties

    def __str__(self) -> str:
        advice = f"Factorisation: {self.factorization} ({self.call}). {self.reason}"
        return f"Rank {self.rank}; {', '.join(self.properties)}.\n{advice}"


PROPERTIES = (
    *("square", "tall", "wide", "full rank", "rank deficient", "invertible", "singular"),
    *("diagonal", "triangular", "upper triangular", "lower triangular", "symmetric", "normal"),
    *("positive definite", "positive semidefinite", "negative definite", "negative semidefinite"),
    *("indefinite", "orthogonal", "rotation", "reflection", "permutation", "projection"),
    *("stochastic", "diagonalizable", "defective"),
)


def classify(A: ArrayLike) -> Structure:
    """Test A for each of `PROPERTIES`, at its rounding level.

    For a complex matrix, "symmetric" means Hermitian and "orthogonal" unitary. A "reflection" has
    a single mirror: −I in three dimensions is orthogonal, but neither that nor a "rotation".
    """
    matrix, given = as_matrix(A), precision(A)
    if not matrix.size:
        raise ValueError(f"A must not be empty; got shape {matrix.shape}.")
    (m, n), rank = matrix.shape, Dependence.of_matrix(matrix, given).rank
    has = {"square": m == n, "tall": m > n, "wide": m < n}
    has |= {"full rank": rank == min(m, n), "rank deficient": rank < min(m, n)}
    if m == n:
        has |= {"invertible": rank == n, "singular": rank < n}
        has |= _square_properties(matrix, 4 * rounding_level(n, given))
        if has["symmetric"]:
            sign = definiteness(A)
            has |= {sign: True, sign.replace(" definite", " semidefinite"): True}
        defective = not has["normal"] and diagonalize(A).defective
        has |= {"diagonalizable": not defective, "defective": defective}
    properties = tuple(name for name in PROPERTIES if has.get(name))
    decisive = next(name for name in _ADVICE if name in properties)
    factorization, call, why = _ADVICE[decisive]
    return Structure(properties, rank, factorization, call, f"A is {decisive}: {why}.")


def _square_properties(A: Array, level: float) -> dict[str, bool]:
    n, unit = len(A), float(unit_of(largest(A)))
    B = A / unit  # so that products neither overflow nor vanish
    gram, size = B.conj().T @ B, float(np.linalg.norm(B)) ** 2 / n

    def equal(left: Array, right: Array) -> bool:
        return bool(largest(left - right) <= level * size * np.sqrt(n))

    upper, lower = not np.tril(A, -1).any(), not np.triu(A, 1).any()
    symmetric = is_hermitian(A, level)
    orthogonal = 1 / (2 * n) <= unit <= 1 and equal(gram, np.eye(n) / unit**2)
    real = np.isrealobj(A)
    stochastic = real and A.min() >= 0 and largest(A.sum(axis=1) - 1) <= level
    products = np.abs(B) @ np.abs(B)
    return {
        "diagonal": upper and lower,
        "triangular": upper or lower,
        "upper triangular": upper,
        "lower triangular": lower,
        "symmetric": symmetric,
        "normal": equal(gram, B @ B.conj().T),
        "orthogonal": orthogonal,
        "rotation": orthogonal and real and np.linalg.det(A) > 0,
        "reflection": orthogonal and symmetric and round(A.trace().real) == n - 2,
        "permutation": orthogonal and bool(stochastic),
        "projection": bool(largest(B @ A - B) <= level * largest(products) * unit),
        "stochastic": bool(stochastic),
    }
