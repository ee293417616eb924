"""Array types, and the few forms of array that compiled kernels are given."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)


def frozen(array: Array, dtype: DTypeLike = np.float64) -> Array:
    """A read-only, C-ordered view of `array` as `dtype`, copied only where it must be.

    Numba compiles afresh for each dtype, order and write flag. Passing users' data through here,
    a block at a time, leaves a kernel with one signature.
    """
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view
