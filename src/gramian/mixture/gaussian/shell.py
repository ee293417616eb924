"""What the two Gaussian estimators share: starts, the floor, stored parameters and imputation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from gramian.core.arrays import Array
from gramian.core.blocks import for_rows
from gramian.core.parts import Part, Parts
from gramian.estimator import check_choice, check_number
from gramian.mixture.attributes import check_shaped, refuse_infinity
from gramian.mixture.base import MixtureEstimator
from gramian.mixture.em import MixtureFit, fit_mixture, has_settled
from gramian.mixture.gaussian.collapse import grid_steps, slid
from gramian.mixture.gaussian.covariances import FAMILIES, Full
from gramian.mixture.gaussian.floor import OF_COLUMN, better_floor, leans_on_floor
from gramian.mixture.gaussian.gaussians import Gaussians, Restraint
from gramian.mixture.gaussian.starts import starting_mixtures
from gramian.mixture.gaussian.variational import Posterior
from gramian.mixture.groups import METHODS
from gramian.mixture.pilot import pilot
from gramian.mixture.sample import Sample

Family = TypeVar("Family", Gaussians, Posterior)

FLOOR_ROUNDS = 3  # the most times that the default floor is changed


class GaussianShell(MixtureEstimator[Family]):
    covariance_type: str
    reg_covar: float | str
    init_params: str
    _described_by: tuple[str, ...] = (
        *("covariance_type", "weights_", "means_", "covariances_"),
        *("reg_covar_", "grid_steps_", "least_deviations_"),
    )

    def _family(self) -> type[Gaussians]:
        return FAMILIES[check_choice("covariance_type", self.covariance_type, FAMILIES)]

    def _inverse(self, name: str, array: Array, d: int) -> Array:
        try:
            return self._family().inverse(self._family().from_public(array, d))
        except np.linalg.LinAlgError as error:
            raise ValueError(f"{name} must be symmetric, positive definite.") from error

    @property
    def _automatic(self) -> bool:
        return isinstance(self.reg_covar, str) and self.reg_covar == "auto"

    def _fit_parts(self, parts: Parts) -> Self:
        try:
            return super()._fit_parts(parts)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                "A component has collapsed, leaving a covariance that is not positive definite. "
                "Use reg_covar='auto' or a larger value, or fewer components."
            ) from error

    def _require_usable(self, sample: Sample) -> None:
        if not sample.seen.all():
            j = int(sample.seen.argmin())
            name = repr(self.feature_names_in_[j]) if hasattr(self, "feature_names_in_") else j
            raise ValueError(f"Column {name} of X has no values: every cell is missing.")
        if sample.n_given == 1:
            raise ValueError("A variance cannot be estimated from 1 sample.")

    def _pilot(self, sample: Sample, n_components: int) -> Part:
        """The rows to start from, with enough of them to show each component's shape."""
        self._require_usable(sample)
        shapes = 4 * n_components * sample.n_columns if self._family() is Full else 0
        return pilot(sample, n_components, shapes)

    def _restraint(self, sample: Sample, rows: Part | None = None) -> Restraint:
        """An automatic floor is left at zero, to be chosen with the start."""
        if self._automatic:
            steps = grid_steps(rows or self._pilot(sample, self.n_components), sample.variances)
            least = None if steps is None or self.n_components == 1 else steps / 2
            return Restraint(np.zeros(sample.n_columns), steps, least)
        floor = check_number("reg_covar", self.reg_covar, at_least=0)
        return Restraint(np.full(sample.n_columns, floor))

    def _drawn_starts(
        self, sample: Sample, rows: Part, n_components: int, means: Array | None = None
    ) -> Iterator[Gaussians]:
        return starting_mixtures(
            self._family(),
            sample,
            rows,
            n_components,
            self._restraint(sample, rows),
            self._automatic,
            check_choice("init_params", self.init_params, METHODS),
            check_random_state(self.random_state),
            means,
        )

    def _climb(
        self, start: Family, sample: Sample, tol: float, max_iter: int
    ) -> tuple[MixtureFit[Family], float]:
        found = self._settled(start, sample, tol, max_iter)
        return found, found.history[-1]

    def _settled(
        self,
        start: Family,
        sample: Sample,
        tol: float,
        max_iter: int,
        abandon: Callable[[Family], bool] | None = None,
    ) -> MixtureFit[Family]:
        """The fit from `start`, under a floor that is changed until it widens nothing."""

        def climb(start: Family, n_steps: int) -> MixtureFit[Family]:
            try:
                return fit_mixture(start, sample, tol, n_steps, abandon)
            except np.linalg.LinAlgError:  # a component has outgrown a lowered floor
                if not self._automatic:
                    raise
                start = start.with_restraint(floor=OF_COLUMN * sample.variances)
                return fit_mixture(start, sample, tol, n_steps, abandon)

        found = climb(start, max_iter)
        for _ in range(FLOOR_ROUNDS if self._automatic else 0):
            floor = better_floor(found.mixture.expected, sample.has_gaps)
            if floor is None or not has_settled(found.certificate):
                break
            left = max_iter + 1 - len(found.history)
            later = climb(found.mixture.with_restraint(floor=floor), left)
            # Missing cells carry a part of the floor forward, so that a null direction seems to
            # have a variance of its own. That follows a lower floor down, and may never settle.
            followed = sample.has_gaps and leans_on_floor(later.mixture.expected).any()
            if followed and found.certificate.ok and not later.certificate.ok:
                break
            found = found.then(later)
        return found

    def _finished(
        self, found: MixtureFit[Family], sample: Sample, tol: float, max_iter: int
    ) -> MixtureFit[Family]:
        """Lift the least width of half a grid step, under which the groups were found.

        A component that would then collapse keeps it. Any less would let a rare flag outweigh the
        groups.
        """
        start = found.mixture.expected
        steps = start.restraint.steps
        if steps is None or not found.certificate.ok or np.any(start.least_deviations < steps / 2):
            return found
        if np.array_equal(start.widened(0.505 * steps).covariances, start.covariances):
            return replace(found, mixture=found.mixture.with_restraint(least=None))
        held, left = np.zeros(len(start.weights), bool), max_iter + 1 - len(found.history)

        def sliding(mixture: Family) -> Array:
            return slid(start, mixture.expected) & ~held

        while not held.all():
            loose = found.mixture.with_restraint(least=np.outer(held, steps / 2))
            later = self._settled(loose, sample, tol, left, lambda now: bool(sliding(now).any()))
            if not (lost := sliding(later.mixture)).any():
                return found.then(later)
            held = held | lost
        return found

    def _store_gaussians(self, mixture: Gaussians) -> None:
        covariances, precisions, factors = (
            mixture.to_public(array).copy()
            for array in (mixture.covariances, mixture.precisions, mixture.factors)
        )
        self.means_, self.covariances_ = mixture.means.copy(), covariances
        self.precisions_, self.precisions_cholesky_ = precisions, factors
        self.reg_covar_, steps = mixture.floor.copy(), mixture.restraint.steps
        self.grid_steps_ = np.zeros_like(mixture.floor) if steps is None else steps.copy()
        self.least_deviations_ = mixture.least_deviations

    def _stored_gaussians(self, weights: Array) -> Gaussians:
        family, count, d = self._family(), len(weights), self.n_features_in_
        covariances = check_shaped("covariances_", self.covariances_, family.public_shape(count, d))
        steps = check_shaped("grid_steps_", self.grid_steps_, (d,))
        floor = check_shaped("reg_covar_", self.reg_covar_, (d,))
        least = check_shaped("least_deviations_", self.least_deviations_, (count, d))
        return family(
            weights,
            check_shaped("means_", self.means_, (count, d)),
            family.from_public(covariances, d),
            Restraint(floor, steps if steps.any() else None, least),
        )

    def _draw(self, counts: Array, rng: np.random.RandomState) -> Array:
        return self._mixture().expected.draw(counts, rng)

    def impute(self, X: Any, return_std: bool = False) -> Any:
        """X with each NaN replaced by its mean, given the rest of its row.

        With `return_std`, also each cell's standard deviation: zero where the cell was present.
        To predict some columns from the others, pass them as NaN.
        """
        X = self._rows(X)
        mixture, filled = self._mixture().expected, np.array(X, np.float64, order="C")
        solver, deviations = mixture.gap_solver, np.zeros(X.shape) if return_std else None

        def fill(rows: slice) -> None:
            refuse_infinity(X[rows], rows.start)
            solver.impute(X, rows, filled, deviations)

        for_rows(fill, len(X), 3 * mixture.row_cost)
        return (filled, deviations) if return_std else filled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
