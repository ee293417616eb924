"""Inference about coefficients: three estimates of their covariance, and the table built on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import fdtrc, stdtr, stdtrit

from gramian.core.arrays import Array
from gramian.core.moments import moments
from gramian.regression.inference.fitted import Fitted
from gramian.regression.inference.results import Summary
from gramian.regression.inference.rows import FULL_LEVERAGE, squared_lengths
from gramian.regression.least_squares.problem import norms


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of ζ, or None for σ²I. The data say nothing of it along `blind` rows."""

    name: str
    df: float
    matrix: Array | None = None
    blind: Array | None = None


def hc3(fit: Fitted, X: Any, y: Array, weights: Array | None) -> Covariance:
    """Σ zzᵀ (precision·r / (1 − h))² over the observations."""
    r, Z = fit.residuals(X, y, weights), fit.whitened(X)
    copies, precision = fit.copies_and_precisions(weights)
    h = precision * squared_lengths(Z)
    full = h >= FULL_LEVERAGE
    spread = copies * (precision * r / np.where(full, np.inf, 1 - h)) ** 2
    matrix = moments(Z, spread, centre=False).scatter if spread.any() else np.zeros(2 * [fit.rank])
    return Covariance("HC3", fit.df, matrix, Z[full] / norms(Z[full])[:, None])


def clustered(fit: Fitted, X: Any, y: Array, weights: Array | None, groups: Array) -> Covariance:
    """Σ ssᵀ over the groups, with s a group's sum of weight·r·z, times the small-sample factor."""
    r, n = fit.residuals(X, y, weights), len(y)
    weights = np.ones(n) if weights is None else weights
    _, member = np.unique(groups, return_inverse=True)
    n_groups = int(np.count_nonzero(np.bincount(member, weights)))
    if n_groups < 2:
        raise ValueError("Clustered standard errors need at least two groups.")
    sums = sparse.csc_array((weights * r, member, np.arange(n + 1))) @ fit.whitened(X)
    factor = n_groups / (n_groups - 1) * (fit.sample.tally.observations - 1) / (fit.df or np.nan)
    return Covariance(f"clustered in {n_groups} groups", n_groups - 1, factor * (sums.T @ sums))


def _std_errors(fit: Fitted, to_terms: Array, covariance: Covariance) -> Array:
    length = norms(to_terms)
    if covariance.matrix is None:
        return length * np.sqrt(fit.variance)
    unit = to_terms / length[:, None]
    errors = length * np.sqrt(np.maximum(np.einsum("ij,ij->i", unit @ covariance.matrix, unit), 0))
    if covariance.blind is not None:
        errors[norms(unit @ covariance.blind.T) > 1e-6] = np.nan
    return errors


def _f_statistic(fit: Fitted, covariance: Covariance) -> float:
    """The Wald test that every slope is zero."""
    n_slopes, factor = fit.rank - fit.lead, fit.factor
    if covariance.matrix is None or factor is None:
        return max(fit.tss - fit.rss, 0.0) / np.float64(n_slopes * fit.variance)
    zeta = linalg.solve_triangular(factor.W, factor.ties.reduce(fit.coef[None])[0] * factor.scale)
    block = covariance.matrix[fit.lead :, fit.lead :]
    blind = covariance.blind is not None and len(covariance.blind)
    if not n_slopes or blind or not np.isfinite(block).all():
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
    error = _std_errors(fit, to_terms, covariance)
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
