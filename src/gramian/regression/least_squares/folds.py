"""Cross-validation on rows that come in parts: each fold is summarised, and the rest is algebra."""

import operator
from functools import reduce

import numpy as np

from gramian.core.arrays import Array
from gramian.core.parts import Part, Parts
from gramian.core.summary import Summary
from gramian.regression.least_squares.problem import norms
from gramian.regression.least_squares.reduced import Reduced, summarise


def split_summaries(rows: Parts, n_folds: int) -> list[tuple[Summary, Summary]]:
    """Those of [X, y] for training and for testing, with consecutive folds as in `KFold`."""
    sizes = rows.summarise(lambda part: {part.position: part.X.shape[0]}, operator.or_)
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    n_rows = sum(sizes.values())
    if not 2 <= n_folds <= n_rows:
        raise ValueError(f"Cannot split {n_rows} rows into {n_folds} folds.")
    k = np.arange(n_folds + 1)
    edges = k * (n_rows // n_folds) + np.minimum(k, n_rows % n_folds)

    def of_part(part: Part) -> dict[int, Summary]:
        cuts = np.clip(edges - starts[part.position], 0, part.X.shape[0])
        filled = np.flatnonzero(np.diff(cuts)).tolist()
        return {fold: summarise(part[cuts[fold] : cuts[fold + 1]]) for fold in filled}

    def merge(a: dict[int, Summary], b: dict[int, Summary]) -> dict[int, Summary]:
        return a | {
            fold: a[fold] + summary if fold in a else summary for fold, summary in b.items()
        }

    folds = list(rows.summarise(of_part, merge).values())
    return [
        (reduce(operator.add, folds[:i] + folds[i + 1 :]), test) for i, test in enumerate(folds)
    ]


def mean_squares(test: Summary, coef: Array, intercept: Array) -> tuple[Array, Array]:
    """The mean squared error of fits (any × targets × columns), and that of the targets' means."""
    rows = Reduced.of(test, coef.shape[-1], fit_intercept=True)
    within = norms(coef @ rows.X.T - rows.Y.T) ** 2 / rows.weight
    bias = coef @ rows.means[0] + intercept - rows.y_mean
    return within + bias**2, rows.y_spread**2 / rows.weight
