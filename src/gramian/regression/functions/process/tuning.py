"""Maximise the marginal likelihood within bounds, by Newton steps in a trust region."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.threads import parallel_map
from gramian.kernels import Kernel
from gramian.regression.functions.process.likelihood import Likelihood, Observations, Slope

GOAL, TOLERANCE = 1e-6, 1e-2  # in log-likelihood
MAX_STEPS = 200
LONGEST_STEP = 3.0  # in the logarithm of a hyperparameter
NEAR = 3.0  # likewise
SIDE_BY_SIDE = (200, 2500)  # rows between which one factor leaves threads idle, and starts use them
ADVICE = "The likelihood is still rising. Fit again from `kernel_`, or use a simpler kernel."
NOT_DEFINITE = (
    "The kernel's matrix is not positive definite on these rows: add noise, or raise alpha."
)


def _best_step(g: Array, H: Array, low: Array, high: Array) -> tuple[Array, float]:
    """The step d within bounds that maximises gᵀd − ½dᵀHd, and that gain."""
    units = np.sqrt(np.abs(H.diagonal()) + GOAL / 10)
    values, vectors = np.linalg.eigh((H + GOAL / 10 * np.eye(len(g))) / np.outer(units, units))
    roots = np.sqrt(np.maximum(values, 1e-12))
    target = g / units @ vectors / roots
    step = vectors @ (target / roots) / units
    if (step < low).any() or (step > high).any():
        box = low * units, np.maximum(high, low + 1e-12) * units
        step = lsq_linear(roots[:, None] * vectors.T, target, box, "bvls", tol=1e-15).x / units
    return step, float(g @ step - step @ H @ step / 2)


@dataclass(frozen=True, eq=False)
class Guess:
    theta: Array
    value: float


@dataclass(frozen=True, eq=False)
class Peak(Guess):
    certificate: Certificate


@dataclass(frozen=True, eq=False)
class Search:
    """Over the `theta` of a kernel, each between the two columns of `bounds`."""

    kernel: Kernel
    data: Observations
    bounds: Array

    def at(self, theta: Array) -> Likelihood | None:
        try:
            with np.errstate(all="ignore"):
                found = Likelihood(self.kernel.with_theta(theta), self.data)
        except np.linalg.LinAlgError:
            return None
        return found if math.isfinite(found.value) else None

    def ranked(self, starts: Sequence[Array]) -> list[Guess]:
        """The starts, moved within bounds, with the likeliest first."""

        def judge(start: Array) -> Guess:
            found = self.at(theta := np.clip(start, *self.bounds.T))
            return Guess(theta, found.value if found else -math.inf)

        side_by_side = SIDE_BY_SIDE[0] < len(self.data) < SIDE_BY_SIDE[1]
        judged = parallel_map(judge, starts) if side_by_side else map(judge, starts)
        return sorted(judged, key=lambda guess: -guess.value)

    def _box(self, theta: Array, radius: float) -> tuple[Array, Array]:
        low, high = np.clip(self.bounds.T - theta, -radius, radius)
        return np.minimum(low, 0), np.maximum(high, 0)

    def certify(self, theta: Array, slope: Slope) -> Certificate:
        """What is left to gain within a factor e of each hyperparameter, by the quadratic model."""
        gain = math.inf
        if np.isfinite(slope.information).all() and np.isfinite(slope.gradient).all():
            gain = max(0.0, _best_step(slope.gradient, slope.information, *self._box(theta, 1))[1])
        tolerance = max(TOLERANCE, 4 * slope.rounding)
        return Certificate("estimated log-likelihood still to gain", gain, tolerance, ADVICE)

    def climb(self, theta: Array, known: Sequence[Peak] = ()) -> Peak | None:
        """The nearest maximum; None if there is no start, or the way leads to a `known` one."""
        if (here := self.at(theta)) is None:
            return None
        value, slope, radius = here.value, here.slope, 2.0
        certificate = self.certify(theta, slope)
        secant = None
        for _ in range(MAX_STEPS):
            if not max(GOAL, slope.rounding) < certificate.value < math.inf or radius < 1e-9:
                break
            progress.report(f"log-likelihood {value:.6g}")
            H = _curvature(slope, secant)
            step, promised = _best_step(slope.gradient, H, *self._box(theta, radius))
            if promised < GOAL / 10 and certificate.ok:
                break
            if any(_same_peak(theta + step, value + promised, H, peak) for peak in known):
                return None
            here = None  # one factor in memory at a time
            here = self.at(np.clip(theta + step, *self.bounds.T))
            gained, length = here.value - value if here else -math.inf, np.abs(step).max()
            if not gained > promised / 4:
                radius = length / (2 if gained > 0 else 4)
            elif gained > promised / 2:
                radius = min(max(radius, 2 * length), LONGEST_STEP)
            if here and gained > 0:
                secant = step, slope.gradient - here.slope.gradient
                theta, value, slope = np.clip(theta + step, *self.bounds.T), here.value, here.slope
                certificate = self.certify(theta, slope)
        return Peak(theta, value, certificate)

    def highest(self, starts: Sequence[Array], spare: Guess | None = None) -> Peak:
        """The `spare` start is passed over if the first is near it, and a peak well above it."""
        peaks: list[Peak] = []
        for start in starts:
            if peak := self.climb(np.clip(start, *self.bounds.T), peaks):
                peaks.append(peak)
        if spare is not None:
            near = peaks and np.abs(starts[0] - spare.theta).max() < NEAR
            passed = near and max(peak.value for peak in peaks) > spare.value + 3
            if not passed and (peak := self.climb(spare.theta, peaks)):
                peaks.append(peak)
        if not peaks:
            raise np.linalg.LinAlgError(NOT_DEFINITE)
        return max(peaks, key=lambda peak: peak.value)


def _curvature(slope: Slope, secant: tuple[Array, Array] | None) -> Array:
    """The information, and two corrections for what it leaves out where the data say little.

    Taking logarithms adds curvature of the gradient's size. The rest is learned from the last
    step, by a BFGS update that Powell's damping keeps positive. Older steps only mislead.
    """
    H = slope.information + np.diag(np.abs(slope.gradient) / 2)
    if secant:
        step, change = secant
        image = H @ step
        if (expected := step @ image) > 0:
            if (seen := step @ change) < 0.2 * expected:
                change = image + 0.8 * expected / (expected - seen) * (change - image)
            H = H - np.outer(image, image) / expected + np.outer(change, change) / (step @ change)
    return H


def _same_peak(theta: Array, value: float, H: Array, peak: Peak) -> bool:
    """Whether a point is within about a standard error of the peak, and promises no more."""
    gap = theta - peak.theta
    return bool(gap @ H @ gap < 1 and np.abs(gap).max() < 0.5 and value < peak.value + 0.1)
