"""Ridge at many penalties from one factorisation, and the choice among them.

The mathematics is in `least_squares.spectrum` and `least_squares.leave_one_out`.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sklearn  # its slower parts load on first use
from sklearn.base import BaseEstimator, RegressorMixin

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.parts import Part, Parts
from gramian.core.products import project
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.regression.least_squares import Problem
from gramian.regression.least_squares.estimators import LeastSquares, Ridge
from gramian.regression.least_squares.leave_one_out import Residuals
from gramian.regression.least_squares.reduced import pose
from gramian.regression.least_squares.rotated import well_conditioned
from gramian.regression.least_squares.spectral import spectrum_of
from gramian.regression.least_squares.spectrum import Spectrum
from gramian.regression.least_squares.stand_in import folds_in_parts, stand_in


class GridEdgeWarning(UserWarning):
    """The best value of a user's grid is its first or last, so a better one may lie beyond."""


def _grid(alphas: Any, spectrum: Spectrum, **bound: Any) -> Array:
    if alphas is None:
        return spectrum.grid()
    if not np.size(alphas):
        raise ValueError("alphas must hold at least one penalty.")
    return np.array([check_number("each alpha", a, **bound) for a in np.ravel(alphas).tolist()])


def _spectrum(problem: Problem, alphas: Any) -> Spectrum:
    return spectrum_of(problem, penalised=alphas is None or 0 not in np.ravel(alphas).tolist())


@dataclass(frozen=True, eq=False)
class RidgePath:
    """Ridge fits, with a row of each array for each of `alphas`."""

    alphas: Array
    coef: Array
    intercept: Array
    degrees_of_freedom: Array


@serial_blas()
def ridge_path(
    X: Any, y: Any, alphas: Any = None, *, fit_intercept: bool = True, sample_weight: Any = None
) -> RidgePath:
    """`Ridge` at each of `alphas`, from one factorisation. By default they span X's spectrum."""
    shell = Ridge(fit_intercept=fit_intercept)
    problem, y_ndim = shell._pose(
        shell._check_rows(X, y, sample_weight, fitting=True, finite=False)
    )
    spectrum = _spectrum(problem, alphas)
    alphas = _grid(alphas, spectrum, at_least=0)
    coef, intercept = spectrum.path(alphas)
    if y_ndim == 1:
        coef, intercept = coef[:, 0], intercept[:, 0]
    return RidgePath(alphas, coef, intercept, spectrum.kept(alphas).sum(axis=0))


class _Predicted(RegressorMixin, BaseEstimator):
    """Hands a scorer predictions that are already made."""

    def predict(self, X: Array) -> Array:
        return X


