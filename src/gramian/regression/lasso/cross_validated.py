"""LassoCV and ElasticNetCV."""

from typing import Any, Self

import numpy as np
import sklearn  # its slower parts load on first use

from gramian.core.arrays import Array
from gramian.estimator import certified_fit
from gramian.regression.lasso.estimators import SparseModel, worst
from gramian.regression.lasso.folds import EPS_OF_GRID, Folds
from gramian.regression.lasso.parameters import check_alphas, check_effort
from gramian.regression.lasso.paths import lasso_path


def _splits(cv: Any, X: Any, y: Array, groups: Any) -> Any:
    if isinstance(cv, int) and 2 <= cv <= len(y) and groups is None:
        rows = np.arange(len(y))  # as KFold, whose import takes longer than most fits
        return [
            (np.r_[: test[0], test[-1] + 1 : len(y)], test) for test in np.array_split(rows, cv)
        ]
    return sklearn.model_selection.check_cv(cv).split(X, y, groups)


class ElasticNetCV(SparseModel):
    """`ElasticNet` with the alpha and the l1_ratio of least mean squared error on held-out rows.

    Args:
        l1_ratio: One value, or a list to choose from.
        alphas: A list, or how many to space in equal ratios from the least alpha that keeps all
            penalised columns out down to `eps` times that.
        eps: By default 0.001, or a power of that if a longer grid clearly lowers the error.
        cv: A number of folds (default 5), a splitter, or pairs of training and test rows.
        fit_intercept, penalty_weights, positive, max_iter: As for `ElasticNet`.
        precompute, copy_X, tol, verbose, n_jobs, random_state, selection: Accepted for
            scikit-learn's sake. Folds run on threads, which threadpoolctl limits.

    Attributes:
        alpha_, l1_ratio_: The choice.
        alphas_: The alphas tried, with a row for each l1_ratio if those have their own grids.
        mse_path_: The errors (l1_ratios × alphas × folds), without any axis of length 1.
        coef_, intercept_, dual_gap_, n_iter_: Those of the fit to all rows.
        certificate_: The worst of that fit and of every fit to a fold.
    """

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float | None = None,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Any = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_weights = penalty_weights

    def _strength(self) -> tuple[float, Any]:
        return self.alpha_, self.l1_ratio_

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose and fit. `groups` is passed to the splitter."""
        cv = 5 if self.cv is None else self.cv
        X, y, weights, shifted = self._table(X, y, sample_weight, fitting=True, cv=cv)
        penalties = [self._penalty(ratio) for ratio in np.ravel(self.l1_ratio).tolist()]
        if not penalties:
            raise ValueError("l1_ratio is empty.")
        max_iter = check_effort(self.max_iter, self.tol, self.selection)
        count, listed = check_alphas(self.alphas, EPS_OF_GRID if self.eps is None else self.eps)
        splits = shifted.splits if shifted else _splits(cv, X, y, groups)
        folds = Folds(X, y, weights, self._centre(), splits, count)
        if listed is not None:
            scores = folds.score([listed] * len(penalties), penalties, max_iter)
        elif self.eps is not None:
            grids = [folds.whole.grid(penalty, count, self.eps) for penalty in penalties]
            scores = folds.score(grids, penalties, max_iter)
        else:
            scores = folds.search(penalties, count, max_iter)
        grids, errors, certificates = scores
        ratio, place = divmod(int(scores.means.argmin()), len(grids[0]))
        path = folds.whole.solve(grids[ratio][place : place + 1], penalties[ratio], max_iter)

        self.alpha_: float = float(grids[ratio][place])
        self.l1_ratio_: float = penalties[ratio].l1_ratio
        self.alphas_ = np.array(grids) if listed is None and len(grids) > 1 else grids[0]
        self.mse_path_ = np.squeeze(errors)
        self.coef_, self.intercept_ = path.coefs[0], path.intercepts[0]
        self.intercept_ += shifted.intercept_gap(self.coef_) if shifted else 0.0
        self.dual_gap_, self.n_iter_ = path.evidence.gap[0], int(path.n_iter[0])
        self.certificate_ = worst([path.certificate, *certificates])
        return self


class LassoCV(ElasticNetCV):
    """`Lasso` with the alpha of least error on held-out rows: `ElasticNetCV` with l1_ratio=1."""

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float | None = None,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Any = None,
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            penalty_weights=penalty_weights,
        )
