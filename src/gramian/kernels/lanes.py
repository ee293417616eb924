"""Vectors as wide as an array's dtype allows, so that one loop serves float32 and float64."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from gramian.core.arrays import Array
from gramian.core.simd import PANEL, _call

CACHE_LINE = 64


def panel_width(dtype: DTypeLike) -> int:
    """How many points of `dtype` a kernel is evaluated at together."""
    return PANEL * 8 // np.dtype(dtype).itemsize


def padded(n_rows: int, n_columns: int, dtype: DTypeLike, room: Array | None = None) -> Array:
    """An unset matrix, widened so that its rows are whole panels that start on cache lines.

    It reuses the memory of `room`, a larger such matrix, if that is given.
    """
    width = n_columns + -n_columns % panel_width(dtype)
    if room is None:
        room = np.empty(n_rows * width + CACHE_LINE, dtype)
        room = room[-room.ctypes.data % CACHE_LINE // room.itemsize :]
    return room.ravel()[: n_rows * width].reshape(n_rows, width)


@intrinsic(prefer_literal=True)
def lanes_like(typing: Any, array: Any, float64_lanes: Any) -> Any:
    """As a constant, how many of the array's elements fill the room of `float64_lanes`."""
    if not isinstance(float64_lanes, types.IntegerLiteral):
        return None
    lanes = float64_lanes.literal_value * 64 // array.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, lanes)

    return types.literal(lanes)(array, float64_lanes), generate


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "sqrt", values[0])

    return vector(vector), generate


@intrinsic
def lane_max(typing: Any, vector: Any) -> Any:
    """The largest lane, of a number that is a power of two."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        best, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            kind = ir.VectorType(ir.IntType(32), lanes)
            low = builder.shuffle_vector(best, best, kind(list(range(lanes))))
            high = builder.shuffle_vector(best, best, kind(list(range(lanes, 2 * lanes))))
            best = builder.select(builder.fcmp_ordered("<", low, high), high, low)
        return builder.extract_element(best, ir.IntType(32)(0))

    return vector.dtype(vector), generate
