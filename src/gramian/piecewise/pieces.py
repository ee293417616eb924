"""A problem as one list of boxed multipliers, each paired with one linear residual.

A row has one piece, or two if its loss has a flat zone. An L1 penalty adds a piece for each
coefficient: the residual −wⱼ, with a multiplier between ±l1. The unknowns β are w, and then the
intercept as seen from the problem's origin.
"""

import numpy as np

from gramian.core.arrays import Array
from gramian.piecewise.problem import Problem, design
from gramian.piecewise.systems import Step, choose_system

LIGHTEST = 0.1  # a barrier much lighter than the others would block their steps


class Pieces:
    """Every row of the problem must have a finite cost above 0."""

    def __init__(self, problem: Problem, careful: bool) -> None:
        p, (n, d) = problem, problem.X.shape
        self.problem = p
        self.level = np.partition(p.target, n // 2)[n // 2] if p.intercept else 0.0
        A = design(p.X, p.origin, p.intercept)
        smooth = p.softness is not None and p.ridge > 0
        self.system = choose_system(A, bool(p.ridge or p.l1), smooth, careful)
        self.curvature = np.zeros(A.shape[1])
        self.curvature[:d] = p.ridge

        target, lower, upper = p.target - self.level, p.lower, p.upper
        softness = np.zeros(n) if p.softness is None else p.softness
        self.rows = None
        if p.epsilon:
            above, below = np.flatnonzero(upper), np.flatnonzero(lower)
            self.rows = rows = np.concatenate([above, below])
            rises = np.arange(len(rows)) < len(above)
            target = target[rows] - np.where(rises, p.epsilon, -p.epsilon)
            lower, upper = np.where(rises, 0, lower[rows]), np.where(rises, upper[rows], 0)
            softness = softness[rows]
        # Barriers weigh as the costs do, so that a weight of 2 and a repeated row share one path.
        barrier = upper - lower
        barrier = np.maximum(barrier, LIGHTEST * barrier.mean())
        self.n_losses, self.n_penalties = len(target), d if p.l1 else 0
        if p.l1:
            cost = p.width
            spread = np.sqrt(((A * A).T @ cost)[:d] / cost.sum())
            bound = np.full(d, p.l1)
            weight = (2 * bound / spread).clip(LIGHTEST * cost.mean(), cost.sum())
            target, softness = np.append(target, np.zeros(d)), np.append(softness, np.zeros(d))
            lower, upper = np.append(lower, -bound), np.append(upper, bound)
            barrier = np.append(barrier, weight)
        self.target, self.lower, self.upper = target, lower, upper
        self.softness, self.barrier = softness, barrier
        self.size = self.typical(target) or 1.0

    def by_row(self, values: Array) -> Array:
        values = values[: self.n_losses]
        return values if self.rows is None else np.bincount(self.rows, values)

    def typical(self, values: Array) -> float:
        """The weighted mean size of `values` over the losses."""
        weights = self.barrier[: self.n_losses]
        return float(weights @ abs(values[: self.n_losses]) / weights.sum())

    def theta(self, size: Array | float) -> Array:
        """Weights under which a residual of this size moves a multiplier across its box."""
        width = self.upper - self.lower
        return 1 / (self.softness + size * (self.barrier / width) / width)

    def residual(self, beta: Array) -> Array:
        f = self.system.A @ beta
        f = f if self.rows is None else f[self.rows]
        return self.target - (np.append(f, beta[: self.n_penalties]) if self.n_penalties else f)

    def imbalance(self, beta: Array, a: Array) -> Array:
        """Aᵀa − Λβ, which is 0 at a solution."""
        g = self.system.At @ self.by_row(a) - self.curvature * beta
        g[: self.n_penalties] += a[self.n_losses :]
        return g

    def factorise(self, theta: Array) -> Step:
        """As `System.factorise`, with θ, h and da indexed by piece."""
        if self.rows is None and not self.n_penalties:
            return self.system.factorise(self.curvature, theta)
        m, d, rows = self.n_losses, self.n_penalties, self.rows
        curvature, row_theta = self.curvature.copy(), self.by_row(theta)
        curvature[:d] += theta[m:]
        solve = self.system.factorise(curvature, row_theta)

        def step(g: Array, h: Array) -> tuple[Array, Array]:
            g, row_h = g.copy(), self.by_row(theta * h) / row_theta
            g[:d] += theta[m:] * h[m:]
            change, da = solve(g, row_h)
            if rows is not None:
                da = theta[:m] * (h[:m] - (row_h - da / row_theta)[rows])
            return change, np.append(da, theta[m:] * (h[m:] - change[:d]))

        return step
