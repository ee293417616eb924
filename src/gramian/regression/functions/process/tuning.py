"""Maximise the marginal likelihood within bounds, by Newton steps in a trust region."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.certificate import Certificate
from gramian.core.threads import parallel_map
from gramian.kernels import Kernel
from gramian.regression.functions.process.likelihood import Likelihood, Slope
from gramian.regression.functions.process.observations import Observations
from gramian.regression.functions.process.radial import likelihood_of
from gramian.regression.functions.process.steps import POWERS, Model, best_step

GOAL, TOLERANCE = 1e-6, 1e-2  # in log-likelihood
MAX_STEPS = 200
MOST_TRUST = 3.0
LONGEST_STEP = 5.0  # in the logarithm of a hyperparameter
NEAR = 3.0  # likewise
LEAP = 10.0  # times the trust: the step of a hyperparameter that seemed to have no effect
SAME_PEAK = 9.0  # squared standard errors
SIDE_BY_SIDE = (200, 2500)  # rows between which one factor leaves threads idle, and starts use them
OUTWARDS = np.array([[-1.0], [1.0]])
ADVICE = "The likelihood is still rising. Fit again from `kernel_`, or use a simpler kernel."
NOT_DEFINITE = (
    "The kernel's matrix is not positive definite on these rows: add noise, or raise alpha."
)


@dataclass(frozen=True, eq=False)
class Guess:
    """A start, with its likelihood if that is known."""

    theta: Array
    value: float = -math.inf
    found: Likelihood | None = None  # kept if it is small, for a climb to start with


@dataclass(frozen=True, eq=False)
class Peak:
    theta: Array
    value: float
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
                found = likelihood_of(self.kernel.with_theta(theta), self.data)
        except np.linalg.LinAlgError:
            return None
        return found if math.isfinite(found.value) else None

    def ranked(self, starts: Sequence[Array]) -> list[Guess]:
        """The starts, moved within bounds, with the likeliest first."""

        def judge(start: Array) -> Guess:
            found = self.at(theta := self._within(start))
            return Guess(theta, found.value if found else -math.inf, found if small else None)

        small = len(self.data) <= SIDE_BY_SIDE[0]
        side_by_side = not small and len(self.data) < SIDE_BY_SIDE[1]
        judged = parallel_map(judge, starts) if side_by_side else map(judge, starts)
        return sorted(judged, key=lambda guess: -guess.value)

    def _within(self, theta: Array) -> Array:
        return np.minimum(np.maximum(theta, self.bounds[:, 0]), self.bounds[:, 1])

    def _box(self, theta: Array, radius: float) -> Array:
        """The least and the greatest changes of theta, as rows."""
        return OUTWARDS * np.minimum(np.maximum(OUTWARDS * (self.bounds.T - theta), 0.0), radius)

    def certify(self, theta: Array, slope: Slope) -> Certificate:
        """What is left to gain within a factor e of each hyperparameter, by the quadratic model."""
        gain = math.inf
        if slope.finite:
            gain = max(0.0, best_step(slope.gradient, slope.information, *self._box(theta, 1))[1])
        tolerance = max(TOLERANCE, 4 * slope.rounding)
        return Certificate("estimated log-likelihood still to gain", gain, tolerance, ADVICE)

    def climb(self, start: Guess, known: Sequence[Peak] = ()) -> Peak | None:
        """The nearest maximum; None if there is no start, or the way leads to a `known` one."""
        theta = self._within(start.theta)
        if (here := start.found or self.at(theta)) is None:
            return None
        powers = np.array([POWERS.get(name, 1e-9) for name, _ in self.kernel.hyperparameters()])
        value, slope, trust, longest = here.value, here.slope, 1.0, LONGEST_STEP
        past: list[tuple[Array, Array]] = []
        for _ in range(MAX_STEPS):
            if not slope.finite or trust < 1e-9:
                break
            progress.report(f"log-likelihood {value:.6g}")
            model = Model(theta, slope, powers, past[-2:])  # older steps only mislead
            d, there, promised = model.step(self._box(theta, longest), trust)
            if promised < max(GOAL, slope.rounding) and (found := self.certify(theta, slope)):
                return Peak(theta, value, found)
            for peak in known:
                lower = max(value, value + promised - 0.1) < peak.value
                if lower and model.squared_distance(d, peak.theta) < SAME_PEAK:
                    return None
            here = None  # one factor in memory at a time
            here = self.at(there := self._within(there))
            gained = here.value - value if here else -math.inf
            length = np.abs(d / model.reach).max()
            if not gained > promised / 4:
                longest = np.abs(there - theta).max() / 2
                if longest < max(0.1, LEAP * length):  # or else that leap is to blame
                    trust = length / (2 if gained > 0 else 4)
            elif gained > promised / 2:
                trust = min(max(trust, 2 * length), MOST_TRUST)
                longest = min(4 * longest, LONGEST_STEP)
            if here and gained > 0:
                past.append((theta, slope.gradient))
                theta, value, slope = there, here.value, here.slope
        return Peak(theta, value, self.certify(theta, slope))

    def highest(self, starts: Sequence[Guess], spare: Guess | None = None) -> Peak:
        """The `spare` start is passed over if the first is near it, and a peak well above it."""
        peaks: list[Peak] = []
        for start in starts:
            if peak := self.climb(start, peaks):
                peaks.append(peak)
        if spare is not None:
            near = peaks and np.abs(starts[0].theta - spare.theta).max() < NEAR
            passed = near and max(peak.value for peak in peaks) > spare.value + 3
            if not passed and (peak := self.climb(spare, peaks)):
                peaks.append(peak)
        if not peaks:
            raise np.linalg.LinAlgError(NOT_DEFINITE)
        return max(peaks, key=lambda peak: peak.value)

    def objective(self, theta: Array, with_gradient: bool) -> Any:
        """The log-likelihood, and its gradient if asked, as scikit-learn gives them."""
        found = self.at(theta)
        value = found.value if found else -np.inf
        if not with_gradient:
            return value
        return value, found.slope.gradient if found and len(theta) else np.zeros(len(theta))

    def by_optimizer(self, optimizer: Any, starts: Sequence[Array]) -> Peak:
        """With a function of scikit-learn's form: (objective, start, bounds) → (theta, minimum)."""

        def loss(theta: Array, eval_gradient: bool = True) -> Any:
            found = self.objective(np.asarray(theta), eval_gradient)
            return (-found[0], -found[1]) if eval_gradient else -found

        results = [optimizer(loss, start, self.bounds) for start in starts]
        theta = np.asarray(min(results, key=lambda result: result[1])[0])
        if (found := self.at(theta)) is None:
            raise np.linalg.LinAlgError(NOT_DEFINITE)
        return Peak(theta, found.value, self.certify(theta, found.slope))
