"""Choose the number of components and the covariance type of a Gaussian mixture."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.blas import serial_blas
from gramian.core.parts import Part
from gramian.estimator import CertificateWarning, check_choice, check_number
from gramian.mixture.gaussian.covariances import FAMILIES
from gramian.mixture.gaussian.estimator import GaussianMixture
from gramian.mixture.gaussian.search import Key, Search, candidate_model

CRITERIA = ("bic", "aic", "held-out")
MOST_COMPONENTS = 10
PATIENCE = 2  # a covariance type is left after so many counts in a row that are no better
CONTENDERS, ROUNDS = 2, 3  # the best candidates and their neighbours are refitted so many times
FOLDS = 5
SEARCH_NUMBERS, FEWEST_ROWS = 5e5, 2000  # rows × columns² above which the search takes fewer rows


@dataclass(frozen=True)
class Candidate:
    """One model that was tried. `value` is its criterion, and lower is better."""

    n_components: int
    covariance_type: str
    value: float
    log_likelihood: float
    n_parameters: int
    collapsed: bool


class MixtureChoice(NamedTuple):
    """The chosen model, fitted to all rows, and the candidates from best to worst."""

    model: GaussianMixture
    candidates: list[Candidate]


def _held_out_loss(table: Part, key: Key, options: dict[str, Any]) -> float:
    """Each fold starts afresh: a start from the fit to all rows would have seen the held ones."""
    folds, total, count = np.random.RandomState(0).permutation(len(table.X)) % FOLDS, 0.0, 0.0
    for fold in range(FOLDS):
        model, held = candidate_model(key, table.n_columns, options), table[folds == fold]
        model._fit_parts(table[folds != fold])
        log_likelihood, weight = model._fair_total(held.X, held.weights)
        total, count = total + log_likelihood, count + weight
    return -total / count


def _ranked(
    search: Search, table: Part, counts: list[int], kinds: list[str], criterion: str, patient: bool
) -> list[Candidate]:
    found: dict[Key, Candidate] = {}

    def visit(key: Key) -> bool:
        progress.report(f"trying {key[0]} components with {key[1]} covariances")
        if not search.visit(key):
            return False
        model = search.model(key)
        if criterion != "held-out":
            value = getattr(model, criterion)(table.X, table.weights)
        else:
            value = found[key].value if key in found else _held_out_loss(table, key, search.options)
        score, lost = model.score(table.X, None, table.weights), bool(model.collapsed_.any())
        found[key] = Candidate(*key, value, score, model.n_parameters_, lost)
        return True

    def ranking() -> list[Key]:
        """Of candidates that tie, as several types do in one column, the first tried leads."""
        return sorted(found, key=lambda key: float(f"{found[key].value:.6g}"))

    for kind in kinds:
        for i, count in enumerate(counts):
            visit((count, kind))
            best = np.argmin([found[earlier, kind].value for earlier in counts[: i + 1]])
            if not patient and i - best >= PATIENCE:
                break
    for _ in range(ROUNDS):
        near = [(k + shift, kind) for k, kind in ranking()[:CONTENDERS] for shift in (1, 0, -1)]
        if not sum(visit(key) for key in near if key[0] in counts):
            break
    return [found[key] for key in ranking()]


def _listed(value: Any) -> list[Any]:
    return list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def choose_mixture(
    X: Any,
    n_components: int | Iterable[int] | None = None,
    covariance_types: str | Iterable[str] = tuple(FAMILIES),
    *,
    criterion: str = "bic",
    sample_weight: Any = None,
    max_rows: int = 10_000,
    random_state: Any = 0,
    **options: Any,
) -> MixtureChoice:
    """The `GaussianMixture` that a criterion favours, and the table of candidates.

    Parameters:
        n_components: The counts to try. By default they rise from 1 to at most 10, and stop for
            each covariance type when two in a row are no better.
        covariance_types: The types to try.
        criterion: "bic", "aic", or "held-out" for minus the mean log-likelihood in 5 folds.
        max_rows: The search uses a random sample of at most so many rows, and of fewer in a wide
            table. The winner is then fitted to all.
        random_state: Seeds that sample. The search itself is the same for every seed.
        options: Further parameters of `GaussianMixture`.
    """
    check_choice("criterion", criterion, CRITERIA)
    max_rows = check_number("max_rows", max_rows, at_least=2, integer=True)
    kinds = [check_choice("covariance_types", kind, FAMILIES) for kind in _listed(covariance_types)]
    final = GaussianMixture(random_state=random_state, **options)
    whole = final._part(X, sample_weight, fitting=True)
    final._require_usable(final._sample(whole))

    live = ~np.isnan(whole.X).all(axis=1) & (True if whole.weights is None else whole.weights > 0)
    rows = np.flatnonzero(live)
    most = min(max_rows, max(FEWEST_ROWS, int(SEARCH_NUMBERS / whole.n_columns**2)))
    if len(rows) > most:
        rows = check_random_state(random_state).permutation(rows)
        rows = np.union1d(rows[:most], _rare_rows(whole.X, rows, most))
    if criterion == "held-out" and len(rows) < FOLDS:
        raise ValueError(f"The held-out likelihood needs at least {FOLDS} rows, not {len(rows)}.")
    usual = range(1, max(1, min(MOST_COMPONENTS, len(rows) // 5)) + 1)
    counts = _listed(usual if n_components is None else n_components)
    counts = sorted({check_number("n_components", k, at_least=1, integer=True) for k in counts})
    if not (counts and kinds):
        raise ValueError("There is no candidate: n_components or covariance_types is empty.")

    with serial_blas(), progress.showing("choose_mixture"):
        table = whole[rows]
        search = Search(table, options)
        candidates = _ranked(search, table, counts, kinds, criterion, n_components is not None)
        best = search.model((candidates[0].n_components, candidates[0].covariance_type))
        final.set_params(n_components=best.n_components, covariance_type=best.covariance_type)
        settings = final.get_params()
        final.__dict__.update(best.__dict__ | settings, warm_start=True)
        final._fit_parts(whole).set_params(**settings)
    if not final.certificate_.ok:
        warnings.warn(f"GaussianMixture is {final.certificate_}", CertificateWarning, stacklevel=2)
    return MixtureChoice(final, candidates)


def _rare_rows(X: Array, rows: Array, n_taken: int) -> Array:
    """Some rows with a value in each column that the first `n_taken` have too seldom."""
    rare = np.flatnonzero((~np.isnan(X[rows[:n_taken]])).sum(axis=0) < FOLDS)
    found = [rows[~np.isnan(X[rows, j])][:FOLDS] for j in rare]
    return np.concatenate([rows[:0], *found])
