"""Directions under an L1 penalty: proximal Newton steps on a working set of coefficients."""

import numpy as np

from gramian.core.arrays import Array
from gramian.regression.lasso.gram_solver import GramSolver
from gramian.regression.logistic.hessian import Request
from gramian.regression.logistic.objective import Objective, Point, Scales

FIRST_ENTRIES, MOST_ENTRIES = 128, 4096
ROWS_PER_COEFFICIENT = 100
MOST_ROUNDS = 50
FAST = 0.2  # a Hessian is kept while each step leaves no more of the violation than this


class Proximal:
    ambiguous = False

    def __init__(self, objective: Objective) -> None:
        self.objective, self.n_steps, self.violation = objective, 0, 0.0
        self.entries = np.zeros(objective.shape, bool)

    def plan(self, scales: Scales | None, steps_left: float) -> tuple[bool, Request | None]:
        """The working set follows from the gradient, so its Hessian needs a pass of its own."""
        return False, None

    def distrust(self) -> None:
        """Renew the Hessian at once, from more rows."""
        self.n_steps, self.violation = self.n_steps + 12, 0.0

    def _choose(self, theta: Array, violations: Array) -> Array:
        """The non-zeros and the worst zeros; if those are too many, the worst of them."""
        entries = (theta != 0) & self.objective.entries
        waiting = np.flatnonzero(~entries & (violations > 0))
        room = FIRST_ENTRIES + entries.sum() // 2
        entries.flat[waiting[np.argsort(-violations.flat[waiting], kind="stable")[:room]]] = True
        if entries.sum() > MOST_ENTRIES:
            entries &= violations > np.sort(violations[entries])[-MOST_ENTRIES - 1]
        entries[:, -1] = self.objective.fit_intercept
        return entries

    def _renew(self, theta: Array, entries: Array, scales: Scales) -> None:
        objective = self.objective
        n_rows = ROWS_PER_COEFFICIENT * entries.sum() * 2 ** min(self.n_steps // 6, 30)
        per_row, _ = objective.hessian_nanoseconds(len(entries), int(entries.sum()))
        request = objective.request(
            entries, max(n_rows, objective.pass_nanoseconds / per_row), scales
        )
        found = objective.at(theta, request=request)
        assert found.hessian is not None
        assert found.scales is not None
        self.entries, self.H, self.scales = entries, found.hessian, found.scales
        # A sample may have missed most of a column.
        diagonal, second = self.H.diagonal(), found.scales.second[entries]
        np.fill_diagonal(self.H, np.where(diagonal < second / 3, second, diagonal))
        self.solver = GramSolver(float(np.sqrt(found.scales.total.sum())), positive=False)

    def direction(self, point: Point, scales: Scales) -> Array:
        objective, theta = self.objective, point.theta
        violations = objective.violations(point, scales)
        entries, violation = self._choose(theta, violations), violations.max()
        urgent = entries & ~self.entries & (violations > FAST * violation)
        step = np.zeros(theta.shape)
        if not entries.any():
            return step
        if violation > FAST * self.violation or urgent.any():
            self._renew(theta, entries, scales)
        self.n_steps, self.violation, entries = self.n_steps + 1, violation, self.entries
        penalised = (np.nonzero(entries)[1] < theta.shape[1] - 1).astype(float)
        w = theta[entries]
        self.solver.pose(self.H, w, objective.l2 * penalised * w - point.gradient[entries])
        best, _ = self.solver.solve(objective.l1 * penalised, objective.l2 * penalised, MOST_ROUNDS)
        step[entries] = best - w
        return step
