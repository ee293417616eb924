"""Tables with NaN."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

from gramian import PCA, CertificateWarning, FactorAnalysis, ProbabilisticPCA
from gramian.decomposition.latent import missing
from gramian.decomposition.latent.incomplete import Incomplete
from tests.decomposition.tables import ATTRIBUTES, assert_same_fit, low_rank, with_holes


def error(guess, X, holed):
    return np.sqrt(np.mean((guess - X)[np.isnan(holed)] ** 2))


def test_the_fit_is_the_optimum_of_the_stated_objective(rng):
    X = with_holes(rng, low_rank(rng, 60, 4, 1))
    seen, variances = ~np.isnan(X), np.nanvar(X, axis=0)
    prior = 10 * (1 - seen.mean(axis=0)) / np.maximum(variances, variances.mean())

    def objective(p):
        C = np.outer(p[:4], p[:4]) + np.exp(p[8]) * np.eye(4)
        blocks = np.where(seen[:, :, None] & seen[:, None], C, np.eye(4))
        Y = np.nan_to_num(X - p[4:8])[..., None]
        fit = np.linalg.slogdet(blocks)[1].sum() + (Y * np.linalg.solve(blocks, Y)).sum()
        return fit + prior @ p[:4] ** 2

    best = minimize(objective, np.r_[np.ones(4), np.full(4, 5), 0], jac="3-point", tol=1e-8).x
    w = best[:4] * np.sqrt(1 + prior @ best[:4] ** 2 / 60)
    model = ProbabilisticPCA(1).fit(X)
    assert_allclose(model.get_covariance(), np.outer(w, w) + np.exp(best[8]) * np.eye(4), atol=1e-5)
    assert_allclose(model.mean_, best[4:8], atol=1e-6)


@pytest.mark.parametrize("model", [PCA(2), PCA(), ProbabilisticPCA(3), FactorAnalysis(2)], ids=repr)
def test_imputation_and_density_are_the_conditional_and_the_marginal(rng, model):
    X = low_rank(rng, 100, 6, 2)
    holed, C = with_holes(rng, X[:21], 0.3), model.fit(X).get_covariance()
    filled, densities = model.impute(holed), model.score_samples(holed)
    for row, guess, density in zip(holed, filled, densities, strict=True):
        seen = ~np.isnan(row)
        block, mean = C[np.ix_(seen, seen)], model.mean_[seen]
        assert_allclose(guess, model.mean_ + C[:, seen] @ np.linalg.solve(block, row[seen] - mean))
        assert_array_equal(guess[seen], row[seen])
        assert_allclose(density, multivariate_normal(mean, block).logpdf(row[seen]))


def test_imputation_halves_the_error_of_column_means(rng):
    holed = with_holes(rng, X := low_rank(rng, 1000, 20, 3))
    model, baseline = PCA(3).fit(holed), error(np.nanmean(holed, axis=0), X, holed)
    assert error(model.impute(holed), X, holed) < baseline / 2
    assert error(model.inverse_transform(model.transform(holed)), X, holed) < baseline / 2
    assert_allclose(model.explained_variance_, PCA(3).fit(X).explained_variance_, rtol=0.02)


@pytest.mark.parametrize("k", [2, 4])
def test_a_table_with_no_noise_is_completed_exactly(rng, k):
    holed = with_holes(rng, X := low_rank(rng, 80, 30, 2, noise=0), 0.4)
    assert_allclose(PCA(k).fit(holed).impute(holed), X, atol=1e-6)


@pytest.mark.parametrize("k", [2, 8])
def test_ratings_are_completed_without_overfitting(rng, k):
    taste = rng.normal(0, 0.7, (200, 2)) @ rng.normal(0, 0.7, (2, 120))
    X = np.clip(np.rint(3.2 + taste + rng.normal(0, 0.6, taste.shape)), 1, 5)
    holed = np.where(rng.random(X.shape) < rng.uniform(0.04, 0.3, 120), X, np.nan)
    guess = PCA(k).fit(holed).impute(holed)
    assert error(guess, X, holed) < 0.95 * error(np.nanmean(holed, axis=0), X, holed)


@pytest.mark.parametrize("share", [0, 0.2])
def test_an_all_missing_row_is_harmless(rng, share):
    X = with_holes(rng, low_rank(rng, 50, 6, 2), share)
    padded = np.insert(X, [0, 7], np.nan, axis=0)
    model = PCA(2).fit(padded)
    assert_same_fit(model, PCA(2).fit(X))
    assert_array_equal(model.transform(padded)[0], 0)
    assert model.score_samples(padded)[0] == 0
    assert model.verify(padded)


def test_an_all_missing_column_is_named(rng):
    frame = pd.DataFrame(rng.normal(size=(9, 3)), columns=["a", "b", "c"]).assign(b=np.nan)
    with pytest.raises(ValueError, match="Column 'b' is all missing"):
        PCA(1).fit(frame)
    with pytest.raises(ValueError, match=r"Column 1 \(counting from 0\) is all missing"):
        PCA(1).fit(frame.to_numpy())


def test_weights_shifts_units_and_threads(rng):
    X, weights = with_holes(rng, low_rank(rng, 8000, 6, 2)), rng.integers(3, size=8000)
    model = PCA(2).fit(X, sample_weight=weights)
    assert_same_fit(model, PCA(2).fit(X.repeat(weights, axis=0)), 1e-6, 1e-6)
    moved = PCA(2).fit((X + 1e7) * 1e-40, sample_weight=weights)
    assert_allclose(moved.explained_variance_ * 1e80, model.explained_variance_, rtol=1e-6)
    assert moved.verify((X + 1e7) * 1e-40, sample_weight=weights)
    with threadpool_limits(1):
        assert_same_fit(model, PCA(2).fit(X, sample_weight=weights), 0, 0)


def test_a_share_and_the_evidence_choose_the_number(rng):
    X = with_holes(rng, low_rank(rng, 300, 12, 3))
    assert PCA("mle").fit(X).n_components_ == 3
    shares = PCA(0.7).fit(X).explained_variance_ratio_
    assert shares[:-1].sum() <= 0.7 < shares.sum()


def test_one_hole_in_a_wide_table_changes_little(rng):
    X = low_rank(rng, 15, 60, 3)
    want = PCA().fit(X).explained_variance_
    X[3, 4] = np.nan
    assert_allclose(PCA().fit(X).explained_variance_, want, rtol=0.05, atol=1e-3)


@pytest.mark.parametrize("name", ATTRIBUTES)
@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_a_spoiled_attribute_fails_verify(rng, name, factor):
    model = PCA(2).fit(X := with_holes(rng, low_rank(rng, 60, 6, 2)))
    assert model.verify(X)
    setattr(model, name, getattr(model, name) * factor)
    assert not model.verify(X)


def test_an_unfinished_fit_warns(rng, monkeypatch):
    descend = missing.descend
    monkeypatch.setattr(missing, "descend", lambda f, x, tolerance, _: descend(f, x, tolerance, 2))
    with pytest.warns(CertificateWarning, match="likelihood equations"):
        PCA(2).fit(with_holes(rng, low_rank(rng, 60, 6, 2)))


def test_an_offset_does_not_move_a_small_noise(rng):
    X = with_holes(rng, np.rint(2**16 * low_rank(rng, 40, 5, 2, noise=3e-4)))
    want = PCA(2).fit(X).noise_variance_
    assert_allclose(PCA(2).fit(X + 2.0**46).noise_variance_, want, rtol=1e-5)


@pytest.mark.parametrize("noise", [0.3, 1e-3])
def test_a_stalled_fit_starts_again_by_stages(rng, monkeypatch, noise):
    X = with_holes(rng, low_rank(rng, 60, 6, 2, noise))
    want, descend, limits = PCA(2).fit(X), missing.descend, [2]

    def stalling_once(f, x, tolerance, most):
        return descend(f, x, tolerance, limits.pop() if limits else most)

    monkeypatch.setattr(missing, "descend", stalling_once)
    assert_same_fit(PCA(2).fit(X), want, 1e-4, 1e-5)


def test_weights_that_leave_just_enough_cells_support_as_many_factors_as_repeated_rows(rng):
    weights, cells = np.array([1, 1, 3, 3, 1, 3, 2, 2, 3]), np.array([4, 3, 3, 1, 2, 3, 2, 2, 1])
    X = np.where(np.arange(4) < cells[:, None], rng.normal(size=(9, 4)), np.nan)
    assert weights @ np.maximum(cells - 2, 0) == 1.5 * 3 * 2
    assert Incomplete.of(X, 1.0 * weights).largest_rank == 2
    assert Incomplete.of(X.repeat(weights, axis=0), None).largest_rank == 2
