import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import CertificateWarning, KMeans
from tests.mixture.tables import groups


@parametrize_with_checks([KMeans(3), KMeans(2, init="random", n_init=2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(33, 1, 2), (500, 3, 5), (700, 8, 9), (3000, 13, 30), (40_000, 2, 6)]
)
def test_reaches_the_same_fixed_point_as_plain_lloyd(rng, n, d, k):
    X, w = groups(rng, n, d), rng.uniform(0.1, 3, n)
    ours = KMeans(k, init=X[:k], tol=0).fit(X, sample_weight=w)
    peer = cluster.KMeans(k, init=X[:k], tol=0, max_iter=3000).fit(X, sample_weight=w)
    assert_array_equal(ours.labels_, peer.labels_)
    assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-11)
    assert_allclose(ours.inertia_, peer.inertia_, rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_predictions_follow_from_the_distances(rng, dtype):
    X = np.asfortranarray(groups(rng, 5003, 11), dtype)
    model, w = KMeans(7, random_state=0).fit(X[:300]), rng.uniform(size=len(X))
    distances = cdist(X, model.cluster_centers_)
    assert_allclose(model.transform(X), distances, rtol=4 * np.finfo(dtype).eps)
    assert_array_equal(model.predict(X), distances.argmin(axis=1))
    assert_allclose(model.score(X, sample_weight=w), -w @ distances.min(axis=1) ** 2, rtol=1e-12)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 3e4), (np.float64, 1e13)])
def test_a_distant_origin_costs_no_accuracy(rng, dtype, offset):
    group = np.arange(240) % 3
    X = (offset + 40 * np.eye(3)[group] + rng.normal(size=(240, 3))).astype(dtype)
    model, near = KMeans(3, random_state=0).fit(X), X.astype(float) - offset
    assert len(set(zip(group, model.predict(X), strict=True))) == 3
    expected = sum(80 * near[group == k].var(axis=0).sum() for k in range(3))
    assert_allclose(model.inertia_, expected, rtol=1e-5)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_weights_are_repeats_in_any_order_and_units(rng, init):
    X, w = groups(rng), rng.integers(0, 4, 600)
    weighted = KMeans(6, init=init, random_state=1).fit(X, sample_weight=w)
    moved = 1e-7 * rng.permutation(X.repeat(w, axis=0)) + 1e-5
    repeated = KMeans(6, init=init, random_state=1).fit(moved)
    assert_allclose((repeated.cluster_centers_ - 1e-5) / 1e-7, weighted.cluster_centers_, atol=1e-9)
    assert_allclose(repeated.inertia_ / 1e-14, weighted.inertia_)
    assert_array_equal(weighted.labels_, weighted.predict(X))


def test_seeding_finds_small_distant_groups(rng):
    X = np.r_[rng.normal(size=(3000, 2)), [[900, 0], [0, 900], [-900, 0]]]
    for seed in range(5):
        assert sorted(np.bincount(KMeans(4, random_state=seed).fit(X).labels_)) == [1, 1, 1, 3000]


def test_restarts_keep_the_least_inertia(rng):
    X = rng.uniform(size=(300, 2))
    inertias = [KMeans(9, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 4, 20)]
    assert inertias[0] >= inertias[1] >= inertias[2]
    assert inertias[0] > inertias[2]


def test_same_bits_on_one_thread(rng):
    X = groups(rng, 60_000, 9)
    with threadpool_limits(1):
        alone = KMeans(6, random_state=0).fit(X)
    assert_array_equal(KMeans(6, random_state=0).fit(X).cluster_centers_, alone.cluster_centers_)


def test_slow_steps_are_not_taken_for_convergence():
    """On an even line the fixed point is known, and Lloyd's steps shrink by only 7% each."""
    X = (np.arange(100_000)[:, None] + 0.5) / 100_000
    model = KMeans(6, init=np.linspace(0, 0.5, 6)[:, None]).fit(X)
    error = np.abs(model.cluster_centers_.ravel() - np.arange(0.5, 6) / 6).max()
    assert error < 0.015 / 6 / np.sqrt(12)
    assert model.verify(X).value == pytest.approx(model.certificate_.value)


def test_empty_clusters_are_refilled(rng):
    X = groups(rng)
    model = KMeans(4, init=np.full((4, 3), 1e6)).fit(X)
    assert np.bincount(model.labels_, minlength=4).min() > 0


