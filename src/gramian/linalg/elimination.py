"""Gauss–Jordan elimination that shows its work, and determinants by their definition."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, permutations
from numbers import Rational
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gramian.core.arrays import Array
from gramian.linalg.inputs import as_matrix, precision
from gramian.linalg.scaling import rounding_level

MOST_PERMUTED_ROWS = 9  # 362,880 terms

# From the sizes of the candidate rows' entries, the candidate itself first.
_PIVOT_SCORES = {
    "scaled": lambda sizes: sizes[:, 0] / sizes.max(axis=1),
    "largest": lambda sizes: sizes[:, 0],
    "first": lambda sizes: np.zeros(len(sizes)),
}


@dataclass(frozen=True)
class RowOperation:
    """Swap `row` with `other`, divide it by `factor`, or subtract `factor` × `other` from it."""

    kind: Literal["swap", "divide", "subtract"]
    row: int
    other: int
    factor: Any = 1

    def apply(self, M: Array) -> None:
        """Do this to M, in place."""
        if self.kind == "swap":
            M[[self.row, self.other]] = M[[self.other, self.row]]
        elif self.kind == "divide":
            M[self.row] /= self.factor
        else:
            M[self.row] -= self.factor * M[self.other]

    def __str__(self) -> str:
        row, other = f"R{self.row + 1}", f"R{self.other + 1}"
        factor = self.factor if isinstance(self.factor, Fraction) else f"{self.factor:.6g}"
        return {
            "swap": f"{row} ↔ {other}",
            "divide": f"{row} ← {row} / ({factor})",
            "subtract": f"{row} ← {row} − ({factor}) {other}",
        }[self.kind]


@dataclass(frozen=True, eq=False)
class Elimination:
    """The elimination of A, or of [A | b]. Matrices hold Fractions if the work was exact.

    Attributes:
        start: The matrix before any step.
        steps: The row operations: forward elimination, then back-substitution.
        echelon: The matrix after forward elimination.
        reduced: The reduced row echelon form.
        pivots: The column of A that holds each row's pivot.
        n_unknowns: The number of columns of A.
    """

    start: Array = field(repr=False)
    steps: tuple[RowOperation, ...] = field(repr=False)
    echelon: Array = field(repr=False)
    reduced: Array
    pivots: tuple[int, ...]
    n_unknowns: int
    _level: float = field(repr=False)

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def verdict(self) -> Literal["none", "one", "many"]:
        """How many solutions Ax = b has; without b, how many Ax = 0 has."""
        if (self.reduced[self.rank :] != 0).any():
            return "none"
        return "one" if self.rank == self.n_unknowns else "many"

    @property
    def x(self) -> Array:
        """The solution whose free unknowns are zero; a column for each column of b, if several."""
        if self.verdict == "none":
            raise np.linalg.LinAlgError("Ax = b has no solution: a row reads 0 = c with c ≠ 0.")
        right = self.reduced[: self.rank, self.n_unknowns :]
        x = self._zeros(self.n_unknowns, max(right.shape[1], 1))
        x[list(self.pivots), : right.shape[1]] = right
        return x[:, 0] if x.shape[1] == 1 else x

    @property
    def null_basis(self) -> Array:
        """A column for each free unknown. The general solution is x + null_basis @ weights."""
        free = [j for j in range(self.n_unknowns) if j not in self.pivots]
        basis = self._zeros(self.n_unknowns, len(free))
        basis[list(self.pivots)] -= self.reduced[: self.rank, free]
        basis[free, range(len(free))] += 1
        return basis

    @property
    def determinant(self) -> Any:
        """The product of the echelon form's diagonal, negated once for each swap."""
        if len(self.start) != self.n_unknowns:
            raise ValueError("Only a square matrix has a determinant.")
        swaps = sum(step.kind == "swap" for step in self.steps)
        return (-1) ** swaps * math.prod(self.echelon.diagonal()) + 0

    def replay(self) -> Iterator[tuple[RowOperation, Array]]:
        """Each step with the matrix that it leaves."""
        work = _Tableau(self.start, self._level)
        for step in self.steps:
            work.do(step)
            yield step, work.M.copy()

    def _zeros(self, *shape: int) -> Array:
        return np.full(shape, Fraction(0), dtype=self.reduced.dtype)


