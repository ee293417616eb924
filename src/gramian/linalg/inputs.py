"""Users' arrays as finite float64 or complex128, and how finely they were rounded."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gramian.core.arrays import EPS, Array
from gramian.core.errors import require_finite

_FLOAT = np.dtype(float)
_COARSER = {code: float(np.finfo(code).eps) for code in "efF"}  # than float64


def as_numbers(
    values: ArrayLike, name: str, *, real: bool = False, copy: bool | None = True
) -> Array:
    """Finite `values`, by default copied so that no result changes when the caller's array does."""
    if type(values) is np.ndarray and values.dtype is _FLOAT:
        array = values.copy("K") if copy else values
    elif sparse.issparse(values):
        raise TypeError(f"{name} must be dense here: pass {name}.toarray().")
    elif not np.iscomplexobj(values):
        array = np.array(values, dtype=np.float64, copy=copy)
    elif real:
        raise ValueError(f"{name} must be real, not complex.")
    else:
        array = np.array(values, dtype=np.complex128, copy=copy)
    if np.count_nonzero(np.isfinite(array)) < array.size:
        require_finite(np.atleast_1d(array), name)
    return array


def as_matrix(
    A: ArrayLike,
    name: str = "A",
    *,
    square: bool = False,
    real: bool = False,
    copy: bool | None = True,
) -> Array:
    matrix = as_numbers(A, name, real=real, copy=copy)
    _require_shape(matrix.shape, name, square)
    return matrix


def as_dense_or_sparse(A: Any, name: str = "A", *, square: bool = False) -> Any:
    """`as_matrix`, except that a sparse matrix stays sparse, as CSR."""
    if not sparse.issparse(A):
        return as_matrix(A, name, square=square)
    _require_shape(A.shape, name, square)
    matrix = sparse.csr_array(A, dtype=np.result_type(A.dtype, np.float64), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ValueError(f"Input {name} contains NaN or infinity.")
    return matrix


def as_vectors(v: ArrayLike, size: int, name: str, *, several: bool = True) -> Array:
    """One vector of `size` entries or, if `several`, also a matrix with such vectors as columns."""
    array = as_numbers(v, name)
    if array.shape[:1] != (size,) or array.ndim > 1 + several:
        columns = f", or a matrix of {size} rows" if several else ""
        raise ValueError(f"{name} must be a vector of {size} entries{columns}; got {array.shape}.")
    return array


def precision(array: ArrayLike) -> float:
    """The relative rounding error of an array, as it was given."""
    return _COARSER.get(np.asarray(array).dtype.char, EPS)


def require_noise(noise: float) -> float:
    if not noise >= 0:
        raise ValueError(f"noise must be 0 or more; got {noise}.")
    return noise


def _require_shape(shape: tuple[int, ...], name: str, square: bool) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} must be a matrix; got shape {shape}.")
    if square and (shape[0] != shape[1] or not shape[0]):
        raise ValueError(f"{name} must be square and not empty; got shape {shape}.")
