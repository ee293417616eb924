"""How many components a table with missing cells needs, by fitting more and more of them."""

from collections.abc import Callable

import numpy as np

from gramian.core.arrays import Array
from gramian.decomposition.axes.components import Fit
from gramian.decomposition.axes.counts import count_for_share
from gramian.decomposition.axes.routes import Wanted
from gramian.decomposition.latent.em import Factors
from gramian.decomposition.latent.incomplete import Incomplete
from gramian.decomposition.latent.missing import fit_incomplete, fit_latent

ROUGH_TOLERANCE, ROUGH_PASSES = 3e-3, 40  # enough to compare two fits
PATIENCE = 3
FIRST_RANK = 8
FOLDS = 10
ENOUGH_ROWS, ENOUGH_CELLS = 10_000, 2000  # to fit on, and to hold out


def fit_roughly(table: Incomplete, rank: int) -> Factors:
    return fit_latent(table, min(rank, table.largest_rank), ROUGH_TOLERANCE, ROUGH_PASSES)[0]


def best_of(scores: dict[int, float]) -> int:
    return max(scores, key=scores.__getitem__)


def climb(score: Callable[[int], float], most: int) -> dict[int, float]:
    """The scores of 1, 2, 3, … and then sparser counts, until they stop rising.

    Then the gaps on both sides of the best are halved until none is left.
    """
    scores, count = {1: score(1)}, 1
    while count < most and sum(tried > best_of(scores) for tried in scores) < PATIENCE:
        count = min(count + 1 + count // 6, most)
        scores[count] = score(count)
    while True:
        top = best_of(scores)
        below = max((tried for tried in scores if tried < top), default=top)
        above = min((tried for tried in scores if tried > top), default=top)
        if not (gaps := {(below + top) // 2, (top + above) // 2} - scores.keys()):
            return dict(sorted(scores.items()))
        scores |= {count: score(count) for count in gaps}


def evidence_by_count(table: Incomplete, most: int) -> dict[int, float]:
    """The log-evidence of probabilistic PCA by Schwarz's approximation, −BIC / 2."""
    d, n = len(table.origin), table.counts.mean()

    def score(k: int) -> float:
        likelihood = table.weights @ fit_roughly(table, k).on(table).log_density(table.X)
        return likelihood - (k * d - k * (k - 1) / 2) * np.log(n) / 2

    return climb(score, min(most, table.largest_rank))


def spectrum(table: Incomplete, rank: int) -> Array:
    """All the variances of the model with so many factors."""
    found = fit_roughly(table, rank).components()
    return np.r_[found.variances, np.full(len(found.mean) - len(found.V), found.noise)]


def spectrum_up_to(table: Incomplete, share: float) -> Array:
    """The variances of a model with enough factors to explain more than `share`."""
    rank = FIRST_RANK
    while count_for_share(found := spectrum(table, rank), share) > rank < table.largest_rank:
        rank *= 2
    return found


def fit_wanted(table: Incomplete, wanted: Wanted | str, ddof: int) -> Fit:
    """A number of components, enough for a share of the variance, or ("mle") the most probable."""
    d = len(table.origin)
    if isinstance(wanted, str):
        wanted = best_of(evidence_by_count(table, d))
    if isinstance(wanted, int):
        return fit_incomplete(table, wanted, ddof)
    most = table.sample.most_axes(d)
    for count in range(min(count_for_share(spectrum_up_to(table, wanted), wanted), most), most + 1):
        if (fit := fit_incomplete(table, count, ddof)).components.shares.sum() > wanted:
            break
    return fit


def _folds(table: Incomplete, rng: np.random.Generator) -> list[tuple[Incomplete, Array, Array]]:
    """Tables with a tenth of the cells hidden, each with the places and values of those."""
    n, d = table.X.shape
    rows = np.sort(rng.permutation(n)[: max(ENOUGH_ROWS, 10 * d)])
    if np.isnan(table.X[rows]).all(axis=0).any():
        rows = np.arange(n)
    X, weights = table.X[rows], table.weights[rows]
    seen = ~np.isnan(X)
    lots = np.where(seen, rng.random(X.shape), -1.0)
    # Every row and column keeps a cell.
    lots[np.arange(len(X)), (seen * rng.random(X.shape)).argmax(axis=1)] = -1
    lots[(seen * rng.random(X.shape)).argmax(axis=0), np.arange(d)] = -1
    folds = []
    for fold in range(min(FOLDS, -(-FOLDS * ENOUGH_CELLS // int(seen.sum())))):
        hidden = np.floor(lots * FOLDS) == fold
        shown = Incomplete.of(np.where(hidden, np.nan, X), weights)
        truth = (X - shown.origin)[hidden] / shown.unit
        folds.append((shown, hidden, truth))
    return folds


def cross_validate(
    table: Incomplete, most: int, rng: np.random.Generator
) -> tuple[int, dict[int, float]]:
    """The fewest components that predict hidden cells as well as any, and each number's error."""
    folds, squares = _folds(table, rng), {}
    weights = np.concatenate([shown.weights[hidden.nonzero()[0]] for shown, hidden, _ in folds])
    if not len(weights):  # no row has a cell to spare
        return 1, {1: np.nan}
    weights /= weights.sum()

    def score(k: int) -> float:
        misses = [
            (fit_roughly(shown, k).on(shown).impute(shown.X)[hidden] - truth) * shown.unit
            for shown, hidden, truth in folds
        ]
        squares[k] = np.concatenate(misses) ** 2
        return -float(weights @ squares[k])

    scores = climb(score, min(most, *(shown.largest_rank for shown, _, _ in folds)))
    best = squares[best_of(scores)]
    for count in scores:
        excess = squares[count] - best
        loss = weights @ excess
        if loss <= np.linalg.norm(weights * (excess - loss)) + table.least_noise:
            break
    return count, {k: (-value) ** 0.5 * table.unit for k, value in scores.items()}
