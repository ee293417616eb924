"""The choice of a route, and the grid of alphas."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gramian.core.arrays import Array
from gramian.core.moments import Moments
from gramian.regression.lasso.problem import Path, Penalty
from gramian.regression.lasso.proof import proved
from gramian.regression.lasso.tall import Tall, joint_moments
from gramian.regression.lasso.wide import LARGEST_GRAM, Wide


def is_tall(X: Any, n_alphas: int) -> bool:
    """Whether the whole Gram matrix costs less than the passes of working sets would."""
    n, d = X.shape
    if issparse(X):
        return bool(d <= 200 or (n_alphas > 4 and d <= LARGEST_GRAM and d * d <= 2 * X.nnz))
    cheap = d <= min(250 + 20 * n_alphas, LARGEST_GRAM) or n * d * d <= 5e7
    return bool(d <= 200 or (d <= 2 * n and cheap))


class Regression:
    """One target on one table, ready to be solved for any penalty.

    `l1`, the strength on each column, may be given if there is to be just one fit.
    """

    def __init__(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        centre: bool,
        n_alphas: int = 1,
        joint: Moments | None = None,
        l1: Array | None = None,
    ) -> None:
        self._data = X, y, weights, centre
        n, d = X.shape
        if l1 is not None and not issparse(X) and d > 128 and n * d * d <= 4e8:
            # Either route may be several times quicker. A Gram matrix pays if most columns enter.
            tall = d <= 2 * n and np.mean(np.abs(self._wide.cross) > l1) > 0.4 + d / 1500
        else:
            tall = joint is None and is_tall(X, n_alphas)
        if tall:
            joint = joint_moments(*self._data)
        self.route = self._wide if joint is None else Tall(joint)

    @cached_property
    def _wide(self) -> Wide:
        return Wide(*self._data)

    def solve(
        self, alphas: Array, penalty: Penalty, max_iter: int, start: Array | None = None
    ) -> Path:
        if start is not None and penalty.positive:
            start = np.maximum(start, 0)
        path = self.route.solve(alphas, penalty, max_iter, start)
        if path.doubtful and isinstance(self.route, Tall):
            path = self._wide.solve(alphas, penalty, max_iter, path.coefs[0])
        if path.doubtful:
            path = proved(self._wide.design, path, alphas, penalty, max_iter)
        return path

    def grid(self, penalty: Penalty, count: int, eps: float) -> Array:
        """Alphas in equal ratios, from the least that keeps all penalised columns out."""
        if penalty.l1_ratio == 0:
            raise ValueError(
                "With l1_ratio=0 no alpha makes all coefficients 0, so there is no automatic "
                "grid. Pass a list of alphas, or use RidgeCV."
            )
        route, penalised = self.route, penalty.weights > 0
        pull, weights = route.cross, penalty.weights[penalised]
        bound = route.y_norm * (route.norms[penalised] / weights).max(initial=0.0)
        if not penalised.all():
            lasso = Penalty(penalty.weights, 1.0, penalty.positive)
            pull = self.solve(np.array([2 * bound]), lasso, 1000).pull
        top = (penalty.outward(pull)[penalised] / weights).max(initial=0.0) / penalty.l1_ratio
        if top == 0:
            return np.full(count, bound or np.finfo(float).resolution)
        return np.geomspace(top, top * eps, count)

    def telling_alpha(self, penalty: Penalty) -> float:
        """The alpha below which the column most correlated with y would enter, were it alone."""
        route = self.route
        live = (penalty.weights > 0) & (route.norms > 0)
        if not live.any():
            return 0.0
        pull = penalty.outward(route.cross)[live]
        best = (pull / route.norms[live]).argmax()
        return float(pull[best] / penalty.weights[live][best] / penalty.l1_ratio)
