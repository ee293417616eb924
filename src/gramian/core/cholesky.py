"""Cholesky's factorisation in place, by tiles on our own threads.

LAPACK's threads would change the rounding with their number, and cannot hear Ctrl-C. SciPy's Python
wrappers copy submatrices and hold the GIL, so its BLAS is called through the pointers it exports.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.threads import parallel_map

PARALLEL_FLOPS = 1e7


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = "lapack" if name.endswith("potrf") else "blas"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, like: Array, *given: Any) -> None:
    """An array, with adjacent elements down its columns, stands for its address and its stride."""
    prefix, real = ("s", ctypes.c_float) if like.dtype == np.float32 else ("d", ctypes.c_double)
    arguments: list[Any] = []
    for x in given:
        if isinstance(x, np.ndarray):
            stride = max(len(x), x.strides[1] // x.itemsize) if x.ndim == 2 else 1
            arguments += [x.ctypes.data, ctypes.byref(ctypes.c_int(stride))]
        elif isinstance(x, int | float):
            arguments.append(ctypes.byref(ctypes.c_int(x) if isinstance(x, int) else real(x)))
        else:
            arguments.append(x)
    _routine(prefix + name, len(arguments))(*arguments)


def _runs(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def panels(n: int) -> list[slice]:
    """The runs of columns in which a matrix of order n is handled."""
    return _runs(0, n, 128 if n <= 2048 else 256 if n <= 6144 else 512)


def _finish_rows(L: Array, done: slice, rows: slice) -> None:
    tile = L[rows, done]
    _call("trsm", L, b"R", b"L", b"T", b"N", *tile.shape, 1.0, L[done, done], tile)


def _update_panel(L: Array, done: slice, columns: slice) -> None:
    top, below = L[columns, done], L[columns.stop :, done]
    _call("syrk", L, b"L", b"N", *top.shape, -1.0, top, 1.0, L[columns, columns])
    if len(below):
        out = L[columns.stop :, columns]
        _call("gemm", L, b"N", b"T", *out.shape, top.shape[1], -1.0, below, top, 1.0, out)


@dataclass(frozen=True, eq=False)
class Triangle:
    """A = LLᵀ, for a lower triangular L in Fortran order."""

    L: Array

    def __post_init__(self) -> None:
        L = np.asfortranarray(self.L, np.float32 if self.L.dtype == np.float32 else np.float64)
        if L.ndim != 2 or len(L) != L.shape[1]:
            raise ValueError(f"A Cholesky factor is a square matrix, not of shape {L.shape}.")
        object.__setattr__(self, "L", L)

    @classmethod
    def of(cls, n: int, panel: Callable[[slice], Array], dtype: type = np.float64) -> "Triangle":
        """Factor the A whose `panel(j)` is A[j, j.start:], or raise LinAlgError."""
        L: Array = np.zeros((n, n), dtype, order="F")
        runs = panels(n)

        def fill(columns: slice) -> None:
            L.T[columns, columns.start :] = panel(columns)

        parallel_map(fill, runs)
        for k, done in enumerate(runs):
            corner, failed = L[done, done], ctypes.c_int()
            _call("potrf", L, b"L", len(corner), corner, ctypes.byref(failed))
            if failed.value or not np.isfinite(corner.diagonal()).all():
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            corner[:] = np.tril(corner)
            height = max(256, (n - done.stop + 3) // 4)
            parallel_map(partial(_finish_rows, L, done), _runs(done.stop, n, height))
            parallel_map(partial(_update_panel, L, done), runs[k + 1 :])
            progress.report(fraction=1 - (1 - done.stop / n) ** 3)
        return cls(L)

    def logdet(self) -> float:
        return 2 * float(np.log(self.L.diagonal()).sum())

    def _substitute(self, B: Array, ways: tuple[bytes, ...], start: int = 0) -> Array:
        L = self.L[start:, start:]
        if len(B) != len(L):
            raise ValueError(f"A factor of order {len(L)} cannot solve for {len(B)} rows.")
        out = np.array(B, L.dtype, order="F")
        if not out.size:
            return out
        columns = out.reshape(len(L), -1, order="F")

        def work(run: slice) -> None:
            part = columns[:, run]
            for way in ways:
                if part.shape[1] == 1:
                    _call("trsv", L, b"L", way, b"N", len(L), L, part[:, 0])
                else:
                    _call("trsm", L, b"L", b"L", way, b"N", *part.shape, 1.0, L, part)

        width = max(256, int(PARALLEL_FLOPS / L.size)) if len(L) < 8192 else 128
        parallel_map(work, _runs(0, columns.shape[1], width))
        return out

    def whiten(self, B: Array) -> Array:
        """L⁻¹B."""
        return self._substitute(B, (b"N",))

    def unwhiten(self, B: Array) -> Array:
        """L⁻ᵀB."""
        return self._substitute(B, (b"T",))

    def solve(self, B: Array) -> Array:
        """A⁻¹B."""
        return self._substitute(B, (b"N", b"T"))

    def inverse_panel(self, j: slice) -> Array:
        """A⁻¹[j, j.start:], which depends only on the rest of L from there on."""
        identity = np.eye(len(self.L) - j.start, j.stop - j.start, order="F")
        return self._substitute(identity, (b"N", b"T"), j.start).T
