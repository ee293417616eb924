"""Solve on a working set of columns, and grow it until no column outside would enter.

The cost lies in reading all of X for the pulls, so one read checks a batch of alphas.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.blocks import for_rows, summarise_rows
from gramian.regression.lasso.column_solver import ColumnSolver
from gramian.regression.lasso.design import Design
from gramian.regression.lasso.gram_solver import GramSolver
from gramian.regression.lasso.problem import ROUNDING, TIE, Evidence, Path, Penalty

BATCH = 8
FIRST_COLUMNS, SPARE_CELLS = 48, 10_000
SMALL_GRAM, LARGEST_GRAM = 256, 4096
ROUGH, FINE = 1e-5, 4 * ROUNDING  # KKT violations to stop at, before and once the set is complete
PATIENCE = 60  # rounds on the columns before a factor is worth its price


def _count(values: Array) -> int:
    return int(np.count_nonzero(values))


class _WorkingSet:
    """Some columns, in their order of arrival, and the solver that suits their number."""

    def __init__(self, design: Design, penalty: Penalty) -> None:
        self.design, self.penalty = design, penalty
        self.columns, self.outside = np.empty(0, np.intp), design.norms > 0
        self.S, self.rest = design.columns(self.columns)
        self.G = self.room = np.empty((0, 0))
        self.solver: GramSolver | ColumnSolver = GramSolver(design.y_norm, penalty.positive)
        self.gram_limit = SMALL_GRAM
        if not sparse.issparse(self.S):
            self.gram_limit = int(np.clip(5 * len(design.y), 2 * SMALL_GRAM, LARGEST_GRAM))
        self.doubtful = False  # whether any support was ill-conditioned, or may have been
        self.solver.pose(self.G, self.rest, self.rest)

    def add(self, new: Array, values: Array | float = 0.0) -> None:
        if not len(new):
            return
        self.columns, self.outside[new] = np.concatenate([self.columns, new]), False
        if sparse.issparse(self.S):
            self.S, self.rest = self.design.columns(self.columns)
        else:
            old, size = len(self.S), len(self.columns)
            if size > len(self.room):  # pages that are never written cost nothing
                self.room = np.empty((min(4 * size + 512, len(self.outside)), self.S.shape[1]))
                self.room[:old] = self.S
            self.S, self.rest = self.room[:size], np.zeros(size)

            def fill(part: slice) -> None:
                self.S[old:][part] = self.design.columns(new[part])[0]

            for_rows(fill, len(new), 2 * self.S.shape[1])
        self._pose(np.concatenate([self.solver.w, np.full(len(new), values)]))

    def _pose(self, w: Array) -> None:
        design, S, positive, old = self.design, self.S, self.penalty.positive, len(self.G)
        if len(w) > self.gram_limit:
            norms = design.norms[self.columns]
            self.solver = ColumnSolver(S, self.rest, norms, design.y, positive, w)
            return
        G = np.empty((len(w), len(w)))
        if sparse.issparse(S):
            G[old:] = (S[old:] @ S.T).toarray() - np.outer(self.rest[old:], self.rest)
        else:

            def multiply(part: slice) -> Array:
                new = S[old:, part]
                return np.hstack([new @ S[:old, part].T, new @ new.T])

            # Each block sums into a matrix of its own, so short columns are not split.
            cost = (
                0.0025 * (len(w) - old) * len(w) * min(1, S.shape[1] / 2e4) * (S.shape[1] > len(w))
            )
            G[old:] = summarise_rows(multiply, S.shape[1], cost)
        G[:old, :old], G[:old, old:] = self.G, G[old:, :old].T
        if isinstance(self.solver, ColumnSolver):
            self.solver = GramSolver(design.y_norm, positive)
        self.solver.pose(G, np.zeros(len(w)), design.cross[self.columns])
        self.G, self.solver.w = G, w

    def solve(self, alpha: float, max_rounds: int, accuracy: float) -> tuple[Array, int]:
        strengths, rounds = self.penalty.strengths(alpha, self.columns), 0
        if isinstance(solver := self.solver, ColumnSolver):
            can_factor = len(self.columns) <= LARGEST_GRAM and max_rounds > PATIENCE
            w, rounds = solver.solve(*strengths, PATIENCE if can_factor else max_rounds, accuracy)
            if solver.converged or not can_factor:
                return w, rounds
            self.gram_limit = LARGEST_GRAM
            self._pose(w)
        solver = self.solver
        assert isinstance(solver, GramSolver)
        w, more = solver.solve(*strengths, max_rounds - rounds)
        for _ in range(2 * solver.doubtful):  # pulls from the residuals have the digits G lacks
            solver.pose(self.G, w, self.S @ self.design.residuals(self.S, w))
            w, _ = solver.solve(*strengths, max_rounds - rounds)
        self.doubtful = self.doubtful or solver.doubtful or solver.tied
        return w, rounds + more

    def solve_all(self, alphas: Array, max_rounds: int, accuracy: float) -> tuple[Array, Array]:
        solved = [self.solve(alpha, max_rounds, accuracy) for alpha in alphas]
        values, rounds = map(np.array, zip(*solved, strict=True))
        if isinstance(self.solver, ColumnSolver) and accuracy == FINE:
            weights = self.penalty.weights[self.columns]
            values = self.solver.share(values, weights, self.design.root)
        return values, rounds

    def nearest(self, excess: Array, count: int) -> Array:
        """The `count` columns outside whose pull most exceeds their penalty, for their norm."""
        candidates = np.flatnonzero(self.outside)
        if count < len(candidates):
            distance = -excess[candidates] / self.design.norms[candidates]
            candidates = np.sort(candidates[np.argpartition(distance, count)[:count]])
        return candidates


class Wide:
    """The route that keeps X, and reads only what it needs."""

    def __init__(self, X: Any, y: Array, weights: Array | None, centre: bool) -> None:
        self.design = design = Design(X, y, weights, centre)
        self.cross, self.norms, self.y_norm = design.cross, design.norms, design.y_norm

    def _unscreened(self, pull: Array, found: Evidence, alpha: float, penalty: Penalty) -> Array:
        """The columns that the gap cannot prove idle: the dual optimum is within √(2·gap)."""
        l1, l2 = penalty.strengths(alpha)
        reach = np.sqrt(2 * found.gap[0] * (self.norms**2 + l2)) + TIE * found.size[0] * self.norms
        return found.shrink[0] * penalty.outward(pull) + reach >= l1

    def solve(
        self, alphas: Array, penalty: Penalty, max_iter: int, start: Array | None = None
    ) -> Path:
        """The solutions for decreasing `alphas`, with at most `max_iter` rounds in each solve."""
        design, work = self.design, _WorkingSet(self.design, penalty)
        l1 = penalty.l1_ratio * penalty.weights
        if start is not None:
            kept = np.flatnonzero(start * work.outside)
            work.add(kept, start[kept])
        solved: list[tuple[Array, Array, int]] = []
        expected, fresh, rounds = self.cross, True, np.zeros(len(alphas), int)
        accuracy = ROUGH if len(alphas) == 1 else FINE

        while (done := len(solved)) < len(alphas):
            batch, room = alphas[done : done + BATCH], _count(work.solver.w)
            progress.report(f"alpha {done + 1} of {len(alphas)}, {room} columns in use")
            if fresh:
                excess = penalty.outward(expected) - 0.9 * batch[-1] * l1
                count = _count(work.outside & (excess > 0))
                # On short columns a few spare ones cost less than another round would.
                spare = min(count + 16, FIRST_COLUMNS, SPARE_CELLS // len(design.y)) if count else 0
                work.add(work.nearest(excess, min(count, FIRST_COLUMNS + room) + spare))
            values, spent = work.solve_all(batch, max_iter, accuracy)
            rounds[done : done + len(batch)] += spent
            pulls, found = design.examine(work.S, work.columns, values, batch, penalty)

            # Columns that only tie come in too, so that they get their share.
            excess = penalty.outward(pulls) - np.outer(batch, l1)
            entering = (excess > np.outer(-TIE * found.size, self.norms)) & work.outside
            failed = entering.any(axis=1) & (found.size > 0)
            n_good = int(failed.argmax()) if failed.any() else len(batch)
            if accuracy == ROUGH and isinstance(work.solver, ColumnSolver) and n_good:
                accuracy, fresh = FINE, False
                continue
            figures = np.array(found).T
            solved += [(values[a], figures[a], done + a) for a in range(n_good)]
            if fresh := n_good == len(batch):
                expected = pulls[-1]
                if len(batch) > 1 and batch[-2] > batch[-1]:  # pulls are piecewise linear in alpha
                    ahead = alphas[: done + 2 * BATCH][-1] - batch[-1]
                    expected = expected + (pulls[-2] - expected) * ahead / (batch[-2] - batch[-1])
                continue

            work.solver.w[:] = values[n_good]
            count = _count(np.asarray(entering.any(axis=0)))
            limit = FIRST_COLUMNS + max(_count(values[-1]), len(work.columns) // 4)
            if 4 * count < limit:
                accuracy = FINE
            if len(batch) == 1:
                left = work.outside & self._unscreened(pulls[0], found, batch[0], penalty)
                if 0 < _count(left) <= limit:  # the next solve is surely the last
                    work.add(np.flatnonzero(left))
                    continue
            work.add(
                work.nearest(excess[n_good:].max(axis=0), min(count + min(count, 32) + 8, limit))
            )

        values = np.zeros((len(alphas), len(work.columns)))
        for w, _, a in solved:
            values[a, : len(w)] = w
        intercepts = design.y_mean - values @ design.mean[work.columns]
        evidence = Evidence(*np.array([figures for _, figures, _ in solved]).T)
        return Path(work.columns, values, intercepts, evidence, rounds, pulls[-1], work.doubtful)
