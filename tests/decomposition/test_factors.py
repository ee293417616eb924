"""Probabilistic PCA and factor analysis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import datasets, decomposition
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from gramian import CertificateWarning, FactorAnalysis, ProbabilisticPCA
from tests.decomposition.tables import low_rank


def with_covariance(rng, C, n=50):
    Z = rng.normal(size=(n, len(C)))
    return np.linalg.qr(Z - Z.mean(axis=0))[0] * n**0.5 @ np.linalg.cholesky(C).T


@pytest.mark.parametrize("shape", [(60, 7), (10, 25)])
def test_probabilistic_pca_has_its_closed_form(rng, shape):
    X = low_rank(rng, *shape, 2)
    model, values = ProbabilisticPCA(2).fit(X), np.linalg.eigvalsh(np.cov(X.T, ddof=0))[::-1]
    assert_allclose(model.noise_variance_, values[2:].mean())
    assert_allclose((model.loadings_**2).sum(axis=1), values[:2] - values[2:].mean())


def test_the_likelihood_never_falls_as_components_are_added(rng):
    X = low_rank(rng, 60, 7, 2)
    assert np.all(np.diff([ProbabilisticPCA(k).fit(X).score(X) for k in range(7)]) > 0)


@pytest.mark.parametrize("kind", [ProbabilisticPCA, FactorAnalysis])
def test_the_model_its_posterior_and_its_samples(rng, kind):
    model = kind(2).fit(X := low_rank(rng, 200, 6, 2) * np.arange(1, 7))
    W = model.loadings_ if kind is ProbabilisticPCA else model.components_
    C = W.T @ W + np.eye(6) * model.noise_variance_
    assert_allclose(model.get_covariance(), C)
    assert_allclose(model.get_precision() @ C, np.eye(6), atol=1e-10)
    assert_allclose(model.score_samples(X), multivariate_normal(model.mean_, C).logpdf(X))
    assert_allclose(model.transform(X), (X - model.mean_) @ np.linalg.solve(C, W.T), atol=1e-10)
    assert_allclose(model.inverse_transform(np.eye(2)), W + model.mean_)
    white = np.linalg.solve(np.linalg.cholesky(C), (model.sample(40_000, 0) - model.mean_).T)
    assert_allclose(white @ white.T / 40_000, np.eye(6), atol=0.03)


def test_three_columns_have_one_factor_in_closed_form(rng):
    w = np.array([0.9, 0.7, 0.4])
    model = FactorAnalysis(1).fit(with_covariance(rng, np.outer(w, w) + np.diag(1 - w**2)))
    assert_allclose(model.components_, [w], atol=1e-5)
    assert_allclose(model.noise_variance_, 1 - w**2, atol=1e-5)


def test_a_heywood_case_makes_the_factor_that_column(rng):
    # An exact fit would need a squared loading of 0.8 · 0.8 / 0.5 > 1.
    model = FactorAnalysis(1).fit(
        with_covariance(rng, [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]])
    )
    assert model.heywood_.tolist() == [True, False, False]
    assert_allclose(model.components_, [[1, 0.8, 0.8]], atol=1e-6)


def test_units_and_offsets_of_columns_do_not_matter(rng):
    X, units = low_rank(rng, 200, 8, 2), np.logspace(-30, 30, 8)
    model, moved = FactorAnalysis(2).fit(X), FactorAnalysis(2).fit((X + 1e6) * units)
    assert_allclose(moved.components_ / units, model.components_, atol=1e-6)
    assert_allclose(moved.transform((X + 1e6) * units), model.transform(X), atol=1e-6)


@pytest.mark.parametrize("k", [1, 2, 5, 10])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_real_tables_are_at_least_as_likely_as_in_scikit_learn(load, k):
    X = scale(load().data)
    model = FactorAnalysis(k).fit(X)
    with threadpool_limits(1):
        assert model.score(X) >= decomposition.FactorAnalysis(k, tol=0.1).fit(X).score(X)
    assert_allclose(model.loglike_[-1], len(X) * model.score(X))
    assert model.verify(X)


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
def test_loadings_agree_with_a_converged_scikit_learn(rng, rotation):
    X = low_rank(rng, 300, 9, 2, noise=0.7)
    model = FactorAnalysis(2, rotation=rotation).fit(X)
    peer = decomposition.FactorAnalysis(2, tol=1e-10, svd_method="lapack", rotation=rotation).fit(X)
    assert_allclose(np.abs(model.components_), np.abs(peer.components_), atol=5e-3)
    assert_allclose(model.noise_variance_, peer.noise_variance_, rtol=1e-4)
    assert model.verify(X)


@pytest.mark.parametrize("name", ["mean_", "components_", "noise_variance_"])
@pytest.mark.parametrize("factor", [1.0001, np.nan])
def test_a_spoiled_attribute_fails_verify(rng, name, factor):
    model = FactorAnalysis(2).fit(X := low_rank(rng, 100, 7, 2))
    setattr(model, name, getattr(model, name) * factor)
    assert not model.verify(X)


def test_too_few_steps_warn(rng):
    with pytest.warns(CertificateWarning, match="Raise max_iter"):
        FactorAnalysis(2, max_iter=2).fit(low_rank(rng, 100, 7, 2))
