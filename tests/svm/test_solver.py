"""The solver on programmes that are not a classifier's, judged by plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gramian.kernels import RBF, LazyGram, StoredGram
from gramian.piecewise.pivoting import pivot
from gramian.svm.dual import Duals, Effort, certify
from gramian.svm.solver import solve
from gramian.svm.working_set import solve_large
from tests.svm.problems import reference_dual


def random_programme(rng, n):
    bounds = -rng.uniform(0, 2, n), rng.uniform(0, 2, n)
    return Duals(np.array([0, n]), np.arange(n), rng.normal(size=n), *bounds)


def by_working_sets(gram, dual, effort):
    return solve_large(gram, dual, effort, dual.origin())


@pytest.mark.parametrize("method", [solve, by_working_sets])
def test_agrees_with_a_general_quadratic_solver(method, rng):
    X, dual = rng.normal(size=(25, 2)), random_programme(rng, 25)
    K = np.exp(-cdist(X, X, "sqeuclidean"))
    want = reference_dual(K, dual.target, dual.lower, dual.upper)
    for gram in (LazyGram(RBF().compiled, X), StoredGram(K)):
        found = method(gram, dual, Effort(1e-10, 10**6))
        assert_allclose(found.a, want, rtol=0, atol=1e-5)
        assert_allclose(found.gradient, dual.target - K @ found.a, rtol=0, atol=1e-12)


@pytest.mark.parametrize("rank", [1, 4, 40])
@pytest.mark.parametrize("from_corner", [False, True])
def test_pivoting_reaches_the_optimum_at_any_rank(rank, from_corner, rng):
    X, dual, a = rng.normal(size=(25, rank)), random_programme(rng, 25), np.zeros(25)
    K, lower, upper = X @ X.T, dual.lower, dual.upper
    if from_corner:
        lower[::2] = upper[1::2] = 0
    list(pivot(K, a, dual.target, lower, upper, 1e-12))
    assert_allclose(a, reference_dual(K, dual.target, lower, upper), rtol=0, atol=1e-5)


def test_a_misleading_rough_matrix_is_abandoned(rng):
    class Misleading(StoredGram):
        def rough(self, largest_error):
            return StoredGram(np.eye(len(self)) / 10)

    X, dual = rng.normal(size=(200, 5)), random_programme(rng, 200)
    K = np.exp(-cdist(X, X, "sqeuclidean") / 5)
    a = by_working_sets(Misleading(K), dual, Effort(1e-6, 10**6)).a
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
