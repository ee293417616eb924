"""The FactorAnalysis estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array

from gramian.core.arrays import EPS, Array
from gramian.core.blas import serial_blas
from gramian.core.certificate import Certificate
from gramian.core.errors import require_finite
from gramian.core.parts import Parts
from gramian.core.products import project
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.components import require_float64_variance
from gramian.decomposition.axes.conventions import fix_signs
from gramian.decomposition.axes.reading import Sample, summarise
from gramian.decomposition.estimators.base import GaussianDecomposition, coordinates
from gramian.decomposition.latent.factors import FLOOR, Profile, fit_factors, rotate
from gramian.decomposition.latent.gaussian import AxialGaussian
from gramian.decomposition.latent.posterior import LOG_2PI
from gramian.estimator import certified_fit, check_choice, check_number

ROTATIONS = {None: None, "varimax": 1.0, "quartimax": 0.0}


@dataclass(frozen=True, eq=False)
class _Correlations:
    """ZᵀZ is the correlation matrix of the `live` columns, which are those that vary."""

    Z: Array
    live: Array
    mean: Array
    deviations: Array
    weight: float

    @classmethod
    def of(cls, parts: Parts) -> Self:
        summary = summarise(parts)
        Sample.of_tally(summary.tally).require_spread()
        norms = np.hypot.reduce(summary.R, axis=0)
        if not (live := norms > 0).any():
            raise ValueError("Factor analysis needs a column that varies, but all are constant.")
        deviations = norms / summary.weight**0.5
        require_float64_variance(deviations.max())
        require_float64_variance(deviations[live].min())
        deviations[~live] = deviations[live].min()
        return cls(summary.R[:, live] / norms[live], live, summary.mean, deviations, summary.weight)


class FactorAnalysis(GaussianDecomposition):
    """The maximum-likelihood fit of x = mean + Wᵀz + ε, with z ~ N(0, I) and ε ~ N(0, diag(ψ)).

    Args:
        n_components: The number of factors; None for as many as there are columns.
        tol: The largest relative residual of the likelihood equations.
        max_iter: The most Newton steps.
        noise_variance_init: The starting ψ. By default, what principal components leave.
        rotation: None, "varimax" or "quartimax", of the loadings in the columns' own units.
        copy, svd_method, iterated_power, random_state: Have no effect.

    Attributes:
        components_: W. Factors that the data do not need are rows of zeros.
        noise_variance_: ψ, which is at least 10⁻⁸ of each column's variance.
        heywood_: Whether each column's ψ is at that floor.
        mean_, loglike_, n_iter_: The centre, the log-likelihood at each step, and their number.
        certificate_: Shows that the fit is stationary, not that it is the best of all.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-6,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.copy = copy
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.rotation = rotation
        self.random_state = random_state

    def _count(self, n_columns: int) -> int:
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_number("iterated_power", self.iterated_power, at_least=0, integer=True)
        check_choice("copy", self.copy, (True, False))
        check_choice("svd_method", self.svd_method, ("randomized", "lapack"))
        check_choice("rotation", self.rotation, ROTATIONS)
        if self.n_components is None:
            return n_columns
        count = check_number("n_components", self.n_components, at_least=0, integer=True)
        return min(count, n_columns)

    def _start(self, table: _Correlations) -> Array | None:
        if self.noise_variance_init is None:
            return None
        psi = check_array(self.noise_variance_init, ensure_2d=False, dtype=np.float64)
        if psi.shape != table.mean.shape or psi.min() <= 0:
            raise ValueError(f"noise_variance_init must be {len(table.mean)} positive numbers.")
        return np.minimum(psi / table.deviations**2, 1)[table.live]

    def _certificate(self, **errors: float) -> Certificate:
        worst = evidence.certificate(**errors).value
        measure = "relative residual of the likelihood equations"
        return Certificate(
            measure, worst, self.tol, "Raise max_iter, or fit fewer factors.", errors
        )

    @certified_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the factors. Whole-number weights act as repeated rows; `y` is ignored."""
        part = self._part(X, sample_weight, fitting=True)
        d, count = part.n_columns, self._count(part.n_columns)
        table = _Correlations.of(part)
        start = self._start(table)
        found, values = fit_factors(table.Z, start, count, self.tol / 2, self.max_iter)

        psi, W = np.full(d, FLOOR), np.zeros((count, d))
        psi[table.live] = found.psi
        used = W[: len(found.major)]
        used[:, table.live] = found.loadings * np.sqrt(found.psi)
        if (weight := ROTATIONS[self.rotation]) is not None:
            used[:] = rotate(used * table.deviations, weight) / table.deviations
        fix_signs(used)
        constant = d * LOG_2PI + 2 * np.log(table.deviations).sum() + np.log(psi[~table.live]).sum()
        self.mean_, self.components_ = table.mean, W * table.deviations
        self.noise_variance_, self.heywood_ = psi * table.deviations**2, (psi <= FLOOR) & table.live
        self.loglike_ = [float(-table.weight * (value + constant) / 2) for value in values]
        self.n_iter_ = len(values)
        self.certificate_ = self._certificate(noise_variance=found.residuals.max())
        return self

    def verify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
        """Check that ψ is stationary, and that W is a rotation of the best loadings for it."""
        part = self._part(X, sample_weight, fitting=False)
        with serial_blas(), np.errstate(all="ignore"):
            table = _Correlations.of(part)
            psi = self.noise_variance_ / table.deviations**2
            W = self.components_ / np.sqrt(self.noise_variance_)
            if not (np.isfinite(W).all() and np.isfinite(psi).all() and psi.min() > FLOOR / 2):
                return self._certificate(noise_variance=np.nan)
            found, best = Profile.of(table.Z, psi[table.live], len(W)), np.zeros(W.shape)
            best[: len(found.major), table.live] = found.loadings
            U, _, Vt = np.linalg.svd(best @ W.T)
            sizes = np.sqrt(1 + (best**2).sum(axis=1, keepdims=True))
            slack = 4 * EPS * np.abs(table.mean)
            return self._certificate(
                noise_variance=found.residuals.max(),
                loadings=evidence.relative(U @ Vt @ W - best, sizes),
                mean=evidence.relative(self.mean_ - table.mean, table.deviations, slack),
            )

    def _whitened(self) -> tuple[Array, Array, Array, Array]:
        """√ψ, and the singular value decomposition of W in those units."""
        scale = np.sqrt(self.noise_variance_)
        return scale, *np.linalg.svd(self.components_ / scale, full_matrices=False)

    def _gaussian(self) -> AxialGaussian:
        scale, _, lengths, V = self._whitened()
        return AxialGaussian(self.mean_, scale, V, 1 + lengths**2, 1.0)

    def transform(self, X: Any) -> Array:
        """The expected factors of each row, E[z | x]."""
        X = self._features(X)
        scale, U, lengths, V = self._whitened()
        gains = U * (lengths / (1 + lengths**2))
        T = coordinates(X, self.mean_, gains @ V / scale, np.sqrt(gains**2 @ (1 + lengths**2)))
        if not (T.size and np.isfinite(T[:, 0]).all()):
            require_finite(X)
        return T

    def inverse_transform(self, X: Any) -> Array:
        """The expected rows for the factors X."""
        T = self._given_scores(X)
        return (project(T, None, self.components_) + self.mean_).astype(T.dtype, copy=False)
