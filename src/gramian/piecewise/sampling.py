"""A small problem that stands for a tall one, drawn in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gramian.core.arrays import Array
from gramian.core.parts import Part, Parts
from gramian.piecewise.problem import Problem

Pose = Callable[[Part], Problem]


def least(keys: Array, size: int) -> Array:
    """Where the `size` least finite keys are, in order of position."""
    chosen = np.arange(len(keys)) if len(keys) <= size else np.sort(keys.argpartition(size)[:size])
    return chosen[keys[chosen] < np.inf]


@dataclass(frozen=True, eq=False)
class _Draw:
    rows: Problem
    keys: Array

    def cut(self, size: int) -> "_Draw":
        chosen = least(self.keys, size)
        return _Draw(self.rows.take(chosen), self.keys[chosen])


def sample(parts: Parts, pose: Pose, size: int) -> Problem:
    """About `size` rows, drawn by cost and reweighted so that their loss estimates the whole.

    This is priority sampling. If there are no more rows than that, it is the whole problem.
    """

    def draw(part: Part) -> _Draw:
        p = pose(part)
        # Parts of equal length must not all give up the same positions.
        seed = [len(p.target), int(np.float64(p.X[:1].sum()).view(np.uint64))]
        with np.errstate(divide="ignore"):
            keys = np.random.default_rng(seed).random(len(p.target)) / p.costs
        return _Draw(p, keys).cut(size + 1)

    def merge(first: _Draw, second: _Draw) -> _Draw:
        rows = first.rows.followed_by(second.rows)
        return _Draw(rows, np.append(first.keys, second.keys)).cut(size + 1)

    drawn = parts.summarise(draw, merge)
    if len(drawn.keys) <= size:
        return drawn.rows
    rows = drawn.cut(size).rows
    return rows.reweighted(np.maximum(1, 1 / (rows.costs * drawn.keys.max())))
