"""Solving, determinants and norms from `numpy.linalg`, on stacks of matrices too."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian.autodiff.primitives import Reduction, restore, sum_to_shape
from gramian.autodiff.rules.elementwise import DIRECTION, SMOOTH_SQUARES
from gramian.autodiff.rules.reductions import Axes, axes_of
from gramian.autodiff.rules.table import implements
from gramian.autodiff.tracer import RULES, Tracer, as_real, plain, record
from gramian.autodiff.transposed import Pulled

SOLVE: Pulled = Pulled(
    "solve",
    np.linalg.solve,
    lambda g, out, a, _b: sum_to_shape(-SOLVE(a.mT, g) @ out.mT, a.shape),
    lambda g, _o, a, _b: sum_to_shape(SOLVE(a.mT, g), _b.shape),
)
INV = Pulled("inv", np.linalg.inv, lambda g, out, _a: -(out.mT @ g @ out.mT))
RULES[np.linalg.inv] = partial(record, INV)


@implements(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    a, b = as_real(a), as_real(b)
    return SOLVE(a, b[:, None])[..., 0] if b.ndim == 1 else SOLVE(a, b)


def _cofactors(a: Any, det: Any) -> Any:
    """det(A) A⁻ᵀ, or the signed minors themselves where that formula breaks down."""
    # The inverse gives accurate cofactors near singularity, but not accurate derivatives of them.
    if np.all(plain(det) != 0) and (
        type(a) is not Tracer or np.all(np.linalg.cond(plain(a)) < 1e4)
    ):
        return det[..., None, None] * INV(a.mT)
    n = a.shape[-1]
    others = np.arange(n - 1) + (np.arange(n - 1) >= np.arange(n)[:, None])
    minors = [DET(np.moveaxis(a[..., rows, :][..., others], -2, -3)) for rows in others]
    return np.stack(minors, -2) * (-1.0) ** np.add.outer(range(n), range(n))


DET: Pulled = Pulled(
    "det", np.linalg.det, lambda g, out, a: g[..., None, None] * _cofactors(a, out)
)
RULES[np.linalg.det] = partial(record, DET)


def _log_det_rule(g: Any, out: Any, a: Any, _value: Any) -> Any:
    singular = np.isneginf(out)[..., None, None]
    if singular.any():
        a, g = np.where(singular, np.eye(a.shape[-1]), a), np.where(singular[..., 0, 0], np.nan, g)
    return g[..., None, None] * INV(a.mT)


LOG_DET = Pulled("slogdet", lambda _a, value: value, _log_det_rule, settings=1)


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


@implements(np.linalg.slogdet)
def _slogdet(a: Any) -> SlogdetResult:
    sign, value = np.linalg.slogdet(plain(a))
    return SlogdetResult(sign, LOG_DET(a, value))


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    if n < 0:
        return _matrix_power(INV(a), -n)
    if n < 2:
        return a if n else np.linalg.matrix_power(plain(a), 0)
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


LENGTH = Reduction(
    "norm",
    lambda x, axes: np.sqrt(np.add.reduce(x * x, axes)),
    lambda g, out, x, axes: g * DIRECTION(x, restore(out, x.shape, axes)),
    settings=1,
)
SMOOTH_SQUARES[LENGTH] = lambda x, axes: np.square(x).sum(axes)


def _vector_norm(x: Any, ord: Any, axes: Axes) -> Any:
    if ord in (None, 2):
        return LENGTH(x, axes)
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axes)
    if ord == 0:
        return 1.0 * np.count_nonzero(x, axes)
    return abs(x).sum(axes) if ord == 1 else (abs(x) ** ord).sum(axes) ** (1 / ord)


def _matrix_norm(x: Any, ord: Any, axes: Axes) -> Any:
    if ord in (None, "fro"):
        return LENGTH(x, axes)
    x = np.moveaxis(x, axes, (-2, -1))
    if ord == "nuc":
        return np.linalg.svdvals(x).sum(-1)
    if ord not in (1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"Invalid norm order {ord!r} for matrices.")
    sizes = np.linalg.svdvals(x) if abs(ord) == 2 else abs(x).sum(-2 if abs(ord) == 1 else -1)
    return sizes.max(-1) if ord > 0 else sizes.min(-1)


def _norm_by(measure: Callable, x: Any, ord: Any, axis: Any, keepdims: bool) -> Any:
    axes = axes_of(x, axis)
    size = measure(x, ord, axes)
    return restore(size, x.shape, axes) if keepdims else size


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    count = len(axes_of(x, axis))
    if ord is not None and count not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    return _norm_by(_matrix_norm if count == 2 else _vector_norm, x, ord, axis, keepdims)


RULES[np.linalg.vector_norm] = lambda x, *, axis=None, keepdims=False, ord=2: _norm_by(
    _vector_norm, x, ord, axis, keepdims
)
RULES[np.linalg.matrix_norm] = lambda x, *, keepdims=False, ord="fro": _norm_by(
    _matrix_norm, x, ord, (-2, -1), keepdims
)
