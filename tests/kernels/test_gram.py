import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from gramian.kernels import RBF, LazyGram, Matern, Polynomial, StoredGram
from gramian.kernels.lanes import padded


@pytest.mark.parametrize("form", ["lazy", "rough", "cached", "stored"])
def test_every_form_is_the_same_matrix(form, rng):
    X = 1e6 + rng.normal(size=(300, 70))
    K, focus = np.exp(-0.01 * cdist(X, X, "sqeuclidean")), np.arange(20, 300, 2)
    lazy = LazyGram(RBF(0.01).compiled, X)
    gram = {
        "lazy": lazy,
        "rough": lazy.rough(1e-6),
        "cached": lazy.rough(1e-6).focus(focus, 1e6),
        "stored": StoredGram(K),
    }[form]
    rounding = 10 * np.finfo(gram.dtype).eps
    assert (gram.dtype == np.float32) == (form in ("rough", "cached"))
    for _ in range(3):
        rows, columns = rng.permutation(focus)[:90], rng.permutation(focus)[:30]
        block, w = padded(90, 90, gram.dtype), rng.normal(size=30)
        gram.fill(rows, block)
        assert_allclose(block[:, :90], K[np.ix_(rows, rows)], rtol=0, atol=rounding)
        want = K[np.ix_(rows, columns)] @ w
        assert_allclose(gram.times(rows, columns, w), want, rtol=0, atol=30 * rounding)


def test_float32_is_refused_where_it_would_mislead(rng):
    X = rng.normal(size=(100, 2))
    spread_out, large = LazyGram(RBF(1e9).compiled, X), LazyGram(Polynomial(9).compiled, X + 5)
    assert spread_out.rough(1e-3) is spread_out
    assert large.rough(1e-3) is large


def test_rows_are_kept_only_within_the_cache_size(rng):
    lazy = LazyGram(RBF().compiled, rng.normal(size=(100, 70)))
    assert lazy.focus(np.arange(100), 79_000) is lazy
    assert lazy.focus(np.arange(100), 80_000) is not lazy


def test_a_column_asked_for_twice_is_kept_once(rng):
    X, rows = rng.normal(size=(20, 70)), np.arange(20)
    gram = LazyGram(RBF(0.01).compiled, X).focus(rows, 1e6)
    want = 2 * np.exp(-0.01 * cdist(X, X, "sqeuclidean")).sum(1)
    assert_allclose(gram.times(rows, np.tile(rows, 2), np.ones(40)), want, rtol=1e-13)


def mostly_zero(rng, n, d):
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.1)
    X[3] = 0
    return X


@pytest.mark.parametrize("kernel", [RBF(0.3), Matern(nu=0.5), Polynomial(2, 0.5, 1.0)])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, np.asarray])
def test_sparse_rows_give_the_values_of_dense_ones(kernel, form, rng):
    X, w = mostly_zero(rng, 101, 60), rng.normal(size=101)
    want = {
        RBF: np.exp(-0.3 * cdist(X, X, "sqeuclidean")),
        Matern: np.exp(-cdist(X, X)),
        Polynomial: (0.5 * X @ X.T + 1) ** 2,
    }[type(kernel)]
    S = sparse.csr_array(X)
    assert_allclose(kernel(S, form(X)), want, rtol=1e-12, atol=1e-15)
    assert_allclose(kernel.times(form(X[:1]), S, w), want[:1] @ w, rtol=1e-12)


def test_a_huge_sparse_column_costs_no_digits(rng):
    X = mostly_zero(rng, 90, 40)
    X[::3, 5] += 1.7e9
    S = sparse.csr_array(X)
    assert_allclose(RBF(0.1)(S, S), np.exp(-0.1 * cdist(X, X, "sqeuclidean")), rtol=1e-12)


def test_dense_rows_that_are_sparse_after_a_shift_are_thinned(rng):
    X = mostly_zero(rng, 600, 50) + rng.normal(size=50)
    K, rows, w = np.exp(-0.1 * cdist(X, X, "sqeuclidean")), np.arange(600), rng.normal(size=600)
    gram = LazyGram(RBF(0.1).compiled, X)
    assert sparse.issparse(gram.rough(1e-6).X)
    assert_allclose(gram.times(rows, rows, w), K @ w, rtol=0, atol=1e-12)
    assert_allclose(gram.rough(1e-6).times(rows, rows, w), K @ w, rtol=0, atol=1e-4)
