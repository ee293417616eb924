import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import kernel_ridge as peer
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

from gramian import CertificateWarning, KernelRidge, kernels
from gramian.regression.functions import strength, system

NAMES = ["linear", "poly", "rbf", "sigmoid", "laplacian", "cosine", "chi2", "additive_chi2"]


def table(rng, n):
    X = 2 * rng.random((n, 3))
    return X, np.column_stack([np.sin(3 * X[:, 0]), X[:, 1] * X[:, 2]]) + rng.normal(0, 0.1, (n, 2))


def bordered_solve(K, Y, noise):
    """a and b from (K + noise)a + b = Y and Σa = 0."""
    ones = np.ones((len(K), 1))
    A = np.block([[K + np.diag(noise), ones], [ones.T, 0]])
    found = np.linalg.solve(A, np.vstack([Y, 0 * Y[:1]]))
    return found[:-1], found[-1]


@pytest.mark.filterwarnings("ignore:Singular matrix in solving dual")
@pytest.mark.parametrize("kernel", [*NAMES, lambda x, z: np.minimum(x, z).sum()])
def test_fits_agree_with_scikit_learn(kernel, rng):
    (X, Y), w = table(rng, 30), rng.uniform(0.5, 2, 30)
    ours, theirs = (
        make(0.3, kernel=kernel, gamma=0.4).fit(X, Y, w) for make in (KernelRidge, peer.KernelRidge)
    )
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-8)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-8)


def test_sparse_precomputed_and_several_alphas(rng):
    (X, Y), w = table(rng, 30), rng.integers(0, 3, 30)
    want = peer.KernelRidge([0.1, 2], kernel="rbf").fit(X[w > 0], Y[w > 0], w[w > 0]).predict(X)
    for name, given in [("rbf", X), ("rbf", sparse.csr_array(X)), ("precomputed", rbf_kernel(X))]:
        model = KernelRidge([0.1, 2], kernel=name).fit(given, Y, w)
        assert_allclose(model.predict(given), want, atol=1e-9)
        assert model.verify(given, Y, w)
        if name == "rbf":
            for other in (X, sparse.csc_matrix(X)):
                assert_allclose(model.predict(other), want, atol=1e-9)


def test_brownian_interpolation_of_two_points():
    model = KernelRidge(0, kernel=kernels.Brownian()).fit([[0.5], [1]], [1, 0])
    assert_allclose(model.dual_coef_, [4, -2])


@pytest.mark.parametrize(
    ("route", "limits"),
    [
        ("Cholesky", {}),
        ("float32 Cholesky", {"SINGLE_FROM": 0}),
        ("landmarks", {"LARGEST_FACTOR": 0}),
    ],
)
def test_every_route_solves_the_equations(route, limits, rng, monkeypatch):
    for name, limit in limits.items():
        monkeypatch.setattr(system, name, limit)
    (X, Y), w = table(rng, 500), rng.uniform(0.5, 2, 500)
    model = KernelRidge(0.01, kernel="rbf", gamma=2, fit_intercept=True).fit(X, Y + 50, w)
    a, b = bordered_solve(K := rbf_kernel(X, gamma=2), Y + 50, 0.01 / w)
    assert model.solver_ == route
    assert_allclose(model.predict(X), K @ a + b, rtol=0, atol=1e-7)
    assert_allclose(model.intercept_, b, rtol=0, atol=1e-6)


def test_running_out_of_steps_warns(rng, monkeypatch):
    monkeypatch.setattr(system, "LARGEST_FACTOR", 0)
    monkeypatch.setattr(system, "fits_in_memory", lambda n_bytes: False)
    with pytest.warns(CertificateWarning, match="max_iter"):
        KernelRidge(1e-3, kernel="rbf", gamma=5, max_iter=2).fit(*table(rng, 300))


@pytest.mark.parametrize("by_landmarks", [False, True])
def test_leave_one_out_equals_refitting(by_landmarks, rng, monkeypatch):
    monkeypatch.setattr(strength, "EXACT_UP_TO", 0 if by_landmarks else 100)
    (X, Y), alphas = table(rng, 20), [1e-4, 0.03, 10]
    model, K = KernelRidge("loo", kernel="rbf", fit_intercept=True, alphas=alphas), rbf_kernel(X)

    def miss(i, alpha):
        rest = np.arange(20) != i
        a, b = bordered_solve(K[rest][:, rest], Y[rest], np.full(19, alpha))
        return Y[i] - K[i, rest] @ a - b

    want = [np.mean([miss(i, alpha) ** 2 for i in range(20)]) for alpha in alphas]
    assert_allclose(model.fit(X, Y).loo_errors_, want, rtol=1e-7)


