import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import CertificateWarning, LinearRegression, StudentTRegressor
from gramian.regression.student.newton import Descent
from tests.regression.reference import awkward_problem, terms


@pytest.fixture
def heavy(rng):
    X = rng.normal(size=(300, 3))
    return X, X @ [1, -2, 3] + 5 + 0.5 * rng.standard_t(2.5, 300)


@parametrize_with_checks([StudentTRegressor()])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("df", [None, 1.0, 4.0])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_it_finds_the_maximum_of_the_likelihood(heavy, df, storage):
    X, y = heavy

    def loss(p):
        return -stats.t.logpdf(y, df or np.exp(p[5]), p[0] + X @ p[1:4], np.exp(p[4])).sum()

    best = optimize.minimize(loss, [5, 1, -2, 3, 0, 1])
    model = StudentTRegressor(df).fit(storage(X), y)
    assert_allclose(np.r_[terms(model), np.log(model.scale_)], best.x[:5], atol=1e-5)
    assert model.df_ == pytest.approx(df or np.exp(best.x[5]), rel=1e-4)
    assert model.log_likelihood_ == pytest.approx(-best.fun, rel=1e-10)


@pytest.mark.parametrize("size", [1e3, 1e15, 1e60])
def test_wild_values_have_no_pull(heavy, size):
    X, y = heavy
    y[:30] = size
    assert_allclose(terms(StudentTRegressor().fit(X, y)), [5, 1, -2, 3], atol=0.15)


@pytest.mark.parametrize(("df", "far"), [(1, 14), (3, 11), (None, 30)])
def test_an_outlier_far_out_in_x_does_not_capture_the_fit(df, far):
    x = np.linspace(0.5, 4.5, 9)
    y = 2 + 0.6 * x + 0.3 * np.sin(2.4 * np.arange(9))
    model = StudentTRegressor(df).fit(np.r_[x, far][:, None], np.r_[y, -1.5])
    assert model.coef_ == pytest.approx([0.6], abs=0.1)


def test_rows_on_a_plane_are_fitted_exactly(heavy):
    X, y = heavy
    y[60:] = X[60:] @ [1, -2, 3] + 5
    assert_allclose(terms(StudentTRegressor().fit(X, y)), [5, 1, -2, 3], rtol=1e-12)


def test_an_exact_fit_whose_terms_cancel_is_certified(rng):
    X, y = rng.normal(size=(4, 9)) + 3e3 * rng.normal(size=(4, 1)), rng.normal(size=4)
    assert_allclose(StudentTRegressor(fit_intercept=False).fit(X, y).predict(X), y, atol=1e-9)


def test_newtons_derivatives_are_those_of_the_density(rng):
    r, T, x = rng.standard_t(2, 50), rng.normal(size=(50, 2)), np.array([0.3, 0.25, 0.2, -0.4])
    descent = Descent(r, T, np.full(50, 1 / 50), 0.7, np.full(2, -np.inf), np.full(2, np.inf))
    here, steps = descent.shape(x), 1e-5 * np.eye(4)
    density = stats.t.logpdf(r, 1 / x[1], 0.7 * T @ x[2:], np.exp(x[0]))
    assert here.loss == pytest.approx(-density.mean())
    pairs = [(descent.shape(x + step), descent.shape(x - step)) for step in steps]
    assert_allclose(here.gradient, [(a.loss - b.loss) / 2e-5 for a, b in pairs], atol=1e-8)
    assert_allclose(here.hessian, [(a.gradient - b.gradient) / 2e-5 for a, b in pairs], atol=1e-7)


def test_light_tails_give_least_squares(rng):
    X = rng.normal(size=(500, 2))
    y = X.sum(axis=1) + rng.uniform(size=500)
    model = StudentTRegressor().fit(X, y)
    assert model.df_ == pytest.approx(1000)
    assert_allclose(terms(model), terms(LinearRegression().fit(X, y)), atol=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_awkward_problems_are_certified(seed):
    X, y, weights, _, fit_intercept = awkward_problem(seed)
    assert StudentTRegressor(fit_intercept=fit_intercept).fit(X, y, weights).verify(X, y, weights)


@pytest.mark.parametrize("name", ["coef_", "intercept_", "scale_", "df_"])
def test_a_spoiled_model_fails_verify(heavy, name):
    model = StudentTRegressor().fit(*heavy)
    assert model.verify(*heavy)
    setattr(model, name, getattr(model, name) * 1.001)
    assert not model.verify(*heavy)


def test_running_out_of_steps_warns(heavy):
    with pytest.warns(CertificateWarning, match="Raise max_iter"):
        StudentTRegressor(max_iter=1).fit(*heavy)
