"""Inner products of functions on an interval.

Each is computed from a root: a matrix B with a column for each function, whose dot products are the
functions' inner products. Geometry on B loses half as many digits as on the Gram matrix BᵀB.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from gramian import linalg
from gramian.core.arrays import Array
from gramian.core.memory import require_memory
from gramian.core.moments import r_factor
from gramian.hilbert.bases import Additive, Tensor
from gramian.hilbert.functions import (
    Basis,
    Combinations,
    Expansion,
    Interval,
    Span,
    as_count,
    as_interval,
    singles,
)
from gramian.hilbert.quadrature import gauss_rule, resolving_rule

FEWER = "Use fewer functions."


def _as_basis(functions: Any) -> Basis:
    return functions if isinstance(functions, Basis) else Span(functions)


def _shortened(B: Array) -> Array:
    """A root of the same Gram matrix with no more rows than columns."""
    return r_factor(B) if len(B) > B.shape[1] else B


@dataclass(frozen=True)
class Space(ABC):
    """⟨f, g⟩ = Σₖ cₖ ∫ f⁽ᵏ⁾(t) g⁽ᵏ⁾(t) weight(t) dt.

    A function is a NumPy callable, a number or a `Function`; derivatives of callables come from
    autodiff. Without an `interval`, the space takes that of the basis it is given.
    """

    interval: Interval | None = None
    _: KW_ONLY
    weight: Callable[[Array], Any] | None = None

    def __post_init__(self) -> None:
        if self.interval is not None:
            object.__setattr__(self, "interval", as_interval(self.interval))

    @abstractmethod
    def terms(self) -> dict[int, float]:
        """cₖ for each order k of derivative that counts."""

    def _unit(self, interval: Interval) -> float:
        """The length in which t is measured."""
        return 1.0

    def inner(self, f: Any, g: Any) -> float:
        return float(np.dot(*self.root(singles(f, g)).T))

    def norm(self, f: Any) -> float:
        return float(linalg.InnerProduct().norm(self.root(singles(f))[:, 0]))

    def distance(self, f: Any, g: Any) -> float:
        return linalg.InnerProduct().distance(*self.root(singles(f, g)).T)

    def angle(self, f: Any, g: Any) -> float:
        """In radians."""
        return linalg.InnerProduct().angle(*self.root(singles(f, g)).T)

    def gram(self, functions: Any) -> Array:
        """G[i, j] = ⟨ψᵢ, ψⱼ⟩ for a basis or a list of functions."""
        basis = _as_basis(functions)
        if (squares := self._squared_norms(basis, self.terms())) is not None:
            return np.diag(squares)
        B = self.root(basis)
        return B.T @ B

    def project(self, f: Any, onto: Any) -> Expansion:
        """The combination of a basis, or of a list of functions, that is nearest to f."""
        basis = _as_basis(onto)
        B = _shortened(self.root(Span(basis, singles(f), interval=basis.interval)))
        return basis @ linalg.least_squares(B[:, :-1], B[:, -1]).x

    def orthonormalize(self, functions: Any) -> Combinations:
        """Gram–Schmidt: an orthonormal basis whose first k functions span the first k given."""
        basis = _as_basis(functions)
        R = linalg.orthonormalize(self.root(basis)).R
        return Combinations(basis, np.triu(np.linalg.inv(R)))

    def root(self, basis: Basis) -> Array:
        """B with BᵀB the Gram matrix.

        On a `Tensor` basis, the term of order k sums over all partial derivatives of that order.
        """
        require_memory(24.0 * len(basis) ** 2, f"A Gram matrix of {len(basis):,} functions", FEWER)
        if isinstance(basis, Combinations) and basis.n_variables > 1:
            return self.root(basis.basis) @ basis.matrix
        if isinstance(basis, Additive):
            return block_diag(*(_shortened(self.root(axis)) for axis in basis.axes))
        if isinstance(basis, Tensor):
            return self._tensor_root(basis.axes)
        return self._line_root(basis, self.terms())

    def _tensor_root(self, axes: tuple[Basis, ...]) -> Array:
        terms, orders = self.terms(), range(max(self.terms()) + 1)
        roots = [[_shortened(self._line_root(axis, {k: 1.0})) for k in orders] for axis in axes]
        B = np.empty((0, math.prod(map(len, axes))))
        for each in product(orders, repeat=len(axes)):
            if (k := sum(each)) in terms:
                ways = math.factorial(k) / math.prod(map(math.factorial, each))
                term = reduce(np.kron, (own[j] for own, j in zip(roots, each, strict=True)))
                B = _shortened(np.vstack([B, math.sqrt(terms[k] * ways) * term]))
        return B

    def _where(self, basis: Basis, terms: dict[int, float]) -> tuple[Interval, dict[int, float]]:
        """The interval, and the terms in the units of t."""
        if (interval := self.interval or basis.interval) is None:
            raise ValueError(f"These functions need an interval: {type(self).__name__}((a, b)).")
        if max(terms) > basis.smoothness:
            raise ValueError(
                f"This space needs derivatives of order {max(terms)}, but some of these functions "
                f"have none beyond order {basis.smoothness:g}."
            )
        return interval, {k: c * self._unit(interval) ** (2 * k - 1) for k, c in terms.items()}

    def _squared_norms(self, basis: Basis, terms: dict[int, float]) -> Array | None:
        """The Gram matrix's diagonal, if a formula says that the rest is zero."""
        if basis.n_variables > 1:
            return None
        interval, terms = self._where(basis, terms)
        if self.weight is not None or interval != basis.interval:
            return None
        total = np.zeros(len(basis))
        for k, c in terms.items():
            if (squares := basis.squared_norms(k)) is None:
                return None
            total += c * squares
        return total

    def _line_root(self, basis: Basis, terms: dict[int, float]) -> Array:
        if (squares := self._squared_norms(basis, terms)) is not None:
            return np.diag(np.sqrt(squares))
        (a, b), terms = self._where(basis, terms)
        edges = np.unique(np.clip(np.r_[a, b, basis.breaks], a, b))
        blocks = []
        for k, c in terms.items():
            values = partial(self._weighted, basis, k)
            if self.weight is None and basis.piece_degree < math.inf:
                n_nodes = max(1, int(basis.piece_degree) - k + 1)
                nodes, weights = gauss_rule(edges[:-1], edges[1:], n_nodes)
            else:
                nodes, weights = resolving_rule(values, edges)
            blocks.append(np.sqrt(c * weights)[:, None] * values(nodes))
        return np.vstack(blocks)

    def _weighted(self, basis: Basis, derivative: int, t: Array) -> Array:
        if self.weight is None:
            return basis(t, derivative)
        weight = Span(self.weight)(t)
        if (weight < 0).any():
            raise ValueError(f"The weight is negative at {t[weight.argmin()]:.6g}.")
        return np.sqrt(weight) * basis(t, derivative)