class RidgeCV(LeastSquares):
    """Ridge regression, with the penalty chosen by exact leave-one-out or by folds.

    Args:
        alphas: The penalties to try. The default spans the spectrum of X.
        scoring: A scorer or its name. The default is squared error for leave-one-out, and R² for
            folds.
        cv: None for leave-one-out, or a number of folds, a splitter or a list of splits.
        store_cv_results: Whether to keep `cv_results_`, with leave-one-out.
        alpha_per_target: Whether each target chooses for itself.
        gcv_mode: Accepted for scikit-learn's sake: the route follows the data.

    Attributes:
        alpha_, best_score_: The choice, and its score.
        alphas_, scores_: The penalties tried, and the score of each.
        at_edge_: Whether the choice is an end of the user's grid, which also warns.
        cv_results_: For each row and penalty, the squared error left out or, with `scoring`, the
            prediction.
    """

    positive = False

    def __init__(
        self,
        alphas: Any = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def _alphas(self, n_targets: int) -> Array:
        return np.full(n_targets, self.alpha_)

    def _scores(self, predictions: Array, Y: Array, weights: Array | None) -> Array:
        """By `scoring`, from rows × penalties × targets. Targets that share a choice are one."""
        scorer = sklearn.metrics.get_scorer(self.scoring)
        given = {} if weights is None else {"sample_weight": weights}
        apart = self.alpha_per_target or Y.shape[1] == 1
        by_penalty = predictions.swapaxes(0, 1)
        return np.array(
            [
                [scorer(_Predicted(), p[:, t], Y[:, t], **given) for p in by_penalty]
                for t in (range(Y.shape[1]) if apart else [slice(None)])
            ]
        )

    def _leave_one_out(self, spectrum: Spectrum, rows: Parts) -> Array:
        if spectrum.problem.tally.observations < 2:
            raise ValueError("Leave-one-out needs at least 2 rows, and there is only 1 sample.")
        spectrum, rows = well_conditioned(spectrum, rows)
        residuals = Residuals(spectrum, self.alphas_)
        if not isinstance(rows, Part) or (self.scoring is None and not self.store_cv_results):
            return -residuals.left_out_mean_squares(rows)
        errors = residuals.table(rows, leave_out=True)
        if self.scoring is None:
            results = errors**2 * (1 if rows.weights is None else rows.weights[:, None, None])
            scores = -results.sum(axis=0) / spectrum.problem.tally.observations
        else:
            Y = rows.y.reshape(errors.shape[:2])
            results = Y[:, :, None] - errors
            scores = self._scores(results.swapaxes(1, 2), Y, rows.weights)
        if self.store_cv_results:
            self.cv_results_ = results.reshape(*rows.y.shape, -1)
        return scores

    def _fold(self, train: Part, test: Part) -> Array:
        seen, held = self._pose(train)[0], pose(test, fit_intercept=True)[0]
        if not (seen.weight and held.weight):
            raise ValueError("A fold has no rows of positive weight: shuffle, or use fewer folds.")
        spectrum = _spectrum(seen, self.alphas)
        coef = spectrum.path(self.alphas_)[0]
        predictions = project(test.X, spectrum.mean, coef.reshape(-1, test.n_columns).T)
        predictions = predictions.reshape(-1, *coef.shape[:2]) + seen.y_mean
        if self.scoring is not None:
            return self._scores(predictions, held.Y, test.weights)
        left = np.average((predictions - held.Y[:, None]) ** 2, axis=0, weights=test.weights)
        whole = held.y_spread**2 / held.weight  # R², with scikit-learn's rule for a constant y
        return np.where(whole > 0, 1 - left / np.where(whole > 0, whole, 1), left == 0).T

    def _folds(self, rows: Parts, groups: Any) -> Array:
        if self.store_cv_results:
            raise ValueError("store_cv_results needs leave-one-out: set cv=None.")
        if isinstance(rows, Part):
            splits = sklearn.model_selection.check_cv(self.cv).split(rows.X, rows.y, groups)
        else:
            found = stand_in(rows, self.fit_intercept, folds_in_parts(self.cv))
            rows, splits = found.rows, found.splits
        return np.mean([self._fold(rows[train], rows[test]) for train, test in splits], axis=0)

    def _choose(self, scores: Array) -> None:
        apart = self.alpha_per_target and len(scores) > 1
        self.scores_ = scores if apart else scores.sum(axis=0) / len(scores)
        best = np.fmax(self.scores_, -np.inf).argmax(axis=-1)  # NaN is the worst
        self.alpha_, self.best_score_ = self.alphas_[best], np.fmax.reduce(self.scores_, axis=-1)
        self.at_edge_ = False
        if self.alphas is not None and (low := self.alphas_.min()) < (high := self.alphas_.max()):
            self.at_edge_ = bool(np.any((self.alpha_ == high) | (self.alpha_ == low) & (low > 0)))
        if self.at_edge_:
            warnings.warn(
                f"alpha_ = {self.alpha_} is at the edge of alphas, so a better one may lie beyond. "
                "Widen the grid, or leave alphas=None to span the data's spectrum.",
                GridEdgeWarning,
                stacklevel=4,
            )

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` goes to the splitter `cv`."""
        check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        rows = self._check_rows(X, y, sample_weight, fitting=True, finite=False)
        if (self.scoring or self.store_cv_results) and not isinstance(rows, Part):
            raise ValueError("scoring and store_cv_results need all rows in memory.")
        problem, y_ndim = self._pose(rows)
        spectrum = _spectrum(problem, self.alphas)
        if self.cv is None:
            self.alphas_ = _grid(self.alphas, spectrum, above=0)
            self._choose(self._leave_one_out(spectrum, rows))
        else:
            self.alphas_ = _grid(self.alphas, spectrum, at_least=0)
            self._choose(self._folds(rows, groups))
        self._solve(spectrum.problem, flat=problem.Y.shape[1] == 1, spectrum=spectrum)
        if y_ndim == 2 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self
