"""The support vector classifier that chooses its own C and gamma."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn  # its slower parts load on first use

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.threads import parallel_map
from gramian.estimator import certified_fit, check_number
from gramian.svm.classifier import KernelClassifier
from gramian.svm.dual import Effort
from gramian.svm.folds import cost_path
from gramian.svm.parameters import scatter
from gramian.svm.task import Task
from gramian.svm.training import Space

Folds = list[tuple[Array, Array]]

COSTS = (1 / 4, 256)  # the ends of the grid, for a row of average weight
WIDTHS = (1 / 16, 16)  # gamma times the median squared distance from the mean
RARE = 20  # rows of each class that a sample keeps
SEARCH_STEPS = 200  # for each row: a candidate that needs more is judged as it stands


def _grid(name: str, given: Any, ends: tuple[float, float], unit: float) -> Array:
    if not isinstance(given, Integral):
        values = [check_number(f"Each of {name}", x, above=0) for x in np.ravel(given).tolist()]
        if not values:
            raise ValueError(f"{name} must be a count or a list of numbers, not {given!r}.")
        return np.unique(values)
    count = check_number(name, given, at_least=1, integer=True)
    low, high = np.log2(ends)
    powers = np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])
    return unit * np.exp2(powers)


class SVCCV(KernelClassifier):
    """An `SVC` whose C and gamma have the best cross-validated accuracy on a grid.

    Among equally accurate candidates, the least held-out hinge loss wins. The winner is fitted to
    all rows, and this estimator then has the attributes and methods of that `SVC`.

    Args:
        Cs: The values to try, or how many to space evenly in logarithm from ¼ to 256.
        gammas: The values to try, or how many to space from 1/16 to 16 times the reciprocal of the
            rows' median squared distance from their mean.
        cv: A number of stratified folds, a scikit-learn splitter, or pairs of index arrays.
        max_rows: The search uses a stratified sample of about this many rows; None uses all.

    Attributes:
        C_, gamma_, best_params_: The winner. `SVC(**best_params_)` is the same model.
        Cs_, gammas_: The grid, in increasing order.
        scores_: Held-out accuracy under the sample and class weights, by gamma, C and fold.
        best_score_: The winner's mean score, which flatters it a little because it won.
    """

    def __init__(
        self,
        *,
        Cs: Any = 6,
        gammas: Any = 5,
        cv: Any = 5,
        max_rows: int | None = 4000,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int = -1,
        multi_class: str = "ovo",
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.max_rows = max_rows
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @certified_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search the grid, and fit the winner to all rows."""
        self._check_parameters()
        X, given = self._training_data(X, sample_weight, fitting=True)
        labels, weights = self._learn_classes(y, given)
        self.Cs_ = _grid("Cs", self.Cs, COSTS, self._cost_unit(given))
        self.gammas_ = self._gamma_grid(X, given)

        rows = self._sample(labels, weights)
        sample = X if len(rows) == len(labels) else X[rows]
        sample = sample[:, rows] if self.kernel == "precomputed" else sample
        task = Task.classification(self._scheme(), labels[rows], weights[rows])
        folds = self._folds(X, y, rows, sample, task, weights[rows])
        self.scores_, losses = self._search(sample, task, weights[rows], folds)

        # With nothing held out, all tie, and the middle of the grid wins.
        means = self.scores_.mean(2) if folds else np.full(losses.shape[:2], np.nan)
        g, c = np.indices(means.shape).reshape(2, -1)
        off_centre = abs(g - g.mean()) + abs(c - c.mean())
        keys = off_centre, losses.sum(2).round(6), -np.nan_to_num(means).round(12)
        best = np.lexsort([key.ravel() for key in keys])[0]
        self.C_, self.gamma_ = float(self.Cs_[c[best]]), float(self.gammas_[g[best]])
        self.best_params_ = {"C": self.C_} | ({"gamma": self.gamma_} if self._has_gamma else {})
        self.best_score_ = float(means.flat[best])
        self._fit_classes(X, labels, weights)
        return self

    @staticmethod
    def _cost_unit(weights: Array) -> float:
        """1, unless the weights are so far from counts that the grid would miss every good C."""
        return 1000.0 ** -np.round(np.log(weights[weights > 0].mean()) / np.log(1000))

    def _gamma_grid(self, X: Any, weights: Array) -> Array:
        if not self._has_gamma:
            return np.array([np.nan])
        unit = self._choose_gamma("variance", X, weights)
        squares = scatter(X, weights)[1]
        if (apart := squares * unit > 1e-12).any():
            unit = 1 / np.quantile(
                squares[apart], 0.5, weights=weights[apart], method="inverted_cdf"
            )
        return _grid("gammas", self.gammas, WIDTHS, unit)

    def _sample(self, labels: Array, weights: Array) -> Array:
        """The rows for the search: the same share of each class, but never very few of one."""
        rows = np.flatnonzero(weights)
        if self.max_rows is None:
            return rows
        if len(rows) <= check_number("max_rows", self.max_rows, at_least=2, integer=True):
            return rows
        rows = rows[np.lexsort((self._generator().random_sample(len(rows)), labels[rows]))]
        counts = np.bincount(labels[rows])
        rank = np.arange(len(rows)) - (counts.cumsum() - counts).repeat(counts)
        wanted = np.maximum(counts * self.max_rows / len(rows), RARE)
        return np.sort(rows[rank < wanted.repeat(counts)])

    def _folds(self, X: Any, y: Any, rows: Array, sample: Any, task: Task, weights: Array) -> Folds:
        """Training and held-out rows, as places in the sample."""
        if isinstance(self.cv, Integral):
            count = check_number("cv", self.cv, at_least=2, integer=True)
            return self._deal(sample, task.labels, weights, count)
        place, folds = np.full(X.shape[0], -1), []
        place[rows] = np.arange(len(rows))
        for split in sklearn.model_selection.check_cv(self.cv, y, classifier=True).split(X, y):
            training, held = (place[part][place[part] >= 0] for part in split)
            if len(missing := np.setdiff1d(task.labels, task.labels[training])):
                name = self.classes_.tolist()[missing[0]]
                raise ValueError(f"A fold of cv has no training rows of the class {name!r}.")
            folds += [(training, held)] * bool(len(held))
        return folds

    def _search(self, X: Any, task: Task, weights: Array, folds: Folds) -> Array:
        """Held-out accuracy and hinge loss, each by gamma, C and fold."""

        def judge(held: Array, part: slice, values: Array) -> Array:
            labels = task.labels[held[part]]
            margins = task.scheme.sign[labels].T * task.own(held[part], values)
            right = self._winners(task.scheme, values) == labels
            return np.column_stack([right, np.maximum(1 - margins, 0).mean(0)])

        def run(space: Space, effort: Effort, fold: tuple[Array, Array]) -> list[Array]:
            training, held = fold
            share, points = weights[held] / weights[held].sum(), space.X[held]
            machines = cost_path(space, task.on(training), self.Cs_.tolist(), effort)
            return [share @ machine.apply(points, partial(judge, held)) for machine in machines]

        found = np.empty((len(self.gammas_), len(folds), len(self.Cs_), 2))
        with self._effort(task) as effort:
            most = SEARCH_STEPS * max(1000, int(task.duals.sizes.max()))
            effort = effort._replace(max_steps=min(effort.max_steps, most))
            for g, gamma in enumerate(self.gammas_ if folds else []):
                progress.report(f"trying gamma {g + 1} of {len(self.gammas_)}")
                space = Space(self._kernel(gamma), X).shared(task, effort.cache_bytes)
                found[g] = parallel_map(partial(run, space, effort), folds)
        return found.transpose(3, 0, 2, 1).copy()
