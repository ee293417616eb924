import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gramian.probability import Gaussian, Transformed

Y = np.array([-1, 1e-9, 0.5, 3, 40])


@pytest.mark.parametrize("base", [stats.norm(), stats.Normal(), Gaussian(0, 1)])
def test_lognormal(base, rng):
    found = Transformed(base, np.exp, np.log)
    assert_allclose(found.logpdf(Y), stats.lognorm(1).logpdf(Y))
    assert found.pdf(0) == 0
    assert stats.kstest(found.sample(2000, rng), stats.lognorm(1).cdf).pvalue > 0.01


def test_a_fold_needs_both_branches():
    squared = Transformed(stats.norm(), np.square, [np.sqrt, lambda y: -np.sqrt(y)])
    assert_allclose(squared.logpdf(Y), stats.chi2(1).logpdf(Y))
    with pytest.raises(ValueError, match="every branch"):
        Transformed(stats.norm(), np.square, np.sqrt)


def test_no_density_outside_the_image():
    found = Transformed(stats.expon(scale=2), np.sqrt, np.square)
    assert_allclose(found.pdf([-1, -1e-10, 0.5, 3]), stats.rayleigh().pdf([-1, -1e-10, 0.5, 3]))


def test_inverse_cdf_sampling():
    found = Transformed(stats.uniform(), lambda u: -np.log1p(-u), lambda y: -np.expm1(-y))
    assert_allclose(found.pdf(Y[:4]), stats.expon.pdf(Y[:4]))


def test_a_bent_plane(rng):
    def bend(x):
        return np.stack([2 * x[0], x[1] + x[0] ** 2])

    def unbend(y):
        return np.stack([y[0] / 2, y[1] - y[0] ** 2 / 4])

    found = Transformed(Gaussian([0, 0], 1), bend, unbend)
    y = found.sample(5, rng)
    expected = stats.norm(0, 2).logpdf(y[:, 0]) + stats.norm(y[:, 0] ** 2 / 4).logpdf(y[:, 1])
    assert_allclose(found.logpdf(y), expected)
    assert_allclose(found.logpdf(y[0]), expected[0])


def test_a_discrete_base_is_refused():
    with pytest.raises(TypeError, match="density"):
        Transformed(stats.poisson(1), np.exp, np.log)
