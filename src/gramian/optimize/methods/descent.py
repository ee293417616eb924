"""First-order methods. Each is a rule from gradients to moves, run by the same loop."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from gramian.core.arrays import Array
from gramian.optimize.problem import Function
from gramian.optimize.run import Method, Run
from gramian.optimize.schedules import Schedule, step_at

# A rule's running averages, each 0 at first.
Memory = dict[str, Array]


@dataclass(frozen=True)
class FirstOrder(Method):
    """x ← x − step·direction, where `step` is a number or a schedule."""

    step: Schedule

    def __post_init__(self) -> None:
        step_at(self.step, 0)
        for name in ("beta", "beta2"):
            if not 0 <= getattr(self, name, 0) < 1:
                raise ValueError(f"{name} must be at least 0 and below 1.")

    @abstractmethod
    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        """The direction of step k = 0, 1, … from x, where the gradient is g."""

    def move(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        """The next point, for your own loop. Pass the same `memory`, at first {}, each time."""
        return x - step_at(self.step, k) * self.direction(x, g, k, memory)

    def solve(self, run: Run) -> None:
        memory: Memory = {}
        g = run.problem.gradient(run.x)
        for k in count():
            x = self.move(run.x, g, k, memory)
            value, g = run.problem.value_and_gradient(x)
            run.advance(x, value)


@dataclass(frozen=True)
class GradientDescent(FirstOrder):
    """The direction is g. For steps found by a line search, use `ProximalGradient()`."""

    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        return g


@dataclass(frozen=True)
class Momentum(FirstOrder):
    """v ← βv + g. The direction is v, or with Nesterov's look-ahead βv + g."""

    beta: float = 0.9
    nesterov: bool = False

    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        v = memory["v"] = self.beta * memory.get("v", 0) + g
        return self.beta * v + g if self.nesterov else v


@dataclass(frozen=True)
class AdaGrad(FirstOrder):
    """s ← s + g². The direction is g / (√s + ε)."""

    epsilon: float = 1e-8

    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        s = memory["s"] = memory.get("s", 0) + g**2
        return _normalised(g, s, self.epsilon, memory)


@dataclass(frozen=True)
class RMSProp(FirstOrder):
    """s ← βs + (1 − β)g². The direction is g / (√s + ε)."""

    beta: float = 0.9
    epsilon: float = 1e-8

    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        s = memory["s"] = self.beta * memory.get("s", 0) + (1 - self.beta) * g**2
        return _normalised(g, s, self.epsilon, memory)


@dataclass(frozen=True)
class Adam(FirstOrder):
    """The direction is m / (√s + ε), for bias-corrected running means m of g and s of g².

    `nesterov` gives NAdam. `weight_decay` gives AdamW, which adds weight_decay·x to the direction:
    that minimises neither f nor f with a penalty, so the certificate, which is about f, will fail.
    """

    beta: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    nesterov: bool = False

    def direction(self, x: Array, g: Array, k: int, memory: Memory) -> Array:
        b1, b2, t = self.beta, self.beta2, k + 1
        m = memory["m"] = b1 * memory.get("m", 0) + (1 - b1) * g
        s = memory["s"] = b2 * memory.get("s", 0) + (1 - b2) * g**2
        if self.nesterov:
            mean = b1 * m / (1 - b1 ** (t + 1)) + (1 - b1) * g / (1 - b1**t)
        else:
            mean = m / (1 - b1**t)
        return _normalised(mean, s / (1 - b2**t), self.epsilon, memory) + self.weight_decay * x


def _normalised(g: Array, s: Array, epsilon: float, memory: Memory) -> Array:
    """g / (√s + ε), with ε relative to the largest √s so far: the units of f do not matter."""
    root = np.sqrt(s)
    peak = memory["peak"] = np.maximum(memory.get("peak", 0), root.max())
    return g / np.where(g == 0, 1, root + epsilon * peak)


@dataclass(frozen=True)
class MiniBatch(Method):
    """Run a first-order `method` on gradients from `size` of the `rows` at a time.

    The objective is called as f(x, batch), with an array of row numbers, and should be the mean
    loss over them. Each pass takes the rows in a new order. The history holds the batches' losses;
    the result and its certificate are about all rows.
    """

    method: FirstOrder
    rows: int
    size: int = 32
    seed: int | np.random.Generator = 0

    def __post_init__(self) -> None:
        if not isinstance(self.method, FirstOrder):
            raise TypeError("MiniBatch needs a first-order method, such as Adam(0.01).")
        if self.rows < 1 or self.size < 1:
            raise ValueError("rows and size must be at least 1.")

    def objective(self, f: Function) -> Function:
        everything = np.arange(self.rows)
        return lambda x, batch=everything: f(x, batch)

    def solve(self, run: Run) -> None:
        memory: Memory = {}
        batches, per_pass = self._batches(), -(-self.rows // self.size)
        g = run.problem.value_and_gradient(run.x, next(batches))[1]
        for k, batch in enumerate(batches):
            x = self.method.move(run.x, g, k, memory)
            value, g = run.problem.value_and_gradient(x, batch)
            # A check reads all rows, so it waits for the end of a pass.
            (run.visit if (k + 1) % per_pass else run.advance)(x, value)

    def _batches(self) -> Iterator[Array]:
        rng = np.random.default_rng(self.seed)
        while True:
            # Even batches, since a short last one would give its rows extra weight.
            yield from np.array_split(rng.permutation(self.rows), -(-self.rows // self.size))