@pytest.mark.parametrize("init", ["k-means++", "random", np.linspace(-3, 7, 10).reshape(5, 2)])
def test_fewer_distinct_rows_than_clusters(init):
    X = np.tile([[0, 0.1], [0.3, 0], [5, 0.7]], (37, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct rows"):
        model = KMeans(5, init=init, random_state=0).fit(X)
    assert model.certificate_.ok
    assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-15)


@pytest.mark.parametrize("k", [1, 4])
def test_a_spoiled_model_fails_verify(rng, k):
    X = groups(rng, separation=100)
    model = KMeans(k, random_state=0).fit(X)
    assert model.verify(X)
    model.cluster_centers_[0] += 0.05 * np.sqrt(model.inertia_ / len(X))
    assert not model.verify(X)
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match="cluster_centers_ must have the shape"):
        model.predict(X)


def test_running_out_of_steps_warns(rng):
    X = rng.uniform(size=(2000, 2))
    with pytest.warns(CertificateWarning, match="max_iter"):
        assert KMeans(8, init=X[:8] / 10, max_iter=2).fit(X).n_iter_ == 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(rng, frame):
    X = groups(rng)
    model = KMeans(4, random_state=0).fit(frame(dict(zip("abc", X.T, strict=True))))
    assert_array_equal(model.labels_, KMeans(4, random_state=0).fit(X).labels_)
    assert list(model.get_feature_names_out()) == [f"kmeans{k}" for k in range(4)]


@pytest.mark.parametrize(
    ("options", "scale", "message"),
    [
        ({"n_clusters": 601}, 1, "n_samples=600"),
        ({"init": "best"}, 1, "init must be one of"),
        ({"init": np.zeros((8, 2))}, 1, "init must have the shape"),
        ({"n_init": 0}, 1, "n_init must be"),
        ({}, 1e200, "too large"),
        ({}, 1e-200, "too small"),
        ({}, [1, np.nan, 1], "NaN at row 0, column 1"),
    ],
)
def test_bad_input_names_its_cause(rng, options, scale, message):
    with pytest.raises(ValueError, match=message):
        KMeans(**options).fit(groups(rng) * scale)


def test_tight_distant_float32_groups_have_their_own_inertia(rng):
    X = rng.normal(80 * (np.arange(200)[:, None] % 2) - 40, 0.02, (200, 3)).astype(np.float32)
    expected = sum(100 * X[k::2].astype(float).var(axis=0).sum() for k in range(2))
    assert_allclose(KMeans(2, random_state=0).fit(X).inertia_, expected, rtol=1e-10)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_sparse_table_gives_the_dense_answer(rng, init):
    X, w = rng.normal(size=(200, 12)) * (rng.random((200, 12)) < 0.2), rng.integers(3, size=200)
    X[:, 0], X[:40, 1] = X[:, 0] + 1e6, X[:40, 1] + 1e7  # |x|² − 2x·c + |c|² would lose the rest
    S = csr_array(X)
    model = KMeans(5, init=init, n_init=1, tol=0, random_state=0).fit(S, sample_weight=w)
    distances = np.linalg.norm(X[:, None] - model.cluster_centers_, axis=2)
    assert_allclose(model.transform(S), distances, rtol=1e-9, atol=1e-9)
    assert_allclose(model.inertia_, w @ distances.min(axis=1) ** 2, rtol=1e-9)
    assert model.verify(X, sample_weight=w)
    start = np.r_[X[[0, 50, 60]], np.full((1, 12), -1e9)]  # the last cluster starts empty
    dense, sparse = (KMeans(4, init=start, tol=0).fit(Z, sample_weight=w) for Z in (X, S))
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, rtol=1e-12, atol=1e-9)


def test_the_certificate_of_mini_batches_says_that_nothing_is_shown(rng):
    X = rng.normal(size=(60, 2))
    certificate = KMeans(2).partial_fit(X[:30]).partial_fit(X[30:]).certificate_
    assert not certificate.ok
    assert str(certificate).startswith("not shown")
    assert "Call verify" in str(certificate)


def test_sparse_and_dense_rows_start_alike(rng):
    X = rng.poisson(0.3, (1500, 40)) * rng.uniform(size=40)
    dense, sparse = (KMeans(11, random_state=0).fit(Z) for Z in (X, csr_array(X)))
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert_array_equal(sparse.predict(csr_array(X)), dense.labels_)


@pytest.mark.parametrize(("scale", "message"), [(1e200, "too large"), (1e-200, "too small")])
def test_sparse_cells_that_cannot_be_squared_are_refused(scale, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(csr_array(scale * np.eye(5)))
