"""The ProbabilisticPCA estimator."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.decomposition.axes.reading import Sample
from gramian.decomposition.estimators.base import seed_of
from gramian.decomposition.estimators.principal import PrincipalModel
from gramian.decomposition.latent.gaussian import reciprocal


class ProbabilisticPCA(PrincipalModel):
    """The maximum-likelihood fit of x = mean + Wᵀz + ε, with z ~ N(0, I) and ε ~ N(0, σ²I).

    Tipping and Bishop (1999). `transform` gives E[z | x], and `inverse_transform` gives E[x | z].

    Args:
        n_components: As for `PCA`, but None is the most that leave some noise.
        random_state: Seeds the start of the iterative route. None is a fixed seed.

    Attributes:
        loadings_: W, whose rows are `components_` times √(variance − σ²).
        noise_variance_: σ², the mean variance of all the other directions.
        explained_variance_: With the divisor N. The other attributes are those of `PCA`.
    """

    _ddof = 0

    def __init__(
        self, n_components: int | float | str | None = None, *, random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def _all(self, sample: Sample, n_columns: int) -> int:
        return max(min(super()._all(sample, n_columns + 2) - 2, n_columns - 1), 1)

    def _score_scales(self, variances: Array) -> tuple[Array, Array]:
        lengths = np.sqrt(np.maximum(variances - self.noise_variance_, 0))
        return lengths * reciprocal(variances), lengths

    @property
    def loadings_(self) -> Array:
        return self.components_ * self._score_scales(self.explained_variance_)[1][:, None]
