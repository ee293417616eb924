import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats

from gramian import probability as pr

X, Y = np.array([[1, 0], [1, 1], [1, 2]]), np.array([6, 0, 0])
MEAN, COVARIANCE = np.array([2.4, -1.2]), np.array([[6, -3], [-3, 4]]) / 15


def coin(p):
    """Seven heads in ten under Beta(2, 2)."""
    return 8 * np.log(p) + 4 * np.log1p(-p) + np.log(6)


def regression(w):
    return -(np.sum((Y - X @ w) ** 2) + w @ w + 5 * np.log(2 * np.pi)) / 2


def test_mcmc_matches_the_beta_posterior():
    found, exact = pr.mcmc(coin, 0.5, lower=0, upper=1, warmup=200, rng=0), stats.beta(9, 5)
    assert found.certificate.ok
    assert found.chains.shape == (4, 1000)
    assert abs(found.mean - 9 / 14) < 4 * found.monte_carlo_error < 0.02
    assert stats.kstest(found.draws[::5], exact.cdf).pvalue > 0.01
    assert_allclose(found.interval(0.9), exact.interval(0.9), atol=0.02)


def test_mcmc_matches_the_regression_posterior_in_any_units():
    units = np.array([1e-8, 1e8])
    found = pr.mcmc(lambda w: regression(w / units), [0, 0], chains=2, warmup=200, rng=0)
    assert found.certificate.ok
    assert np.all(np.abs(found.mean - units * MEAN) < 4 * found.monte_carlo_error)
    assert_allclose(np.cov((found.draws / units).T), COVARIANCE, rtol=0.15)


def test_mcmc_without_a_smooth_peak():
    found = pr.mcmc(lambda x: -np.abs(x) * 1e6, 1e-5, chains=2, warmup=200, rng=0)
    assert stats.kstest(found.draws[::8], stats.laplace(0, 1e-6).cdf).pvalue > 0.01


def test_an_undeclared_wall_shows_as_divergences():
    def half_normal(x):
        return np.where(x > 0, -((x - 0.1) ** 2) / 2, -np.inf)

    found = pr.mcmc(half_normal, 1, chains=1, warmup=50, draws=100, rng=0)
    assert found.divergences > 0
    assert "diverged" in found.certificate.advice
    assert found.draws.min() > 0


def test_a_seed_repeats_a_run():
    first, second = (pr.mcmc(regression, [0, 0], warmup=10, draws=10, rng=1) for _ in range(2))
    assert_array_equal(first.chains, second.chains)
    assert not first.certificate.ok


@pytest.mark.parametrize("phi", [-0.3, 0, 0.8])
def test_effective_size_of_an_autoregression(rng, phi):
    chains = signal.lfilter([1], [1, -phi], rng.standard_normal((4, 20_000)))
    assert_allclose(pr.effective_sample_size(chains), 80_000 * (1 - phi) / (1 + phi), rtol=0.1)
    assert_allclose(pr.monte_carlo_error(chains), 80_000**-0.5 / (1 - phi), rtol=0.06)
    assert abs(pr.r_hat(chains) - 1) < 0.002


def test_r_hat_sees_a_shift_a_spread_a_drift_and_a_stall(rng):
    z, odd_one = rng.standard_normal((4, 1000)), np.array([[0], [0], [0], [1]])
    for chains in (z + odd_one, z * (1 + 2 * odd_one), z + np.linspace(0, 2, 1000), 0 * z):
        assert pr.r_hat(chains) > 1.05


def test_variational_is_exact_for_a_gaussian():
    found = pr.variational(regression, [0, 0])
    assert found.certificate.ok
    assert_allclose(found.mean, MEAN)
    assert_allclose(found.gaussian.covariance, COVARIANCE)
    assert_allclose(found.elbo, stats.multivariate_normal(cov=X @ X.T + np.eye(3)).logpdf(Y))


def test_mean_field_finds_the_conditional_variances():
    found = pr.variational(regression, [0, 0], mean_field=True)
    assert_allclose(found.gaussian.covariance, np.diag([1 / 4, 1 / 6]), rtol=1e-4)


def test_variational_matches_the_beta_posterior(rng):
    found, exact = pr.variational(coin, 0.5, lower=0, upper=1), stats.beta(9, 5)
    assert found.certificate.ok
    assert_allclose([found.mean, found.std], [exact.mean(), exact.std()], rtol=0.02)
    assert_allclose(found.interval(), exact.interval(0.95), atol=0.015)
    assert_allclose(found.sample(5000, rng).mean(), found.mean, atol=0.01)
    gap = pr.BetaBinomial(2, 2).log_evidence([1] * 7 + [0] * 3) - found.elbo
    assert -3 * found.elbo_error < gap < 0.01


def test_variational_moves_away_from_laplace():
    """For Gamma(a, 1), the best Gaussian in log x has variance 1/a and mean log a − 1/2a."""
    found = pr.variational(lambda x: special.xlogy(1, x) - x, 1, lower=0).gaussian
    assert_allclose([found.mean[0], found.std[0] ** 2], [np.log(2) - 0.25, 0.5], atol=0.01)


def test_variational_reports_an_improper_density():
    assert not pr.variational(special.log_expit, 0, draws=8).certificate.ok


@pytest.mark.parametrize(("log_weight", "found_alone"), [(0, False), (-30, True)])
def test_a_second_peak_counts_only_if_it_has_mass(log_weight, found_alone):
    def two_peaks(x):
        return np.logaddexp(-((x - 20) ** 2) / 2, log_weight - (x + 20) ** 2 / 2)

    found = pr.mcmc(two_peaks, -2, chains=2, warmup=100, rng=0)
    assert found.certificate.ok == found_alone
    assert (found.draws.min() > 0) == found_alone
