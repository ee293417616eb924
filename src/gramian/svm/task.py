"""What is to be learned, apart from the kernel: the programmes that the targets and costs pose."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gramian.core.arrays import Array
from gramian.svm.dual import Duals
from gramian.svm.schemes import Scheme, scheme_of


@dataclass(frozen=True, eq=False)
class Task:
    """A programme for each function, with a variable in the slot `slots[t]` of its row.

    Residuals within `epsilon` cost nothing. Rows that cost nothing have no variables.
    """

    scheme: Scheme
    labels: Array
    duals: Duals
    slots: Array
    epsilon: float = 0.0

    @classmethod
    def classification(cls, scheme: Scheme, labels: Array, costs: Array) -> Self:
        rows = np.flatnonzero(costs)
        function = scheme.function[labels[rows]].ravel()
        order = function.astype(np.min_scalar_type(scheme.n_functions)).argsort(kind="stable")
        index, slots = np.divmod(order, scheme.function.shape[1])
        points, starts = rows[index], np.zeros(scheme.n_functions + 1, np.intp)
        starts[1:] = np.bincount(function).cumsum()
        y = scheme.sign[labels[points], slots]
        bound = y * costs[points]
        duals = Duals(starts, points, y, np.minimum(bound, 0), np.maximum(bound, 0))
        return cls(scheme, labels, duals, slots)

    @classmethod
    def regression(cls, y: Array, costs: Array, epsilon: float) -> Self:
        rows = np.flatnonzero(costs)
        duals = Duals(
            np.array([0, len(rows)]), rows, y[rows].astype(float), -costs[rows], costs[rows]
        )
        return cls(scheme_of(1), np.zeros(len(y), np.intp), duals, np.zeros_like(rows), epsilon)

    def on(self, rows: Array) -> Self:
        """The same task with all other rows deleted. Every class must keep a row."""
        duals, chosen = self.duals, np.zeros(len(self.labels), bool)
        chosen[rows] = True
        kept = np.flatnonzero(chosen[duals.points])
        arrays = (x[kept] for x in (duals.points, duals.target, duals.lower, duals.upper))
        duals = Duals(kept.searchsorted(duals.starts), *arrays)
        return replace(self, duals=duals, slots=self.slots[kept])

    def scaled(self, factor: float) -> Self:
        """The same task with all costs multiplied."""
        duals = self.duals
        return replace(
            self, duals=replace(duals, lower=duals.lower * factor, upper=duals.upper * factor)
        )

    @property
    def level(self) -> float:
        """A typical target of a regression. As Σa = 0, taking it away moves only the intercept."""
        target, middle = self.duals.target, len(self.slots) // 2
        return float(np.partition(target, middle)[middle]) if len(self.scheme.sign) == 1 else 0.0

    def smooth(self) -> Duals:
        """The programmes without the kink at a = 0 that a tube makes: a part for each sign of a."""
        if not self.epsilon:
            return self.duals
        duals, zero = self.duals, np.zeros(len(self.slots))
        return Duals(
            2 * duals.starts,
            np.tile(duals.points, 2),
            self.beyond_tube(duals.target),
            np.append(zero, duals.lower),
            np.append(duals.upper, zero),
        )

    def beyond_tube(self, residual: Array) -> Array:
        """The residuals of the variables of `smooth`."""
        if not self.epsilon:
            return residual
        return np.append(residual - self.epsilon, residual + self.epsilon)

    def split(self, a: Array) -> Array:
        """The values of the variables of `smooth`."""
        return np.append(np.maximum(a, 0), np.minimum(a, 0)) if self.epsilon else a

    def table(self, values: Array) -> Array:
        """A value for each variable, arranged by slot and row."""
        table = np.zeros((self.scheme.function.shape[1], len(self.labels)), values.dtype)
        table[self.slots, self.duals.points] = values
        return table

    def own(self, rows: slice | Array, values: Array) -> Array:
        """Of the values of all functions at `rows`, those in each row's slots."""
        return np.take_along_axis(values, self.scheme.function[self.labels[rows]].T, 0)
