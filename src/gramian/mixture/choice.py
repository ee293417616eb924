"""Choose the number of components and the covariance type of a Gaussian mixture."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from gramian.core import progress
from gramian.core.arrays import Array
from gramian.core.parts import Part
from gramian.core.threads import serial_blas
from gramian.estimator import CertificateWarning, check_choice, check_number
from gramian.mixture.gaussian.covariances import FAMILIES
from gramian.mixture.gaussian.estimator import GaussianMixture

CRITERIA = ("bic", "aic", "held-out")
MOST_COMPONENTS = 10
PATIENCE = 2  # a covariance type is left after so many counts in a row that are no better
FOLDS = 5
SEARCH_TOL, SEARCH_STEPS = 1e-2, 200  # enough to settle a criterion, if not the parameters
SEARCH_NUMBERS = 2e7  # rows × columns² above which the search takes fewer rows
CONTENDERS = 4  # the best candidates from one start, which are then given more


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


def _rows_of(table: Part, rows: Array) -> Part:
    return Part(table.X[rows], None, None if table.weights is None else table.weights[rows])


class _Search:
    def __init__(self, table: Part, criterion: str, options: dict[str, Any], seed: int) -> None:
        self.table, self.criterion, self.options, self.seed = table, criterion, options, seed
        self.found: dict[tuple[int, str], tuple[Candidate, GaussianMixture]] = {}

    def _value(self, model: GaussianMixture) -> float:
        X, weights = self.table.X, self.table.weights
        if self.criterion != "held-out":
            return float(getattr(model, self.criterion)(X, weights))
        # Each fold starts afresh: a start from the fit to all rows would have seen the held ones.
        folds, total = np.arange(len(X)) % FOLDS, 0.0
        for fold in range(FOLDS):
            kept, held = _rows_of(self.table, folds != fold), _rows_of(self.table, folds == fold)
            trained = _fitted(clone(model).set_params(n_init=max(1, model.n_init // 4)), kept)
            total += trained._fair_total(held.X, held.weights)[0]
        return -total / model.n_samples_seen_

    def attempt(self, count: int, kind: str, n_init: int, **options: Any) -> float:
        """Fit one candidate, keep it unless an earlier attempt was better, and give its value."""
        progress.report(f"trying {count} components with {kind} covariances")
        settings = {"tol": SEARCH_TOL, "max_iter": SEARCH_STEPS, **options, **self.options}
        model = GaussianMixture(count, covariance_type=kind, n_init=n_init, random_state=self.seed)
        model = _fitted(model.set_params(**settings), self.table)
        fair, known = model.aic(self.table.X, self.table.weights), self.found.get((count, kind))
        if known is None or fair < known[1].aic(self.table.X, self.table.weights):
            score = model.score(self.table.X, sample_weight=self.table.weights)
            lost = bool(model.collapsed_.any())
            known = (
                Candidate(count, kind, self._value(model), score, model.n_parameters_, lost),
                model,
            )
            self.found[count, kind] = known
        return known[0].value

    def ranked(self) -> list[tuple[Candidate, GaussianMixture]]:
        """Of candidates that tie, as all types do in one column, the first tried."""
        return sorted(self.found.values(), key=lambda pair: float(f"{pair[0].value:.9g}"))


def _fitted(model: GaussianMixture, table: Part) -> GaussianMixture:
    """A fit that does not warn: a rough one is all that a comparison needs."""
    model.n_features_in_ = table.n_columns
    return model._fit_parts(table)


def choose_mixture(
    X: Any,
    n_components: int | Iterable[int] | None = None,
    covariance_types: str | Iterable[str] = tuple(FAMILIES),
    *,
    criterion: str = "bic",
    sample_weight: Any = None,
    n_init: int = 20,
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
        n_init: The starts given to each candidate that comes near the best; fewer on large tables.
        max_rows: The search uses a random sample of at most so many rows, and fewer of a wide
            table. The winner is then fitted to all.
        options: Further parameters of `GaussianMixture`.
    """
    check_choice("criterion", criterion, CRITERIA)
    n_init = check_number("n_init", n_init, at_least=1, integer=True)
    max_rows = check_number("max_rows", max_rows, at_least=2, integer=True)
    kinds = [covariance_types] if isinstance(covariance_types, str) else list(covariance_types)
    rng, final = check_random_state(random_state), GaussianMixture(**options)
    whole = final._part(X, sample_weight, fitting=True)
    final._pilot(final._sample(whole), 1)  # refuses a bad table while its columns have their names

    live = ~np.isnan(whole.X).all(axis=1) & (True if whole.weights is None else whole.weights > 0)
    d = whole.n_columns
    most = min(max_rows, max(2000, int(SEARCH_NUMBERS / d**2)))
    table = _rows_of(whole, rng.permutation(np.flatnonzero(live))[:most])
    n = len(table.X)
    if criterion == "held-out" and n < FOLDS:
        raise ValueError(f"The held-out likelihood needs at least {FOLDS} rows, not {n}.")
    if n_components is None:
        counts = list(range(1, max(1, min(MOST_COMPONENTS, n // 5)) + 1))
    else:
        counts = [n_components] if isinstance(n_components, Integral) else list(n_components)  # type: ignore[arg-type,list-item]
    if not (counts and kinds):
        raise ValueError("There is no candidate: n_components or covariance_types is empty.")

    search = _Search(table, criterion, options, rng.randint(2**31))
    with serial_blas(), progress.showing("choose_mixture"):
        for kind in kinds:
            values: list[float] = []
            for count in counts:
                values.append(search.attempt(count, kind, 1))
                if n_components is None and len(values) - 1 - np.argmin(values) >= PATIENCE:
                    break
        _retry_contenders(search, max(2, min(n_init, int(SEARCH_NUMBERS / (n * (d + 8) ** 2)))))

        ranked = search.ranked()
        best = ranked[0][1]
        final.set_params(n_components=best.n_components, covariance_type=best.covariance_type)
        final.set_params(weights_init=best.weights_, means_init=best.means_)
        final.set_params(precisions_init=best.precisions_, random_state=search.seed)
        final._fit_parts(whole)
    if not final.certificate_.ok:
        warnings.warn(f"GaussianMixture is {final.certificate_}", CertificateWarning, stacklevel=2)
    return MixtureChoice(final, [candidate for candidate, _ in ranked])


def _retry_contenders(search: _Search, n_init: int) -> None:
    """Give more, and more varied, starts to the candidates that might yet win."""
    for candidate, _ in search.ranked()[:CONTENDERS]:
        search.attempt(
            candidate.n_components, candidate.covariance_type, n_init, init_params="k-means++"
        )
