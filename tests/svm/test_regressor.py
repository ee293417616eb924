"""SVR against scikit-learn and a general quadratic solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import SVR
from tests.svm.problems import reference_dual


def waves(rng, n, d=3):
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + rng.normal(0, 0.2, n)


@parametrize_with_checks([SVR(), SVR(kernel="linear")])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed", laplacian_kernel])
@pytest.mark.parametrize("epsilon", [0.0, 0.3])
def test_attributes_and_answers_are_scikit_learns(kernel, epsilon, rng):
    (X, y), w = waves(rng, 100), rng.uniform(0.5, 2, 100)
    X = laplacian_kernel(X) if kernel == "precomputed" else X
    options = {"kernel": kernel, "gamma": 0.3, "coef0": 1.0, "epsilon": epsilon, "tol": 1e-8}
    ours, peer = (make(**options).fit(X, y, w) for make in (SVR, svm.SVR))
    assert ours.verify(X, y, w).ok
    assert_array_equal(ours.support_, peer.support_)
    assert_array_equal(ours.n_support_, peer.n_support_)
    # LIBSVM keeps its kernel values in float32.
    for name in ("dual_coef_", "intercept_", "coef_")[: 2 + (kernel == "linear")]:
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=0, atol=2e-3)
    assert_allclose(ours.predict(X), peer.predict(X), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("n", "d"), [(1200, 2), (1100, 70)])
def test_large_problems_agree_with_scikit_learn(n, d, rng):
    X, y = waves(rng, n, d)
    ours, peer = (make(gamma=1 / d, tol=1e-6).fit(X, y) for make in (SVR, svm.SVR))
    assert_allclose(ours.predict(X), peer.predict(X), rtol=0, atol=1e-4)


def test_agrees_with_a_general_quadratic_solver(rng):
    X, y = waves(rng, 20)
    K, upper = np.exp(-cdist(X, X, "sqeuclidean")), np.repeat([1.0, 0.0], 20)
    a = reference_dual(np.tile(K, (2, 2)), np.r_[y - 0.2, y + 0.2], upper - 1, upper)
    model = SVR(gamma=1, epsilon=0.2, tol=1e-9).fit(X, y)
    assert_allclose(model.dual_coef_[0], (a[:20] + a[20:])[model.support_], rtol=0, atol=1e-5)
    slack = np.maximum(abs(y - model.predict(X)) - 0.2, 0)[model.support_]
    assert_allclose(model.slack_[0], slack, rtol=0, atol=1e-8)


@pytest.mark.parametrize("n", [200, 1200])
@pytest.mark.parametrize(("unit", "shift"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_the_units_and_origin_of_the_target_do_not_matter(n, unit, shift, rng):
    X, y = waves(rng, n)
    want = SVR(tol=1e-8).fit(X, y).predict(X)
    model = SVR(C=unit, epsilon=0.1 * unit).fit(X, y * unit + shift)
    assert_allclose((model.predict(X) - shift) / unit, want, rtol=0, atol=3e-3)
    assert model.verify(X, y * unit + shift).ok
    model.intercept_ = model.intercept_ + 0.01 * unit
    assert not model.verify(X, y * unit + shift).ok


@pytest.mark.parametrize("kernel", ["rbf", "linear", laplacian_kernel])
def test_a_tube_that_holds_every_row_needs_no_support(kernel, rng):
    X, y = waves(rng, 30)
    model = SVR(kernel=kernel, epsilon=100).fit(X, y)
    assert not len(model.support_)
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)
    assert model.verify(X, y).ok


def test_an_infinite_cost_keeps_every_row_in_the_tube(rng):
    X, y = waves(rng, 60)
    assert_allclose(abs(y - SVR(C=np.inf).fit(X, y).predict(X)).max(), 0.1, rtol=1e-6)
    with pytest.raises(ValueError, match="within epsilon"):
        SVR(C=np.inf, kernel="linear").fit(X, y)
    with pytest.raises(ValueError, match="epsilon must be"):
        SVR(epsilon=-1).fit(X, y)


def test_a_tube_that_holds_every_target_gives_no_weights_at_all(rng):
    X = rng.normal(size=(2000, 2))
    model = SVR(kernel="linear").fit(X, 0.01 * np.sin(X[:, 0]))
    assert not model.coef_.any()
    assert not len(model.support_)
