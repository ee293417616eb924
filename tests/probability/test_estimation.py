import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

from gramian.probability import Gaussian, families, maximum_a_posteriori, maximum_likelihood

X, Y = np.array([[1, 0], [1, 1], [1, 2]]), np.array([6, 0, 0])


def coin(heads, tails):
    return lambda p: heads * np.log(p) + tails * np.log1p(-p)


def normal(data):
    return lambda t: -np.sum(((data - t[0]) / t[1]) ** 2) / 2 - len(data) * np.log(t[1])


def regression(w):
    return -np.sum((Y - X @ w) ** 2) / 2


def test_seven_heads_in_ten():
    mle = maximum_likelihood(coin(7, 3), 0.5, lower=0, upper=1)
    assert mle.certificate.ok
    assert_allclose([mle.x, mle.std_error], [0.7, np.sqrt(0.021)])
    assert_allclose(mle.interval(), 0.7 + np.array([-1, 1]) * 1.959964 * np.sqrt(0.021), 1e-6)
    assert_allclose(maximum_a_posteriori(coin(7, 3), coin(1, 1), 0.5, lower=0, upper=1).x, 2 / 3)


@pytest.mark.parametrize(("f", "peak"), [(np.log, 1), (coin(1, 0), 1), (coin(0, 4), 0)])
def test_a_single_head_peaks_on_the_bound(f, peak):
    mle = maximum_likelihood(f, 0.5, lower=0, upper=1)
    assert mle.certificate.ok
    assert mle.x == peak
    assert np.isnan(mle.std_error)


def test_one_parameter_on_its_bound():
    mle = maximum_likelihood(regression, [1, 1], lower=0)
    assert mle.certificate.ok
    assert_allclose(mle.x, [2, 0])
    assert_allclose(mle.std_error, [3**-0.5, np.nan])


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (0, 1e-9), (0, 1e9), (1e6, 1)])
def test_normal_with_divisor_n_in_any_units(rng, offset, unit):
    data = offset + unit * rng.normal(3, 2, 50)
    mle = maximum_likelihood(normal(data), [0, 1], lower=[-np.inf, 0])
    assert mle.certificate.ok
    assert_allclose(mle.x, [data.mean(), data.std()], rtol=1e-6)
    assert_allclose(mle.std_error, data.std() / np.sqrt([50, 100]), rtol=1e-6)


def test_logistic_regression_matches_statsmodels(rng):
    design = np.column_stack([np.ones(300), rng.normal(size=(300, 2)) * [1e-3, 1e3]])
    y = rng.random(300) < special.expit(design @ [0.5, 1e3, -1e-3])
    peer = sm.Logit(y, design).fit(disp=False)
    mle = maximum_likelihood(lambda w: special.log_expit((2 * y - 1) * (design @ w)).sum(), [0] * 3)
    assert_allclose(mle.x, peer.params)
    assert_allclose(mle.covariance, peer.cov_params(), rtol=1e-6)
    assert_allclose(mle.value, peer.llf)


def test_a_gaussian_prior_is_ridge():
    assert_allclose(maximum_likelihood(regression, [0, 0]).x, [5, -3])
    ridge = maximum_a_posteriori(regression, Gaussian([0, 0], 1).logpdf, [0, 0])
    assert_allclose(ridge.x, [2.4, -1.2])
    assert_allclose(ridge.gaussian.covariance, np.array([[6, -3], [-3, 4]]) / 15)


@pytest.mark.parametrize(
    ("strength", "expected"), [(1, [11 / 3, -2]), (4, [2 / 3, 0]), (7, [0, 0])]
)
@pytest.mark.parametrize("units", [np.ones(2), np.array([1e-7, 1e7])])
def test_a_laplace_prior_is_the_lasso(strength, expected, units):
    lasso = maximum_a_posteriori(
        lambda w: regression(w / units), lambda w: -strength * np.abs(w / units).sum(), units
    )
    assert lasso.certificate.ok
    assert_allclose(lasso.x / units, expected)


@pytest.mark.parametrize(
    ("f", "start", "lower"),
    [
        (lambda w: -((w[0] + w[1] - 1) ** 2), [0, 0], -np.inf),
        (lambda w: special.log_expit(w), 0, -np.inf),
        (lambda w: w - np.logaddexp(0, w), 0, -np.inf),
        (normal(np.array([2.0])), [0, 1], [-np.inf, 0]),
        (lambda w: -((w[0] - 1) ** 2) + 0 * w[1], [2, 2], 0),
    ],
    ids=["unidentified", "separable", "plateau", "collapsing", "unused"],
)
def test_no_certificate_without_a_peak(f, start, lower):
    assert not maximum_likelihood(f, start, lower=lower).certificate.ok


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: maximum_likelihood(np.log, 0, lower=0), "strictly between"),
        (lambda: maximum_likelihood(np.log, -1), "nan at the start"),
        (lambda: maximum_likelihood(np.log, [1, 2]), "one number"),
        (lambda: maximum_likelihood(np.sum, [1, 2], lower=[0, 0, 0]), "shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_familys_log_density_can_be_maximised(rng):
    family, data = families.Gamma(), rng.gamma(3, 2, 100)
    mle = maximum_likelihood(
        lambda eta: family.logpdf(data, eta).sum(), [1, -1], lower=family.lower, upper=family.upper
    )
    shape, _, scale = stats.gamma.fit(data, floc=0)
    assert_allclose(mle.x, [shape, -1 / scale])
    assert_allclose(np.linalg.inv(mle.covariance), 100 * family.fisher_information(mle.x))


def test_a_kinked_likelihood_is_not_only_called_flat():
    found = maximum_likelihood(lambda m: -np.abs(np.array([1, 2, 7]) - m).sum(), 0.0)
    assert not found.certificate.ok
    assert "kink" in found.certificate.advice


def test_a_gaussian_scores_residuals_about_an_unknown_mean():
    found = maximum_likelihood(lambda m: Gaussian(0, 1).logpdf(np.array([1, 2]) - m).sum(), 0)
    assert_allclose([found.x, found.std_error], [1.5, 0.5**0.5])
