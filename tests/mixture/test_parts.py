"""Rows that arrive in parts or in mini-batches, and the pilot of a large table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gramian import (
    Batches,
    BayesianGaussianMixture,
    BernoulliMixture,
    GaussianMixture,
    KMeans,
    MultinomialMixture,
)
from gramian.mixture import sample
from tests.mixture.tables import groups, holed, uneven_stream

CASES = {
    "k-means": (KMeans(5), lambda rng, X: X + 1e6),
    "full": (GaussianMixture(4), lambda rng, X: X),
    "rounded": (GaussianMixture(4, covariance_type="diag"), lambda rng, X: np.rint(X / 2)),
    "missing": (GaussianMixture(4, covariance_type="tied"), holed),
    "Bayesian": (BayesianGaussianMixture(n_components=4), lambda rng, X: X),
    "Bernoulli": (BernoulliMixture(2, binarize=0), lambda rng, X: X),
    "multinomial": (MultinomialMixture(4), lambda rng, X: 1.0 * rng.poisson(X**2)),
}
each_case = pytest.mark.parametrize("case", CASES)


def built(rng, case, n):
    model, change = CASES[case]
    return clone(model).set_params(random_state=0), change(rng, groups(rng, n, 6, separation=3))


def centres(model):
    names = ("cluster_centers_", "means_", "probabilities_")
    return next(getattr(model, name) for name in names if hasattr(model, name))


@each_case
@pytest.mark.parametrize("n", [500, 20_000])
def test_a_stream_in_any_order_gives_the_fit_in_memory(rng, case, n):
    (model, X), w, order = built(rng, case, n), 1.0 * rng.integers(3, size=n), rng.permutation(n)
    w[order[0]] = 0  # a whole part without weight
    stream = uneven_stream(X[order], w[order])
    held, streamed = clone(model).fit(X, sample_weight=w), model.fit(stream)
    assert_allclose(centres(streamed), centres(held), rtol=0, atol=1e-8)
    assert streamed.n_iter_ == held.n_iter_
    assert streamed.verify(stream)


def test_a_stream_refills_empty_clusters_as_memory_does(rng):
    X, model = groups(rng), KMeans(4, init=np.full((4, 3), 1e3))
    expected = clone(model).fit(X).cluster_centers_
    assert_allclose(model.fit(uneven_stream(X)).cluster_centers_, expected)


@pytest.mark.parametrize("numbers", [2**21, 600])
def test_a_stream_is_read_again_only_when_rows_beyond_the_borders_could_move(
    rng, monkeypatch, numbers
):
    monkeypatch.setattr("gramian.mixture.kmeans.assignment.BORDER_NUMBERS", numbers)
    X, passes = rng.uniform(size=(30_000, 3)), []
    stream = Batches(lambda: passes.append(1) or iter(np.split(X, 10)))
    held = KMeans(7, init=X[:7], tol=0).fit(X)
    streamed = clone(held).fit(stream)
    assert_allclose(streamed.cluster_centers_, held.cluster_centers_, atol=1e-12)
    assert len(passes) < held.n_iter_ * (0.4 if numbers > 600 else 1)


@pytest.mark.parametrize("case", ["k-means", "full", "multinomial"])
def test_a_table_converted_a_block_at_a_time_gives_the_same_fit(rng, monkeypatch, case):
    model, X = built(rng, case, 30_000)
    X = X.astype(np.float32)
    expected = centres(clone(model).fit(X))
    monkeypatch.setattr(sample, "SMALL", 50_000)
    assert_allclose(centres(model.fit(np.asfortranarray(X))), expected, rtol=1e-12)


def test_a_large_table_starts_alike_in_any_units_and_with_repeats(rng):
    X, w, unit = groups(rng, 20_000), rng.integers(1, 4, 20_000), np.array([1e-7, 3, 1e5])
    weighted = GaussianMixture(6, max_iter=0, tol=1e9, random_state=0).fit(X, sample_weight=w)
    repeated = clone(weighted).fit(X.repeat(w, axis=0) * unit)
    assert_allclose(repeated.means_ / unit, weighted.means_, atol=1e-9)


def test_the_pilot_keeps_small_distant_groups_and_ignores_faint_rows(rng):
    X = np.r_[rng.normal(size=(60_000, 2)), [[2000, 0], [0, 2000]]]
    assert_array_equal(np.sort(KMeans(3, random_state=0).fit(X).cluster_weights_), [1, 1, 60_000])
    X[:300] += 30 * (1 + np.arange(300)[:, None] % 3)
    model = KMeans(3, random_state=0).fit(
        X, sample_weight=np.where(np.arange(len(X)) < 300, 1, 1e-14)
    )
    assert_allclose(np.sort(model.cluster_centers_[:, 0]), [30, 60, 90], atol=0.5)


def test_one_wild_value_does_not_squeeze_the_pilot(rng):
    x = np.r_[rng.normal(20 * (np.arange(30_000) % 3)), 1e13]
    found = GaussianMixture(4, random_state=0).fit(x[:, None]).means_.ravel()
    assert_allclose(np.sort(found), [0, 20, 40, 1e13], atol=0.05)


@each_case
def test_mini_batches_approach_the_fit_to_all_rows(rng, case):
    model, X = built(rng, case, 6000)
    first, whole = clone(model).fit(X[:60]).score(X), clone(model).fit(X).score(X)
    for batch in np.split(X, 100):
        model.partial_fit(batch)
    assert model.score(X) > whole - 0.2 * (whole - first)
    assert not model.certificate_.ok
    before = centres(model)
    model.partial_fit(X[:5], sample_weight=np.zeros(5))
    assert_array_equal(centres(model), before)
    model.partial_fit(X[:1])
    assert_allclose(centres(model), before, atol=0.1)


def test_a_stream_names_a_bad_cell_in_any_part(rng):
    X = groups(rng)
    X[-1, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 1, column 1"):
        GaussianMixture().fit(uneven_stream(X))
    X[-1, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 1, column 1"):
        KMeans().fit(uneven_stream(X))
