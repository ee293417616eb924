"""The EM loop for any family of components, accelerated, and stopped near its fixed point.

In the coordinates of `Mixture.step_to`, an EM step is to first order the gradient of the mean
log-likelihood. So L-BFGS can learn from successive steps the directions in which EM crawls. Its
jump is kept only if the likelihood rises, and its length estimates the distance still to go.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
from scipy.spatial.distance import pdist

from gramian.core import progress
from gramian.core.arrays import EPS, Array
from gramian.core.certificate import Certificate
from gramian.core.jit import REORDER, kernel
from gramian.mixture.expectation import Mixture, expect
from gramian.mixture.fixed_point import MEASURE, ROUNDING, SLOWEST, remaining_distance, unproven
from gramian.mixture.sample import Sample

Family = TypeVar("Family", bound=Mixture)

MEMORY = 12  # pairs of steps that L-BFGS remembers
MEMORY_NUMBERS = 5_000_000  # fewer pairs are kept of a model so large that they would exceed this
SETTLED = 0.1  # longer EM steps are still choosing a maximum, and are left alone
FIRST_JUMP, LONGEST_JUMP = 0.5, 20.0
PATIENCE = 32  # steps between checks that they are still more than rounding
# Components that nearly coincide, or are empty, may be at a saddle, which takes some steps to show.
TWINS, EMPTY, SADDLE_STEPS = 0.05, 1e-12, 12
# EM multiplies a probability, so one near zero can grow fast in steps too short to see.
GROWTH = 1.1
STEPS_ADVICE = "Raise max_iter, or use fewer components."
ROUNDING_ADVICE = "A covariance is too nearly singular for this tol: raise tol, or reg_covar."


@dataclass(frozen=True, eq=False)
class MixtureFit(Generic[Family]):
    """`history` has the mean log-likelihood, with any prior, at the start and after each pass."""

    mixture: Family
    history: list[float]
    certificate: Certificate

    def then(self, later: Self) -> Self:
        """A fit that went on from this one, with the history of both."""
        return replace(later, history=self.history + later.history[1:])


class _Point(Generic[Family]):
    """What one pass over the data tells of a mixture."""

    def __init__(self, mixture: Family, sample: Sample) -> None:
        self.mixture, self.penalties = mixture, mixture.penalties()
        self.log_likelihood, summary = expect(mixture, sample)
        self.log_likelihood += mixture.log_prior()
        if not math.isfinite(self.log_likelihood):
            raise np.linalg.LinAlgError("The likelihood is not finite.")
        self.successor = mixture.maximised(summary)
        self.step = mixture.step_to(self.successor)
        self.length, self.gaps = math.sqrt(self.step.dot(self.step)), sample.has_gaps

    @property
    def rounding(self) -> float:
        return self.mixture.rounding(self.gaps)

    @property
    def growing(self) -> Array:
        """The places in `step` of the probabilities that are leaving their bounds."""
        return np.flatnonzero(self.successor.margins > GROWTH * self.mixture.margins)

    def improves_on(self, other: "_Point[Family]") -> bool:
        """Judged as EM judges: a regulariser may trade a little likelihood for less penalty."""
        relief = other.successor.weights.dot(other.penalties - self.penalties)
        gain = self.log_likelihood - other.log_likelihood + relief
        return gain >= -16 * EPS * abs(self.log_likelihood)


@kernel(REORDER)
def _two_loops(moves: Array, changes: Array, count: int, jump: Array) -> None:
    """Multiply `jump` by the L-BFGS inverse curvature. Each pair has move · change = 1."""
    kept, factors = min(count, len(moves)), np.empty(len(moves))
    for turn in range(2 * kept):
        back = turn < kept
        slot = (count - 1 - turn if back else count - 2 * kept + turn) % len(moves)
        along, toward = (moves[slot], changes[slot]) if back else (changes[slot], moves[slot])
        product = 0.0
        for i in range(len(jump)):
            product += along[i] * jump[i]
        if back:
            factors[slot] = product
        factor = -product if back else factors[slot] - product
        for i in range(len(jump)):
            jump[i] += factor * toward[i]


class _Accelerator:
    """L-BFGS, with a bound on the jump that follows how well the last jumps did."""

    def __init__(self, size: int) -> None:
        self.moves, self.changes = np.empty((2, min(MEMORY, 2 + MEMORY_NUMBERS // size), size))
        self.count, self.stretch, self.reach = 0, 1.0, FIRST_JUMP

    def learn(self, move: Array, change: Array) -> None:
        curvature = move.dot(change)
        if curvature > 1e-8 * move.dot(move):
            slot, scale = self.count % len(self.moves), 1 / math.sqrt(curvature)
            np.multiply(move, scale, out=self.moves[slot])
            np.multiply(change, scale, out=self.changes[slot])
            self.count, self.stretch = self.count + 1, 1.0
        else:  # leaving a saddle, where the way on is only to go faster
            self.stretch = min(2 * self.stretch, 1 / SLOWEST)

    def jump(self, step: Array) -> Array:
        jump = step * self.stretch
        _two_loops(self.moves, self.changes, self.count, jump)
        return jump


def _may_be_saddle(mixture: Mixture, tol: float) -> bool:
    """Twins may part, and a component too light for its moves to count may come back."""
    twins = pdist(mixture.locations[mixture.weights > 1e-4]) < TWINS
    return bool(twins.any() or mixture.weights.min() < max(EMPTY, tol**2))


def _certify(point: _Point[Family], sample: Sample, tol: float) -> Certificate:
    tolerance, rounding = max(tol, ROUNDING), point.rounding
    distance, suspect = point.length / SLOWEST, _may_be_saddle(point.mixture, tol)
    growing = point.growing
    if distance + rounding > tolerance or suspect or len(growing):
        second = _Point(point.successor, sample)  # the first step has the most of the fast modes
        third = _Point(second.successor, sample)
        for _ in range(SADDLE_STEPS if suspect else 0):
            second, third = third, _Point(third.successor, sample)
        # Only what goes on in the same direction counts, which rounding noise does not.
        onward = third.step.dot(second.step) / second.length if second.length else 0.0
        distance = float(np.linalg.norm(point.mixture.step_to(second.mixture)))
        distance += remaining_distance(second.length, max(onward, 0.0))
        if len(growing) and np.isin(growing, np.intersect1d(second.growing, third.growing)).any():
            distance = math.inf
    blurred = 2 * rounding > tolerance and point.length <= max(rounding, tolerance)
    advice = ROUNDING_ADVICE if blurred else STEPS_ADVICE
    return Certificate(MEASURE, distance + rounding, tolerance, advice)


def has_settled(certificate: Certificate) -> bool:
    """Whether further steps would be of no use."""
    return certificate.ok or certificate.advice == ROUNDING_ADVICE


def certify_mixture(mixture: Mixture, sample: Sample, tol: float) -> Certificate:
    """Take three EM steps, and estimate from their rate how far all the rest would go."""
    return _certify(_Point(mixture, sample), sample, tol)


def _try_jump(point: _Point[Family], jump: Array, sample: Sample) -> _Point[Family] | None:
    try:
        return _Point(point.mixture.moved(jump), sample)
    except np.linalg.LinAlgError:
        return None


def _hastened(point: _Point[Family], length: float, sample: Sample) -> _Point[Family]:
    """A step on, with growing probabilities moved by `length`: a tiny one's exponent halves."""
    jump, growing = point.step.copy(), point.growing
    jump[growing] = np.copysign(np.maximum(np.abs(jump[growing]), length), jump[growing])
    trial = _try_jump(point, jump, sample)
    return trial if trial and trial.improves_on(point) else _Point(point.successor, sample)


