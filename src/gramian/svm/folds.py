"""Cross-validation: which rows to hold out, and the machines that have not seen them."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramian.core.arrays import Array
from gramian.svm.dual import Duals, Effort, Solution
from gramian.svm.machine import Machine
from gramian.svm.task import Task
from gramian.svm.training import Space, train

TIE = 1e-10  # distances this near, relatively, are taken to be those of equal rows
MANY_REPEATS = 4


def deal(
    labels: Array, squares: Array, rows: Array, n_folds: int, rng: np.random.RandomState
) -> list[tuple[Array, Array]]:
    """Stratified (training rows, held-out rows), given each row's squared distance from the mean.

    Rows are known by that distance, so their order does not matter, and repeats stay together as
    one weighted row would. Where repeats are the rule, as with a few categories, new rows will be
    repeats too, and so they are parted. A class of one row is never held out.
    """
    order = rows[np.lexsort((squares[rows], labels[rows]))]
    label, square = labels[order], squares[order]
    first = np.append(True, (np.diff(label) != 0) | (np.diff(square) > TIE * square[1:]))
    if MANY_REPEATS * np.count_nonzero(first) < len(rows):
        first[:] = True
    group_label = label[first]
    place = np.lexsort((rng.random_sample(len(group_label)), group_label)).argsort()
    fold = np.where(np.bincount(group_label)[group_label] > 1, place % n_folds, -1)
    fold = fold[first.cumsum() - 1]
    return [(order[fold != f], order[fold == f]) for f in range(n_folds) if (fold == f).any()]


def _carry(found: Solution, old: Duals, new: Duals, ratio: float) -> Solution:
    """A start for costs `ratio` times larger: the solution as it is, or grown with its bounds."""
    a, pull = found.a, old.target - found.gradient
    # Along the ray t·a the objective peaks at t = targetᵀa / aᵀKa.
    grows = (old.total(a * old.target) > np.sqrt(ratio) * old.total(a * pull)).repeat(old.sizes)
    grown = np.where(a == old.upper, new.upper, np.where(a == old.lower, new.lower, a * ratio))
    a = np.where(grows, grown.clip(new.lower, new.upper), a)
    gradient = np.where(grows, old.target - ratio * pull, found.gradient)
    return Solution(a, gradient, np.zeros_like(found.steps))


def cost_path(space: Space, task: Task, Cs: Sequence[float], effort: Effort) -> Iterator[Machine]:
    """The classifier for each increasing factor `Cs` on the costs, started from the last."""
    found, last, last_C = None, task, 1.0
    for C in Cs:
        now = task.scaled(C)
        start = found and _carry(found, last.duals, now.duals, C / last_C)
        trained = train(space, now, effort, start)
        found, last, last_C = trained.solution, now, C
        yield trained.machine
