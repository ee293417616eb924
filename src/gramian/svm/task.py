"""What is to be learned, apart from the kernel: the programmes that the targets and costs pose."""

from dataclasses import dataclass, replace
from functools import cached_property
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
        rows = costs.nonzero()[0]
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
        rows = costs.nonzero()[0]
        duals = Duals(
            np.array([0, len(rows)]), rows, y[rows].astype(float), -costs[rows], costs[rows]
        )
        return cls(scheme_of(1), np.zeros(len(y), np.intp), duals, 0 * rows, epsilon)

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

    @cached_property
    def level(self) -> float:
        """A typical target of a regression. As Σa = 0, taking it away moves only the intercept."""
        target, middle = self.duals.target, len(self.slots) // 2
        return float(np.partition(target, middle)[middle]) if len(self.scheme.sign) == 1 else 0.0

    @cached_property
    def spread(self) -> float:
        """The median distance from `level` of the targets that are not on it."""
        away = abs(self.duals.target - self.level)
        away = np.sort(away[away > 0])
        return float(away[len(away) // 2] + away[(len(away) - 1) // 2]) / 2 if len(away) else 1.0

    @cached_property
    def smooth(self) -> Duals:
        """The programmes about `level`, with a part for each sign of a if a tube makes a kink."""
        duals, zero = self.duals, np.zeros(len(self.slots))
        if not self.epsilon:
            return replace(duals, target=duals.target - self.level) if self.level else duals
        return Duals(
            2 * duals.starts,
            np.concatenate([duals.points, duals.points]),
            self.beyond_tube(duals.target - self.level),
            np.concatenate([zero, duals.lower]),
            np.concatenate([duals.upper, zero]),
        )

    def beyond_tube(self, residual: Array) -> Array:
        """The residuals of the variables of `smooth`."""
        if not self.epsilon:
            return residual
        return np.concatenate([residual - self.epsilon, residual + self.epsilon])

    def split(self, a: Array) -> Array:
        """The values of the variables of `smooth`."""
        return np.concatenate([np.maximum(a, 0), np.minimum(a, 0)]) if self.epsilon else a

    def table(self, values: Array) -> Array:
        """A value for each variable, arranged by slot and row."""
        table = np.zeros((self.scheme.function.shape[1], len(self.labels)), values.dtype)
        table[self.slots, self.duals.points] = values
        return table

    def own(self, rows: slice | Array, values: Array) -> Array:
        """Of the values of all functions at `rows`, those in each row's slots."""
        return values[self.scheme.function[self.labels[rows]].T, np.arange(values.shape[1])]
