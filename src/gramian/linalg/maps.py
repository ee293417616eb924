"""Linear maps: their matrices in any basis, and the rigid ones."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from gramian.core.arrays import EPS, Array
from gramian.linalg.dependence import Dependence, clearly_independent
from gramian.linalg.inputs import as_matrix, as_vectors, precision
from gramian.linalg.scaling import alike, largest, lengths

_PROBE_SIZES = 2.0 ** np.arange(-60, 61, 10)


def matrix_of(f: Callable[[Array], ArrayLike], n: int) -> Array:
    """The matrix of a linear map on Rⁿ: its columns are the images of the standard basis."""
    A, witness = _probe(f, n)
    if witness is not None:
        raise ValueError(f"f is not linear: its basis images do not predict f({witness}).")
    return A


def is_linear(f: Callable[[Array], ArrayLike], n: int) -> bool:
    """Whether f acts as a matrix at zero and at fixed random points from 10⁻¹⁸ to 10¹⁸ in size.

    False is a proof, and True is evidence.
    """
    return _probe(f, n)[1] is None


def _probe(f: Callable[[Array], ArrayLike], n: int) -> tuple[Array, Array | None]:
    points = np.random.default_rng(0).standard_normal((len(_PROBE_SIZES), n))
    points *= _PROBE_SIZES[:, None]
    with np.errstate(all="ignore"):
        A = np.column_stack([np.ravel(f(e)) for e in np.eye(n)])
        for x in (np.zeros(n), *points, *-points):
            allowed = math.sqrt(precision(A)) * largest(np.abs(A) @ np.abs(x))
            if not largest(np.ravel(f(x.copy())) - A @ x) <= allowed:
                return A, x
    return A, None


def change_basis(A: ArrayLike, P: ArrayLike, Q: ArrayLike | None = None) -> Array:
    """Q⁻¹AP: the map A with inputs in the basis P and outputs in the basis Q (by default, P)."""
    matrix, inputs = as_matrix(A, copy=None), as_matrix(P, "P", square=True, copy=None)
    outputs, rows = inputs, _row_units(inputs, precision(P), "P")
    if Q is not None:
        outputs = as_matrix(Q, "Q", square=True, copy=None)
        rows = _row_units(outputs, precision(Q), "Q")
    if matrix.shape != (len(outputs), len(inputs)):
        sizes = f"{len(inputs)} inputs and {len(outputs)} outputs"
        raise ValueError(f"The bases are for {sizes}, but A has shape {matrix.shape}.")
    return np.linalg.solve(outputs / rows, matrix.dot(inputs) / rows)


def _row_units(P: Array, given: float, name: str) -> Array | float:
    """Those in which a basis is fit for LU, whose pivots the units of columns do not affect."""
    if alike(largest(P, axis=1), 16) and clearly_independent(P, given):
        return 1.0
    if (found := Dependence.of_matrix(P, given)).rank < len(P):
        raise np.linalg.LinAlgError(
            f"{name} is not a basis: its {len(P)} columns span {found.rank} dimensions."
        )
    return found.rows[:, None]


def rotation(angle: float) -> Array:
    """The anticlockwise turn of the plane by `angle` radians."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]])


def reflection(normal: ArrayLike) -> Array:
    """I − 2uuᴴ, with u the unit normal of the mirror: a Householder reflection."""
    u = as_vectors(normal, np.size(normal), "normal", several=False)
    if not u.any():
        raise ValueError("The normal of a mirror cannot be zero.")
    u /= lengths(u)
    return np.eye(len(u)) - 2 * np.outer(u, u.conj())


def gimbal_locked(axes: str, angles: ArrayLike, *, within: float = math.sqrt(EPS)) -> bool:
    """Whether Euler angles bring the first and third axes `within` radians of one line.

    `axes` and `angles` are those of SciPy's `Rotation.from_euler`, in radians.
    """
    turns = as_vectors(angles, 3, "angles", several=False)
    Rotation.from_euler(axes, turns)  # refuses what is not a sequence of three axes
    sine = math.sin(turns[1]) if axes[0] == axes[2] else math.cos(turns[1])
    return math.asin(abs(sine)) <= within
