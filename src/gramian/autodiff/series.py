"""Taylor polynomials.

For a function of one number, power series go through the tape one order at a time. Products
multiply series; any other operation y = f(x) is the integral of its own rule, y' = f'(x) x'. So
the cost is polynomial in the order, where nested derivatives would be exponential.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from gramian.autodiff.derivatives import jacobian
from gramian.autodiff.primitives import Bilinear
from gramian.autodiff.recording import Recording
from gramian.autodiff.rules.elementwise import DIVIDE, MULTIPLY
from gramian.autodiff.tape import Tape, last_uses
from gramian.autodiff.tracer import as_real


class _Expansion:
    """The series of f(*inputs). Each input is a list of coefficients, which its owner extends."""

    def __init__(self, f: Callable, inputs: list[list[Any]]) -> None:
        run = Recording(
            Tape(lasting=True, complete=True),
            lambda xs: as_real(f(*xs)),
            tuple(x[0] for x in inputs),
        )
        self.nodes = run.tape.nodes
        self.value, self.output = run.value, run.output_nodes.get(0)
        used = last_uses(self.nodes, list(run.output_nodes.values()))
        self.computed = sorted(index for index in used if index >= len(inputs))
        self.series = dict(enumerate(inputs)) | {i: [self.nodes[i][3]] for i in self.computed}
        self.slopes: dict[int, tuple[_Expansion, list[list[Any]]]] = {}

    def coefficient(self, k: int) -> Any:
        """Coefficient k of the result; to be called for k = 0, 1, 2, … in turn."""
        if self.output is None or not k:
            return np.zeros(self.value.shape)[()] if k else self.value
        for index in self.computed:
            self.series[index].append(self._next(index, k))
        return self.series[self.output][k]

    def _next(self, index: int, k: int) -> Any:
        primitive, args, parents, out = self.nodes[index]
        if not parents:
            return np.zeros(out.shape)
        given = {position: self.series[parent] for position, parent in parents}
        if primitive.is_linear(parents):
            return primitive.push([(i, x[k][None]) for i, x in given.items()], out, args)[0]
        if primitive is MULTIPLY or isinstance(primitive, Bilinear):
            return sum(primitive(given[0][j], given[1][k - j], *args[2:]) for j in range(k + 1))
        if primitive is DIVIDE:
            known = sum(given[1][k - j] * self.series[index][j] for j in range(k))
            return ((given[0][k] if 0 in given else 0.0) - known) / args[1]
        return self._integrate(index, given, k)

    def _integrate(self, index: int, given: dict[int, list[Any]], k: int) -> Any:
        primitive, args, _, _ = self.nodes[index]

        def slope(out: Any, *values_and_rates: Any) -> Any:
            moved = dict(enumerate(args)) | dict(zip(given, values_and_rates, strict=False))
            rates = zip(given, values_and_rates[len(given) :], strict=True)
            return primitive.push([(i, r[None]) for i, r in rates], out, list(moved.values()))[0]

        if k == 1:
            rates = [[x[1]] for x in given.values()]
            inputs = [self.series[index], *given.values(), *rates]
            self.slopes[index] = _Expansion(slope, inputs), rates
        else:
            for rate, x in zip(self.slopes[index][1], given.values(), strict=True):
                rate.append(k * x[k])
        return self.slopes[index][0].coefficient(k - 1) / k


@dataclass(frozen=True, eq=False)
class TaylorModel:
    """The polynomial Σ cₖ (x − center)ᵏ; call it on x.

    `coefficients[k]` is the k-th derivative over k!, of shape outputs × inputs × … × inputs.
    """

    center: Any
    coefficients: tuple[Any, ...]

    def __call__(self, x: Any) -> Any:
        """The value at one point, or at each of an array of points along leading axes."""
        x, inputs = as_real(x), self.center.shape
        points = x.shape[: x.ndim - len(inputs)]
        if x.shape[len(points) :] != inputs:
            raise ValueError(f"Expected points of shape {inputs}, not {x.shape}.")
        steps = (x - self.center).reshape(-1, 1, self.center.size)
        total = self.coefficients[-1].reshape(1, -1) * np.ones((len(steps), 1))
        for coefficient in self.coefficients[-2::-1]:
            total = total.reshape(len(steps), coefficient.size, self.center.size)
            total = (total * steps).sum(-1) + coefficient.reshape(-1)
        return total.reshape(points + self.coefficients[0].shape)[()]


def taylor(f: Callable, x: Any, order: int = 2) -> TaylorModel:
    """The Taylor polynomial of f about x, which is a number or an array."""
    if operator.index(order) < 0:
        raise ValueError(f"order must be at least 0, not {order}.")
    x = as_real(x).copy()[()]
    if x.ndim:
        derivatives: list[Callable] = [lambda x: as_real(f(x))]
        for _ in range(order):
            derivatives.append(jacobian(derivatives[-1]))
        terms = (d(x.copy()) / factorial(k) for k, d in enumerate(derivatives))
        return TaylorModel(x, tuple(terms))
    expansion = _Expansion(f, [[x, np.float64(1), *np.zeros(order)]])
    with np.errstate(all="ignore"):
        return TaylorModel(x, tuple(expansion.coefficient(k)[()] for k in range(order + 1)))
