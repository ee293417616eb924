"""From the axes of a complete table to a model of it, and the check of such a model."""

from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.decomposition.axes import evidence
from gramian.decomposition.axes.centred import Centred
from gramian.decomposition.axes.counts import count_by_evidence
from gramian.decomposition.axes.reading import Sample
from gramian.decomposition.axes.routes import Wanted, principal_axes, remainder


@dataclass(frozen=True, eq=False)
class Components:
    """Orthonormal axes V through a mean, the variance along each, and the sum of all the `rest`."""

    mean: Array
    V: Array
    variances: Array
    rest: float

    @property
    def total(self) -> float:
        return float(self.variances.sum() + self.rest)

    @property
    def shares(self) -> Array:
        return self.variances / (self.total or 1)

    @property
    def noise(self) -> float:
        """The mean variance in the directions outside V."""
        return self.rest / max(len(self.mean) - len(self.V), 1)


@dataclass(frozen=True, eq=False)
class Fit:
    """Components, with `divisor` × variance = the squared singular value."""

    components: Components
    sample: Sample
    divisor: float
    route: str
    certificate: Certificate
    passes: int = 1


def require_float64_variance(spread: float) -> None:
    if spread and not 1e-150 < spread < 1e150:
        raise ValueError(
            f"X has a spread of about {spread:.0e}, whose square, the variance, is outside the "
            "range of float64. Change its units."
        )


def divisor(weight: float, sample: Sample, ddof: int) -> float:
    return weight * (1 - ddof / sample.size if sample.size > 1 else 1)


def fit_complete(
    data: Centred, sample: Sample, wanted: Wanted | str, seed: int | None, ddof: int
) -> Fit:
    """The leading components. If `wanted` is "mle", the evidence says how many."""
    most = sample.most_axes(len(data.norms))
    axes = principal_axes(data, most if isinstance(wanted, str) else wanted, seed)
    sigma, V = axes.sigma, axes.V
    if isinstance(wanted, str):
        count = count_by_evidence(sigma**2, sample.size)
        sigma, V = sigma[:count], V[:count].copy()
    weight = divisor(data.weight, sample, ddof)
    unit = data.unit / weight**0.5
    require_float64_variance(unit * data.total**0.5)
    rest = remainder(data, sigma, V) * unit * unit
    found = Components(data.location * data.unit, V, (sigma * unit) ** 2, rest)
    return Fit(found, sample, weight * sample.weight_unit, axes.route, axes.certificate)


def errors_of_complete(
    data: Centred, sample: Sample, stated: Components, ddof: int
) -> evidence.Errors:
    """How far `stated` is from the leading components of the data."""
    unit = data.unit / divisor(data.weight, sample, ddof) ** 0.5
    sigma, V = np.sqrt(stated.variances) / unit, stated.V
    errors = evidence.errors_on_data(data, sigma, V)
    spread, slack = data.norms / data.weight**0.5, 4 * EPS * np.abs(data.location)
    errors["mean"] = evidence.relative(stated.mean / data.unit - data.location, spread, slack)
    if evidence.certificate(**errors).ok:  # the rest means nothing for other axes
        errors |= evidence.omissions(data, sigma, V)
        rest, noise = remainder(data, sigma, V) ** 0.5, evidence.noise_outside(data, V)
        errors["noise_variance"] = evidence.relative(
            np.sqrt(stated.rest) / unit - rest, rest, noise
        )
    return errors
