"""Directions for a smooth objective: L-BFGS about the best preconditioner that pays for itself.

Where a Hessian costs little more than a gradient, it is renewed at each step, and this is Newton's
method. Otherwise it is sampled and kept. A dearer kind is bought once the passes made have cost as
much, and the passes still to come would too.
"""

import math
from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from gramian.core.arrays import Array
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import Objective, Point
from gramian.regression.logistic.preconditioners import Diagonal, Factored
from gramian.regression.logistic.scales import Scales

LARGEST_HESSIAN = 4096
ROWS_PER_COEFFICIENT = 8
MEMORY = 12
CHEAP_NANOSECONDS = 3e5
EXACT_DRIFT, SAMPLED_DRIFT = 0.002, 0.15  # changes in scores that outdate a Hessian
CREDIT = 8  # passes that any fit is expected to take


class QuasiNewton:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.n_steps, self.age, self.n_renewals = objective, 0, 0, 0
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
        self.inverse: Diagonal | Factored | None = None
        self.last: Point | None = None
        self.request: Request | None = None
        self.is_whole, self.drift = False, 0.0

    @property
    def ambiguous(self) -> bool:
        return self.inverse is not None and self.inverse.ambiguous

    @property
    def informed(self) -> bool:
        """Whether the last direction knew of any correlation between the columns."""
        return bool(self.pairs) or isinstance(self.inverse, Factored)

    def plan(self, scales: Scales | None, steps_left: float) -> tuple[bool, Request | None]:
        """What the next pass should gather: whether to measure, and which Hessian."""
        objective, self.request = self.objective, None
        n, one_pass = objective.survey.n_rows, objective.pass_nanoseconds
        for entries in [objective.entries, objective.entries[:1]][: min(objective.shape[0], 2)]:
            if (size := int(np.count_nonzero(entries))) > LARGEST_HESSIAN:
                continue
            per_row, fixed = objective.hessian_nanoseconds(len(entries), size)
            n_rows = max(ROWS_PER_COEFFICIENT * size, (one_pass + CHEAP_NANOSECONDS) / per_row)
            n_rows *= 2 ** min(self.n_renewals // 5, 30)
            exact = 2 * n_rows > n
            price = 1 + ((n if exact else n_rows) * per_row + fixed) / one_pass
            if price > CREDIT + 4 * self.n_steps:
                continue
            whole = len(entries) == objective.shape[0]
            upgrade = not isinstance(self.inverse, Factored) or self.is_whole < whole
            outdated = self.drift > (EXACT_DRIFT if exact else SAMPLED_DRIFT)
            patience = price / 4 if outdated else 3 * price
            if not whole or (self.ambiguous and self.n_renewals > 10):
                patience = max(patience, self.n_steps / 2)  # the secants add what it lacks
            due = upgrade or self.age + 1 >= patience
            if due and steps_left > price and (scales is not None or exact):
                self.request = objective.request(entries, n_rows, scales)
            if self.request or not upgrade:
                return self.request is not None, self.request
        return not isinstance(self.inverse, Factored) and 2 * self.age >= self.n_steps, None

    def distrust(self) -> None:
        """Renew the Hessian at once, from more rows."""
        self.n_renewals, self.age = self.n_renewals + 10, 10**9

    def _remember(self, point: Point, scales: Scales) -> None:
        if self.last is not None and point.theta is not self.last.theta:
            s, y = point.theta - self.last.theta, point.gradient - self.last.gradient
            if (curvature := float(np.vdot(s, y))) > 0:
                self.pairs.append((s.ravel(), y.ravel(), 1 / curvature))
                self.drift += math.sqrt(curvature / scales.total)
        self.last, self.n_steps, self.age = point, self.n_steps + 1, self.age + 1
        if point.scales is None:
            return
        if point.hessian is not None:
            entries = self.request.entries if self.request else self.objective.entries
            self.inverse = Factored(point.hessian, entries, self.objective.ridge, len(entries) > 1)
            self.is_whole = len(entries) == self.objective.shape[0]
            self.age, self.drift, self.n_renewals = 0, 0.0, self.n_renewals + 1
            if self.is_whole:
                self.pairs.clear()
        elif not isinstance(self.inverse, Factored):
            self.inverse, self.age = Diagonal(point.scales), 0

    def _solve(self, gradient: Array) -> Array:
        assert self.inverse is not None
        step = self.inverse.solve(gradient.reshape(self.objective.shape))
        if len(step) > 1:  # the minimum has coefficients that add up to 0 over the classes
            step -= step.mean(axis=0)
        return step.ravel()

    def direction(self, point: Point, scales: Scales) -> tuple[Array, float]:
        """The step, and the slope of the objective along it."""
        self._remember(point, scales)
        q, shares = -point.gradient.ravel(), []
        for s, y, rho in reversed(self.pairs):
            shares.append(rho * ddot(s, q))
            q = daxpy(y, q, a=-shares[-1])
        step = self._solve(q)
        if self.pairs and not self.is_whole:
            _, y, rho = self.pairs[-1]
            step /= rho * ddot(y, self._solve(y))
        for (s, y, rho), share in zip(self.pairs, reversed(shares), strict=True):
            step = daxpy(s, step, a=share - rho * ddot(y, step))
        return step.reshape(point.theta.shape), ddot(step, point.gradient.ravel())
