"""Worked values, hard margins, and problems on which SMO alone would crawl."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.preprocessing import PolynomialFeatures

from gramian import SVC, SVR, CertificateWarning
from gramian.kernels import Sigmoid
from tests.svm.problems import blobs, reference_dual


def test_two_opposite_points_have_the_widest_gap():
    model = SVC(kernel="linear", C=np.inf).fit([[1.0, 1.0], [-1.0, -1.0]], [1, -1])
    assert_allclose(model.coef_, [[0.5, 0.5]], rtol=1e-12)
    assert_allclose(model.intercept_, 0, atol=1e-12)
    assert_allclose(model.multipliers_, [[0.25, 0.25]], rtol=1e-12)
    assert_allclose(model.margin_, [2**0.5], rtol=1e-12)
    assert model.on_margin_.all()
    assert not model.slack_.any()


def test_exclusive_or_is_separated_by_a_quadratic_kernel():
    X = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf).fit(X, X.prod(1))
    assert_allclose(model.multipliers_, np.full((1, 4), 1 / 8), rtol=1e-8)
    assert_allclose(model.decision_function([[2.0, -3.0]]), -6, rtol=1e-8)


def test_a_sigmoid_matrix_can_be_indefinite_so_no_gap_is_claimed():
    X = np.array([[1.0], [2.0]])
    assert_allclose(np.linalg.eigvalsh(Sigmoid()(X, X))[0], -0.090867, atol=5e-7)
    certificate = SVC(kernel=Sigmoid()).fit(X, [0, 1]).certificate_
    assert "stationarity only" in certificate.measure
    assert not certificate.details


def test_cheap_violations_leave_the_intercept_free():
    X, y = np.array([[1.0], [-1.0]]), [1, -1]
    model = SVC(kernel="linear", C=0.1).fit(X, y)
    assert_allclose(model.coef_, [[0.2]], rtol=1e-12)
    assert_allclose(model.slack_, [[0.8, 0.8]], rtol=1e-12)
    assert model.violates_margin_.all()
    for b in (-0.9, -0.8, 0.3, 0.8, 0.9):
        model.intercept_ = np.array([b])
        assert model.verify(X, y).ok == (abs(b) <= 0.8)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("C", [0.5, 50.0])
def test_margin_slacks_and_marks_match_a_general_quadratic_solver(kernel, C, rng):
    X, y = blobs(rng, 30)
    K, sign = (X @ X.T if kernel == "linear" else np.exp(-cdist(X, X, "sqeuclidean"))), 2.0 * y - 1
    a = reference_dual(K, sign, np.minimum(C * sign, 0), np.maximum(C * sign, 0))
    model = SVC(kernel=kernel, gamma=1, C=C, tol=1e-8).fit(X, y)
    rows = model.support_
    assert_allclose(model.dual_coef_[0], a[rows], rtol=0, atol=1e-4 * C)
    assert_allclose(model.margin_, (a @ K @ a) ** -0.5, rtol=1e-4)
    slack = np.maximum(0, 1 - sign * model.decision_function(X))
    assert_allclose(model.slack_[0], slack[rows], rtol=0, atol=1e-7)
    assert_array_equal(model.on_margin_[0], abs(a[rows]) < C * (1 - 1e-4))


@pytest.mark.parametrize("n", [100, 2200])
def test_a_gaussian_kernel_separates_distinct_points_exactly(n, rng):
    X = rng.normal(size=(n, 4))
    sign = np.sign(X[:, 0] * X[:, 1] + 0.02 * rng.normal(size=n))
    model = SVC(C=np.inf).fit(X, sign)
    margins = sign * model.decision_function(X)
    assert_allclose(margins[model.support_], 1, atol=1e-7)
    assert margins.min() > 1 - 1e-7
    assert_allclose(model.margin_**-2, model.multipliers_.sum(), rtol=1e-7)
    assert model.certificate_.details["relative duality gap"] < 1e-6


def test_a_hard_linear_margin_ignores_the_units_of_a_column(rng):
    Z = rng.normal(size=(80, 2))
    sign = np.sign(Z.sum(1))
    model = SVC(kernel="linear", C=np.inf).fit(Z * [1, 1e8], sign)
    # The weight of the large column is free of charge, so this minimises |w₀|.
    A = -sign[:, None] * np.c_[Z, np.ones(80)]
    least = linprog([1, 0, 0], A, -np.ones(80), bounds=(None, None)).fun
    assert_allclose(model.margin_, 1 / least, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed"])
def test_inseparable_classes_are_reported(kernel, rng):
    X, y = blobs(rng, 60, 2)
    X[1], y[1] = X[0], 1 - y[0]
    with pytest.raises(ValueError, match="cannot be separated"):
        SVC(kernel=kernel, C=np.inf).fit(X @ X.T if kernel == "precomputed" else X, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e5, 1e12])
def test_a_linear_fit_in_large_units_reaches_the_optimum(form, unit, rng):
    """With every column in large units the penalty vanishes, and what is left is linear."""
    (Z, y), n = blobs(rng, 60, 2), 60
    X, sign, A = form(Z * [1e4, unit]), 2.0 * y - 1, np.c_[Z, np.ones(n)]
    bounds, costs = [(None, None)] * 3 + [(0, None)] * n, np.r_[0, 0, 0, np.ones(n)]
    least = linprog(costs, np.c_[-sign[:, None] * A, -np.eye(n)], -np.ones(n), bounds=bounds).fun
    model = SVC(kernel="linear").fit(X, y)
    assert_allclose(np.maximum(0, 1 - sign * model.decision_function(X)).sum(), least, rtol=1e-6)
    assert model.verify(X, y).ok
    assert_allclose(model.slack_.sum(), least, rtol=1e-6)

    t = Z @ [1.0, -2.0] + rng.normal(size=n)
    sides = np.block([[A, -np.eye(n)], [-A, -np.eye(n)]])
    least = linprog(costs, sides, np.r_[t, -t] + 0.1, bounds=bounds).fun
    model = SVR(kernel="linear").fit(X, t)
    assert_allclose(np.maximum(0, abs(t - model.predict(X)) - 0.1).sum(), least, rtol=1e-6)
    assert model.verify(X, t).ok


def test_a_polynomial_on_large_columns_reaches_the_optimum(rng):
    (Z, y), n = blobs(rng, 200, 2), 200
    X, sign = Z * [1e4, 1e6], 2.0 * y - 1
    A = np.c_[-sign[:, None] * PolynomialFeatures(3).fit_transform(Z), -np.eye(n)]
    bounds = [(None, None)] * 10 + [(0, None)] * n
    least = linprog(np.r_[np.zeros(10), np.ones(n)], A, -np.ones(n), bounds=bounds).fun
    model = SVC(kernel="poly", gamma=1.0, coef0=1.0).fit(X, y)
    assert_allclose(np.maximum(0, 1 - sign * model.decision_function(X)).sum(), least, rtol=1e-6)
    assert model.verify(X, y).ok
    model.feature_coef_ = model.feature_coef_ * 1.01
    assert not model.verify(X, y).ok


@pytest.mark.parametrize("n", [150, 900])
def test_a_huge_cost_is_solved_in_bounded_work(n, rng):
    X, y = blobs(rng, n, 2)
    model, sign = SVC(C=1e8, gamma=0.5).fit(X, y), 2.0 * y - 1
    assert model.n_iter_[0] < 2_000_000
    K = np.exp(-0.5 * cdist(X, model.support_vectors_, "sqeuclidean"))
    margins, alpha = sign * (K @ model.dual_coef_[0] + model.intercept_), np.zeros(n)
    alpha[model.support_] = model.multipliers_[0]
    assert margins[alpha < 1e8].min() > 1 - 1e-3
    assert margins[alpha > 0].max() < 1 + 1e-3


def test_a_cost_beyond_float64_gives_a_sound_model_that_is_not_certified(rng):
    X, y = blobs(rng, 150, 1)
    with pytest.warns(CertificateWarning, match="lower C"):
        model = SVC(C=1e30).fit(X, y)
    assert model.n_iter_[0] < 1_000_000
    assert model.score(X, y) >= SVC().fit(X, y).score(X, y) - 0.02


def test_the_gap_is_that_of_the_model_even_where_slack_is_dear(rng):
    X = rng.normal(size=(600, 2))
    X[:, 0] += np.sign(X[:, 0]) / 2
    y = np.sign(X[:, 0])
    model = SVC(C=1e6).fit(X, y)
    square = model.margin_[0] ** -2
    primal = square / 2 + 1e6 * np.maximum(1 - y * model.decision_function(X), 0).sum()
    gap = 1 - (model.multipliers_.sum() - square / 2) / primal
    assert_allclose(model.certificate_.details["relative duality gap"], gap, rtol=1e-6)
