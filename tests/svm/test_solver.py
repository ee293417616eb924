"""The solver on programmes that are not a classifier's, judged by plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.svm import SVR

from gramian.kernels import RBF, LazyGram, StoredGram
from gramian.svm.dual import Duals, Effort, certify
from gramian.svm.solver import solve
from gramian.svm.working_set import solve_large


def random_programme(rng, n):
    bounds = -rng.uniform(0, 2, n), rng.uniform(0, 2, n)
    return Duals(np.array([0, n]), np.arange(n), rng.normal(size=n), *bounds)


@pytest.mark.parametrize("method", [solve, solve_large])
def test_agrees_with_a_general_quadratic_solver(method, rng):
    X, dual = rng.normal(size=(25, 2)), random_programme(rng, 25)
    K = np.exp(-cdist(X, X, "sqeuclidean"))
    want = minimize(
        lambda a: (a @ K @ a / 2 - dual.target @ a, K @ a - dual.target),
        np.zeros(25),
        jac=True,
        method="SLSQP",
        bounds=np.c_[dual.lower, dual.upper],
        constraints={"type": "eq", "fun": np.sum},
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    for gram in (LazyGram(RBF().formula, X), StoredGram(K)):
        found = method(gram, dual, Effort(1e-10, 10**6))
        assert_allclose(found.a, want, rtol=0, atol=1e-5)
        assert_allclose(found.gradient, dual.target - K @ found.a, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("n", "d"), [(100, 2), (1200, 2), (1100, 70)])
def test_two_variables_may_share_a_point_as_in_regression(n, d, rng):
    X = rng.normal(size=(n, d))
    y, upper = np.sin(X[:, 0]) + rng.normal(0, 0.1, n), np.repeat([1.0, 0.0], n)
    points, target = np.tile(np.arange(n), 2), np.r_[y - 0.1, y + 0.1]
    dual = Duals(np.array([0, 2 * n]), points, target, upper - 1, upper)
    found = solve(LazyGram(RBF(1 / d).formula, X), dual, Effort(1e-6, 10**7))
    f = (target - found.gradient)[:n] + np.mean(dual.extremes(found.a, found.gradient))
    assert_allclose(f, SVR(gamma=1 / d, tol=1e-6).fit(X, y).predict(X), rtol=0, atol=1e-4)


def test_a_misleading_rough_matrix_is_abandoned(rng):
    class Misleading(StoredGram):
        def rough(self, largest_error):
            return StoredGram(np.eye(len(self)) / 10)

    X, dual = rng.normal(size=(200, 5)), random_programme(rng, 200)
    K = np.exp(-cdist(X, X, "sqeuclidean") / 5)
    a = solve_large(Misleading(K), dual, Effort(1e-6, 10**6)).a
    g = dual.target - K @ a
    assert g[a < dual.upper].max() - g[a > dual.lower].min() <= 1e-6


def test_the_gap_is_primal_minus_dual(rng):
    X, y = rng.normal(size=(20, 2)), np.repeat([1.0, -1.0], 10)
    dual = Duals(np.array([0, 20]), np.arange(20), y, np.minimum(3 * y, 0), np.maximum(3 * y, 0))
    a = 0.4 * y
    w = a @ X
    f = X @ w + 0.2
    primal = w @ w / 2 + 3 * np.maximum(0, 1 - y * f).sum()
    found = certify(dual, a, y - f, 1e-3, True, "")
    assert not found.ok
    assert_allclose(found.details["relative duality gap"], 1 - (a @ y - w @ w / 2) / primal)
