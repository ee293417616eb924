"""Joint distributions of named variables with finitely many outcomes."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_numbers, precision
from gramian.linalg.scaling import nonzero, rounding_level

Names = str | Sequence[str]
MOST_CELLS = 10**8
_ROWS_SHOWN = 24
_SCALARS = (np.number, np.bool, np.str_)


class Table:
    """A probability for each combination of outcomes: `Table([0.3, 0.7], coin=["H", "T"])`.

    Each keyword names one axis of `probabilities` and lists its outcomes. Events and random
    quantities are functions whose parameters are named after variables: `lambda a, b: a + b == 7`.
    """

    def __init__(self, probabilities: ArrayLike, /, **outcomes: Iterable[Hashable]) -> None:
        self.outcomes = {name: _distinct(name, values) for name, values in outcomes.items()}
        self.probabilities = _distributions(probabilities, _shape(self.outcomes), axis=None)

    @classmethod
    def from_weights(cls, weights: ArrayLike, /, **outcomes: Iterable[Hashable]) -> "Table":
        """In proportion to counts or other weights. A single number makes all outcomes alike."""
        listed = {name: _distinct(name, values) for name, values in outcomes.items()}
        cells = as_numbers(weights, "weights", real=True)
        cells = cells if cells.ndim else np.full(_shape(listed), cells)
        if (cells < 0).any() or not cells.any():
            raise ValueError("Weights must be 0 or more, and not all 0.")
        cells /= cells.max()
        return cls(cells / cells.sum(), **listed)

    @classmethod
    def from_samples(cls, /, **columns: ArrayLike) -> "Table":
        """The relative frequencies in columns of observations."""
        if len({np.shape(column) for column in columns.values()}) != 1:
            raise ValueError("from_samples needs one or more columns of the same length.")
        found = {name: _coded(name, column) for name, column in columns.items()}
        outcomes = {name: _distinct(name, values) for name, (values, _) in found.items()}
        shape = _shape(outcomes)
        cells = np.ravel_multi_index([codes for _, codes in found.values()], shape)
        counts = np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape)
        table = object.__new__(cls)  # counts need none of the checks
        table.outcomes, table.probabilities = outcomes, counts / cells.size
        return table

    @classmethod
    def from_density(cls, density: Callable[..., ArrayLike], /, **grids: ArrayLike) -> "Table":
        """A joint density on rising grids, each point weighted by the trapezoid rule.

        `density` is called once, with an array for each grid in their order, and need not be
        normalised.
        """
        points = {name: as_numbers(grid, name, real=True) for name, grid in grids.items()}
        weights = np.ones(_shape({name: tuple(grid.flat) for name, grid in points.items()}))
        for axis, (name, grid) in enumerate(points.items()):
            if grid.ndim != 1 or len(grid) < 2 or (np.diff(grid) <= 0).any():
                raise ValueError(f"The grid of {name} must be two or more rising numbers.")
            np.moveaxis(weights, axis, -1)[...] *= np.convolve(np.diff(grid), [0.5, 0.5])
        heights = density(*np.meshgrid(*points.values(), indexing="ij"))
        return cls.from_weights(weights * np.asarray(heights), **points)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.outcomes)

    def extend(
        self, name: str, outcomes: Iterable[Hashable], probabilities: ArrayLike, given: Names = ()
    ) -> "Table":
        """The product rule: add a variable by p(name | given), with an axis for each, name last."""
        if name in self.outcomes:
            raise ValueError(f"The table already has a variable {name!r}.")
        parents, listed = _listed(given), _distinct(name, outcomes)
        joint = {**self.outcomes, name: listed}
        _shape(joint)
        shape = (*(self.probabilities.shape[axis] for axis in self._axes(parents)), len(listed))
        conditional = self._spread(_distributions(probabilities, shape, axis=-1), parents)
        return Table(self.probabilities[..., None] * conditional, **joint)

    def derive(self, name: str, f: Callable[..., Hashable]) -> "Table":
        """Add a variable that is a function of others."""
        parents, values = self._evaluate(f)
        outcomes = list(dict.fromkeys(values))
        if all(isinstance(value, int | float) for value in outcomes):
            outcomes.sort()
        shape = _shape({**{p: self.outcomes[p] for p in parents}, name: tuple(outcomes)})
        codes = {value: code for code, value in enumerate(outcomes)}
        certain = np.equal.outer([codes[value] for value in values], range(len(outcomes)))
        return self.extend(name, outcomes, certain.reshape(shape), given=parents)

    def __mul__(self, other: "Table") -> "Table":
        """The joint distribution of independent tables."""
        if not isinstance(other, Table):
            return NotImplemented
        if shared := set(self.names) & set(other.names):
            raise ValueError(f"Independent tables cannot share the variables {sorted(shared)}.")
        joint = self.outcomes | other.outcomes
        _shape(joint)
        return Table(np.multiply.outer(self.probabilities, other.probabilities), **joint)

    def marginal(self, *names: str) -> "Table":
        """The distribution of these variables, in this order."""
        axes = self._axes(names)
        front = np.moveaxis(self.probabilities, axes, range(len(axes)))
        summed = front.sum(axis=tuple(range(len(axes), front.ndim)))
        return Table(summed, **{name: self.outcomes[name] for name in names})

    def given(self, event: Callable[..., bool] | None = None, /, **values: Hashable) -> "Table":
        """Bayes's rule: the other variables, once `event` and these values have been observed."""
        cells = self._restrict(event, values)
        if not cells.any():
            raise ValueError("Cannot condition on an event of probability 0.")
        rest = {name: listed for name, listed in self.outcomes.items() if name not in values}
        return Table(cells / cells.sum(), **rest)

    def probability(self, event: Callable[..., bool] | None = None, /, **values: Hashable) -> float:
        """The probability that `event` holds and the variables have these values."""
        return min(float(self._restrict(event, values).sum()), 1.0)

    def expectation(self, f: str | Callable[..., Any]) -> Any:
        """The mean of a variable, or of a function of variables."""
        if isinstance(f, str):
            return float(self.marginal(f).probabilities @ self._numbers(f))
        names = _parameters(f)
        cells = self.marginal(*names)._cells()
        return sum(p * np.asarray(f(**dict(zip(names, c, strict=True)))) for c, p in cells if p)

    def covariance(self, *names: str) -> Array:
        """The covariance matrix of these variables; by default, of all."""
        names = names or self.names
        centred = {name: self._numbers(name) - self.expectation(name) for name in names}

        def entry(a: str, b: str) -> float:
            if a == b:
                return self.marginal(a).probabilities @ centred[a] ** 2
            return centred[a] @ self.marginal(a, b).probabilities @ centred[b]

        return np.array([[entry(a, b) for b in names] for a in names])

    def correlation(self, *names: str) -> Array:
        for name in names or self.names:
            if np.count_nonzero(self.marginal(name).probabilities) == 1:
                raise ValueError(f"{name} is constant, so it has no correlation.")
        covariance = self.covariance(*names)
        std = np.sqrt(covariance.diagonal())
        return covariance / std / std[:, None]

    def independent(self, first: Names, second: Names, given: Names = ()) -> bool:
        """Whether p(first, second | given) factorises, in each cell to rounding, however rare."""
        groups = [_listed(given), _listed(first), _listed(second)]
        joint = self.marginal(*groups[0], *groups[1], *groups[2]).probabilities
        joint = joint.reshape([math.prod(len(self.outcomes[n]) for n in g) for g in groups])
        joint = joint / nonzero(joint.sum(axis=(1, 2), keepdims=True))
        apart = joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True)
        tolerance = 16 * rounding_level(self.probabilities.size)
        return bool(np.allclose(joint, apart, rtol=tolerance, atol=np.finfo(float).tiny))

    def sample(self, n: int, rng: Any = None) -> dict[str, Array]:
        """A column of n joint draws for each variable."""
        cells = self.probabilities
        drawn = np.random.default_rng(rng).choice(cells.size, n, p=cells.ravel())
        codes = np.unravel_index(drawn, cells.shape)
        return {name: _column(self.outcomes[name])[codes[i]] for i, name in enumerate(self.names)}

    def __repr__(self) -> str:
        cells = zip(range(_ROWS_SHOWN), self._cells(), strict=False)
        rows = [(*self.names, "probability"), *((*map(str, c), f"{p:.6g}") for _, (c, p) in cells)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        hidden = self.probabilities.size - _ROWS_SHOWN
        return "\n".join(lines + [f"… and {hidden:,} more"] * (hidden > 0))

    def _cells(self) -> Iterable[tuple[tuple[Any, ...], float]]:
        return zip(product(*self.outcomes.values()), self.probabilities.flat, strict=True)

    def _axes(self, names: Sequence[str]) -> list[int]:
        for name in names:
            if name not in self.outcomes:
                raise ValueError(f"No variable is named {name!r}; there are {list(self.names)}.")
            if names.count(name) > 1:
                raise ValueError(f"The variable {name!r} is named twice.")
        return [self.names.index(name) for name in names]

    def _numbers(self, name: str) -> Array:
        values = _column(self.marginal(name).outcomes[name])
        if values.dtype.kind not in "biuf":
            raise ValueError(f"The outcomes of {name} are not numbers. Derive a numeric variable.")
        return values.astype(float)

    def _evaluate(self, f: Callable[..., Any]) -> tuple[list[str], list[Any]]:
        """The variables that f names, and its value at each combination of their outcomes."""
        names = _parameters(f)
        self._axes(names)
        cells = product(*(self.outcomes[name] for name in names))
        return names, [f(**dict(zip(names, cell, strict=True))) for cell in cells]

    def _spread(self, array: Array, names: Sequence[str]) -> Array:
        """An array whose leading axes are these variables, arranged to broadcast with the table."""
        padded = np.expand_dims(array, tuple(range(len(names), len(self.names))))
        return np.moveaxis(padded, range(len(names)), self._axes(names))

    def _restrict(self, event: Callable[..., bool] | None, values: dict[str, Hashable]) -> Array:
        cells = self.probabilities
        if event is not None:
            names, holds = self._evaluate(event)
            shape = [len(self.outcomes[name]) for name in names]
            cells = cells * self._spread(np.array(holds, bool).reshape(shape), names)
        index: list[Any] = [slice(None)] * cells.ndim
        for axis, (name, value) in zip(self._axes(list(values)), values.items(), strict=True):
            if value not in (listed := self.outcomes[name]):
                shown = f"{list(listed[:_ROWS_SHOWN])}{'…' * (len(listed) > _ROWS_SHOWN)}"
                raise ValueError(f"{value!r} is not an outcome of {name}; those are {shown}.")
            index[axis] = listed.index(value)
        return cells[tuple(index)]


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _parameters(f: Callable[..., Any]) -> list[str]:
    return [p.name for p in inspect.signature(f).parameters.values() if p.default is p.empty]


def _column(outcomes: tuple[Any, ...]) -> Array:
    """Outcomes as an array, without turning numbers into text or tuples into rows."""
    plain = any(all(isinstance(v, kind) for v in outcomes) for kind in (int | float, str))
    return np.array(outcomes) if plain else np.fromiter(outcomes, object)


def _coded(name: str, column: ArrayLike) -> tuple[Array, Array]:
    """The outcomes in order, and each observation's place among them."""
    if (whole := np.asarray(column)).dtype.kind == "i" and whole.size:
        least = int(whole.min())
        if int(whole.max()) - least < whole.size:  # counting then beats sorting
            codes = np.subtract(whole, least, dtype=np.intp)
            seen = np.bincount(codes.ravel()).astype(bool)
            (places,) = seen.nonzero()
            return places + least, codes if len(places) == len(seen) else (seen.cumsum() - 1)[codes]
    try:
        outcomes = np.unique(column)
        return outcomes, np.searchsorted(outcomes, column)
    except TypeError:
        raise ValueError(f"{name} has missing values, or values of mixed kinds.") from None


def _distinct(name: str, outcomes: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(outcomes, np.ndarray) and outcomes.ndim == 1 and outcomes.dtype.kind in "biufU":
        outcomes = outcomes.tolist()
    listed = tuple(v.item() if isinstance(v, _SCALARS) else v for v in outcomes)
    if not listed or len(set(listed)) < len(listed) or any(value != value for value in listed):
        raise ValueError(f"{name} needs one or more outcomes, all different and none NaN.")
    return listed


def _shape(outcomes: dict[str, tuple[Any, ...]]) -> tuple[int, ...]:
    shape = tuple(map(len, outcomes.values()))
    if (size := math.prod(shape)) > MOST_CELLS:
        raise ValueError(f"The table would have {size:,} cells; the limit is {MOST_CELLS:,}.")
    return shape


def _distributions(probabilities: ArrayLike, shape: tuple[int, ...], axis: int | None) -> Array:
    """Probabilities of this shape that obey the axioms, along `axis` or as a whole."""
    cells = as_numbers(probabilities, "probabilities", real=True)
    if cells.shape != shape:
        raise ValueError(
            f"The outcomes call for probabilities of shape {shape}, not {cells.shape}."
        )
    if (cells < 0).any():
        raise ValueError(f"A probability cannot be negative; got {cells.min():.6g}.")
    sums = cells.sum(axis=axis, keepdims=True)
    worst = np.ravel(sums)[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > math.sqrt(precision(probabilities)):
        where = "" if axis is None else " along the last axis"
        raise ValueError(f"Probabilities must sum to 1{where}, not to {worst:.9g}.")
    return np.asarray(cells / sums)
