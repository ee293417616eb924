"""The estimator: scikit-learn's contract, weights, the Gaussian model and verification."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import decomposition

from gramian import PCA, CertificateWarning, ProbabilisticPCA
from gramian.decomposition.axes import routes
from tests.decomposition.tables import ATTRIBUTES, assert_same_fit, correlated, with_spectrum


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("shape", "k"), [((80, 6), None), ((80, 6), 2), ((80, 6), 0.8), ((10, 30), 4), ((10, 30), 0.7)]
)
def test_agrees_with_scikit_learn(rng, shape, k, whiten):
    X, new = correlated(rng, *shape) + 2, rng.normal(size=(40, shape[1]))
    model = PCA(k, whiten=whiten).fit(X)
    peer = decomposition.PCA(k, whiten=whiten, svd_solver="full").fit(X)
    assert_same_fit(model, peer)
    T = peer.transform(new)
    assert_allclose(model.transform(new), T, atol=1e-10)
    assert_allclose(model.transform(new[:1]), T[:1], atol=1e-10)
    assert_allclose(model.inverse_transform(T), peer.inverse_transform(T), atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_mle_agrees_with_scikit_learn_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 12)) * np.r_[rng.uniform(1, 4, 7), np.ones(5)]
    peer = decomposition.PCA("mle").fit(X)
    assert_same_fit(PCA("mle").fit(X), peer)
    assert PCA("mle").fit(X * 1e-12).n_components_ == peer.n_components_


@pytest.mark.parametrize("k", ["mle", 1 - 1e-12])
def test_noiseless_data_keep_their_rank(rng, k):
    assert PCA(k).fit(with_spectrum(rng, 50, 8, [3, 2, 1])[0]).n_components_ == 3


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [0, 2, 5])
def test_the_gaussian_model(rng, k, whiten):
    X = correlated(rng, 60, 5) * 3 + 1
    values, vectors = np.linalg.eigh(np.cov(X.T))
    if k < 5:
        values[: 5 - k] = values[: 5 - k].mean()
    covariance = vectors * values @ vectors.T
    model = PCA(k, whiten=whiten).fit(X)
    densities = multivariate_normal(X.mean(axis=0), covariance).logpdf(X)
    assert_allclose(model.get_covariance(), covariance, atol=1e-11)
    assert_allclose(model.get_precision() @ covariance, np.eye(5), atol=1e-11)
    assert_allclose(model.score_samples(X), densities)
    assert_allclose(model.score(X), densities.mean())
    assert_allclose(model.score(X, sample_weight=np.arange(60) < 7), densities[:7].mean())


def test_a_singular_model_has_a_pseudo_inverse_and_no_density(rng):
    X, _ = with_spectrum(rng, 30, 5, [2, 1])
    model = PCA(2).fit(X)
    assert_allclose(model.get_precision(), np.linalg.pinv(np.cov(X.T), 1e-10), atol=1e-10)
    assert model.score(X) == -np.inf


@pytest.mark.parametrize("k", [None, 3, 0.9])
@pytest.mark.parametrize("shape", [(50, 6), (12, 20), (8, 60)])
def test_whole_weights_are_repeated_rows(rng, shape, k):
    X, weights = correlated(rng, *shape), rng.permutation(np.arange(shape[0]) % 4)
    X[weights == 0] = 1e300
    assert_same_fit(PCA(k).fit(X, sample_weight=weights), PCA(k).fit(X.repeat(weights, axis=0)))


@pytest.mark.parametrize("total", [1, 1e-200])
def test_fractional_weights_are_reliability_weights(rng, total):
    X, weights = correlated(rng, 30, 4), rng.dirichlet(np.ones(30))
    want = np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[::-1]
    assert_allclose(PCA().fit(X, sample_weight=weights * total).explained_variance_, want)


@pytest.mark.parametrize("name", ATTRIBUTES)
@pytest.mark.parametrize("factor", [1 + 1e-5, np.nan])
def test_a_spoiled_attribute_fails_verify(rng, name, factor):
    X = correlated(rng, 50, 6) + 1
    model = PCA(3).fit(X)
    assert model.verify(X)
    setattr(model, name, getattr(model, name) * factor)
    assert not model.verify(X)


def test_verify_sees_a_wrong_variance_however_small(rng):
    X = correlated(rng, 50, 3) * [1e9, 1, 1e-9]
    model = PCA().fit(X)
    model.explained_variance_[-1] *= 1.001
    assert model.verify(X).details["residual_along_axes"] > 1e-4


@pytest.mark.parametrize("d", [6, 100])
def test_verify_sees_that_a_stronger_axis_was_left_out(rng, d):
    X = correlated(rng, 200, d)
    model = PCA(3).fit(X)
    for name in ATTRIBUTES[1:5]:
        setattr(model, name, getattr(model, name)[[0, 2]])
    assert model.verify(X).details["omitted_variance"] > 1e-4


def test_verify_refuses_other_data(rng):
    assert not PCA(2).fit(correlated(rng, 50, 4)).verify(correlated(rng, 50, 4))


def test_a_fit_that_no_route_certifies_warns(rng, monkeypatch):
    tidy = routes.tidy
    monkeypatch.setattr(routes, "tidy", lambda data, sigma, *rest: tidy(data, sigma * 1.01, *rest))
    with pytest.warns(CertificateWarning, match="eigen-residual"):
        assert not PCA(2).fit(correlated(rng, 30, 4)).certificate_


@pytest.mark.parametrize(("frame", "name"), [(pd.DataFrame, "pandas"), (pl.DataFrame, "polars")])
def test_data_frames_in_and_out(rng, frame, name):
    X = correlated(rng, 20, 3)
    T = PCA(2).set_output(transform=name).fit_transform(frame(dict(zip("abc", X.T, strict=True))))
    assert isinstance(T, frame)
    assert list(T.columns) == ["pca0", "pca1"]
    assert_allclose(T.to_numpy(), PCA(2).fit_transform(X), atol=1e-12)


@pytest.mark.parametrize("shape", [(30_000, 10), (20, 3000)])
@pytest.mark.parametrize("other", [0.0, np.nan])
def test_infinity_is_named_even_in_a_column_without_loadings(rng, shape, other):
    X = rng.normal(size=shape)
    X[:, 2] = 1
    model = PCA(2).fit(X)
    X[0, 0], X[-1, 2] = other, np.inf
    for call in (PCA(2).fit, model.transform, model.score, model.verify):
        with pytest.raises(ValueError, match=f"infinity at row {shape[0] - 1}, column 2"):
            call(X)


@pytest.mark.parametrize("k", [-1, 5, 1.0, 2.5, "all"])
def test_impossible_counts_are_refused(rng, k):
    with pytest.raises(ValueError, match="n_components must be"):
        PCA(k).fit(rng.normal(size=(10, 4)))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_variances_that_float64_cannot_hold_are_refused(rng, unit):
    with pytest.raises(ValueError, match="Change its units"):
        PCA().fit(rng.normal(size=(10, 4)) * unit)


def test_input_is_left_alone(rng):
    X = correlated(rng, 20, 4)
    before = X.copy()
    PCA(copy=False).fit(X).score(X)
    assert_array_equal(X, before)


def test_four_points_on_two_axes():
    X = np.array([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    assert_allclose(PCA().fit(X).singular_values_ ** 2, [8, 2])
    assert_allclose(PCA().fit(X).explained_variance_, [8 / 3, 2 / 3])
    assert_allclose(ProbabilisticPCA(2).fit(X).explained_variance_, [2, 0.5])


def test_the_variance_is_either_retained_or_lost(rng):
    X = correlated(rng, 50, 6)
    model = PCA(2).fit(X)
    lost = ((X - model.inverse_transform(model.transform(X))) ** 2).sum() / 49
    assert_allclose(model.explained_variance_.sum() + lost, X.var(axis=0, ddof=1).sum())


def test_one_hot_columns_stay_on_the_covariance_route(rng):
    X = np.hstack([np.eye(k)[rng.binomial(k - 1, 0.1, 30_000)] for k in (2, 3, 4, 5)])
    model = PCA().fit(X)
    assert model.solver_ == "covariance"
    assert np.count_nonzero(model.explained_variance_) == np.linalg.matrix_rank(X - X[0])


@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32])
def test_the_quick_passes_read_any_layout(rng, layout):
    X = layout(rng.normal(size=(403, 3)) @ rng.normal(size=(3, 700)) + rng.normal(1, 1, (403, 700)))
    A = X - X.mean(axis=0, dtype=np.float64)
    model = PCA(3).fit(X)
    assert_allclose(model.singular_values_**2, np.linalg.eigvalsh(A @ A.T)[:-4:-1], rtol=1e-9)
    assert_allclose(model.transform(X), A @ model.components_.T, rtol=1e-6, atol=1e-9)
