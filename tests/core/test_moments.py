import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from gramian.core.gram import gram
from gramian.core.moments import moments, row_gram, triangular_factor
from gramian.core.products import back_project, column_means, project

SHAPES = [(1, 1), (7, 3), (500, 31), (301, 32), (5000, 33), (450, 150), (20, 300)]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "sliced": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "sparse": sparse.csr_array,
    "float32": lambda X: X.astype(np.float32),
}
OFFSET = 2.0**20


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_summaries_equal_their_definitions_despite_an_offset(rng, shape, layout, weighted):
    Z = rng.integers(-40, 40, shape) / 8  # exact beside the offset, in float32 too
    X, Y = LAYOUTS[layout](Z + OFFSET), rng.normal(size=(len(Z), 35))
    weights = np.r_[1.0, rng.integers(0, 4, len(Z) - 1)] if weighted else None
    root = np.sqrt(weights)[:, None] if weighted else 1.0
    z_mean, y_mean = np.average(Z, 0, weights), np.average(Y, 0, weights)
    A = root * (Z - z_mean)
    close = {"rtol": 0, "atol": 1e-12 * max(shape)}

    found = moments(X, weights, Y=Y, y_mean=y_mean)
    assert_allclose(found.mean, z_mean + OFFSET, rtol=4e-16)
    assert_allclose(column_means(X, weights), z_mean + OFFSET, rtol=4e-16)
    assert_allclose(found.scatter, A.T @ A, **close)
    assert_allclose(found.cross, (root * (Y - y_mean)).T @ A, **close)
    R = triangular_factor(X, found.mean, weights)
    assert_allclose(R.T @ R, A.T @ A, **close)
    if len(Z) < 1000:
        assert_allclose(row_gram(X, found.mean, weights), A @ A.T, **close)
    shift = np.full(shape[1], OFFSET)
    assert_allclose(project(X, shift, Z[:3].T), Z @ Z[:3].T, **close)
    assert_allclose(back_project(X, shift, Y), Z.T @ Y, **close)


def test_an_unlucky_sample_of_rows_costs_no_digits(rng):
    X, weights = rng.normal(size=(900, 2)), np.full(900, 1e-30)
    X[100:] += 1e9
    weights[:100] = 1
    want = np.cov(X.T, aweights=weights, ddof=0) * 100
    assert_allclose(moments(X, weights).scatter, want, rtol=1e-12)


@pytest.mark.parametrize("shape", [(60_000, 12), (1500, 200)])
def test_thread_count_changes_no_bit(rng, shape):
    X = rng.normal(size=shape)
    with threadpool_limits(1):
        alone = moments(X).scatter
    assert_array_equal(moments(X).scatter, alone)


def test_sparse_summaries_equal_dense_ones(rng):
    X = rng.normal(3, 1, (3000, 40)) * (rng.random((3000, 40)) < np.linspace(0, 1, 40))
    weights, stored = rng.random(3000), sparse.csr_array(X)
    found = moments(stored, weights)
    assert_allclose(found.scatter, np.cov(X.T, aweights=weights, ddof=0) * weights.sum(), atol=1e-9)
    A = (X - X[:50].mean(0))[:50]
    assert_allclose(row_gram(stored[:50], X[:50].mean(0)), A @ A.T, atol=1e-11)


@pytest.mark.parametrize("shape", [(700, 5), (300, 48), (260, 150)])
def test_residuals_take_the_place_of_the_targets(rng, shape):
    X, Y, coef = rng.normal(size=shape), rng.normal(size=(shape[0], 2)), rng.random((2, shape[1]))
    weights = rng.random(len(X))
    Z = np.c_[X - X[0], np.ones(len(X)), Y - Y[0] - (X - X[0]) @ coef.T]
    found = gram(X, shift=X[0], weights=weights, Y=Y, y_shift=Y[0], coef=coef)
    assert_allclose(np.tril(found), np.tril(Z.T * weights @ Z), rtol=1e-10)
