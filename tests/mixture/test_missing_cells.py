import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian import BayesianGaussianMixture, GaussianMixture
from tests.mixture.tables import conditioned, groups, holed, matrices
from tests.mixture.test_gaussian_mixture import each_kind, fit


@each_kind
@pytest.mark.parametrize(("d", "k", "fraction"), [(2, 2, 0.3), (6, 5, 0.2), (23, 3, 0.8)])
def test_one_step_and_predictions_are_those_of_each_row_conditioned(rng, kind, d, k, fraction):
    X = groups(rng, 400, d, separation=0.7) @ (np.eye(d) + rng.normal(size=(d, d)) / d)
    model = fit(X, k, kind, reg_covar=0.0)
    X, w = holed(rng, X[:45], fraction), rng.uniform(0.1, 2, 45)
    logs, shares, means, covariances = map(
        np.array, zip(*(conditioned(model, x) for x in X), strict=True)
    )
    assert_allclose(model.score_samples(X), logs, atol=1e-10)
    assert_allclose(model.predict_proba(X), shares, atol=1e-10)

    filled, deviations = model.impute(X, return_std=True)
    expected = np.einsum("nk,nkj->nj", shares, means)
    squares = covariances.diagonal(axis1=2, axis2=3) + (means - expected[:, None]) ** 2
    assert_allclose(filled, expected, atol=1e-10)
    assert_allclose(deviations**2, np.einsum("nk,nkj->nj", shares, squares), atol=1e-10)
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])

    shares *= (w * ~np.isnan(X).all(axis=1))[:, None]
    stepped, mass = model.em_step(X, w), shares.sum(axis=0)
    centres = np.einsum("nk,nkj->kj", shares / mass, means)
    spreads = covariances + (means - centres)[..., None] * (means - centres)[:, :, None]
    S = np.einsum("nk,nkij->kij", shares / mass, spreads)
    S = {
        "full": S,
        "tied": np.average(S, axis=0, weights=mass) + 0 * S,
        "diag": S * np.eye(d),
        "spherical": S.trace(axis1=1, axis2=2)[:, None, None] / d * np.eye(d),
    }[kind]
    assert_allclose(stepped.weights_, mass / mass.sum(), atol=1e-11)
    assert_allclose(stepped.means_, centres, atol=1e-10)
    assert_allclose(matrices(stepped), S, atol=1e-10)


@pytest.mark.parametrize("thin", [1e-6, 1e-10])
def test_a_step_keeps_a_thin_direction_through_many_missing_cells(rng, thin):
    """Each row lies a deviation to one side along it, or lacks all its columns."""
    normal = np.r_[rng.uniform(1, 2, 4), 0]
    normal /= np.linalg.norm(normal)
    root = (np.eye(5) - np.outer(normal, normal)) @ (np.eye(5) + 0.2 * rng.normal(size=(5, 5)))
    X = rng.normal(size=(60, 5)) @ root.T + np.outer([1, -1] * 30, normal) * np.sqrt(thin)
    X[30:, :4] = np.nan
    covariance = root @ root.T + thin * np.outer(normal, normal)
    stepped = GaussianMixture.from_parameters([1], np.zeros((1, 5)), [covariance]).em_step(X)
    assert normal @ stepped.covariances_[0] @ normal / thin == pytest.approx(1, abs=1e-4)


def test_cells_missing_because_of_another_column_bias_nothing(rng):
    """With y missing wherever x is high, the estimate is the regression on the complete rows."""
    x = rng.normal(size=2000)
    y, seen = 2 * x + rng.normal(size=2000), x < 0.3
    model = fit(np.c_[x, np.where(seen, y, np.nan)], 1, tol=1e-7, reg_covar=0)
    slope, intercept = np.polyfit(x[seen], y[seen], 1)
    assert_allclose(model.means_[0], [x.mean(), intercept + slope * x.mean()], atol=1e-6)
    assert_allclose(model.covariances_[0, 0], [x.var(), slope * x.var()], rtol=1e-6)


@pytest.mark.parametrize("estimator", [GaussianMixture, BayesianGaussianMixture])
def test_imputing_groups_halves_the_error_of_column_means_in_any_units(rng, estimator):
    unit = 10.0 ** rng.integers(-9, 9, 12)
    X = (groups(rng, 2000, 12, 5, separation=4) + 1e4) * unit
    seen = holed(rng, X)
    model = estimator(n_components=5, random_state=0).fit(seen)
    ours, plain = model.impute(seen) - X, (np.nanmean(seen, axis=0) - X) * np.isnan(seen)
    assert np.linalg.norm(ours / unit) < 0.5 * np.linalg.norm(plain / unit)
    assert model.verify(seen)


def test_a_blank_row_is_no_row(rng):
    X = holed(rng, groups(rng))
    padded = np.r_[np.full((50, 3), np.nan), X]
    model = fit(padded, 3)
    assert_allclose(model.means_, fit(X, 3).means_, atol=1e-9)
    assert_allclose([model.score(padded), model.bic(padded)], [model.score(X), model.bic(X)])
    assert_allclose(model.impute(padded)[0], model.weights_ @ model.means_)


def test_a_blank_column_and_infinity_are_named(rng):
    frame = pd.DataFrame(holed(rng, groups(rng)), columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="Column 'b' of X has no values"):
        fit(frame.assign(b=np.nan), 2)
    model = fit(frame, 2)
    frame.loc[7, "c"] = -np.inf
    for method in (model.fit, model.predict, model.score, model.impute, model.partial_fit):
        with pytest.raises(ValueError, match="infinity at row 7, column 2"):
            method(frame)


@each_kind
def test_a_marginal_times_its_conditional_is_the_density(rng, kind):
    frame = pd.DataFrame(groups(rng, d=4) @ rng.normal(size=(4, 4)), columns=list("abcd"))
    model = fit(frame, 3, kind)
    row = frame[:1]
    given, rest = model.marginal(["d", "b"]), model.conditional(["d", 1], row[["d", "b"]].values[0])
    seen = row.assign(a=np.nan, c=np.nan)
    assert_allclose(given.score(row[["d", "b"]]), conditioned(model, seen.values[0])[0])
    assert_allclose(given.score(row[["d", "b"]]) + rest.score(row[["a", "c"]]), model.score(row))
    assert_allclose(rest.weights_ @ rest.means_, model.impute(seen)[0, [0, 2]])
    with pytest.raises(ValueError, match="no column 'e'"):
        model.marginal("e")