def test_a_linear_kernel_chooses_alpha_as_ridge_does(rng):
    (X, Y), alphas = table(rng, 40), [0.01, 1, 100]
    want = RidgeCV(alphas, store_cv_results=True).fit(X, Y).cv_results_.mean((0, 1))
    assert_allclose(
        KernelRidge("loo", fit_intercept=True, alphas=alphas).fit(X, Y).loo_errors_, want
    )


def test_a_linear_kernel_keeps_its_digits_on_a_clock(rng):
    t = np.arange(0.0, 3600, 30)
    y, centred = 0.01 * t + rng.normal(0, 0.1, len(t)), t - t.mean()
    model = KernelRidge(fit_intercept=True).fit(t[:, None] + 1.7e9, y)
    assert model.coef_ == pytest.approx(centred @ y / (centred @ centred + 1), rel=1e-9)


def test_contradictions_without_a_penalty_are_averaged_and_reported():
    with pytest.warns(CertificateWarning, match="Raise alpha"):
        model = KernelRidge(0, kernel="rbf").fit([[0], [0], [1]], [1, 3, 5])
    assert_allclose(model.predict([[0], [1]]), [2, 5])


def test_landmarks_reproduce_a_kernel_of_low_rank(rng):
    X, kernel = rng.normal(size=(200, 3)), kernels.Polynomial(2, 1, 1)
    features = kernels.Landmarks.choose(kernel, X, 50).features(X)
    assert features.shape == (200, 10)
    assert_allclose(features @ features.T, (X @ X.T + 1) ** 2, atol=1e-8)


def test_a_polynomial_kernel_on_large_columns_is_solved_exactly(rng):
    X, y = rng.uniform(1000, 3000, (18, 2)), rng.normal(size=15)
    with mp.workdps(60):
        K = (mp.matrix(X) * mp.matrix(X[:15]).T / 2 + 1).apply(lambda entry: entry**3)
        want = np.array(K * mp.lu_solve(K[:15, :] + mp.eye(15), mp.matrix(y)), float).ravel()
    model = KernelRidge(kernel="poly").fit(X[:15], y)
    assert_allclose(model.predict(X), want, atol=1e-8)
    assert model.verify(X[:15], y)
    model.coef_ *= 1.001
    assert not model.verify(X[:15], y)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_thousands_of_monomials_of_unlike_sizes_are_solved_exactly(fit_intercept, rng):
    X, y = rng.normal(size=(13, 30)) * np.geomspace(1e-3, 1e6, 30), rng.normal(size=10)
    X[:, -1] += 1e8
    with mp.workdps(150):  # a huge constant in the kernel is a free intercept
        K = mp.matrix(X) * mp.matrix(X[:10]).T / 30 + 1
        K = K.apply(lambda entry: entry**3 + mp.mpf(10) ** 90 * fit_intercept)
        want = np.array(K * mp.lu_solve(K[:10, :] + mp.eye(10), mp.matrix(y)), float).ravel()
    model = KernelRidge(kernel="poly", fit_intercept=fit_intercept).fit(X[:10], y)
    assert_allclose(model.predict(X), want, atol=1e-6 * np.abs(want).max())
    assert model.verify(X[:10], y)


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_a_fit_that_leans_on_the_rounding_of_its_matrix_is_not_certified(kernel, rng):
    X = 1e6 + rng.random((8, 1))
    with pytest.warns(CertificateWarning, match="alpha"):
        KernelRidge(1e-12, kernel=kernel).fit(X, rng.normal(size=8))


def test_a_sigmoid_of_products_that_cancel_is_not_certified():
    X = 3.7157166968739396e8 * np.array([[0, 1, -1], [2, -1, -1], [1, 0, 1]])
    with pytest.warns(CertificateWarning, match="standardise"):
        KernelRidge(kernel="sigmoid").fit(X, [1, 2, 4])


def test_a_saturated_sigmoid_is_certified(rng):
    X, y = 1e9 * rng.normal(size=(12, 3)), rng.normal(size=12)
    model = KernelRidge(0.37, kernel="sigmoid").fit(X, y)
    assert_allclose(model.dual_coef_, np.linalg.solve(np.sign(X @ X.T) + 0.37 * np.eye(12), y))
