"""What the reader can change. Each control bounds whatever a browser sends for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from gramian.book.drawing.numbers import Numbers
from gramian.core.arrays import Array

Range = tuple[float, float]


class Control(ABC):
    """A setting is JSON, as the browser holds it; `read` turns it into the figure's argument."""

    kind: str
    start: Any
    label = ""

    @abstractmethod
    def read(self, setting: Any) -> Any: ...

    @abstractmethod
    def extremes(self) -> list[Any]: ...

    @abstractmethod
    def random(self, rng: np.random.Generator) -> Any: ...


def _numbers(setting: Any, *shape: int) -> Array:
    """Finite numbers in the given shape, where -1 stands for any length."""
    values = np.asarray(setting)
    fits = values.ndim == len(shape) and all(
        wanted in (-1, length) for wanted, length in zip(shape, values.shape, strict=True)
    )
    if not fits or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ValueError(f"expected finite numbers of shape {shape}")
    return values.astype(float)


def _snap(values: Array, step: float) -> Array:
    return np.round(np.round(values / step) * step, 12) + 0.0 if step else values


class Slider(Control):
    """A number: an int if `step` is one.

    With `log`, equal moves multiply it equally, and a float `step` counts in powers of ten.
    """

    kind = "slider"

    def __init__(
        self, label: str, low: float, high: float, start: float, step: float = 0, log: bool = False
    ) -> None:
        self.label, self.log, self.whole = label, log, isinstance(step, int) and step > 0
        self.low, self.high, self.start = (math.log10(v) if log else v for v in (low, high, start))
        self.step = step if step and not (log and self.whole) else (self.high - self.low) / 200

    def read(self, setting: Any) -> float:
        position = float(np.clip(_numbers(setting), self.low, self.high))
        value = 10**position if self.log else position
        return round(value) if self.whole else value

    def extremes(self) -> list[float]:
        return [self.low, self.high, *([0] if self.low < 0 < self.high else [])]

    def random(self, rng: np.random.Generator) -> float:
        return self.low + self.step * round(rng.uniform(0, self.high - self.low) / self.step)


class Time(Slider):
    """Runs from 0 to 1 in `seconds`, and repeats. The reader can pause and scrub it."""

    kind = "time"

    def __init__(self, seconds: float, start: float = 0) -> None:
        super().__init__("Time", 0, 1, start, 0.002)
        self.seconds = seconds

    def extremes(self) -> list[float]:
        return [i / 8 for i in range(9)]


class Choice(Control):
    """One of a few strings; the first to begin with."""

    kind = "choice"

    def __init__(self, label: str, *options: str) -> None:
        self.label, self.options, self.start = label, options, options[0]

    def read(self, setting: Any) -> str:
        if setting not in self.options:
            raise ValueError(f"expected one of {', '.join(self.options)}")
        return setting

    def extremes(self) -> list[str]:
        return list(self.options)

    def random(self, rng: np.random.Generator) -> str:
        return self.options[rng.integers(len(self.options))]


class Toggle(Control):
    kind = "toggle"

    def __init__(self, label: str, start: bool = False) -> None:
        self.label, self.start = label, start

    def read(self, setting: Any) -> bool:
        if not isinstance(setting, bool):
            raise ValueError("expected true or false")
        return setting

    def extremes(self) -> list[bool]:
        return [not self.start]

    def random(self, rng: np.random.Generator) -> bool:
        return bool(rng.integers(2))


class Matrix(Control):
    """A table of numbers to type in, each at most `limit` in size."""

    kind = "matrix"

    def __init__(self, label: str, start: Numbers, limit: float = 9, step: float = 0.5) -> None:
        self.label, self.limit, self.step = label, limit, step
        self.start, self.shape = np.asarray(start).tolist(), np.shape(start)

    def read(self, setting: Any) -> Array:
        return np.clip(_numbers(setting, *self.shape), -self.limit, self.limit)

    def extremes(self) -> list[Any]:
        filled = [np.full(self.shape, v) for v in (0, self.limit, -self.limit)]
        return [M.tolist() for M in (*filled, np.eye(*self.shape))]

    def random(self, rng: np.random.Generator) -> Any:
        return _snap(rng.uniform(-self.limit, self.limit, self.shape), self.step).tolist()


class Handle(Control):
    """A point to drag within the ranges `x` and `y` (by default the same), as an array.

    It snaps to multiples of `step`, which lets a hand reach a degenerate position exactly. A range
    of no width holds it to a line; `on` holds it to a curve, by mapping any point onto that curve.
    """

    kind = "handle"

    def __init__(
        self,
        start: Numbers,
        x: Range = (-3.5, 3.5),
        y: Range | None = None,
        *,
        step: float = 0,
        on: Callable[[Array], Numbers] | None = None,
    ) -> None:
        self.start, self.step, self.on = np.asarray(start, float).tolist(), step, on
        self.low, self.high = np.array([x, y or x], float).T

    def read(self, setting: Any) -> Array:
        return self._place(_numbers(setting, 2))

    def extremes(self) -> list[Any]:
        (left, bottom), (right, top) = self.low.tolist(), self.high.tolist()
        return [[left, bottom], [right, top], [left, top], [0, 0]]

    def random(self, rng: np.random.Generator) -> Any:
        return rng.uniform(self.low, self.high, 2).tolist()

    def _place(self, point: Array) -> Array:
        point = np.clip(_snap(np.clip(point, self.low, self.high), self.step), self.low, self.high)
        return np.asarray(self.on(point), float) if self.on else point


class Points(Handle):
    """Rows of points to drag. Given `count`, the fewest and the most, some can come and go."""

    kind = "points"

    def __init__(
        self,
        start: Numbers,
        x: Range = (-3.5, 3.5),
        y: Range | None = None,
        *,
        count: tuple[int, int] | None = None,
        step: float = 0,
        on: Callable[[Array], Numbers] | None = None,
    ) -> None:
        super().__init__(start, x, y, step=step, on=on)
        self.fewest, self.most = count or (len(self.start), len(self.start))

    def read(self, setting: Any) -> Array:
        points = np.empty((0, 2)) if setting == [] else _numbers(setting, -1, 2)
        if not self.fewest <= len(points) <= self.most:
            raise ValueError(f"expected {self.fewest} to {self.most} points")
        return np.reshape([self._place(point) for point in points], (-1, 2))

    def extremes(self) -> list[Any]:
        heap = [((self.low + self.high) / 2).tolist()] * len(self.start)
        diagonal = np.linspace(self.low, self.high, self.most).tolist()
        return [self.start[: self.fewest], heap, diagonal]

    def random(self, rng: np.random.Generator) -> Any:
        count = rng.integers(self.fewest, self.most + 1)
        return rng.uniform(self.low, self.high, (count, 2)).tolist()
