"""A minimisation over one flat vector, with its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian import autodiff
from gramian.core.arrays import Array
from gramian.optimize.sets import Box, ConvexSet

Function = Callable[..., Any]
Constraints = Function | Sequence[Function]

# Constraints are handled with dense matrices, whose factorisation grows as the cube of this.
MAX_CONSTRAINED_VARIABLES = 2000


def as_point(x: ArrayLike, name: str) -> Array:
    """A float64 copy of `x`, refused unless it is real, finite and not empty."""
    if np.iscomplexobj(x):
        raise TypeError(f"{name} is complex; optimise over its real and imaginary parts.")
    point = np.array(x, dtype=float)
    if point.size == 0:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(point).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return point


@dataclass(frozen=True, eq=False)
class Problem:
    """min f(x) with g(x) ≤ 0 for g in `ineq` and h(x) = 0 for h in `eq`.

    The functions see x in `shape`; the methods here take it flat. All constraint values are
    stacked in one vector c(x), inequalities first, and `is_ineq` tells them apart.
    """

    f: Function
    start: Array
    shape: tuple[int, ...]
    ineq: tuple[Function, ...] = ()
    eq: tuple[Function, ...] = ()
    within: ConvexSet | None = None

    @classmethod
    def pose(
        cls,
        f: Function,
        x: Array,
        ineq: Constraints = (),
        eq: Constraints = (),
        within: ConvexSet | None = None,
    ) -> Self:
        """The problem as a user states it, checked at the point x."""
        g, h = ((c,) if callable(c) else tuple(c) for c in (ineq, eq))
        if not all(map(callable, (f, *g, *h))):
            raise TypeError("The objective and each constraint must be a function of x.")
        if not isinstance(within, ConvexSet | None):
            raise TypeError(f"`within` must be a set such as Box(lower, upper), not {within!r}.")
        problem = cls(f, x.ravel(), x.shape, g, h, within)
        if problem.constrained and x.size > MAX_CONSTRAINED_VARIABLES:
            raise ValueError(
                f"A problem with constraints may have {MAX_CONSTRAINED_VARIABLES} variables, "
                f"and this one has {x.size}."
            )
        value = f(problem.shaped(problem.start))
        if value is None or np.size(value) != 1:
            found = "None" if value is None else f"shape {np.shape(value)}"
            raise ValueError(f"The objective must return one number, but it returned {found}.")
        if not np.isfinite(value).all():
            raise ValueError(f"The objective is {value} at the given point; it must be finite.")
        for function in (*g, *h):
            if np.asarray(function(problem.shaped(problem.start))).dtype == bool:
                raise TypeError("A constraint returned a truth value; write x ≤ 1 as x - 1.")
        if not np.isfinite(problem.constraints(problem.start)).all():
            raise ValueError("A constraint is NaN or infinite at the given point.")
        return problem

    def shaped(self, x: Array) -> Any:
        """x as the user's functions take it: a copy, which they are free to overwrite."""
        return x.reshape(self.shape).copy()[()]

    def value(self, x: Array) -> float:
        """f(x), or NaN outside its domain, which a failed factorisation also marks."""
        try:
            return np.asarray(self.f(self.shaped(x)), dtype=float).item()
        except np.linalg.LinAlgError:
            return np.nan

    def value_and_gradient(self, x: Array, *args: Any) -> tuple[float, Array]:
        try:
            value, gradient = autodiff.value_and_grad(self._f)(self.shaped(x), *args)
        except np.linalg.LinAlgError:
            return np.nan, np.full(x.size, np.nan)
        return float(value), np.ravel(gradient)

    def gradient(self, x: Array) -> Array:
        return self.value_and_gradient(x)[1]

    def slope(self, x: Array, multipliers: Array) -> Array:
        """The gradient of the Lagrangian."""
        return self.gradient(x) + (multipliers @ self.jacobian(x) if multipliers.any() else 0)

    def second_order(self, x: Array) -> tuple[float, Array, Array]:
        """The value, the gradient and the Hessian."""
        try:
            return _second_order(self._f, self.shaped(x))
        except np.linalg.LinAlgError:
            return np.nan, np.full(x.size, np.nan), np.full((x.size, x.size), np.nan)

    def hessian(self, x: Array) -> Array:
        return self.second_order(x)[2]

    def hessian_along(self, x: Array, multipliers: Array, V: Array) -> Array:
        """VᵀHV for the Lagrangian's H, without the rounding error of forming H."""

        def along(t: Array) -> Any:
            y = self.shaped(x + V @ t)
            return (multipliers @ self.stacked(y) if multipliers.any() else 0) + self._f(y)

        return _second_order(along, np.zeros(V.shape[1]))[2]

    def hessian_operator(self, x: Array) -> Callable[[Array], Array]:
        """v ↦ Hv, without forming H."""
        times = autodiff.linearize(autodiff.grad(self._f), self.shaped(x))[1]
        return lambda v: np.ravel(times(self.shaped(v)))

    @property
    def constrained(self) -> bool:
        return bool(self._functions)

    @cached_property
    def box(self) -> Box | None:
        """The bounds, if they are the only constraints."""
        return self.within if isinstance(self.within, Box) and not self.ineq + self.eq else None

    def clipped(self, x: Array) -> Array:
        """x moved inside `box`, if there is one."""
        return self.box.project(self.shaped(x)).ravel() if self.box else x

    @cached_property
    def is_ineq(self) -> Array:
        sizes = [np.size(c(self.shaped(self.start))) for c in self._functions]
        return np.arange(sum(sizes)) < sum(sizes[: len(self._inequalities)])

    def constraints(self, x: Array) -> Array:
        return np.concatenate([[], *(np.ravel(c(self.shaped(x))) for c in self._functions)])

    def violations(self, x: Array) -> Array:
        c = self.constraints(x)
        return np.where(self.is_ineq, np.maximum(c, 0), np.abs(c))

    def jacobian(self, x: Array) -> Array:
        blocks = (autodiff.jacobian(arrayed(c))(self.shaped(x)) for c in self._functions)
        return np.concatenate([np.empty((0, x.size)), *(J.reshape(-1, x.size) for J in blocks)])

    def constraint_hessian(self, x: Array, multipliers: Array) -> Array:
        """The Hessian of λᵀc(x)."""
        if not multipliers.any():
            return np.zeros((x.size, x.size))
        return _second_order(lambda v: multipliers @ self.stacked(v), self.shaped(x))[2]

    def stacked(self, x: Any) -> Any:
        """c(x) for a shaped x, in a form that can be differentiated."""
        return np.concatenate([np.ravel(arrayed(c)(x.copy())) for c in self._functions])

    def lagrangian(self, x: Array, multipliers: Array) -> float:
        return self.value(x) + float(multipliers @ self.constraints(x))

    @cached_property
    def _inequalities(self) -> tuple[Function, ...]:
        return (*self.ineq, *(self.within.ineq if self.within else ()))

    @cached_property
    def _functions(self) -> tuple[Function, ...]:
        return (*self._inequalities, *self.eq, *(self.within.eq if self.within else ()))

    def _f(self, x: Any, *args: Any) -> Any:
        value = self.f(x, *args)
        return value if getattr(value, "shape", None) == () else np.sum(value)


def _second_order(f: Function, x: Any) -> tuple[float, Array, Array]:
    """The value, the flat gradient and the symmetric Hessian, from one evaluation."""
    found = []

    def gradient(v: Any) -> Any:
        both = autodiff.value_and_grad(f)(v)
        found.extend(autodiff.stop_gradient(both))
        return both[1]

    H = np.reshape(autodiff.jacobian(gradient)(x), (x.size, x.size))
    return float(found[0]), np.ravel(found[1]), H / 2 + H.T / 2


def arrayed(function: Function) -> Function:
    """`function`, with a list of results stacked into one array."""

    def stacked(x: Any) -> Any:
        out = function(x)
        return np.stack(out) if isinstance(out, list | tuple) else out

    return stacked


def finite(values: Array) -> Array:
    """`values` with zero for NaN and infinity."""
    return np.where(np.isfinite(values), values, 0)
