"""The errors of whole paths on held-out rows."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.moments import Moments
from gramian.core.threads import parallel_map
from gramian.regression.lasso.problem import Path, Penalty
from gramian.regression.lasso.solve import Regression, is_tall
from gramian.regression.lasso.tall import Tall, joint_moments, merge_moments, squared_errors

THREADED_COLUMNS = 150  # below this, a path is mostly Python, and threads only contend
MOST_SUMMARY_ELEMENTS = 2**25
FAR_MEAN = 1e4  # standard deviations
EPS_OF_GRID, DEEPEST = 1e-3, 6  # the automatic grid spans this ratio, up to so many times over


class Scores(NamedTuple):
    """A grid for each penalty, mean squared errors (penalties × alphas × folds), and evidence."""

    grids: list[Array]
    errors: Array
    certificates: list[Certificate]

    @property
    def means(self) -> Array:
        return self.errors.mean(axis=2)

    def followed_by(self, more: "Scores") -> "Scores":
        grids = list(np.hstack([self.grids, more.grids]))
        return Scores(
            grids, np.hstack([self.errors, more.errors]), self.certificates + more.certificates
        )

    def gains_on(self, error: float) -> bool:
        """Whether the best alpha beats that error by enough to matter."""
        least = self.means.min()
        return bool(error - least > max(0.01 * least, 1e-3 * self.means[:, 0].max()))


def _as_slice(rows: Array) -> Array | slice:
    """A run of rows as a slice, which needs no copy."""
    return slice(rows[0], rows[-1] + 1) if np.all(np.diff(rows) == 1) else rows


def _is_partition(splits: list[tuple[Array, Array]], n: int) -> bool:
    """Whether each row is tested once, and trained on in all the other folds."""

    def covers(*parts: Array) -> bool:
        seen = np.zeros(n, bool)
        for part in parts:
            seen[part] = True
        return sum(map(len, parts)) == n and bool(seen.all())

    return covers(*(test for _, test in splits)) and all(covers(*split) for split in splits)


def _is_far(joint: Moments) -> bool:
    """Whether a mean is so large that its rounding spoils the gaps between the folds' means."""
    variances = joint.scatter.diagonal() / joint.weight
    return bool(np.any((variances > 0) & (joint.mean**2 > FAR_MEAN**2 * variances)))


class Folds:
    """A table with its splits. Tall folds that partition it are read once, into their moments."""

    def __init__(
        self, X: Any, y: Array, weights: Array | None, centre: bool, splits: Any, n_alphas: int
    ) -> None:
        n, d = X.shape
        self.splits = [
            (np.flatnonzero(a), np.flatnonzero(b)) if a.dtype == bool else (a, b)
            for a, b in (map(np.asarray, split) for split in splits)
        ]
        if not self.splits:
            raise ValueError("cv gave no splits.")
        for k, split in enumerate(self.splits):
            if not all(len(rows) and (weights is None or weights[rows].any()) for rows in split):
                raise ValueError(f"Split {k} of cv has no training or no test rows of any weight.")
        self.X = X.tocsr() if issparse(X) else X
        self.y, self.weights, self.centre, self.n_alphas = y, weights, centre, n_alphas
        self.summaries: list[Moments] = []
        affordable = len(self.splits) * d * max(d, len(self.splits)) <= MOST_SUMMARY_ELEMENTS
        if is_tall(X, n_alphas) and affordable and _is_partition(self.splits, n):
            self.summaries = [joint_moments(*self._rows(test), centre) for _, test in self.splits]
        joint = reduce(merge_moments, self.summaries) if self.summaries else None
        if joint is not None and _is_far(joint):
            self.summaries, joint = [], None
        self.whole = Regression(X, y, weights, centre, 1, joint)

    def _rows(self, rows: Array) -> tuple[Any, Array, Array | None]:
        part = _as_slice(rows)
        return self.X[part], self.y[part], None if self.weights is None else self.weights[part]

    def _errors_on_rows(self, rows: Array, path: Path) -> Array:
        X, y, weights = self._rows(rows)
        misfit = X[:, path.columns] @ path.values.T + (path.intercepts - y[:, None])
        return np.asarray(np.average(misfit**2, axis=0, weights=weights))

    def search(self, penalties: list[Penalty], count: int, max_iter: int) -> Scores:
        """On the automatic grid, which is lengthened where that clearly lowers the error.

        Its top is set by the column with the largest units, so on raw columns its end may still
        keep out those that matter.
        """
        grids = [self.whole.grid(penalty, count, EPS_OF_GRID) for penalty in penalties]
        best = last = self.score(grids, penalties, max_iter)
        telling = self.whole.telling_alpha(penalties[0])
        for depth in range(1, DEEPEST if count > 1 else 0):
            above_last_decade = last.means[:, : -((count + 1) // 3)].min()
            if not (last.gains_on(above_last_decade) or last.grids[0][-1] > telling / 100 > 0):
                break
            more = self.score(
                [grid[1:] * EPS_OF_GRID**depth for grid in grids], penalties, max_iter
            )
            if not all(more.certificates):
                break
            last = last.followed_by(more)
            if last.gains_on(best.means.min()):
                best = last
        return best

    def score(self, grids: list[Array], penalties: list[Penalty], max_iter: int) -> Scores:
        def score_fold(k: int) -> list[tuple[Array, Certificate]]:
            train, test = self.splits[k]
            jobs = list(zip(grids, penalties, strict=True))
            if self.summaries:
                tall = Tall(reduce(merge_moments, self.summaries[:k] + self.summaries[k + 1 :]))
                paths = [tall.solve(*job, max_iter) for job in jobs]
                if not any(path.doubtful for path in paths):
                    return [(squared_errors(self.summaries[k], p), p.certificate) for p in paths]
            regression = Regression(*self._rows(train), self.centre, self.n_alphas)
            paths = [regression.solve(*job, max_iter) for job in jobs]
            return [(self._errors_on_rows(test, path), path.certificate) for path in paths]

        folds = range(len(self.splits))
        threaded = self.X.shape[1] >= THREADED_COLUMNS
        scored = parallel_map(score_fold, folds) if threaded else list(map(score_fold, folds))
        errors = np.array([[errors for errors, _ in fold] for fold in scored])
        certificates = [found for fold in scored for _, found in fold]
        return Scores(grids, errors.transpose(1, 2, 0), certificates)
