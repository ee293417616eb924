"""Figures that rounding would spoil, against 120 digits or exact fractions."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian import Batches, BayesianRidge, LinearRegression, Ridge, RidgeCV, ridge_path
from gramian.core.parts import Part
from gramian.regression.least_squares.rotated import precise_product
from tests.audit.judges.ridge import EPS, Table, exact
from tests.audit.trial import RIGHT, outcome
from tests.regression.reference import exact_fit

SUMMARY = "LinearRegression.summary"


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        pytest.param("RidgeCV", 2098, id="scores beside an outlier"),
        pytest.param("RidgeCV", 2364, id="scores beside an outlier, no intercept"),
        pytest.param("RidgeCV", 12638, id="a row with no part in the weakest direction"),
        pytest.param("BayesianRidge", 2114, id="noise beside an outlier"),
        pytest.param("BayesianRidge", 3487, id="noise from twin rows of a wide table"),
        pytest.param("BayesianRidge", 5761, id="weak directions leak into strong"),
        pytest.param("BayesianRidge", 8103, id="singular values 19 decades apart"),
        pytest.param("BayesianRidge", 5226, id="mean under lopsided ties"),
        pytest.param("BayesianRidge", 8483, id="deviations under lopsided ties"),
        pytest.param("BayesianRidge", 6473, id="rows miss a tie by rounding"),
        pytest.param("BayesianRidge", 5827, id="rows miss their span by rounding"),
        pytest.param(SUMMARY, 686, id="Cook's distance of an outlier"),
        pytest.param(SUMMARY, 1000, id="leverage of twin columns"),
        pytest.param(SUMMARY, 2402, id="weighted leverage"),
        pytest.param(SUMMARY, 3226, id="residuals of an almost exact fit"),
        pytest.param(SUMMARY, 170025, id="leverage of correlated columns far from zero"),
        pytest.param("LinearRegression", 131228, id="one pass under lopsided ties"),
        pytest.param("Ridge", 131124, id="digits when dual coefficients cancel"),
        pytest.param("ridge_path", 131357, id="sharing leaves the fit alone"),
        pytest.param("BayesianRidge", 131620, id="a tiny column is the gap between large ones"),
    ],
)
def test_hard_tables(name, seed):
    assert outcome(name, seed) == RIGHT


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_product_keeps_digits_that_cancel(rng, storage):
    X = (rng.normal(size=(20, 1)) + 1e-11 * rng.normal(size=(20, 3))) * [1e-9, 1, 1e9]
    shift, V = X.mean(axis=0), np.array([[1e9], [-2], [1e-9]])
    exact = np.frompyfunc(Fraction, 1, 1)
    want = ((exact(X) - exact(shift)) @ exact(V)).astype(float)
    assert_allclose(precise_product(Part(storage(X)), shift, V), want, rtol=0, atol=1e-21)


def near_twins(rng):
    X = rng.normal(size=(40, 1)) + 1e-11 * rng.normal(size=(40, 3))
    return X, rng.normal(size=40)


def test_batches_are_scored_as_precisely(rng):
    X, y = near_twins(rng)
    batches = Batches(lambda: [(X[:25], y[:25]), (X[25:], y[25:])])
    errors = []
    for i in range(40):
        rest = np.arange(40) != i
        apart = np.c_[X[:, 0], X[:, 1:] - X[:, :1]]  # exact, and with the same span
        theta = exact_fit(apart[rest], y[rest])
        errors.append(y[i] - theta[0] - apart[i] @ theta[1:])
    found = RidgeCV([1e-40]).fit(batches).best_score_
    assert found == pytest.approx(-np.mean(np.square(errors)), rel=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_the_fits_own_data_are_known_when_its_terms_cancel(seed):
    X, _ = near_twins(np.random.default_rng(seed))
    y = 1e11 * (X[:, 1] - X[:, 0]) + 1e-6 * X[:, 2] ** 2
    assert LinearRegression().fit(X, y).influence(X, y).leverage.sum() == pytest.approx(4)


@pytest.mark.parametrize("seed", range(5))
def test_a_path_under_lopsided_ties(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(5, 8)) * np.logspace(-3, 8, 8), rng.normal(size=5)
    want = exact_fit(X, y, alpha=1e15)[1:]
    assert_allclose(ridge_path(X, y, [1e15]).coef[0], want, rtol=0, atol=1e-11 * abs(want).max())


def test_a_row_that_really_breaks_a_tie_gets_the_priors_variance(rng):
    x, y = rng.normal(size=(2, 30))
    model = BayesianRidge(noise_variance=1e-30, prior_variance=1).fit(np.c_[x, x], y)
    assert model.predict([[1e-9, -1e-9]], return_std=True)[1] == pytest.approx(2**0.5 * 1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("n_rows", [5, 40])
def test_large_twins_share_equally_beside_tiny_correlated_columns(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 7)) + 100 * rng.normal(size=(n_rows, 1))
    X *= [1e5, 1e5, 1e2, 1, 1e-2, 1e-4, 1e-6]
    X[:, 1], y = X[:, 0], rng.normal(size=n_rows)
    want = exact_fit(X, y)[1:]
    assert_allclose(LinearRegression().fit(X, y).coef_[:2], want[:2], rtol=1e-4)


def near_twins_and_their_gap(rng, n):
    B = rng.normal(size=(n, 2))
    return B @ [[2e6, 3e6, 0, 0, 1e-2], [0, 0.02, 1e-3, 1e4, 0]], rng.normal(size=n)


@pytest.mark.parametrize("seed", range(4))
def test_a_path_that_leans_on_the_gap_between_near_twins(seed):
    X, y = near_twins_and_their_gap(np.random.default_rng(seed), 9)
    X = X[:, :3]
    path, table = ridge_path(X, y, [1e-3, 1e2, 1e5]), exact_table(X, y)
    for alpha, coef, intercept in zip(path.alphas, path.coef, path.intercept, strict=True):
        assert table.backward_error(table.terms(coef, intercept), alpha) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_ridge_claims_no_digits_that_a_rounded_tie_takes(seed):
    X, y = near_twins_and_their_gap(np.random.default_rng(seed), 4)
    fit = Ridge(10.0).fit(X, y)
    allowed = 10 ** (1 - fit.certificate_.details["estimated correct digits"])
    assert_allclose(fit.coef_[:2], exact_fit(X, y, alpha=10.0)[1:3], rtol=allowed)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_fit_claims_no_digits_that_a_rounded_tie_takes(seed):
    rng = np.random.default_rng(seed)
    mix = [[2e6, 1.3e6, 0, 0, 0], [0, 3e-3, 1e4, 0, 1e3], [0, 0, 0, 3e-3, 0]]
    X, y = rng.normal(size=(3, 3)) @ mix, rng.normal(size=3)
    fit = LinearRegression(fit_intercept=False).fit(X, y)
    with mpmath.workdps(80):
        A = mpmath.matrix(X.tolist())
        want = np.array(list(A.T * mpmath.lu_solve(A * A.T, mpmath.matrix(y))), float)
    digits = fit.certificate_.details["estimated correct digits"]
    assert digits <= max(0, 1 - np.log10(np.abs(fit.coef_ / want - 1).max()))


@pytest.mark.parametrize("seed", [7, 8, 14])
def test_a_path_on_a_wide_table_of_low_rank(seed):
    rng = np.random.default_rng(seed)
    mix = [[3e6, 0, 0, 0, 1, 0, 0], [0, 1e5, 0, 0, 0, 1e-3, 0], [0, 0, 0, 500, 0, 0, 1e-2]]
    X, y = (rng.normal(size=(7, 3)) @ mix)[[0, 0, 1, 1, 2, 2, 3]], rng.normal(size=7)
    path, table = ridge_path(X, y, [1e-3]), exact_table(X, y)
    assert table.backward_error(table.terms(path.coef[0], path.intercept[0]), 1e-3) <= 1


def exact_table(X, y):
    ones = np.ones(len(X))
    return Table(exact(np.c_[ones, X]), exact(y), exact(ones), True, EPS)
