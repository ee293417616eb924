"""The PCA estimator."""

from typing import Any

import numpy as np

from gramian.core.arrays import Array
from gramian.decomposition.axes.reading import Sample
from gramian.decomposition.estimators.base import NORMALIZERS, seed_of
from gramian.decomposition.estimators.principal import PrincipalModel
from gramian.decomposition.latent.gaussian import reciprocal
from gramian.estimator import check_choice, check_number

SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(PrincipalModel):
    """Principal component analysis: the orthogonal axes along which the rows vary most.

    X may be sparse, or have NaN for missing cells.

    Args:
        n_components: A number of axes; a share between 0 and 1 of the variance to exceed; "mle" for
            Minka's choice; or None for min(rows, columns).
        copy: Has no effect: X is never changed.
        whiten: Scale the scores to unit variance. Those on an axis of no variance are 0.
        svd_solver: "full" and "covariance_eigh" rule out the iterative route. Otherwise the route
            follows from the shape and the conditioning, and all give the same answer.
        tol, iterated_power, n_oversamples, power_iteration_normalizer: Have no effect: iteration
            goes on until the certificate holds.
        random_state: Seeds the start of the iterative route. None is a fixed seed.

    Attributes:
        components_: The axes, as rows. The largest loading of each is positive.
        explained_variance_, explained_variance_ratio_, singular_values_: One value for each axis.
        noise_variance_: The mean of the variances left out.
        mean_, n_components_, n_samples_: The centre, and the numbers of axes and rows.
        solver_: The route taken: "covariance", "gram", "lanczos", "svd" or, with NaN, "em".
        n_iter_: The passes that EM made; 1 for a complete table.
        certificate_: Eigen-residuals, each relative to its own variance, and loss of orthogonality.
    """

    _ddof = 1

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _seed(self) -> int | None:
        check_choice("copy", self.copy, (True, False))
        check_choice("whiten", self.whiten, (True, False))
        check_choice("svd_solver", self.svd_solver, SOLVERS)
        check_number("tol", self.tol, at_least=0)
        if self.iterated_power != "auto":
            check_number("iterated_power", self.iterated_power, at_least=0, integer=True)
        check_number("n_oversamples", self.n_oversamples, at_least=1, integer=True)
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, NORMALIZERS)
        seed = seed_of(self.random_state)
        return None if self.svd_solver in ("full", "covariance_eigh") else seed

    def _directions_left(self, sample: Sample, n_columns: int, count: int) -> int:
        return max(sample.most_axes(n_columns) - count, 1)

    def _score_scales(self, variances: Array) -> tuple[Array, Array] | None:
        return (reciprocal(np.sqrt(variances)), np.sqrt(variances)) if self.whiten else None
