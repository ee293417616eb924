import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import CertificateWarning, QuantileRegressor
from tests.piecewise.references import noisy_line


@parametrize_with_checks([QuantileRegressor(), QuantileRegressor(quantile=0.4, alpha=0.001)])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("quantile", [0.03, 0.5, 0.9])
@pytest.mark.parametrize("alpha", [0, 0.05])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_scikit_learn(quantile, alpha, fit_intercept, rng):
    (X, y), weights = noisy_line(150, 8), rng.uniform(0, 2, 150)
    options = {"quantile": quantile, "alpha": alpha, "fit_intercept": fit_intercept}
    peer = linear_model.QuantileRegressor(**options).fit(X, y, weights)
    for stored in (X, sparse.csc_matrix(X), pd.DataFrame(X), pl.DataFrame(X)):
        model = QuantileRegressor(**options).fit(stored, y, weights)
        assert_allclose(model.predict(stored), peer.predict(X), atol=1e-9)
        assert_array_equal(model.coef_ == 0, peer.coef_ == 0)


def test_units_and_offsets_change_nothing():
    X, y = noisy_line(400, 4)
    units = np.array([1e-9, 1, 1e4, 1e12])
    model = QuantileRegressor(alpha=0, quantile=0.8)
    coef = model.fit(X, y).coef_
    assert_allclose(model.fit((X + 1e6) * units, 1e-8 * (y + 1e5)).coef_ * units * 1e8, coef, 1e-7)


@pytest.mark.parametrize("size", [1e3, 1e9, 1e14])
def test_the_size_of_an_outlier_changes_nothing(size):
    X, y = noisy_line(201, 3)
    y[0] = 100
    coef = QuantileRegressor(alpha=0).fit(X, y).coef_
    y[0] = size
    assert_allclose(QuantileRegressor(alpha=0).fit(X, y).coef_, coef, rtol=1e-9)


def test_raw_powers_fit_as_well_as_orthogonal_ones(rng):
    x = np.linspace(1, 2, 201)
    y = np.sin(5 * x) + rng.normal(0, 0.1, 201)
    raw, neat = np.vander(x, 9)[:, :-1], np.polynomial.chebyshev.chebvander(2 * x - 3, 8)[:, 1:]
    fits = [QuantileRegressor(alpha=0).fit(X, y).predict(X) for X in (raw, neat)]
    assert_allclose(*fits, atol=1e-5)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_collinear_columns_get_the_least_norm(store):
    X, y = noisy_line(101, 2)
    a, b = QuantileRegressor(alpha=0).fit(X, y).coef_
    repeated = np.c_[X[:, 0], 2 * X[:, 0], 1e-8 * X[:, 1], np.full(101, 0.1)]
    coef = QuantileRegressor(alpha=0).fit(store(repeated), y).coef_
    assert_allclose(coef, [a / 5, 2 * a / 5, 1e8 * b, 0], rtol=1e-9)


def test_an_exact_fit_and_an_even_median():
    X, _ = noisy_line(50, 3)
    model = QuantileRegressor(alpha=0).fit(X, X @ [1, 2, 3] + 4)
    assert_allclose([*model.coef_, model.intercept_], [1, 2, 3, 4])
    assert model.verify(X, X @ [1, 2, 3] + 4)
    assert_allclose(QuantileRegressor().fit(np.ones((4, 1)), [1, 2, 4, 9]).intercept_, 3)


def test_verify_sees_a_spoilt_model():
    X, y = noisy_line(200, 3)
    model = QuantileRegressor(alpha=0.01).fit(X, y)
    assert model.verify(X, y)
    assert not model.verify(X, y[::-1])
    model.coef_[0] += 1e-4
    assert not model.verify(X, y)


def test_too_few_steps_warn():
    with pytest.warns(CertificateWarning, match="duality gap"):
        QuantileRegressor(alpha=0, solver_options={"maxiter": 2}).fit(*noisy_line(200, 3))


@pytest.mark.parametrize(
    "option", [{"quantile": 1}, {"alpha": -1}, {"solver": "x"}, {"solver_options": {"tol": 1}}]
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        QuantileRegressor(**option).fit(*noisy_line(20, 2))
