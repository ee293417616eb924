"""Collapse, and the choice of a model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

from gramian import GaussianMixture, choose_mixture
from tests.mixture.tables import groups, holed, matrices
from tests.mixture.test_gaussian_mixture import each_kind, fit

DISCRETE = {
    "flag": lambda rng, n: rng.integers(2, size=n),
    "rare flag": lambda rng, n: rng.random(n) < 0.05,
    "rating": lambda rng, n: rng.binomial(4, 0.5, n),
    "scaled rating": lambda rng, n: (rng.binomial(4, 0.5, n) - 1.97) / 3.1,
}


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize("column", DISCRETE)
def test_a_discrete_column_of_noise_adds_no_component(rng, kind, column):
    X = np.c_[rng.normal(6 * (np.arange(500) % 2)), DISCRETE[column](rng, 500)]
    models = [fit(X, k, kind, n_init=2) for k in range(1, 7)]
    assert np.argmin([model.bic(X) for model in models]) == 1
    assert not any(model.collapsed_.any() for model in models)
    compared = [(model.n_parameters_ - model.aic(X) / 2) / len(X) for model in models]
    assert max(compared) < compared[1] + 0.05


@each_kind
def test_a_rounded_gaussian_is_one_component_however_many_rows(rng, kind):
    values, counts = np.unique(np.rint(rng.normal(size=100_000)), return_counts=True)
    bics = [fit(values[:, None], k, kind, counts).bic(values[:, None], counts) for k in range(1, 8)]
    assert np.argmin(bics) == 0


@each_kind
def test_one_component_has_the_sample_covariance_on_any_grid(rng, kind):
    count = rng.poisson(9, 400)
    X = np.c_[count, count + (rng.random(400) < 0.1), rng.random(400) < 0.02]
    want = fit(X, 1, kind, reg_covar=0).covariances_
    assert_allclose(fit(X, 1, kind).covariances_, want, rtol=1e-4, atol=1e-6)
    assert_allclose(fit(X, 1).covariances_[0], np.cov(X.T, ddof=0), rtol=1e-4)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_distant_groups_on_whole_numbers_get_their_own_variances(rng, kind):
    labels = np.arange(900) % 3
    flags = rng.random((900, 2)) < np.array([[0.1, 0.3], [0.5, 0.0], [0.2, 0.1]])[labels]
    X = flags + 40.0 * np.c_[labels, labels == 1]
    want = [np.var(X[labels == k], axis=0) for k in range(3)]
    for model in (
        fit(X, 3, kind),
        GaussianMixture(3, covariance_type=kind).fit_labelled(X, labels),
    ):
        found = np.diagonal(matrices(model), axis1=1, axis2=2)[model.means_[:, 0].argsort()]
        assert_allclose(found - model.reg_covar_, want, atol=1e-9)
        assert np.all(model.reg_covar_ <= 1.001e-6 * X.var(axis=0))
        assert model.verify(X)


def test_a_rare_flag_does_not_outweigh_overlapping_groups(rng):
    X = np.c_[rng.normal(3.5 * (np.arange(2000) % 2)), rng.random(2000) < 0.02]
    model = fit(X, 2)
    assert model.verify(X)
    assert not model.collapsed_.any()
    assert_allclose(np.sort(model.means_[:, 0]), [0, 3.5], atol=0.3)
    assert_allclose(model.least_deviations_, [[0, 0.5], [0, 0.5]])


def test_a_collapsed_component_is_moved_to_where_it_is_needed(rng):
    X = np.r_[rng.normal(size=(200, 2)), rng.normal(7, 1, (200, 2)), np.tile([-3.0, 4.0], (3, 1))]
    start = {
        "weights_init": [0.99, 0.01],
        "means_init": [[3, 3], [-3, 4]],
        "precisions_init": [np.eye(2) / 9, 100 * np.eye(2)],
    }
    stuck, moved = fit(X, 2, reseed=False, **start), fit(X, 2, **start)
    assert stuck.collapsed_.tolist() == [False, True]
    assert_allclose(np.sort(moved.means_, axis=0), [[0, 0], [7, 7]], atol=0.2)
    assert moved.bic(X) < stuck.bic(X)


def test_a_spike_on_repeated_rows_has_the_density_but_not_the_criterion(rng):
    X = rng.normal(size=(300, 2))
    X[:12] = [0.3, -0.2]
    narrow = [np.eye(2), 1e6 * np.eye(2)]
    start = {"weights_init": [0.9, 0.1], "means_init": [[0, 0], X[0]], "precisions_init": narrow}
    spiked, plain = fit(X, 2, reseed=False, **start), fit(X, 1)
    assert spiked.score(X) > plain.score(X) + 0.2
    assert spiked.aic(X) > plain.aic(X)


@each_kind
def test_a_prior_adds_imaginary_rows_to_each_covariance(rng, kind):
    X, labels = groups(rng, 40, 2, 2, separation=300), np.arange(40) % 2
    options = {"covariance_type": kind, "reg_covar": 0}
    bare = GaussianMixture(2, **options).fit_labelled(X, labels)
    model = GaussianMixture(2, covariance_prior_weight=3, **options).fit_labelled(X, labels)
    prior = (
        np.diag(X.var(axis=0) / 2) if kind != "spherical" else X.var(axis=0).mean() / 2 * np.eye(2)
    )
    rows = 40 if kind == "tied" else 20
    assert_allclose(matrices(model), (rows * matrices(bare) + 3 * prior) / (rows + 3))
    climbed = fit(groups(rng, 60), 6, kind, covariance_prior_weight=1, reg_covar=0)
    assert np.diff(climbed.lower_bounds_).min() > -1e-12


@pytest.mark.parametrize("criterion", ["bic", "held-out"])
def test_the_true_model_is_chosen(rng, criterion):
    deviations = np.array([[1, 0.2], [0.2, 1], [2, 2]])[np.arange(600) % 3]
    X = rng.normal(12 * (np.arange(600) % 3)[:, None], deviations)
    model, candidates = choose_mixture(X, range(1, 5), ["spherical", "diag"], criterion=criterion)
    assert (model.n_components, model.covariance_type) == (3, "diag")
    assert [c.value for c in candidates] == sorted(c.value for c in candidates)
    assert len(candidates) == 8
    assert model.verify(X)
    if criterion == "bic":
        assert_allclose(candidates[0].value, model.bic(X), rtol=1e-5)


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole(rng):
    X, w = holed(rng, groups(rng, 12_000, 3, 3, separation=9), 0.05), rng.integers(3, size=12_000)
    model, _ = choose_mixture(X, sample_weight=w, max_rows=500)
    assert model.n_components == 3
    assert model.verify(X, sample_weight=w)


@pytest.mark.parametrize("name", ["faithful", "penguins", "wine"])
def test_the_choice_does_not_depend_on_the_seed(data, name):
    if name == "wine":
        frame = pl.DataFrame(load_wine().data)
    else:
        frame = pl.read_csv(data / "small" / f"{name}.csv", null_values="NA")
    frame = frame.select(pl.selectors.numeric()).drop("rownames", "year", strict=False)
    tables = (frame, frame.sample(fraction=1, shuffle=True, seed=0))
    first, second = (choose_mixture(X, random_state=seed).model for seed, X in enumerate(tables))
    assert first.get_params() == second.get_params() | {"random_state": 0}
    assert list(first.feature_names_in_) == frame.columns
    restarted = fit(frame, first.n_components, first.covariance_type, n_init=10)
    assert first.bic(frame) < restarted.bic(frame) + 0.01
