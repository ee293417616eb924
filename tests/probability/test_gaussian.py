import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gramian.autodiff import grad
from gramian.probability import Gaussian


def assert_is(gaussian, mean, covariance, units=1.0):
    assert_allclose(gaussian.mean / units, mean, atol=1e-9)
    assert_allclose(gaussian.covariance / np.outer(units, units), covariance, atol=1e-9)


def test_masses_within_ellipsoids():
    assert_allclose(
        Gaussian(3, 4).mass_within([1, 2, 3]), [0.682689, 0.954500, 0.997300], atol=5e-7
    )
    plane = Gaussian([0, 0], [1, 4])
    assert_allclose(plane.mass_within(1), 0.393469, atol=5e-7)
    assert_allclose(np.abs(plane.ellipsoid(1 - np.exp(-0.5))), [[0, 1], [2, 0]])
    assert_allclose(plane.interval(), stats.norm(0, [1, 2]).interval(0.95))


def test_bayesian_regression():
    X, y = [[1, 0], [1, 1], [1, 2]], [6, 0, 0]
    posterior = Gaussian([0, 0], 1).observe(X, y, 1)
    assert_is(posterior, [2.4, -1.2], np.array([[6, -3], [-3, 4]]) / 15)
    assert_allclose(([1, 3] @ posterior + Gaussian(0, 1)).covariance, 2.6)


@pytest.mark.parametrize("rank", [0, 2, 5])
@pytest.mark.parametrize("from_factor", [False, True])
def test_operations_match_the_textbook_in_any_units(rng, rank, from_factor):
    for _ in range(20):
        mean, F = rng.standard_normal(5), rng.standard_normal((5, rank))
        S, units = F @ F.T, 10 ** rng.uniform(-60, 60, 5)
        if from_factor:
            X = Gaussian.from_factor(units * mean, units[:, None] * np.hstack([F, F]) / 2**0.5)
        else:
            X = Gaussian(units * mean, S * np.outer(units, units))
        assert X.rank == rank
        x, A = X.sample(1, rng)[0] / units, rng.standard_normal((3, 5))
        assert_allclose(X.mahalanobis(units * x) ** 2, (x - mean) @ np.linalg.pinv(S) @ (x - mean))
        assert (X.logpdf(units * (x + 1e-3)) == -np.inf) == (rank < 5)
        assert_is(A / units @ X + 1, A @ mean + 1, A @ S @ A.T)
        assert_is(X - 4 * X / 2, -mean, 5 * S, units)
        assert_is(X.marginal([3, 1]), mean[[3, 1]], S[[3, 1]][:, [3, 1]], units[[3, 1]])

        gain = S[3:, :3] @ np.linalg.pinv(S[:3, :3], rtol=1e-12)
        given = X.conditional([0, 1, 2], (units * x)[:3])
        assert_is(given, mean[3:] + gain @ (x - mean)[:3], S[3:, 3:] - gain @ S[:3, 3:], units[3:])
        assert given.rank == max(rank - 3, 0)

        for noise in (np.eye(3) + 1, np.diag([0.0, 1, 2])):
            gain = S @ A.T @ np.linalg.pinv(A @ S @ A.T + noise)
            seen = X.observe(A / units, A @ x, noise)
            assert_is(seen, mean + gain @ A @ (x - mean), S - gain @ A @ S, units)


@pytest.mark.parametrize("rank", [2, 4])
def test_density_and_entropy_match_scipy(rng, rank):
    mean, F = rng.standard_normal(4), rng.standard_normal((4, rank))
    peer = stats.multivariate_normal(mean, F @ F.T, allow_singular=True)
    for X in (Gaussian(mean, F @ F.T), Gaussian.from_factor(mean, F)):
        x = X.sample(6, rng).reshape(2, 3, 4)
        assert_allclose(X.logpdf(x), peer.logpdf(x))
        assert_allclose(X.entropy(), peer.entropy())
        assert_allclose(grad(X.logpdf)(x[0, 0]) @ F, -np.linalg.pinv(F) @ (x[0, 0] - mean))


def test_product_of_densities(rng):
    a, b = Gaussian([1, 2], [[2, 1], [1, 2]]), Gaussian([0, -1], [3, 0.5])
    x = rng.standard_normal((4, 2))
    assert_allclose(a.product(b).pdf(x) * (a - b).pdf(0), a.pdf(x) * b.pdf(x))


