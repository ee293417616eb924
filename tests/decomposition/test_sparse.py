"""Sparse tables, and the decomposition that does not centre."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian import PCA, TruncatedSVD
from tests.decomposition.tables import assert_same_fit, low_rank


@pytest.mark.parametrize(
    ("shape", "k"), [((60, 9), None), ((12, 50), 4), ((900, 400), 5), ((400, 900), 5)]
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sparse_pca_is_dense_pca_even_with_a_far_column(rng, shape, k, dtype):
    X = rng.normal(2, 1, shape) * (rng.random(shape) < max(0.02, 8 / max(shape)))
    X[:, 1] = rng.normal(1e9 if dtype is np.float64 else 1e3, 1, len(X))
    X, weights = X.astype(dtype), rng.uniform(1, 2, len(X))
    S = sparse.csc_matrix(X)
    model, dense = (PCA(k).fit(table, sample_weight=weights) for table in (S, X))
    assert_same_fit(model, dense, 1e-7, 1e-7)
    assert_allclose(model.transform(S), dense.transform(X), atol=1e-5)
    assert_allclose(model.score(S), dense.score(X), rtol=1e-6)
    assert model.verify(S, sample_weight=weights)


def test_a_table_too_large_to_fill_in(rng):
    n = 40_000
    diagonal = np.r_[[9.0, 7, 5], rng.random(n - 3)]
    X = sparse.diags_array(diagonal).tocsr()
    assert_allclose(TruncatedSVD(3).fit(X).singular_values_, [9, 7, 5])
    assert PCA(3).fit(X).solver_ == "lanczos"


def test_a_worked_example():
    A = np.array([[3.0, 0], [4, 5]])
    assert_allclose(TruncatedSVD(2).fit(A).singular_values_ ** 2, [45, 5])
    model = TruncatedSVD(1).fit(A)
    assert_allclose(np.linalg.norm(A - model.inverse_transform(model.transform(A))), 5**0.5)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shift", [-5, 1e4])
@pytest.mark.parametrize("shape", [(50, 8), (8, 50), (500, 300)])
def test_truncated_svd_agrees_with_lapack(rng, shape, shift, store):
    X = low_rank(rng, *shape, 3) + shift
    model, (_, values, V) = TruncatedSVD(3).fit(store(X)), np.linalg.svd(X, full_matrices=False)
    assert_allclose(model.singular_values_, values[:3], rtol=1e-8)
    assert_allclose(np.abs(model.components_ @ V[:3].T), np.eye(3), atol=1e-7)
    variances = (X @ model.components_.T).var(axis=0)
    assert_allclose(model.explained_variance_, variances, rtol=1e-8)
    assert_allclose(model.explained_variance_ratio_, variances / X.var(axis=0).sum(), rtol=1e-8)
    assert model.verify(store(X))


@pytest.mark.parametrize(
    "name", ["components_", "singular_values_", "explained_variance_", "explained_variance_ratio_"]
)
def test_a_spoiled_truncated_svd_fails_verify(rng, name):
    model = TruncatedSVD().fit(X := low_rank(rng, 30, 5, 2))
    setattr(model, name, getattr(model, name) * 1.00001)
    assert not model.verify(X)


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_a_table_with_no_entries_has_no_variance(kind):
    assert not kind(2).fit(sparse.csr_array((5, 3))).singular_values_.any()


def test_zero_weights_may_leave_a_table_wide(rng):
    X = rng.normal(size=(6, 5))
    model = TruncatedSVD(2).fit(X, sample_weight=[1, 1, 1, 0, 0, 0])
    assert_allclose(model.singular_values_, np.linalg.svd(X[:3])[1][:2])
