"""Rows that arrive in pieces."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian import PCA, Batches, ProbabilisticPCA
from tests.decomposition.tables import assert_same_fit, correlated, exact_variances, with_spectrum


def fed(model, X, pieces, weights=None):
    for rows in pieces:
        model.partial_fit(X[rows], sample_weight=None if weights is None else weights[rows])
    return model


@pytest.mark.parametrize("kind", [PCA, ProbabilisticPCA])
@pytest.mark.parametrize(
    ("shape", "k"), [((200, 6), None), ((200, 6), 3), ((200, 6), 0.8), ((25, 40), 5)]
)
def test_any_split_and_order_gives_the_batch_fit(rng, kind, shape, k):
    X, weights = correlated(rng, *shape) + 3, rng.uniform(0.5, 3, shape[0])
    pieces = np.split(rng.permutation(len(X)), [1, 2, 5, 19])
    for w in (None, weights):
        model = fed(kind(k), X, pieces, w)
        assert_same_fit(model, kind(k).fit(X, sample_weight=w))
        assert model.n_samples_ == len(X)
        assert model.verify(X, sample_weight=w)


def test_three_rows_at_a_time_keep_the_weak_axes(rng):
    spectrum = np.logspace(0, -10, 6)
    X, _ = with_spectrum(rng, 90, 6, spectrum)
    model = fed(PCA(), X, np.split(np.arange(90), 30))
    assert_allclose(model.singular_values_, spectrum, rtol=1e-10, atol=1e-15)


def test_offsets_and_scales_cost_no_digits(rng):
    X = (correlated(rng, 60, 5) + 1e10) * np.logspace(-9, 9, 5)
    model = fed(PCA(), X, np.split(np.arange(60), 20))
    assert_allclose(model.explained_variance_, exact_variances(X), rtol=1e-9)


def test_redundant_columns_stay_null(rng):
    X = rng.normal(50, 10, (600, 3))
    X = np.c_[X, X.sum(axis=1), np.full(600, 0.1)]
    model = fed(PCA(), X, np.split(np.arange(600), 100))
    assert np.count_nonzero(model.explained_variance_) == 3


def test_a_refused_batch_loses_nothing(rng):
    X = correlated(rng, 40, 4)
    model = PCA(2).partial_fit(X[:20])
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.partial_fit(np.full((3, 4), np.nan))
    assert_same_fit(model.partial_fit(X[20:]), PCA(2).fit(X))


def test_only_a_fit_of_all_the_axes_can_be_continued(rng):
    X, weights = correlated(rng, 40, 4), rng.uniform(1, 3, 40)
    model = PCA().fit(X[:25], sample_weight=weights[:25])
    assert_same_fit(fed(model, X, [slice(25, 40)], weights), PCA().fit(X, sample_weight=weights))
    with pytest.raises(AttributeError, match="partial_fit"):
        PCA(2).fit(X).partial_fit(X)


def test_a_stream_of_uneven_parts_is_fitted_and_verified_in_a_pass_each(rng):
    X, passes = correlated(rng, 300, 8) + 1e6, []

    def read():
        passes.append(1)
        return np.split(X, [1, 4, 200])

    model = PCA(3).fit(stream := Batches(read))
    assert_same_fit(model, PCA(3).fit(X))
    assert model.verify(stream)
    assert len(passes) == 4  # each call also reads the first batch, for its columns
    model.explained_variance_[1] *= 1.00001
    assert not model.verify(stream)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_units_do_not_matter(rng, unit):
    X = correlated(rng, 60, 5) + 3
    model, plain = fed(PCA(3), X * unit, np.split(np.arange(60), 3)), PCA(3).fit(X)
    assert_allclose(model.components_, plain.components_, atol=1e-12)
    assert_allclose(model.explained_variance_, plain.explained_variance_ * unit**2)
    assert_allclose(model.mean_, plain.mean_ * unit)