@dataclass(frozen=True)
class L2(Space):
    """⟨f, g⟩ = ∫ f g, with an optional weight."""

    def terms(self) -> dict[int, float]:
        return {0: 1.0}


@dataclass(frozen=True)
class Sobolev(Space):
    """⟨f, g⟩ = Σ length²ᵏ ∫ f⁽ᵏ⁾g⁽ᵏ⁾ for k from 0 to `order`. Detail below `length` is dear."""

    order: int = 1
    length: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_count("order", self.order)
        if not 0 < self.length < math.inf:
            raise ValueError(f"length must be a positive, finite number, not {self.length!r}.")

    def terms(self) -> dict[int, float]:
        return {k: self.length ** (2 * k) for k in range(self.order + 1)}


@dataclass(frozen=True)
class Roughness(Space):
    """⟨f, g⟩ = ∫ f⁽ᵏ⁾g⁽ᵏ⁾ for k = `order` alone, so that polynomials of lower degree cost nothing.

    If `relative`, t is measured in lengths of its interval, and its units do not matter.
    A `tension` adds that multiple of the term of the order below: slope, beside curvature.
    """

    order: int = 2
    relative: bool = False
    tension: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        as_count("order", self.order, 1)
        if not 0 <= self.tension < math.inf:
            raise ValueError(f"tension must be a finite number, at least 0, not {self.tension!r}.")

    def terms(self) -> dict[int, float]:
        return {self.order: 1.0} | ({self.order - 1: self.tension} if self.tension else {})

    def _unit(self, interval: Interval) -> float:
        return interval[1] - interval[0] if self.relative else 1.0