class _Tableau:
    """A matrix under row operations. In floating point, what cancels to rounding error is zero."""

    def __init__(self, start: Array, level: float) -> None:
        self.M, self.level = start.copy(), level
        self.steps: list[RowOperation] = []
        self.sizes = np.abs(start)  # of the largest terms that each entry was summed from

    def do(self, step: RowOperation) -> None:
        self.steps.append(step)
        if not self.level:
            step.apply(self.M)
            return
        M, sizes, row, other = self.M, self.sizes, step.row, step.other
        if step.kind == "swap":
            step.apply(sizes)
        elif step.kind == "divide":
            sizes[row] /= abs(step.factor)
        else:
            # The factor is a quotient of two entries, and inherits the errors of both.
            j = np.flatnonzero(M[other])[0]
            in_factor = max(sizes[row, j], abs(step.factor) * sizes[other, j]) / abs(M[other, j])
            added = np.maximum(abs(step.factor) * sizes[other], in_factor * np.abs(M[other]))
            np.maximum(sizes[row], added, out=sizes[row])
        step.apply(M)
        M[row, np.abs(M[row]) <= self.level * sizes[row]] = 0


def eliminate(
    A: ArrayLike,
    b: ArrayLike | None = None,
    *,
    pivoting: Literal["scaled", "largest", "first"] = "scaled",
) -> Elimination:
    """Reduce A, or [A | b], recording each step. Exact if all entries are integers or Fractions.

    Each column's pivot is the remaining entry that is largest once each row is `"scaled"` by its
    own largest, or simply the `"largest"`, or as by hand the `"first"` that is not zero. In
    floating point, only the default is safe from the units of the equations.
    """
    if pivoting not in _PIVOT_SCORES:
        raise ValueError(f"pivoting must be one of {', '.join(_PIVOT_SCORES)}; got {pivoting!r}.")
    start = _entries(A, "A")
    n_rows, n_unknowns = start.shape
    if b is not None:
        if np.shape(b)[:1] != (n_rows,):
            raise ValueError(f"b must have {n_rows} rows, as A does; got shape {np.shape(b)}.")
        right = _entries(b if np.ndim(b) > 1 else [[entry] for entry in np.asarray(b, object)], "b")
        parts = (start, right)
        if (start.dtype == object) != (right.dtype == object):
            parts = as_matrix(start), as_matrix(right)
        start = np.hstack(parts)
    given = precision(A) if b is None else max(precision(A), precision(b))
    level = 0.0 if start.dtype == object else 2 * rounding_level(n_rows, given)

    work = _Tableau(start, level)
    M, pivots, score = work.M, list[int](), _PIVOT_SCORES[pivoting]
    for column in range(n_unknowns):
        top = len(pivots)
        candidates = top + np.flatnonzero(M[top:, column] != 0)
        if not len(candidates):
            continue
        best = int(candidates[np.argmax(score(np.abs(M[candidates, column:n_unknowns])))])
        if best != top:
            work.do(RowOperation("swap", top, best))
        _clear(work, top, column, range(top + 1, n_rows))
        pivots.append(column)
    echelon = M.copy()
    for row, column in reversed(list(enumerate(pivots))):
        if M[row, column] != 1:
            work.do(RowOperation("divide", row, row, M[row, column]))
        _clear(work, row, column, range(row))
    return Elimination(start, tuple(work.steps), echelon, M, tuple(pivots), n_unknowns, level)


def determinant_terms(A: ArrayLike) -> dict[tuple[int, ...], Any]:
    """sign(π) ∏ A[i, π(i)] for each permutation π. The terms sum to det A.

    Two rows give ad and −bc, and three give the six diagonals of Sarrus's rule.
    """
    n = len(as_matrix(A, square=True))
    if n > MOST_PERMUTED_ROWS:
        raise ValueError(
            f"{n} rows have {n}! permutations; the limit is {MOST_PERMUTED_ROWS} rows. "
            "Use numpy.linalg.det(A), or eliminate(A).determinant."
        )
    rows = _entries(A, "A").tolist()
    return {
        columns: (-1) ** sum(a > b for a, b in combinations(columns, 2))
        * math.prod(row[j] for row, j in zip(rows, columns, strict=True))
        for columns in permutations(range(n))
    }


def _clear(work: _Tableau, pivot_row: int, column: int, rows: range) -> None:
    for row in rows:
        if work.M[row, column] != 0:
            factor = work.M[row, column] / work.M[pivot_row, column]
            work.do(RowOperation("subtract", row, pivot_row, factor))


def _entries(A: ArrayLike, name: str) -> Array:
    """A matrix of Fractions if every entry is rational, otherwise of floats."""
    given = np.array(A, dtype=object)
    if given.ndim != 2 or not all(isinstance(entry, Rational) for entry in given.flat):
        return as_matrix(A, name)
    # Python's integers, since NumPy's would overflow inside a Fraction.
    exact = [Fraction(int(entry.numerator), int(entry.denominator)) for entry in given.flat]
    return np.array(exact, dtype=object).reshape(given.shape)
