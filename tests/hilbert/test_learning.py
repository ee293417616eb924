import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

from gramian import hilbert as h
from gramian import kernels as k

SMOOTH = [
    k.RBF(length_scale=0.6),
    k.Matern(nu=1.5),
    2 * k.Matern(nu=2.5) * k.Periodic(period=1.3) + k.Polynomial(2, 1, 1),
    k.RationalQuadratic(alpha=0.7),
]


def test_brownian_interpolation_of_two_points_is_a_tent():
    f = h.learn(h.RKHS(k.Brownian()), h.value([0.5, 1]), [1, 0], alpha=0)
    assert_allclose(f.coefficients, [4, -2])
    assert f.norm**2 == pytest.approx(4)
    assert_allclose(f([0.25, 0.75]), 0.5)
    assert h.Roughness((0, 1), 1).norm(lambda t: 1 - np.abs(2 * t - 1)) == pytest.approx(f.norm)


def test_averages_of_rough_kernels_match_their_integrals():
    # ∫∫min(s, t) by hand; exp(−|s − t|/ℓ) over the unit square is 2ℓ − 2ℓ²(1 − e^(−1/ℓ)).
    found = h.RKHS(k.Brownian()).gram([h.average([0, 0], [1, 2]), h.value(0.5)])
    assert_allclose(found[0], [1 / 3, 5 / 12, 3 / 8], rtol=1e-12)
    for scale, start in [(1.0, 0), (1e-3, 0), (0.1, 1.7e9)]:
        space = h.RKHS(k.Matern(length_scale=scale, nu=0.5))
        want = 2 * scale - 2 * scale**2 * (1 - np.exp(-1 / scale))
        assert space.gram(h.average(start, start + 1)).item() == pytest.approx(want, rel=1e-9)


@pytest.mark.parametrize("kernel", SMOOTH, ids=repr)
def test_derivatives_and_averages_are_limits_of_values(kernel):
    space, t, e = h.RKHS(kernel), np.array([0.2, 0.9]), 1e-5
    slopes = (h.value(t + e) - h.value(t - e)) / (2 * e)
    others = [h.value([0.2, 1.5]), h.average(0, 1)]
    assert_allclose(space.gram(h.derivative(t), others), space.gram(slopes, others), atol=1e-5)
    assert_allclose(space.gram(h.derivative(t)), space.gram(slopes), rtol=1e-3, atol=1e-4)
    assert_allclose(space.squared_norms(slopes), space.gram(slopes).diagonal(), rtol=1e-4)
    want = integrate.quad(lambda s: kernel([[s]], [[0.3]]).item(), 0, 2, points=[0.3])[0] / 2
    assert space.gram(h.average(0, 2), h.value(0.3)).item() == pytest.approx(want, rel=1e-9)


def test_an_exact_fit_gives_back_any_mix_of_measurements():
    mix = [h.value([0, 2]), h.derivative(1), h.average(0, 1), 2 * h.value(3) - h.derivative(3, 2)]
    y = h.Functionals.join(mix)(np.sin)
    assert_allclose(y, [0, np.sin(2), np.cos(1), 1 - np.cos(1), 3 * np.sin(3)], atol=1e-13)
    f = h.learn(h.RKHS(k.Matern(nu=2.5)), mix, y, alpha=0)
    assert_allclose(h.Functionals.join(mix)(f), y, atol=1e-9)
    assert_allclose(f.posterior(mix).std, 0, atol=1e-6)
    assert f.std(1, derivative=1) < 1e-6 < f.std(1)


def test_point_values_give_a_gaussian_process(rng):
    X, new, noise = rng.normal(size=(20, 2)), rng.normal(size=(5, 2)), rng.uniform(0.1, 0.3, 20)
    y = np.sin(X[:, 0]) + noise * rng.normal(size=20)
    f = h.learn(h.RKHS(k.RBF(0.5)), h.value(X), y, noise=noise)

    def fitted(factor):
        kernel = factor * f.prior_variance * peer.RBF()
        return GaussianProcessRegressor(kernel, alpha=noise**2, optimizer=None).fit(X, y)

    mean, covariance = fitted(1).predict(new, return_cov=True)
    assert_allclose(f(new), mean)
    assert_allclose(f.std(new) ** 2, covariance.diagonal())
    assert_allclose(f.posterior(h.value(new)).covariance, covariance, atol=1e-12)
    assert np.argmax([fitted(c).log_marginal_likelihood() for c in (0.99, 1, 1.01)]) == 1


def test_in_l2_exact_inner_products_give_the_projection():
    space, basis, t = h.L2((0, 1)), h.Monomials((0, 1), 3), np.linspace(0, 1, 7)
    f = h.learn(space, basis, [space.inner(np.exp, a) for a in basis], alpha=0)
    assert_allclose(f(t), space.project(np.exp, basis)(t))
    assert f.norm == pytest.approx(space.norm(f))


def test_error_bars_in_l2_follow_from_the_noise():
    halves = [2 * h.indicator(0, 0.5), 2 * h.indicator(0.5, 1)]  # K = 2I
    f = h.learn(h.L2((0, 1)), halves, [3, 6], alpha=1, noise=0.3)
    assert_allclose(f([0.2, 0.7]), [2, 4])
    assert f.standard_error(0.2) == pytest.approx(0.2)
    assert f.posterior([1]).std == pytest.approx(0.3 * np.sqrt(1 - 2 / 3))
    with pytest.raises(ValueError, match="standard_error"):
        f.std(0.2)


