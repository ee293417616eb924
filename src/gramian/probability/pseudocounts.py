"""The conjugate prior of any exponential family, normalised by quadrature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_numbers
from gramian.probability.conjugate import Conjugate
from gramian.probability.estimation import maximum_likelihood
from gramian.probability.families import ExponentialFamily
from gramian.probability.target import Bounds, Target

_REACH = 6.0  # sinh 6 ≈ 200 deviations
_POINTS = (65, 129, 257, 513, 1025)
_TOLERANCE = 1e-7  # between two grids; the finer one has about twice the digits


@dataclass(frozen=True, eq=False)
class PseudoCounts(Conjugate):
    """p(η) ∝ exp(η · total − count A(η)): as if `count` observations had statistics `total`.

    This serves the gamma and beta families, whose priors have no closed form. Evidence and
    predictives are integrals over η, for families of one or two parameters.
    """

    likelihood: ExponentialFamily
    total: Array
    count: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "total", as_numbers(self.total, "total", real=True).ravel())
        if len(self.total) != self.family.dim:
            raise ValueError(f"total must hold the {self.family.dim} statistics of {self.family}.")
        self._require_positive("count")

    @classmethod
    def as_if(cls, family: ExponentialFamily, imagined: ArrayLike) -> "PseudoCounts":
        """The belief of someone who has seen only these observations."""
        statistics = family.statistics(np.ravel(imagined))
        return cls(family, statistics.sum(axis=0), len(statistics))

    @property
    def family(self) -> ExponentialFamily:
        return self.likelihood

    @cached_property
    def mode(self) -> Array:
        """The η whose mean statistics are total / count."""
        bounds = self._bounds
        peak = maximum_likelihood(
            self._kernel, bounds.inside, lower=bounds.lower, upper=bounds.upper
        )
        if not peak.certificate.ok or not np.isfinite(peak.std_error).all():
            raise ValueError(
                f"The belief is improper: no member of {self.family} has the mean statistics "
                f"{self.total / self.count}. Pseudo-observations must differ from each other."
            )
        return peak.x

    def logpdf(self, eta: ArrayLike) -> Any:
        """The log density of the belief at η."""
        return self._kernel(self.family.parameters(eta)) - self._log_normalizer()

    def predictive_logpdf(self, x: ArrayLike) -> Any:
        """The log density or mass of the next observation, at each x."""
        points = self.family.observations(x)
        return np.reshape([self.log_evidence(point) for point in points.flat], points.shape)[()]

    @property
    def _bounds(self) -> Bounds:
        return Bounds(self.family.lower, self.family.upper, self.total.shape)

    def _kernel(self, eta: Any) -> Any:
        return eta @ self.total - self.count * self.family.log_normalizer(eta)

    def _updated(self, x: Array) -> Self:
        total = self.total + self.family.statistics(x).sum(axis=0)
        return replace(self, total=total, count=self.count + len(x))

    def _log_normalizer(self) -> float:
        return self._integral

    @cached_property
    @np.errstate(all="ignore")
    def _integral(self) -> float:
        """The trapezoid rule about the peak, stretched by sinh so that it reaches the tails."""
        dim, bounds = self.family.dim, self._bounds
        if dim > 2:
            raise ValueError(f"Quadrature covers two parameters, and {self.family} has {dim}.")
        near = Target(self._kernel, self.mode, bounds.lower, bounds.upper).approximation()
        previous = np.inf
        for n in _POINTS:
            line, step = np.linspace(-_REACH, _REACH, n, retstep=True)
            t = np.stack(np.meshgrid(*[line] * dim), axis=-1).reshape(-1, dim)
            u = near.mean + np.sinh(t) @ near.factor.T
            logs = self._kernel(bounds.constrain(u)) + bounds.log_jacobian(u)
            logs += np.log(step * np.cosh(t)).sum(axis=1)
            total = special.logsumexp(logs[np.isfinite(logs)])
            if abs(total - previous) <= _TOLERANCE + 1e-14 * abs(total):
                return float(total + np.linalg.slogdet(near.factor)[1])
            previous = total
        raise ValueError("The belief is too diffuse to integrate. Raise count.")
