"""Step sizes that change with the step number k = 0, 1, …. Any function of k will do as well."""

import math
from collections.abc import Callable
from dataclasses import dataclass

Schedule = float | Callable[[int], float]


def step_at(schedule: Schedule, k: int) -> float:
    step = schedule(k) if callable(schedule) else schedule
    if not (0 < step < math.inf or (step == 0 and callable(schedule))):
        raise ValueError(f"A step size must be positive and finite, not {step}.")
    return step


@dataclass(frozen=True)
class _Decay:
    initial: float
    period: float

    def __post_init__(self) -> None:
        if not (self.initial > 0 and self.period > 0):
            raise ValueError("The initial step and the period of a schedule must be positive.")


@dataclass(frozen=True)
class StepDecay(_Decay):
    """initial · factor^⌊k / period⌋."""

    factor: float = 0.5

    def __call__(self, k: int) -> float:
        return self.initial * self.factor ** (k // self.period)


@dataclass(frozen=True)
class PolynomialDecay(_Decay):
    """initial · (1 + k / period)^−power."""

    power: float = 1.0

    def __call__(self, k: int) -> float:
        return self.initial * (1 + k / self.period) ** -self.power


@dataclass(frozen=True)
class Cosine(_Decay):
    """Half a cosine wave from `initial` down to `final`, where it stays unless it `restarts`."""

    final: float = 0.0
    restarts: bool = False

    def __call__(self, k: int) -> float:
        phase = k / self.period % 1 if self.restarts else min(k / self.period, 1)
        return self.final + (self.initial - self.final) * (1 + math.cos(math.pi * phase)) / 2
