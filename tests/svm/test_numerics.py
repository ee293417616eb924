"""What may not change SVC's answer, and what must fail its certificate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from gramian import SVC, SVCCV, SVR, CertificateWarning
from tests.svm.problems import blobs

both_solvers = pytest.mark.parametrize("n", [150, 2200])


def margins(X, y, new, weights=None, **options):
    model = SVC(tol=1e-8, decision_function_shape="ovo", **options).fit(X, y, weights)
    assert model.verify(X, y, weights).ok
    return model.decision_function(new)


@both_solvers
def test_shift_units_and_order_change_nothing(n, rng):
    X, y = blobs(rng, n)
    X = np.round(X * 1024) / 1024  # so that the shift and float32 are exact
    want, order, shift = margins(X, y, X), rng.permutation(n), np.array([1.7e9, 0, -3e5])
    for Z in (X + shift, X * 1e-30, X * 1e30, X[:, ::-1], X.astype(np.float32)):
        assert_allclose(margins(Z[order], y[order], Z), want, rtol=0, atol=1e-6)


def test_a_clock_column_changes_no_gaussian_machine():
    seconds = np.arange(0.0, 240, 2)[:, None]
    y, options = np.sin(seconds[:, 0] / 12 + 0.1) > 0, {"gamma": 0.01}
    want = margins(seconds, y, seconds, **options)
    for form in (np.asarray, sparse.csr_array):
        clock = form(np.c_[seconds + 1.7e9, np.zeros((120, 200))])
        assert_allclose(margins(clock, y, clock, **options), want, rtol=0, atol=1e-6)


@both_solvers
def test_a_shift_changes_only_a_linear_intercept(n, rng):
    X, y = blobs(rng, n)
    want = SVC(kernel="linear", tol=1e-5).fit(X, y).decision_function(X)
    got = SVC(kernel="linear", tol=1e-5).fit(X + 1e8, y).decision_function(X + 1e8)
    assert_allclose(got, want, rtol=0, atol=1e-3)


@pytest.mark.parametrize(("n", "k"), [(90, 3), (3000, 2)])
@pytest.mark.parametrize("gamma", ["variance", "scale"])
def test_weights_are_repeated_and_deleted_rows(n, k, gamma, rng):
    (X, y), w = blobs(rng, n, k=k), rng.integers(0, 4, n)
    X[w == 0] = 1e200
    new, options = X[w > 0], {"gamma": gamma, "class_weight": "balanced"}
    want = margins(X.repeat(w, 0), y.repeat(w), new, **options)
    assert_allclose(margins(X, y, new, w, **options), want, rtol=0, atol=1e-6)


def test_support_indexes_the_rows_as_given_and_weightless_classes_vanish(rng):
    X, y = blobs(rng, 90, k=3)
    w = (y != 0) * (np.arange(90) > 20)
    model = SVC().fit(X, y, w)
    assert_array_equal(model.classes_, [1, 2])
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert w[model.support_].all()


def test_two_points_lie_on_the_margins_of_a_huge_polynomial_kernel():
    X = np.array([[4e4, -1.0], [4e4, 1.5]])
    model = SVC(kernel="poly", degree=2, gamma=1.0).fit(X, [0, 1])
    assert_allclose(model.decision_function(X), [-1, 1], rtol=1e-5)


@both_solvers
def test_identical_rows_get_the_majority_class(n):
    X, y = np.full((n, 2), 0.1), np.arange(n) % 3 > 0
    assert_allclose(SVC().fit(X, y).decision_function(X), 1, rtol=1e-9)


@pytest.mark.parametrize(("d", "k"), [(5, 2), (70, 2), (5, 9)])
def test_threads_change_no_bit(d, k, rng):
    X, y = blobs(rng, 3000, d, k)
    with threadpool_limits(1):
        want = SVC().fit(X, y).decision_function(X)
    assert_array_equal(SVC().fit(X, y).decision_function(X), want)


def test_threads_change_no_bit_of_a_tuned_probability(rng):
    (X, y), model = blobs(rng, 300, k=3), SVCCV(Cs=3, gammas=2, probability=True)
    with threadpool_limits(1):
        want = model.fit(X, y).predict_proba(X)
    assert_array_equal(model.fit(X, y).predict_proba(X), want)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("k", [2, 3])
def test_a_spoiled_model_fails_verify(kernel, k, rng):
    X, y = blobs(rng, 80, k=k)
    model = SVC(kernel=kernel).fit(X, y)
    spoilers = [
        ("intercept_", lambda b: b + 0.01),
        ("intercept_", lambda b: b * np.nan),
        ("dual_coef_", lambda a: a * 0.99),
        ("dual_coef_", lambda a: a * 1.00001),
        ("dual_coef_", lambda a: a * 0),
        ("support_vectors_", lambda V: V + 0.01),
        ("support_", lambda rows: rows + 1000),
        ("coef_" if kernel == "linear" else "gamma_", lambda value: value * 1.05),
    ]
    for name, spoil in spoilers:
        good = getattr(model, name)
        setattr(model, name, spoil(good))
        assert not model.verify(X, y), name
        setattr(model, name, good)
    assert model.verify(X, y)
    assert not model.verify(X, np.roll(y, 1))
    assert not model.verify(X, y, np.full(80, 2.0))
    model.dual_coef_ = model.dual_coef_[:, 1:]
    with pytest.raises(ValueError, match="no longer agree"):
        model.predict(X)


@both_solvers
@pytest.mark.parametrize("max_iter", [0, 7])
def test_too_few_steps_fail_the_certificate(n, max_iter, rng):
    X, y = blobs(rng, n)
    with pytest.warns(CertificateWarning, match="max_iter"):
        model = SVC(max_iter=max_iter).fit(X, y)
    assert (model.n_iter_[0], model.fit_status_) == (max_iter, 1)
    assert_allclose(model.verify(X, y).value, model.certificate_.value, rtol=1e-9)


@both_solvers
def test_a_tolerance_below_rounding_ends_with_a_failed_certificate(n, rng):
    with pytest.warns(CertificateWarning):
        model = SVC(tol=1e-300).fit(*blobs(rng, n, 2))
    assert model.certificate_.value < 1e-11
    assert model.n_iter_[0] < 1_000_000


@pytest.mark.parametrize("seed", range(30))
def test_badly_scaled_and_degenerate_problems_are_solved(seed):
    """Judged by the gap between the primal and dual objectives, from the public attributes."""
    rng = np.random.default_rng(seed)
    Z, y = blobs(rng, 40, 4)
    X = (Z + 10.0 ** rng.integers(0, 3, 4)) * (rng.random(Z.shape) < rng.choice([0.15, 1]))
    C, kernel = 10.0 ** rng.integers(-2, 5), ["linear", "rbf"][seed % 2]
    model = SVC(C=C, kernel=kernel, tol=1e-6).fit(X, y)
    V, a = model.support_vectors_, model.dual_coef_[0]
    if kernel == "linear":
        square, f = (a @ V) @ (a @ V), X @ model.coef_[0]
    else:
        f = np.exp(-model.gamma_ * cdist(X, V, "sqeuclidean")) @ a
        square = a @ f[model.support_]
    primal = square / 2 + C * np.maximum(0, 1 - (2 * y - 1) * (f + model.intercept_)).sum()
    assert_allclose(primal, abs(a).sum() - square / 2, rtol=1e-6, atol=40 * C * 1e-6)


def test_an_asymmetric_matrix_is_not_certified(rng):
    X, y = blobs(rng, 40)
    with pytest.warns(CertificateWarning):
        SVC(kernel="precomputed", max_iter=10_000).fit(X @ X.T + np.triu(np.ones(40), 1) / 9, y)


@both_solvers
def test_an_indefinite_kernel_claims_only_stationarity(n, rng):
    certificate = SVC(kernel="sigmoid", gamma=2.0).fit(*blobs(rng, n)).certificate_
    assert "stationarity only" in certificate.measure
    assert not certificate.details


@pytest.mark.parametrize(
    "kernel",
    ["rbf", "precomputed", lambda A, B: np.ones((len(A), len(B)))],
    ids=["rbf", "precomputed", "function"],
)
def test_a_tolerance_below_the_rounding_of_the_sums_is_never_met(kernel):
    """f is a sum of terms of ±10⁵ that happen to cancel exactly, beside targets of 10⁻⁶."""
    X, y = np.ones((20, 20)), np.linspace(-1e-6, 1e-6, 20)
    with pytest.warns(CertificateWarning):
        SVR(kernel=kernel, C=1e5, epsilon=0, tol=1e-6).fit(X, y)
