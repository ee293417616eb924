"""Σᵢ weightᵢ·lossᵢ + l1·‖W‖₁ + ½·l2·‖W‖², its derivatives, and how far a point is from its minimum.

Coefficients θ = [W, b] act on columns less a typical value, so that offsets cost no digits.
"""

import math
import operator
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.errors import require_finite
from gramian.core.parts import Merge, Part, Parts, Summary
from gramian.regression.logistic.hessian import Request, hessian
from gramian.regression.logistic.rows import FIRST, LOSS, MISTAKES, SLOPE, Rows, pass_nanoseconds
from gramian.regression.logistic.scales import Scales

SAMPLE_ROWS, SIZED_ROWS = 15, 2000
OVERHEAD_NANOSECONDS = 100e3


class Survey(NamedTuple):
    """The size of a table, the weight of each class, and a typical row (if any has weight)."""

    n_rows: int
    n_entries: int
    class_weights: Array
    typical: Array | None
    is_sparse: bool

    @classmethod
    def of(cls, n_classes: int, part: Part) -> Self:
        X, n = part.X, part.X.shape[0]
        rows = range(n) if part.weights is None else np.flatnonzero(part.weights)
        typical = None
        if len(rows):
            sample = X[np.asarray(rows[:: max(1, len(rows) // SAMPLE_ROWS)][:SAMPLE_ROWS])]
            typical, filled = np.zeros(X.shape[1]), np.arange(X.shape[1])
            if issparse(X):  # only a filled column can lie far from 0, and only it may be shifted
                filled = np.flatnonzero(np.bincount(sample.indices) == sample.shape[0])
                sample = sample[:, filled].toarray() if len(filled) else np.empty((1, 0))
            typical[filled] = np.sort(sample, axis=0)[len(sample) // 2]
        return cls(n, X.size, np.bincount(part.y, part.weights, n_classes), typical, issparse(X))

    def merge(self, other: Self) -> Self:
        typical = other.typical if self.typical is None else self.typical
        n_rows, n_entries, class_weights = map(operator.add, self[:3], other[:3])
        return type(self)(n_rows, n_entries, class_weights, typical, self.is_sparse)


class Point(NamedTuple):
    """θ, the objective, the gradient of its smooth part, and the weight of misclassified rows."""

    theta: Array
    value: float
    gradient: Array
    mistakes: float
    scales: Scales | None
    hessian: Array | None


def _read(theta: Array, measure: bool, request: Request | None, rows: Rows) -> list[Any]:
    read = rows.read(theta, measure, request is not None, request.leverage if request else None)
    if not math.isfinite(read.sums[:, 0].sum()):
        require_finite(rows.X)
        if measure and np.isfinite(read.totals[LOSS]):
            raise ValueError("X has values so large that their squares overflow. Rescale them.")
    return [read.totals, read.sums, *([hessian(rows, read, request)] if request else [])]


def _sizes(rows: Rows) -> Array:
    X, kept = rows.X, np.flatnonzero(rows.weights) if len(rows.weights) else slice(None)
    if issparse(X):
        X = X[kept]
        return np.array([np.bincount(X.indices, v, X.shape[1]) for v in (abs(X.data), X.data != 0)])
    kept = np.arange(len(X))[kept]
    A = np.abs(X[kept[:: 1 + len(kept) // SIZED_ROWS]] - rows.shift)
    return np.array([A.sum(axis=0), np.count_nonzero(A, axis=0)])


def _add_each(first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(operator.add, first, second))


def _on_rows(summarise: Callable[[Rows], Summary], shift: Array, part: Part) -> Summary:
    return summarise(Rows.of(part, shift))


class Objective:
    """Each part has a dense or CSR matrix X, and classes y from 0 to n_classes − 1."""

    def __init__(
        self,
        parts: Parts,
        n_classes: int,
        l1: float,
        l2: float,
        fit_intercept: bool,
        shift: Array | None = None,
    ) -> None:
        self.parts, self.n_classes, self.fit_intercept = parts, n_classes, fit_intercept
        self.l1, self.l2 = l1, l2
        self.shape = (n_classes if n_classes > 2 else 1, parts.n_columns + 1)
        self.survey = survey = parts.summarise(partial(Survey.of, n_classes), Survey.merge)
        self.shift = np.zeros(parts.n_columns) if shift is None else shift
        if shift is None and fit_intercept and survey.typical is not None:
            self.shift = np.where(np.isfinite(survey.typical), survey.typical, 0.0)
        self._rows = Rows.of(parts, self.shift) if isinstance(parts, Part) else None
        self.entries = np.ones(self.shape, bool)
        self.entries[:, -1] = fit_intercept

        self.ridge = np.zeros(self.shape)
        self.ridge[:, :-1] = l2
        work = pass_nanoseconds(survey.n_rows, survey.n_entries, self.shape[0], survey.is_sparse)
        self.pass_nanoseconds = OVERHEAD_NANOSECONDS + work + 40 * self.ridge.size

    @property
    def penalised(self) -> bool:
        return bool(self.l1 or self.l2)

    @cached_property
    def magnitudes(self) -> Array:
        """About the mean size of each shifted column's non-zeros, and 1 for the intercept."""
        sizes, counts = self.summarise(_sizes, operator.add)
        return np.append(sizes / np.maximum(counts, 1), 1.0)

    def stronger(self, factor: float) -> Self:
        """The same with the L1 penalty times `factor`."""
        other = copy(self)
        other.l1 *= factor
        return other

    def summarise(self, summarise: Callable[[Rows], Summary], merge: Merge[Summary]) -> Summary:
        if self._rows is not None:
            return summarise(self._rows)
        return self.parts.summarise(partial(_on_rows, summarise, self.shift), merge)

    def at(self, theta: Array, measure: bool = False, request: Request | None = None) -> Point:
        """One pass. It gathers the scales if told to `measure`, or for a requested Hessian."""
        measure = measure or request is not None
        totals, sums, *H = self.summarise(partial(_read, theta, measure, request), _add_each)
        pull = self.ridge * theta
        value = float(totals[LOSS] + 0.5 * np.vdot(pull, theta)) + self.l1_term(theta)
        gradient = sums[SLOPE] + pull
        if not self.fit_intercept:
            gradient[:, -1] = 0.0
        scales = Scales.of(sums[FIRST:], theta, self.l2, self.fit_intercept) if measure else None
        if scales and request and request.leverage is not None:
            scales.mend(H[0], request.entries)
        return Point(theta, value, gradient, totals[MISTAKES], scales, H[0] if H else None)

    def blank(self) -> tuple[Array, float]:
        """The best θ without coefficients, and the objective there."""
        theta, weights = np.zeros(self.shape), self.survey.class_weights
        if not self.fit_intercept:
            return theta, float(weights.sum() * np.log(len(weights)))
        logs = np.log(weights / weights.sum())
        theta[:, -1] = logs - logs.mean() if len(theta) > 1 else logs[1] - logs[0]
        return theta, float(-weights @ logs)

    def l1_term(self, theta: Array) -> float:
        return self.l1 and self.l1 * float(np.abs(theta[:, :-1]).sum())

    def violations(self, point: Point, scales: Scales) -> Array:
        """For each coefficient, the typical change in scores that a Newton step in it would make.

        It is negative for a coefficient that the L1 penalty holds at 0.
        """
        off = scales.centred(point.gradient)
        if self.l1:
            W, g = point.theta[:, :-1], off[:, :-1]
            off[:, :-1] = np.where(W == 0, np.abs(g) - self.l1, np.abs(g + self.l1 * np.sign(W)))
            off[:, -1] = np.abs(off[:, -1])
            return off * scales.per_unit
        return np.abs(off, out=off) * scales.per_unit

    def hessian_nanoseconds(self, n_lines: int, size: int) -> tuple[float, float]:
        """Roughly, the cost of a Hessian of `size` coefficients: for each row, and to factor it."""
        survey = self.survey
        per_row = size * (0.025 * size + (2 if n_lines == 1 else 4))
        if survey.is_sparse:
            filled = 1 + size * survey.n_entries / (survey.n_rows * self.shape[1])
            per_row = min(per_row, (filled + 20) * filled * (0.7 if n_lines == 1 else 1.5))
        return per_row, OVERHEAD_NANOSECONDS + 10 * survey.n_rows + size**2 * (0.015 * size + 10)

    def request(self, entries: Array, n_rows: float, scales: Scales | None) -> Request:
        """The Hessian on `entries`, from a sample of `n_rows` if that saves much."""
        if scales is None or 2 * n_rows > self.survey.n_rows:
            return Request(entries)
        return Request(entries, n_rows / self.survey.n_rows, scales.leverage(entries.max(axis=0)))

    def public(self, theta: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts for the columns as given."""
        intercept = theta[:, -1] - theta[:, :-1] @ self.shift
        return theta[:, :-1].copy(), intercept - (len(theta) > 1) * intercept.mean()

    def internal(self, coef: Array, intercept: Array) -> Array:
        level = intercept + coef @ self.shift
        return np.column_stack(
            [coef, level - (len(coef) > 1 and self.fit_intercept) * level.mean()]
        )