def test_a_factor_resolves_what_a_covariance_cannot():
    X = Gaussian.from_factor([0, 0], [[1, 0], [1, 1e-10]])
    assert X.rank == 2
    assert_allclose(X.conditional(0, 0.5).std, 1e-10)
    assert_allclose(([-1, 1] @ X).std, 1e-10)


def test_cancellation_leaves_an_exact_constant():
    shares = Gaussian([0.2, 0.3, 0.5], np.diag([0.2, 0.3, 0.5]) - np.outer(*[[0.2, 0.3, 0.5]] * 2))
    total = np.ones(3) @ shares
    assert (shares.rank, total.rank, total.std[0]) == (2, 0, 0)
    assert_array_equal(total.logpdf([1, 1.000001]), [0, -np.inf])
    with pytest.raises(ValueError, match="never takes"):
        Gaussian([0, 0, 0], np.ones((3, 3))).conditional([0, 1], [1, 2])


def test_a_diffuse_prior_keeps_the_digits_of_the_data():
    posterior = Gaussian([0, 0], 1e60).observe([[1, 0], [1, 1], [1, 2]], [6, 0, 0], 1)
    assert_is(posterior, [5, -3], np.array([[5, -3], [-3, 3]]) / 6)


def test_a_smooth_process_on_a_fine_grid(rng):
    t = np.linspace(0, 5, 201)
    K = np.exp(-(np.subtract.outer(t, t) ** 2) / 2)
    prior = Gaussian(0 * t, K)
    assert_allclose(prior.covariance, K, atol=1e-11)
    assert np.isfinite(prior.logpdf(prior.sample(20, rng))).all()
    posterior = prior.conditional(slice(0, None, 2), np.sin(t[::2]))
    assert_allclose(posterior.mean, np.sin(t[1::2]), atol=1e-5)


def test_a_long_filter_reaches_its_steady_state():
    state = Gaussian(0, 1)
    for _ in range(200):
        state = (2 * state + Gaussian(0, 1)).observe([1], 0, 1)
    assert_allclose(state.covariance, (1 + 5**0.5) / 4)


def test_fit_divides_by_n_and_ignores_an_offset(rng):
    assert_is(Gaussian.fit([[2, 0], [-2, 0], [0, 1], [0, -1]]), [0, 0], np.diag([2, 0.5]))
    X = rng.integers(-9, 9, (50, 2))
    assert_allclose(Gaussian.fit(X + 1e12).covariance, np.cov(X.T, bias=True))
    data = rng.standard_normal((50, 2)) + 1e6
    data = np.column_stack([data, data.sum(axis=1), np.full(50, 0.1)])
    fitted = Gaussian.fit(data)
    assert fitted.rank == 2
    assert np.isfinite(fitted.logpdf(data)).all()


def test_draws_have_the_moments(rng):
    X = pickle.loads(pickle.dumps(Gaussian([1, 2], [[4, 2], [2, 3]])))
    assert_allclose(X.factor, [[2, 0], [1, 2**0.5]])
    draws = X.sample(100_000, rng)
    assert_allclose(draws.mean(axis=0), [1, 2], atol=0.03)
    assert_allclose(np.corrcoef(draws.T), X.correlation, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gaussian([0, 0], [[1, 2], [2, 1]]), "covariance is not positive semidefinite"),
        (lambda: Gaussian([0, 0], [[1, 0], [0.5, 1]]), "covariance must be symmetric"),
        (lambda: Gaussian([0, 0], [1, -1]), "negative variance"),
        (lambda: Gaussian([0, 0], np.eye(3)), "2 entries.*3 variables"),
        (lambda: Gaussian([0, np.nan], 1), "mean contains NaN"),
        (lambda: Gaussian([0, 0], 1).logpdf([1, 2, 3]), "rows of 2"),
        (lambda: Gaussian([0, 0], 1) + Gaussian(0, 1), "2 and 1 variables"),
        (lambda: Gaussian(0, 1).interval(95), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_density_of_many_points(rng):
    X, C = rng.normal(size=(70_001, 2)), [[2, 1], [1, 3]]
    assert_allclose(Gaussian([1, 0], C).logpdf(X), stats.multivariate_normal([1, 0], C).logpdf(X))