def test_noise_is_estimated_and_the_band_covers_the_curve(rng):
    edges, t = np.linspace(0, 12, 61), np.linspace(0, 12, 40)
    months = h.average(edges[:-1], edges[1:])
    space, draws = h.RKHS(k.RBF(length_scale=2)), months(np.sin) + rng.normal(0, 0.1, (20, 60))
    fits = [h.learn(space, months, y) for y in draws]
    assert np.mean([f.noise for f in fits]) == pytest.approx(0.1, rel=0.1)
    inside = [np.abs(f(t) - np.sin(t)) < stats.norm.ppf(0.975) * f.std(t) for f in fits]
    assert np.mean(inside) == pytest.approx(0.95, abs=0.04)


def gaussian_means(a, b, t, scale):
    """The means over s of k = exp(−(s − t)²/2ℓ²), of ∂k/∂t, and of ∫k dt."""
    u, v = ((end - mp.mpf(t)) / scale for end in (a, b))
    area, height = (
        lambda z: mp.sqrt(mp.pi / 2) * mp.erf(z / mp.sqrt(2)),
        lambda z: mp.exp(-z * z / 2),
    )
    again = (u * area(u) + height(u) - v * area(v) - height(v)) * scale**2
    return [x / (b - a) for x in (scale * (area(v) - area(u)), height(u) - height(v), again)]


@pytest.mark.parametrize("scale", [2, 1e-3, 1e-6])
def test_averages_see_a_kernel_far_narrower_than_they_are(scale):
    space, t = h.RKHS(k.RBF(length_scale=scale)), [0.3, scale, 1 + scale]
    with mp.workdps(30):
        want = np.array([gaussian_means(0, 1, x, mp.mpf(scale)) for x in (*t, 0, 1, 2)])
        both = np.diff(want[3:, 2]).astype(float)
    found = space.gram(h.average(0, 1), [h.value(t), h.derivative(t), h.average([0, 1], [1, 2])])[0]
    assert_allclose(found[:3], want[:3, 0].astype(float), rtol=1e-9)
    assert_allclose(found[3:6], want[:3, 1].astype(float), rtol=0, atol=1e-9)
    assert_allclose(found[6:], both, rtol=1e-8)


def test_an_average_sees_every_peak_of_a_periodic_kernel():
    found = h.RKHS(k.Periodic(length_scale=1 / 32)).gram(h.average(0, 100), h.value([0, 0.3]))
    assert_allclose(found, special.i0e(32**2), rtol=1e-9)


@pytest.mark.parametrize("precise", [0, 1, 8])
def test_the_prior_is_the_likeliest_however_precise_some_observations_are(precise, rng):
    t, noise = np.arange(8.0), np.where(np.arange(8) < precise, 1e-9, 0.1)
    y = np.sin(t) + noise * rng.normal(size=8)
    f = h.learn(h.RKHS(k.RBF(0.5)), h.value(t), y, noise=noise)

    def covariance(prior):
        return prior * np.exp(-((t[:, None] - t) ** 2) / 2) + np.diag(noise**2)

    near = f.prior_variance * np.array([0.999, 1, 1.001])
    assert np.argmax([stats.multivariate_normal.logpdf(y, cov=covariance(s)) for s in near]) == 1
    row = f.prior_variance * np.exp(-((2.5 - t) ** 2) / 2)
    gain = np.linalg.solve(covariance(f.prior_variance), row)
    assert_allclose([f(2.5), f.std(2.5) ** 2], [gain @ y, f.prior_variance - gain @ row])


def test_an_estimate_keeps_the_jumps_of_what_was_observed():
    space = h.L2((0, 1))
    f = h.learn(space, [h.indicator(0.3, 0.30001)], [1], alpha=0)
    assert space.norm(f) == pytest.approx(1e-5**-0.5)
    with pytest.raises(ValueError, match="derivatives"):
        h.Sobolev((0, 1)).norm(f)


def test_contradictions_fail_the_certificate():
    with pytest.warns(RuntimeWarning, match="contradict"):
        f = h.learn(h.RKHS(k.RBF()), h.value([1, 1]), [0, 2], alpha=0)
    assert not f.certificate
    assert f(1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: h.RKHS(k.Matern(nu=0.5)).gram(h.derivative(0)), "smoother kernel"),
        (lambda: h.learn(h.RKHS(k.RBF()), [np.sin], [1]), "`value`"),
        (lambda: h.learn(h.L2((0, 1)), h.value(0.5), [1]), "RKHS"),
        (lambda: h.learn(h.RKHS(k.RBF()), h.value([0, 1]), [1]), "y"),
        (lambda: h.learn(h.RKHS(k.RBF()), h.value(0), [1], noise=0), "alpha=0"),
        (lambda: h.learn(h.RKHS(k.Sigmoid()), h.value([1, 2]), [1, 0], alpha=0), "not positive"),
        (lambda: h.value([0, 1]) + h.value(0), "in a list"),
        (lambda: h.learn(h.RKHS(k.RBF()), h.value([]), []), "at least one"),
        (lambda: h.learn(h.RKHS(k.RBF()), h.value(0), [1e-200]), "rescale"),
        (lambda: h.value(0) * np.nan, "finite"),
        (lambda: h.value(np.zeros((2, 2, 2))), "shape"),
        (lambda: h.average(2, 1), "from a up to b"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises((ValueError, TypeError), match=words):
        mistake()
