"""Inference about coefficients: three estimates of their covariance, and the table built on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import fdtrc, stdtr, stdtrit

from gramian.core.arrays import Array
from gramian.core.blocks import summarise_rows
from gramian.core.memory import require_memory
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.results import Summary
from gramian.regression.least_squares.pinned import PINNED
from gramian.regression.least_squares.problem import norms


@dataclass(frozen=True, eq=False)
class Covariance:
    """The terms' standard errors, and for the F test the covariance of ζ, or None for σ²I."""

    name: str
    df: float
    errors: Array
    matrix: Array | None = None


def classical(fit: Fitted) -> Covariance:
    return Covariance("classical", fit.df, norms(fit.to_terms) * np.sqrt(fit.variance))


def _directions(fit: Fitted) -> Array:
    """Of the rows of `to_terms`, as columns."""
    return np.asarray(fit.to_terms.T / norms(fit.to_terms))


def _squares(pulls: Array, directions: Array) -> Array:
    """Σ ppᵀ over the rows p, flattened, and then its value along each direction, summed afresh.

    Taken from the matrix, a small value would cancel away beside a large one.
    """
    along = pulls @ directions
    return np.r_[(pulls.T @ pulls).ravel(), np.einsum("ij,ij->j", along, along)]


def _sandwich(fit: Fitted, name: str, df: float, squares: Array) -> Covariance:
    matrix, along = np.split(squares, [fit.rank**2])
    errors = norms(fit.to_terms) * np.sqrt(along)
    return Covariance(name, df, errors, matrix.reshape(fit.rank, fit.rank))


def hc3(fit: Fitted, X: Any, y: Array, weights: Array | None) -> Covariance:
    """Σ zzᵀ (precision·r / (1 − h))² over the observations."""
    copies, precision, r, _, free = fit.observed(X, y, weights)
    pull = np.sqrt(copies) * precision * r / np.where(free > 0, free, np.inf)
    directions, roots = _directions(fit), np.sqrt(np.broadcast_to(copies * precision, len(r)))

    def products(rows: slice) -> Array:
        Z = fit.whitened(X[rows]) * roots[rows, None]
        return Z.T @ Z

    if np.any((free > 0) & (free < 1 - PINNED)):  # such a pull magnifies how far ZᵀZ is from I
        directions = np.linalg.solve(summarise_rows(products, len(r), 2 * fit.row_cost), directions)

    def work(rows: slice) -> Array:
        return _squares(fit.whitened(X[rows]) * pull[rows, None], directions)

    found = _sandwich(fit, "HC3", fit.df, summarise_rows(work, len(r), 3 * fit.row_cost))
    if free.all():
        return found
    # A row that is fitted exactly shows no noise, so nothing is known of the terms that it moves.
    blind = fit.whitened(X[free == 0])
    found.errors[norms((blind @ directions).T / norms(blind)) > 1e-6] = np.nan
    return replace(found, matrix=np.full((fit.rank, fit.rank), np.nan))


def clustered(fit: Fitted, X: Any, y: Array, weights: Array | None, groups: Array) -> Covariance:
    """Σ ssᵀ over the groups, with s a group's sum of weight·r·z, times the small-sample factor."""
    r, n = fit.residuals(X, y, weights), len(y)
    weights = np.ones(n) if weights is None else weights
    _, member = np.unique(groups, return_inverse=True)
    n_groups = int(np.count_nonzero(np.bincount(member, weights)))
    if n_groups < 2:
        raise ValueError("Clustered standard errors need at least two groups.")
    require_memory(8.0 * n * fit.rank, "Clustering the errors", "Use HC3, or fewer rows.")
    sums = sparse.csc_array((weights * r, member, np.arange(n + 1))) @ fit.whitened(X)
    factor = n_groups / (n_groups - 1) * (fit.sample.tally.observations - 1) / (fit.df or np.nan)
    squares = factor * _squares(sums, _directions(fit))
    return _sandwich(fit, f"clustered in {n_groups} groups", n_groups - 1, squares)


def _f_statistic(fit: Fitted, covariance: Covariance) -> float:
    """The Wald test that every slope is zero."""
    n_slopes, factor = fit.rank - fit.lead, fit.factor
    if covariance.matrix is None or factor is None:
        return max(fit.tss - fit.rss, 0.0) / np.float64(n_slopes * fit.variance)
    zeta = linalg.solve_triangular(factor.W, factor.ties.reduce(fit.coef[None])[0] * factor.scale)
    block = covariance.matrix[fit.lead :, fit.lead :]
    if not n_slopes or not np.isfinite(block).all():
        return np.nan
    values, vectors = np.linalg.eigh(block)
    if values[0] <= 1e-12 * values[-1]:
        return np.nan
    return float(np.sum((zeta @ vectors) ** 2 / values) / n_slopes)


@np.errstate(divide="ignore", invalid="ignore")  # an exact fit has t = ∞; no freedom gives NaN
def summarise(fit: Fitted, names: list[str], covariance: Covariance, level: float) -> Summary:
    sample, to_terms, df = fit.sample, fit.to_terms, covariance.df
    names = ["intercept"] * fit.lead + names
    estimate = np.r_[[fit.intercept] * fit.lead, fit.coef]
    error = covariance.errors
    t, margin = estimate / error, stdtrit(df, (1 + level) / 2) * error
    collinear = np.isnan(to_terms.sum(axis=1)) | (not fit.rank)
    inflation = np.full(len(names), np.nan)
    if fit.factor:
        inflation[fit.lead :] = (norms(to_terms[fit.lead :]) * fit.factor.spread) ** 2
    inflation[fit.lead :][collinear[fit.lead :]] = np.inf
    tally = sample.tally
    log_precisions = 0.0 if tally.are_counts else tally.log_weight
    kind = "counts" if tally.are_counts else "precisions"
    n, f = tally.observations, _f_statistic(fit, covariance)
    log_likelihood = (log_precisions - n * (np.log(2 * np.pi * fit.rss / n) + 1)) / 2
    return Summary(
        index=names,
        estimate=estimate,
        std_error=error,
        t=t,
        p=2 * stdtr(df, -np.abs(t)),
        lower=estimate - margin,
        upper=estimate + margin,
        variance_inflation=inflation,
        collinear=tuple(name for name, tied in zip(names, collinear, strict=True) if tied),
        level=level,
        covariance=covariance.name,
        weights=None if tally.are_counts and tally.rows == tally.weight else kind,
        n_observations=float(n),
        residual_df=float(fit.df),
        residual_sd=float(np.sqrt(fit.variance)),
        r_squared=float(1 - fit.rss / fit.tss),
        adjusted_r_squared=float(1 - fit.variance * (n - fit.lead) / fit.tss),
        f=float(f),
        f_p=float(fdtrc(fit.rank - fit.lead, df, f)),
        log_likelihood=float(log_likelihood),
        aic=float(2 * fit.rank - 2 * log_likelihood),
        bic=float(np.log(n) * fit.rank - 2 * log_likelihood),
    )
