"""Lasso and ElasticNet."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin

from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.parts import Part
from gramian.estimator import certified_fit, check_choice, check_number
from gramian.estimator.linear import SPARSE
from gramian.regression.lasso.design import Design
from gramian.regression.lasso.parameters import check_effort, check_penalty
from gramian.regression.lasso.problem import Penalty
from gramian.regression.lasso.proof import check
from gramian.regression.lasso.solve import Regression
from gramian.regression.least_squares.stand_in import StandIn, folds_in_parts, stand_in
from gramian.regression.linear_model import LinearModel


def worst(certificates: list[Certificate]) -> Certificate:
    return certificates[int(np.argmax([certificate.value for certificate in certificates]))]


class SparseModel(LinearModel):
    """What the elastic net shares with its cross-validated form."""

    _sparse_format: Any = SPARSE
    fit_intercept: bool
    positive: bool
    penalty_weights: Any

    @abstractmethod
    def _strength(self) -> tuple[float, Any]:
        """The alpha and the l1_ratio that `coef_` is for."""

    @staticmethod
    def path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
        """`enet_path`. As in scikit-learn, it does not read the estimator's own parameters."""
        from gramian.regression.lasso.paths import enet_path  # which checks its input through here

        return enet_path(X, y, **options)

    def _penalty(self, l1_ratio: Any) -> Penalty:
        return check_penalty(self.penalty_weights, self.n_features_in_, l1_ratio, self.positive)

    def _centre(self) -> bool:
        return bool(check_choice("fit_intercept", self.fit_intercept, (False, True)))

    def _table(
        self, X: Any, y: Any, sample_weight: Any, *, fitting: bool, cv: Any = None
    ) -> tuple[Any, Array, Array | None, StandIn | None]:
        """X, y and the weights: those given or, for rows that come in parts, stand-ins."""
        rows = self._check_rows(X, y, sample_weight, fitting=fitting, finite=False)
        if isinstance(rows, Part):
            return rows.X, rows.y, rows.weights, None
        found = stand_in(rows, self._centre(), 1 if cv is None else folds_in_parts(cv))
        return found.rows.X, found.rows.y, found.rows.weights, found

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """The duality gap and the KKT violation of `coef_` and `intercept_` on these data."""
        X, y, weights, shifted = self._table(X, y, sample_weight, fitting=False)
        coefs = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        if coefs.shape != (y[0].size, X.shape[1]):
            raise ValueError(
                f"coef_ has shape {np.shape(self.coef_)}, but the data have {y[0].size} "
                f"target(s) and {X.shape[1]} column(s)."
            )
        alpha, l1_ratio = self._strength()
        intercepts, penalty = np.broadcast_to(self.intercept_, len(coefs)), self._penalty(l1_ratio)
        if shifted:
            intercepts = shifted.own_intercept(coefs, intercepts)
        fits = zip(y.reshape(len(y), -1).T, coefs, intercepts, strict=True)
        with serial_blas(), np.errstate(all="ignore"):
            designs = ((Design(X, t, weights, self._centre()), w, b) for t, w, b in fits)
            return worst([check(*fit, alpha, penalty) for fit in designs])


class ElasticNet(MultiOutputMixin, SparseModel):
    """Minimises ½·mean (y − x·w − b)² + alpha·Σⱼ pⱼ·(l1_ratio·|wⱼ| + ½(1 − l1_ratio)·wⱼ²).

    Args:
        alpha: The strength of the penalty.
        l1_ratio: The share of the penalty that is the lasso's.
        fit_intercept: Whether to fit b, which is not penalised, or hold it at 0.
        penalty_weights: p, one number for each column (default 1). A 0 leaves it unpenalised.
        positive: Whether to keep every coefficient at or above 0.
        max_iter: The most rounds, each of sweeps and a solve on the support, for one working set.
        warm_start: Whether to start from the last fit.
        precompute, copy_X, tol, random_state, selection: Accepted for scikit-learn's sake. X is
            never changed, and the answer is always finished to full precision.

    Attributes:
        coef_, intercept_: w and b, in float64.
        sparse_coef_: w as a sparse matrix.
        dual_gap_: A bound on how far the objective is from its minimum.
        n_iter_: The rounds taken.
        certificate_: The larger of the relative duality gap and the KKT violation.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Any = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_weights = penalty_weights

    def _strength(self) -> tuple[float, Any]:
        return check_number("alpha", self.alpha, at_least=0), self.l1_ratio

    @certified_fit
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True
    ) -> Self:
        X, y, weights, shifted = self._table(X, y, sample_weight, fitting=True)
        alpha, l1_ratio = self._strength()
        penalty, targets = self._penalty(l1_ratio), y.reshape(len(y), -1).T
        max_iter = check_effort(self.max_iter, self.tol, self.selection)
        last = np.atleast_2d(getattr(self, "coef_", []) if self.warm_start else [])
        warm = last.shape == (len(targets), X.shape[1]) and np.isfinite(last).all()
        paths = [
            Regression(X, target, weights, self._centre(), l1=penalty.strengths(alpha)[0]).solve(
                np.array([alpha]), penalty, max_iter, last[t] if warm else None
            )
            for t, target in enumerate(targets)
        ]

        def collect(values: list[Any]) -> Any:
            return values[0] if len(paths) == 1 else np.array(values)

        self.coef_ = collect([path.coefs[0] for path in paths])
        self.dual_gap_ = collect([path.evidence.gap[0] for path in paths])
        rounds = [int(path.n_iter[0]) for path in paths]
        self.n_iter_ = rounds[0] if len(paths) == 1 else rounds
        intercepts = np.array([path.intercepts[0] for path in paths]).reshape(y.shape[1:])[()]
        intercepts += shifted.intercept_gap(self.coef_) if shifted else 0.0
        self.intercept_ = intercepts if self.fit_intercept else 0.0
        self.certificate_ = worst([path.certificate for path in paths])
        return self

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimises ½·mean (y − x·w − b)² + alpha·Σⱼ pⱼ|wⱼ|: `ElasticNet` with l1_ratio=1."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_weights: Any = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            penalty_weights=penalty_weights,
        )
