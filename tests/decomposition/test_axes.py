"""Every route gives the right axes and variances, small ones included."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from gramian import PCA
from gramian.decomposition.axes.costs import needs_scatter
from gramian.decomposition.axes.krylov import leading_eigenpairs, top_eigenpairs
from tests.decomposition.tables import correlated, exact_variances, with_spectrum


@pytest.mark.parametrize(
    ("n", "d", "k", "route"),
    [
        (200, 12, 5, "covariance"),
        (400, 200, 4, "covariance"),
        (30, 200, 5, "gram"),
        (600, 300, 6, "lanczos"),
        (300, 600, 6, "lanczos"),
    ],
)
def test_routes_resolve_a_slow_spectrum(rng, n, d, k, route):
    spectrum = np.linspace(1, 0.5, min(n - 1, d))
    X, V = with_spectrum(rng, n, d, spectrum)
    model = PCA(k).fit(X + 3)
    assert model.solver_ == route
    assert_allclose(model.singular_values_, spectrum[:k], rtol=1e-10)
    assert_allclose(np.abs(model.components_ @ V[:k].T), np.eye(k), atol=1e-6)
    assert_allclose(model.explained_variance_ratio_, spectrum[:k] ** 2 / (spectrum @ spectrum))
    assert model.verify(X + 3)


@pytest.mark.parametrize("shape", [(1300, 1250), (1250, 1300)])
def test_lanczos_through_the_data_agrees_with_the_dense_route(rng, shape):
    n, d = shape
    X = rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) + rng.normal(1e6, 0.1, size=shape)
    weights = rng.uniform(1, 3, n)
    model = PCA(3).fit(X, sample_weight=weights)
    dense = PCA(3, svd_solver="full").fit(X, sample_weight=weights)
    assert (model.solver_, dense.solver_ == "lanczos") == ("lanczos", False)
    assert_allclose(model.components_, dense.components_, atol=1e-8)
    assert_allclose(model.noise_variance_, dense.noise_variance_, rtol=1e-10)


@pytest.mark.parametrize("shape", [(613, 500), (501, 610)])
def test_quick_passes_agree_with_lapack(rng, shape):
    n, d = shape
    X = rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) + rng.normal(2, 0.5, size=shape)
    weights = rng.integers(1, 4, n)
    rows = X.repeat(weights, axis=0)
    model = PCA(5).fit(X, sample_weight=weights)
    want = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
    assert_allclose(model.explained_variance_, want[:5], rtol=1e-12)
    assert_allclose(model.explained_variance_ratio_, want[:5] / want.sum(), rtol=1e-12)
    assert model.verify(np.asfortranarray(rows))


def test_lanczos_finds_more_copies_of_an_eigenvalue_than_its_block_is_wide(rng):
    diagonal = np.r_[np.full(7, 2.0), 1.9, 1.8, 1.7, 1.6, 1.5, np.full(288, 0.1)]
    values, _, _ = leading_eigenpairs(
        lambda V: V * diagonal, 300, 8, width=4, tolerance=1e-9, max_steps=100, rng=rng
    )
    assert_allclose(values, diagonal[:8])


@pytest.mark.parametrize("decades", [3, 8, 30])
@pytest.mark.parametrize(("n", "d"), [(60, 10), (8, 12)])
def test_small_variances_of_badly_scaled_columns(rng, n, d, decades):
    X = (correlated(rng, n, d) + 5) * rng.permutation(np.logspace(0, decades, d))
    rank, want = min(n - 1, d), exact_variances(X)
    model = PCA().fit(X)
    assert_allclose(model.explained_variance_[:rank], want[:rank], rtol=1e-8)
    assert model.verify(X)
    assert_allclose(PCA(rank - 2).fit(X).noise_variance_, want[rank - 2 :].mean(), rtol=1e-7)


def test_many_badly_scaled_columns_whiten_exactly(rng):
    X = correlated(rng, 500, 80) * rng.permutation(np.logspace(-10, 10, 80))
    assert_allclose(np.cov(PCA(whiten=True).fit_transform(X).T), np.eye(80), atol=1e-8)


@pytest.mark.parametrize(("n", "d"), [(50, 8), (9, 40)])
def test_nearly_dependent_columns_keep_the_digits_that_a_gram_matrix_loses(rng, n, d):
    spectrum = np.logspace(0, -10, 8)
    X, _ = with_spectrum(rng, n, d, spectrum)
    assert_allclose(PCA(8).fit(X).singular_values_, spectrum, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(("n", "d"), [(300, 4), (6, 30)])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e13), (np.float32, 1e4)])
def test_an_offset_costs_no_digits(rng, n, d, dtype, offset):
    X = (correlated(rng, n, d) + offset).astype(dtype)
    want = exact_variances(X.astype(np.float64) - offset)[:4]
    assert_allclose(PCA(4).fit(X).explained_variance_, want, rtol=1e-10)


@pytest.mark.parametrize("unit", [1e-140, 1e-60, 1e60, 1e140])
def test_units_do_not_matter(rng, unit):
    X = correlated(rng, 40, 5)
    model, plain = PCA(3).fit(X * unit), PCA(3).fit(X)
    assert_allclose(model.components_, plain.components_, atol=1e-12)
    assert_allclose(model.explained_variance_, plain.explained_variance_ * unit**2)
    assert_allclose(model.noise_variance_, plain.noise_variance_ * unit**2)
    assert model.verify(X * unit)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_redundant_columns_give_null_axes_that_whiten_to_zero(rng, dtype):
    levels = np.eye(4)[rng.integers(4, size=300)]
    amounts = rng.normal(1e4, 1e3, size=(300, 2))
    X = np.column_stack([levels, amounts, amounts.sum(axis=1), np.full(300, 0.1)]).astype(dtype)
    model = PCA(whiten=True).fit(X)
    assert_array_equal(model.explained_variance_[5:], 0)
    assert_allclose(np.cov(model.transform(X).T), np.diag([1] * 5 + [0] * 3), atol=1e-6)
    assert_allclose(model.components_ @ model.components_.T, np.eye(8), atol=1e-12)
    assert model.verify(X)


def test_a_constant_table_has_no_variance():
    model = PCA().fit(np.full((5, 3), 0.1))
    assert_array_equal(model.explained_variance_ratio_, 0)
    assert_array_equal(model.components_, np.eye(3))


def test_row_order_changes_neither_tied_signs_nor_null_axes(rng):
    pair = correlated(rng, 50, 2)
    pair /= pair.std(axis=0)
    X = np.column_stack([pair, -pair])
    want = PCA().fit(X).components_
    for _ in range(10):
        assert_allclose(PCA().fit(rng.permutation(X)).components_, want, atol=1e-10)


@pytest.mark.parametrize(("shape", "k"), [((20_000, 30), None), ((300, 3000), 5)])
def test_threads_do_not_change_a_bit(rng, shape, k):
    X = rng.normal(size=shape)
    with threadpool_limits(1):
        want = PCA(k).fit_transform(X)
    assert_array_equal(PCA(k).fit_transform(X), want)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_tables_are_certified_and_verified(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([3, 20, 200]), rng.choice([2, 9, 40])
    rank = rng.integers(1, d + 1)
    X = rng.normal(size=(n, rank)) * np.logspace(0, -rng.choice([0, 9]), rank)
    X = X @ rng.normal(size=(rank, d)) + rng.choice([0, 1e5])
    X *= 10 ** (rng.choice([0, 10]) * rng.uniform(-1, 1, d))
    X = X.astype(rng.choice([np.float64, np.float32]), order=rng.choice(["C", "F"]))
    weights = rng.uniform(0.01, 1, n) if seed % 2 else None
    model = PCA(int(rng.integers(1, min(n, d) + 1))).fit(X, sample_weight=weights)
    assert model.verify(X, sample_weight=weights)


@pytest.mark.parametrize("n", [4, 40])
def test_a_constant_column_does_not_stand_in_for_a_faint_axis(rng, n):
    X = np.zeros((n, 6))
    X[:, :2], X[:, 2] = 1e9 * rng.normal(size=(n, 1)), 1e-3 * rng.normal(size=n)
    assert_allclose(PCA(2).fit(X).explained_variance_, exact_variances(X)[:2], rtol=1e-6)


def test_one_coarse_column_makes_at_most_one_axis_null(rng):
    X = (rng.normal(0, 0.4, (50, 4)) + np.array([1.5e7, 0, 0, 0])).astype(np.float32)
    model = PCA().fit(X)
    assert np.count_nonzero(model.explained_variance_) >= 3
    assert model.verify(X)


@pytest.mark.parametrize("seed", range(5))
def test_inexact_axes_leave_no_noise_where_there_is_none(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 4)) * [1, 1e-3, 7e-4, 5e-4] @ rng.normal(size=(4, 4))
    assert PCA(4).fit(np.c_[X, X[:, 0]]).noise_variance_ == 0


def test_a_coarse_column_does_not_lower_the_rank_of_the_others():
    X = np.float32([[672960, 0, 0, 0], [672960.125, -0.02, -0.1, 0.02], [672960, 0.1, 0.03, 0.14]])
    assert_allclose(PCA(2).fit(X).explained_variance_, exact_variances(X)[:2], rtol=1e-8)


@pytest.mark.parametrize("unit", [0, 1e-170, 1, 1e170])
@pytest.mark.parametrize(("count", "skip"), [(1, 0), (1, 9), (12, 0)])
@pytest.mark.parametrize("is_diagonal", [False, True])
def test_a_few_eigenpairs_of_tied_values_in_any_unit(rng, unit, count, skip, is_diagonal):
    spectrum = np.repeat([5.0, 4, 1, 0], [2, 9, 20, 19])
    Q = np.eye(50)[rng.permutation(50)] if is_diagonal else np.linalg.qr(rng.random((50, 50)))[0]
    S = Q * spectrum @ Q.T * unit
    values, V = (part[:count] for part in top_eigenpairs(np.tril(S), count, skip))
    assert_allclose(values, spectrum[skip : skip + count] * unit, rtol=1e-13)
    assert_allclose(V @ S, values[:, None] * V, atol=1e-12 * unit)
    assert_allclose(V @ V.T, np.eye(count), atol=1e-12)


@pytest.mark.parametrize("decades", [4, 9, 100])
def test_all_the_axes_of_a_nearly_square_table_with_a_steep_spectrum(rng, decades):
    spectrum = np.logspace(0, -decades, 120)
    X, _ = with_spectrum(rng, 130, 120, spectrum)
    model = PCA().fit(X)
    assert_allclose(model.singular_values_, spectrum, rtol=1e-9, atol=1e-13)
    assert model.verify(X)


def test_only_a_falling_spectrum_is_worth_passes_through_the_data(rng):
    X = rng.random((5000, 450))
    assert needs_scatter(X, 3)
    X /= np.arange(1, 451)
    assert not needs_scatter(X, 3)
    X[0, 7] = np.inf
    with pytest.raises(ValueError, match="row 0, column 7"):
        PCA(3).fit(X)


def test_one_weak_axis_of_a_tall_table_is_measured_on_the_data(rng):
    spectrum = np.array([1, 0.7, 0.4, 0.2, 1e-6])
    model = PCA().fit(with_spectrum(rng, 200, 5, spectrum)[0])
    assert model.solver_ == "covariance"
    assert_allclose(model.singular_values_, spectrum, rtol=1e-8)