def fit_mixture(
    start: Family,
    sample: Sample,
    tol: float,
    max_iter: int,
    abandon: Callable[[Family], bool] | None = None,
) -> MixtureFit[Family]:
    """Climb from `start` until the estimated distance to the fixed point is within `tol`.

    It gives up at the first mixture that the caller wants to `abandon`.
    """
    point = _Point(start, sample)
    history, accelerator = [point.log_likelihood], _Accelerator(point.step.size)
    # A certificate costs two passes, so it is sought only when the jump is well within `tol`.
    trigger = aim = max(tol, ROUNDING) / 4
    plain = True
    while len(history) <= max_iter:
        if abandon and abandon(point.mixture):
            return MixtureFit(point.mixture, history, unproven("The climb was abandoned."))
        jump = accelerator.jump(point.step) if point.length < SETTLED else point.step
        distance = max(math.sqrt(jump.dot(jump)), point.length)
        near = point.length <= SLOWEST * trigger or (distance <= trigger and accelerator.count)
        if near or (len(history) % PATIENCE == 0 and point.length <= point.rounding):
            certificate = _certify(point, sample, tol)
            if has_settled(certificate):
                return MixtureFit(point.mixture, history, certificate)
            if math.isinf(certificate.value):
                point = _hastened(point, 4 * aim, sample)
                history.append(point.log_likelihood)
                continue
            trigger = distance / 3
        trigger = min(1.1 * trigger, aim)

        if plain or point.length >= SETTLED:
            following, plain = _Point(point.successor, sample), False
            if point.length < SETTLED:
                accelerator.learn(point.step, point.step - following.step)
            else:
                accelerator.count = 0
            point = following
        else:
            length = min(distance, max(accelerator.reach, point.length))
            jump *= length / distance
            trial = _try_jump(point, jump, sample)
            if trial and trial.improves_on(point):
                accelerator.learn(jump, point.step - trial.step)
                accelerator.reach = min(max(accelerator.reach, 2 * length), LONGEST_JUMP)
                point = trial
            else:
                accelerator.reach, plain = length / 4, True
                if length <= point.length:  # not too far, then, but the wrong way
                    accelerator.count = 0
        history.append(point.log_likelihood)
        progress.report(f"EM step {len(history) - 1}, about {distance:.1g} from the fixed point")
    if point.length > max(tol, ROUNDING, point.rounding):  # no further pass could clear it
        distance = max(float(np.linalg.norm(accelerator.jump(point.step))), point.length)
        certificate = Certificate(MEASURE, distance, max(tol, ROUNDING), STEPS_ADVICE)
        return MixtureFit(point.mixture, history, certificate)
    return MixtureFit(point.mixture, history, _certify(point, sample, tol))
