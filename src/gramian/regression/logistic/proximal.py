"""Proximal Newton steps on a working set of coefficients: for an L1 penalty, or a drowned one."""

import math
import operator
from functools import partial

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.moments import r_factor
from gramian.core.parts import Part
from gramian.regression.lasso.active_set import settle
from gramian.regression.lasso.gram_solver import GramSolver
from gramian.regression.logistic.columnwise import column_step
from gramian.regression.logistic.hessian import Request, hessian_root
from gramian.regression.logistic.objective import Objective, Point
from gramian.regression.logistic.scales import Scales

FIRST_ENTRIES, MOST_ENTRIES = 128, 4096
FEW_ENTRIES = 256  # up to which a Hessian is cheap even beside sparse columns
ROWS_PER_COEFFICIENT = 100
MOST_ROUNDS = 50
MOST_WORK = 2e10  # rows × coefficients², for a QR factor
NEAR = 1e-3  # the violation below which steps are not damped
NEAREST, FURTHEST = 10.0, 1e8  # bounds on what a damped coefficient may add to a score
FIRMNESS = 10.0  # curvature added for descent on the columns, in step with the violations
FAST = 0.2  # a Hessian is kept while each step leaves no more of the violation than this


def _rebalanced(W: Array, l1: float, l2: float) -> Array:
    """W less the shift common to the classes that leaves each column the least penalty.

    No probability depends on that shift, so a large Hessian would drown it. Its objective is a
    parabola between kinks, and least at the median of the kinks and the parabolas' vertices.
    """
    tilt = np.arange(len(W), -len(W) - 1, -2)[:, None] / len(W)
    vertices = W.mean(axis=0) + np.where(tilt == 0, 0.0, tilt * (l1 and np.divide(l1, l2)))
    return W - np.sort(np.vstack([W, vertices]), axis=0)[len(W)]


class Proximal:
    """Each step is a lasso problem in the Hessian, which this keeps while steps gain much."""

    ambiguous, informed = False, True

    def __init__(self, objective: Objective) -> None:
        self.objective, self.n_steps, self.violation = objective, 0, 0.0
        self.entries, self.reach = np.zeros(objective.shape, bool), NEAREST
        self.aim: Array | None = None
        in_memory, two_classes = isinstance(objective.parts, Part), objective.n_classes == 2
        self.by_columns = objective.survey.is_sparse and in_memory and two_classes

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
        if entries.sum() > MOST_ENTRIES and not self.by_columns:
            entries &= violations > np.sort(violations[entries])[-MOST_ENTRIES - 1]
        entries[:, -1] = self.objective.fit_intercept
        if len(theta) > 1:  # only differences of intercepts matter
            entries[self.objective.survey.class_weights.argmax(), -1] = False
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
        self.H = found.hessian
        self.solver = GramSolver(float(np.sqrt(found.scales.total)), positive=False)

    def _solve(self, w: Array, strengths: tuple[Array, Array], tilt: Array) -> Array:
        """The working set's best values, given the gradient `tilt` of the loss at w."""
        self.solver.pose(self.H, w, -tilt)
        best, _ = self.solver.solve(*strengths, MOST_ROUNDS)
        self.ambiguous = self.solver.tied or self.solver.doubtful
        return best

    def _damping(self, theta: Array, violations: Array, scales: Scales) -> Array:
        """Curvature to add, since rows far from the boundary have none to stop a coefficient."""
        if not (self.objective.l1 and violations.max() > NEAR):
            return np.zeros(theta.shape)
        was_whole = self.aim is None or np.array_equal(theta, self.aim)
        self.reach = min(4 * self.reach, FURTHEST) if was_whole else max(self.reach / 10, NEAREST)
        pulls = np.maximum(violations, 0) / scales.per_unit
        return pulls * self.objective.magnitudes / self.reach

    def _goal_by_columns(
        self, point: Point, scales: Scales, entries: Array, violations: Array
    ) -> Array:
        """If descent on the columns does not finish, later steps take a Hessian where one fits."""
        theta, typical = point.theta, math.sqrt(np.mean(violations[entries].clip(0, 1) ** 2))
        error = typical * min(FAST, 3 * math.sqrt(typical)) * math.sqrt(scales.total)
        damping = self._damping(theta, violations, scales) + FIRMNESS * typical * scales.diagonal
        known = self.objective, theta, entries, damping, error
        goal, finished = self.objective.summarise(partial(column_step, *known), operator.add)
        self.by_columns = finished or entries.sum() > MOST_ENTRIES
        self.n_steps, self.violation, self.ambiguous = self.n_steps + 1, 0.0, False
        return goal

    def _goal_by_hessian(
        self, point: Point, scales: Scales, entries: Array, violations: Array
    ) -> Array:
        objective, theta, violation = self.objective, point.theta, violations.max()
        urgent = entries & ~self.entries & (violations > FAST * violation)
        if not self.n_steps or violation > FAST * self.violation or urgent.any():
            self._renew(theta, entries, scales)
            self.entries = entries
        self.n_steps, self.violation, entries = self.n_steps + 1, violation, self.entries
        penalised = (np.nonzero(entries)[1] < theta.shape[1] - 1).astype(float)
        damping = self._damping(theta, violations, scales)
        strengths = objective.l1 * penalised, objective.l2 * penalised + damping[entries]
        tilt, goal = (point.gradient - (objective.ridge + damping) * theta)[entries], theta.copy()
        goal[entries] = self._solve(theta[entries], strengths, tilt)
        if len(goal) > 1:
            used = np.flatnonzero(goal[:, :-1].any(axis=0))
            goal[:, used] = _rebalanced(goal[:, used], objective.l1, objective.l2)
        return goal

    def direction(self, point: Point, scales: Scales) -> tuple[Array, float]:
        """The step, and the slope of the objective along it."""
        objective, theta = self.objective, point.theta
        violations = objective.violations(point, scales)
        if not (entries := self._choose(theta, violations)).any():
            return np.zeros(theta.shape), 0.0
        # Without a ridge, descent is slower, so a Hessian pays for longer.
        by_columns = self.by_columns and entries.sum() > FEW_ENTRIES * (1 if objective.l2 else 3)
        find = self._goal_by_columns if by_columns else self._goal_by_hessian
        goal = find(point, scales, entries, violations)
        step, growth = goal - theta, (np.abs(goal) - np.abs(theta))[:, :-1].sum()
        self.aim = theta + step
        return step, float(np.vdot(point.gradient, step) + objective.l1 * growth)


