"""The space of a kernel, in which a measurement a is the inner product with t ↦ a(k(·, t))."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.core.cholesky import runs
from gramian.core.memory import require_memory
from gramian.hilbert.functionals import Functionals
from gramian.hilbert.functions import differentiate
from gramian.hilbert.quadrature import BATCH, means
from gramian.kernels import Kernel, Periodic
from gramian.kernels.stationary import Stationary

AVERAGE = -1  # in place of an order of derivative


@dataclass(frozen=True)
class RKHS:
    """The reproducing kernel Hilbert space of `kernel`: ⟨f, k(·, t)⟩ = f(t)."""

    kernel: Kernel

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise TypeError("RKHS takes a kernel from gramian.kernels; wrap a function in Custom.")

    def gram(self, first: Any, second: Any = None) -> Array:
        """The inner products of the measurements' representers; by default, with each other."""
        a = Functionals.join(first)
        b = a if second is None else Functionals.join(second)
        n, m = len(a.low), len(b.low)
        if a.low.shape[1] != b.low.shape[1]:
            raise ValueError(
                f"Points of {a.low.shape[1]} and {b.low.shape[1]} variables cannot mix."
            )
        require_memory(32.0 * n * m, f"Comparing {n:,} × {m:,} measurements", "Use fewer.")
        if not (_kinds(a).any() or _kinds(b).any()):
            K = self.kernel(a.low, b.low)
        else:
            K = np.zeros((n, m))
            for rows in runs(0, n, 1 + 16 * BATCH // max(m, 1)):
                i, j = np.indices((rows.stop - rows.start, m)).reshape(2, -1)
                i += rows.start
                i, j = (i[i >= j], j[i >= j]) if second is None else (i, j)
                K[i, j] = self._pairs(a, i, b, j)
            K = K + np.tril(K, -1).T if second is None else K
        return (b.mix @ (a.mix @ K).T).T

    def squared_norms(self, measurements: Functionals) -> Array:
        """The diagonal of `gram`."""
        a = measurements
        i, j = (abs(a.mix).T @ abs(a.mix)).nonzero()
        if not _kinds(a).any() and (i == j).all():
            return a.mix.power(2) @ self.kernel.diagonal(a.low)
        return a.mix[:, i].multiply(a.mix[:, j]) @ self._pairs(a, i, a, j)

    def _pairs(self, a: Functionals, i: Array, b: Functionals, j: Array) -> Array:
        """The inner product of atom i[r] of a with atom j[r] of b, for each r."""
        if a.low.shape[1] > 1:
            return self.kernel(a.low, b.low)[i, j]
        if (
            order := max(a.orders.max(initial=0), b.orders.max(initial=0))
        ) > self.kernel.smoothness:
            raise ValueError(
                f"A derivative of order {order} cannot be measured in the space of "
                f"{self.kernel!r}. Use a smoother kernel, such as RBF or Matern(nu={order}.5)."
            )
        # Means are taken about a nearby origin where the kernel allows, so nodes are not rounded.
        first, second = np.hstack([a.low, a.high])[i], np.hstack([b.low, b.high])[j]
        if self.kernel.stationary:
            first, second = first - first[:, :1], second - first[:, :1]
        out, kinds = np.empty(len(i)), (_kinds(a)[i], _kinds(b)[j])
        for p in np.unique(kinds[0]):
            for q in np.unique(kinds[1]):
                if (r := (kinds[0] == p) & (kinds[1] == q)).any():
                    out[r] = self._alike(first[r], p, second[r], q)
        return out

    def _alike(self, first: Array, p: int, second: Array, q: int) -> Array:
        """Pairs that are all of the same two kinds, each given by rows of (low, high)."""
        if AVERAGE not in (p, q):
            return self._partial(first[:, 0], p, second[:, 0], q)
        if p != AVERAGE:
            return self._alike(second, q, first, p)
        order, detail = max(q, 0), _detail(self.kernel)
        scale: Any = math.prod(
            np.sqrt(np.abs(self._partial(ends, k, ends, k)).max(1))
            for ends, k in ((first, 0), (second, order))
        )

        def mean_against(pairs: Array, t: Array) -> Array:
            low, high = first[pairs].T
            cuts = np.column_stack([low, np.clip(t, low, high), high])
            return means(lambda r, s: self._partial(s, 0, t[r], order), cuts, scale[pairs], detail)

        if q != AVERAGE:
            return mean_against(np.arange(len(first)), second[:, 0])

        def inner(r: Array, t: Array) -> Array:
            return mean_against(r.repeat(t.shape[1]), t.ravel()).reshape(t.shape)

        cuts = np.column_stack([second[:, 0], *np.clip(first.T, *second.T), second[:, 1]])
        return means(inner, cuts, scale, detail)

    def _partial(self, s: Array, p: int, t: Array, q: int) -> Array:
        """∂ᵖ/∂sᵖ ∂ᑫ/∂tᑫ k(s, t). The kernel is smooth on each side of s = t, and symmetric."""

        def ordered(s: Array, p: int, t: Array, q: int) -> Array:
            def in_s(t: Any) -> Any:
                return differentiate(lambda s: self.kernel.on_line(s, t), p)(s)

            return differentiate(in_s, q)(t)

        larger, smaller = np.maximum(s, t), np.minimum(s, t)
        if p == q:
            return ordered(larger, p, smaller, q)
        out, above = np.empty(larger.shape), s >= t
        out[above] = ordered(larger[above], p, smaller[above], q)
        out[~above] = ordered(larger[~above], q, smaller[~above], p)
        return out


def _kinds(a: Functionals) -> Array:
    return np.where(a.spread, AVERAGE, a.orders)


def _detail(kernel: Kernel) -> tuple[float, float]:
    """The width of the kernel's narrowest peak at s = t, and of those that recur."""
    if isinstance(kernel, Periodic):
        width = kernel.period * min(1.0, np.min(kernel.scales)) / (2 * np.pi)
        return width, width
    if isinstance(kernel, Stationary):
        return np.min(kernel.scales), math.inf
    near, anywhere = zip(
        (math.inf, math.inf), *map(_detail, getattr(kernel, "parts", ())), strict=True
    )
    return min(near), min(anywhere)
