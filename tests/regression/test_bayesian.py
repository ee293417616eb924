import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse, stats
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import BayesianRidge
from tests.regression.reference import awkward_problem


@parametrize_with_checks([BayesianRidge()])
def test_contract(estimator, check):
    check(estimator)


def test_three_points_by_hand():
    model = BayesianRidge(noise_variance=1, prior_variance=1, fit_intercept=False)
    model.fit([[1, 0], [1, 1], [1, 2]], [6, 0, 0])
    assert_allclose(model.posterior_.mean, [2.4, -1.2])
    assert_allclose(model.posterior_.covariance, np.array([[6, -3], [-3, 4]]) / 15)
    assert_allclose(model.predict([[1, 3]], return_std=True)[1] ** 2, 2.6)


def test_without_an_intercept_it_is_scikit_learns_model(rng):
    X = rng.normal(size=(40, 6))
    y = X @ rng.normal(size=6) + rng.normal(size=40)
    options = {"alpha_2": 0.5, "lambda_1": 2.0, "lambda_2": 1.0, "fit_intercept": False}
    found = BayesianRidge(**options).fit(X, y)
    want = linear_model.BayesianRidge(tol=1e-13, **options).fit(X, y)
    for name in ("coef_", "alpha_", "lambda_", "sigma_"):
        assert_allclose(getattr(found, name), getattr(want, name), rtol=1e-8)


@pytest.mark.parametrize("shape", [(30, 4), (30, 40)])
@pytest.mark.parametrize("given", [{}, {"noise_variance": 5.0}, {"prior_variance": 0.1}])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_evidence_and_predictions_match_the_joint_gaussian(rng, shape, given, storage):
    (n, d), X = shape, rng.normal(size=shape) + 3
    X[:, 1] = X[:, 0]
    y, new = X @ rng.normal(0, 0.5, d) + 4 * rng.normal(size=n), rng.normal(size=(3, d))
    model = BayesianRidge(**given).fit(storage(X), y)
    Q = linalg.null_space(np.ones((1, n))).T

    def evidence(logs):
        noise = given.get("noise_variance", np.exp(logs[0]))
        prior = given.get("prior_variance", np.exp(logs[1]))
        C = noise * np.eye(n - 1) + prior * Q @ X @ X.T @ Q.T
        return stats.multivariate_normal(cov=C).logpdf(Q @ y)

    best = optimize.minimize(lambda logs: -evidence(logs), [2.0, -1.0])
    assert model.log_evidence_ == pytest.approx(evidence(-np.log([model.alpha_, model.lambda_])))
    assert model.log_evidence_ >= -best.fun - 1e-5
    A, B = np.c_[np.ones(n), X], np.c_[np.ones(3), new]
    Sigma = np.linalg.inv(model.alpha_ * A.T @ A + np.diag([0] + [model.lambda_] * d))
    mean, std = model.predict(storage(new), return_std=True)
    assert_allclose(mean, B @ Sigma @ A.T @ y * model.alpha_, rtol=1e-7)
    assert_allclose(std**2, np.diag(B @ Sigma @ B.T) + 1 / model.alpha_, rtol=1e-7)
    assert_allclose(model.sigma_, Sigma[1:, 1:], rtol=0, atol=1e-7 * Sigma[1:, 1:].max())
    draws = model.sample_y(new, 20_000, random_state=0)
    assert_allclose(draws.var(axis=1), std**2 - 1 / model.alpha_, rtol=0.05)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(rng, unit):
    X = rng.normal(size=(100, 3))
    y = X @ [1.0, 2.0, -1.5] + rng.normal(0, 0.05, 100)
    want = BayesianRidge().fit(X, y).predict(X, return_std=True)
    found = BayesianRidge().fit(X / unit**0.5, y * unit).predict(X / unit**0.5, return_std=True)
    assert_allclose(np.array(found) / unit, want, rtol=1e-9)
    assert_allclose(want[0], X @ [1.0, 2.0, -1.5], atol=0.05)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_problems_are_certified(seed):
    X, y, weights, _, fit_intercept = awkward_problem(seed)
    model = BayesianRidge(fit_intercept=fit_intercept).fit(X, y, weights)
    assert model.verify(X, y, weights)
    assert np.isfinite(model.predict(X, return_std=True)).all()


@pytest.mark.parametrize("name", ["coef_", "intercept_", "alpha_", "lambda_", "both"])
def test_a_spoiled_model_fails_verify(rng, name):
    X = rng.normal(size=(30, 3))
    y = X.sum(axis=1) + rng.normal(size=30)
    model = BayesianRidge().fit(X, y)
    for spoiled in ("alpha_", "lambda_") if name == "both" else (name,):
        setattr(model, spoiled, getattr(model, spoiled) * 1.001)
    assert not model.verify(X, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("noise", [1e-7, 1.0])
def test_more_rows_add_to_a_fit(rng, fit_intercept, noise):
    X = rng.normal(size=(60, 4)) * [1, 1e3, 1e-3, 1] + 5
    X[:30, 3] = X[:30, 0]  # a tie that the later rows break
    y = X.sum(axis=1) + noise * rng.normal(size=60)
    want = BayesianRidge(fit_intercept=fit_intercept).fit(X, y)
    found = BayesianRidge(fit_intercept=fit_intercept).fit(X[:30], y[:30])
    found.partial_fit(X[30:], y[30:])
    assert_allclose(found.coef_, want.coef_, rtol=1e-8)
    assert found.alpha_ == pytest.approx(want.alpha_, rel=1e-4 if noise < 1 else 1e-9)
    with pytest.raises(ValueError, match="fit_intercept has changed"):
        found.set_params(fit_intercept=not fit_intercept).partial_fit(X, y)


@pytest.mark.parametrize("seed", range(4))
def test_a_fitted_row_is_known_as_well_as_the_noise_allows(seed):
    rng = np.random.default_rng(seed)
    X = 1e-7 * rng.normal(size=(5, 8)) + np.eye(8)[6] * 10
    model = BayesianRidge(noise_variance=1e-4, prior_variance=1e14, fit_intercept=False)
    deviation = model.fit(X, rng.normal(size=5)).predict(X, return_std=True)[1]
    assert_allclose(deviation**2, 2e-4, rtol=1e-3)  # each row's leverage is all but 1


def test_intervals_cover(rng):
    covered = []
    for _ in range(250):
        X = rng.normal(size=(60, 4))
        f = X @ rng.normal(size=4) + 7
        y = f + rng.normal(size=60)
        model = BayesianRidge().fit(X[:20], y[:20])
        for kind, truth in (("prediction", y[20:]), ("confidence", f[20:])):
            found = model.predict_interval(X[20:], kind=kind, level=0.9)
            covered.append(np.mean((found.lower < truth) & (truth < found.upper)))
    assert_allclose(np.reshape(covered, (-1, 2)).mean(axis=0), 0.9, atol=0.03)