class Orthogonal(Proximal):
    """The same from a QR factor of the rows: slow, but it sees curvature that a Hessian drowns."""

    ambiguous = True

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.by_columns = False

    @staticmethod
    def is_affordable(objective: Objective, theta: Array) -> bool:
        size = min(int(np.count_nonzero(theta)) + FIRST_ENTRIES, theta.size)
        return (objective.survey.n_rows * len(theta) + 10 * size) * size**2 < MOST_WORK

    @staticmethod
    def is_needed(objective: Objective, point: Point, scales: Scales) -> bool:
        """Whether what a singular Hessian cannot show would matter, and the factor is affordable.

        That is a faint penalty, or the little by which large, cancelling terms differ.
        """
        theta, largest = point.theta, scales.second[:, :-1].max()
        penalty = objective.l1_term(theta) + np.vdot(theta, objective.ridge * theta)
        drowned = (
            objective.l2 < 1e-13 * largest and objective.l1**2 < 1e-12 * largest * scales.total
        )
        matters = penalty > 1e-12 * scales.total or scales.rounding > 1e-10
        return bool(drowned and matters and Orthogonal.is_affordable(objective, theta))

    def _renew(self, theta: Array, entries: Array, scales: Scales) -> None:
        root = partial(hessian_root, theta, entries)
        self.R = self.objective.summarise(root, lambda a, b: r_factor(np.vstack([a, b])))
        self.noise = EPS * math.sqrt(scales.total) * self.objective.survey.n_rows**0.25

    def _solve(self, w: Array, strengths: tuple[Array, Array], tilt: Array) -> Array:
        norms = np.linalg.norm(self.R, axis=0)
        known = self.R, self.R @ w, np.where(norms > 0, norms, 1.0), strengths
        return settle(*known, w, 10 * MOST_ROUNDS, tilt=tilt, noise=self.noise)[0]
