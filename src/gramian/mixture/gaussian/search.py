"""Fits of many sizes and covariance types to one table, each a start for its neighbours.

Random restarts find a different maximum for each seed, and the choice of a model would follow. So
this search draws nothing: it splits components, drops them, and borrows the groups of other types.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from gramian.core.arrays import Array, frozen
from gramian.core.parts import Part
from gramian.mixture.em import MixtureFit
from gramian.mixture.expectation import joint_densities
from gramian.mixture.gaussian.estimator import GaussianMixture
from gramian.mixture.gaussian.gaussians import Gaussians
from gramian.mixture.gaussian.starts import fitted_to_shares
from gramian.mixture.sample import Sample, weights_of

TOL, STEPS = 1e-2, 200  # enough to settle a criterion, if not the parameters
TRIAL_STEPS = 5  # given to every start, before the best are run to the end
FINALISTS = 2
GAIN = 1e-4  # of log-likelihood for each row: a fit that gains less is the same maximum

Key = tuple[int, str]


@dataclass(frozen=True, eq=False)
class _Found:
    fit: MixtureFit[Gaussians]
    merit: float
    visited: set[Key]  # the candidates that have been started from this fit


def candidate_model(key: Key, n_columns: int, options: dict[str, Any]) -> GaussianMixture:
    settings = {"random_state": 0, **options, "tol": TOL, "max_iter": STEPS, "reseed": False}
    model = GaussianMixture(key[0], covariance_type=key[1], **settings)
    model.n_features_in_ = n_columns
    return model


class Search:
    def __init__(self, table: Part, options: dict[str, Any]) -> None:
        self.X, self.weights = frozen(table.X), weights_of(table, slice(0, len(table.X)))
        self.sample, self.options = Sample(Part(self.X, None, self.weights)), options
        self.found: dict[Key, _Found] = {}

    def model(self, key: Key) -> GaussianMixture:
        model, fit = candidate_model(key, self.X.shape[1], self.options), self.found[key].fit
        model._record(fit.mixture, self.sample.total, fit.history, fit.certificate)
        return model

    def visit(self, key: Key) -> bool:
        """Fit a candidate from the starts that it has not had yet, and say whether it improved."""
        model, sample = candidate_model(key, self.X.shape[1], self.options), self.sample
        starts = list(self._from_neighbours(key, model))
        if key not in self.found:
            sample.require_rows("n_components", key[0])
            starts += model._starts(sample, key[0], model.n_init)
        if len(starts) > FINALISTS:
            trials = [model._climb(start, sample, TOL, TRIAL_STEPS) for start in starts]
            trials.sort(key=lambda trial: -trial[1])
            starts = [fit.mixture for fit, _ in trials[:FINALISTS]]
        improved = False
        for start in starts:
            fit, merit = model._climb(start, sample, TOL, STEPS)
            if key not in self.found or merit > self.found[key].merit + GAIN:
                self.found[key], improved = _Found(fit, merit, set()), True
        return improved

    def _from_neighbours(self, key: Key, model: GaussianMixture) -> Iterator[Gaussians]:
        count, kind = key
        restraint = None
        for (other_count, other_kind), found in self.found.items():
            near = abs(other_count - count) + (other_kind != kind) == 1
            if count == 1 or not near or key in found.visited:
                continue
            found.visited.add(key)
            X, mixture = self.X, found.fit.mixture
            restraint = restraint or model._restraint(self.sample, Part(X, None, self.weights))
            if self.sample.has_gaps:
                X = X.copy()
                mixture.gap_solver.impute(self.X, slice(0, len(X)), X, None)
            for shares in self._regroupings(X, joint_densities(mixture, self.X).T, count):
                shares = shares * self.weights
                if (mass := shares.sum(axis=1, keepdims=True)).min() > 0:
                    family, anchors = model._family(), shares @ X / mass
                    yield fitted_to_shares(
                        family, self.sample, X, shares, anchors, restraint, model._automatic
                    )

    def _regroupings(self, X: Array, joint: Array, count: int) -> Iterator[Array]:
        """Shares for `count` components, from log p(x, k) of one more, one fewer or as many."""
        if count == len(joint):
            yield softmax(joint, axis=0)
        elif count < len(joint):
            yield from (softmax(np.delete(joint, k, axis=0), axis=0) for k in range(len(joint)))
        else:
            shares, scaled = softmax(joint, axis=0), X / np.sqrt(self.sample.variances)
            for k, own in enumerate(shares * self.weights):
                if own.any():
                    offsets = scaled - np.average(scaled, axis=0, weights=own)
                    side = offsets @ np.linalg.eigh(offsets.T * own @ offsets)[1][:, -1] > 0
                    yield np.vstack([shares[:k], shares[k] * [side, ~side], shares[k + 1 :]])
