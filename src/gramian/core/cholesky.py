"""Cholesky's factorisation in place, by tiles on our own threads.

LAPACK's threads would change the rounding with their number, and cannot hear Ctrl-C. SciPy's Python
wrappers copy submatrices and hold the GIL, so its BLAS is called through the pointers it exports.
"""

import ctypes
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import scipy
from numba.extending import get_cython_function_address
from scipy.linalg import cython_blas, cython_lapack, lapack

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.threads import parallel_map

PARALLEL_FLOPS = 1e7
SMALL_FLOPS = 2e5  # below which SciPy's wrapper is the quicker way in
_BUILD = scipy.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
INTEGER = ctypes.c_int64 if _BUILD.get("cython blas ilp64") is True else ctypes.c_int


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = cython_lapack if name[1:] in ("potrf", "laset") else cython_blas
    address = get_cython_function_address(library.__name__, name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


@lru_cache(4096)
def _pointer(kind: Any, number: float) -> Any:
    return ctypes.byref(kind(number))


def _call(name: str, like: Array, *given: Any) -> None:
    """An array, with adjacent elements down its columns, stands for its address and its stride."""
    prefix, real = ("s", ctypes.c_float) if like.itemsize == 4 else ("d", ctypes.c_double)
    arguments: list[Any] = []
    for x in given:
        if (kind := type(x)) is int or kind is float:
            arguments.append(_pointer(INTEGER if kind is int else real, x))
        elif isinstance(x, np.ndarray):
            stride = max(len(x), x.strides[1] // x.itemsize) if x.ndim == 2 else 1
            arguments += [x.ctypes.data, _pointer(INTEGER, stride)]
        else:
            arguments.append(x)
    _routine(prefix + name, len(arguments))(*arguments)


def runs(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def panels(n: int) -> list[slice]:
    """The runs of columns in which a matrix of order n is handled."""
    return runs(0, n, 128 if n <= 2048 else 256 if n <= 6144 else 512)


def _each(work: Callable[[slice], None], parts: list[slice], flops: float) -> None:
    if flops > PARALLEL_FLOPS:
        parallel_map(work, parts)
    else:
        for part in parts:
            work(part)


def _factor_panel(L: Array, columns: slice) -> None:
    corner, below, failed = L[columns, columns], L[columns.stop :, columns], INTEGER()
    _call("potrf", L, b"L", len(corner), corner, ctypes.byref(failed))
    if failed.value or not math.isfinite(corner.trace()):
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    _call("laset", L, b"U", len(corner) - 1, len(corner) - 1, 0.0, 0.0, corner[:, 1:])
    if len(below):
        _call("trsm", L, b"R", b"L", b"T", b"N", *below.shape, 1.0, corner, below)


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

        def advance(done: slice, columns: slice) -> None:
            if done.stop:
                _update_panel(L, done, columns)
            else:
                L.T[columns, columns.start :] = panel(columns)
            if columns.start == done.stop:  # the next panel is factored while the rest catch up
                _factor_panel(L, columns)

        done, left = slice(0, 0), panels(n)
        while left:
            _each(partial(advance, done), left, (n - done.stop) ** 2 * 128)
            done = left.pop(0)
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
        if len(L) * out.size < SMALL_FLOPS and L.itemsize == 8:
            for way in ways:
                out = lapack.dtrtrs(L, out, lower=True, trans=way == b"T", overwrite_b=True)[0]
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
        _each(work, runs(0, columns.shape[1], width), L.size * columns.shape[1])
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
