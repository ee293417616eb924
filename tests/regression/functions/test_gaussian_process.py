import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, minimize
from sklearn import gaussian_process as peer
from sklearn.gaussian_process import kernels as sk

from gramian import CertificateWarning, GaussianProcessRegressor, kernels, load, save
from gramian.regression.functions.process import likelihood
from gramian.regression.functions.process.mirrored import Mirrored
from gramian.regression.functions.process.steps import best_step


class Doubled(sk.RBF):
    def __call__(self, X, Y=None, eval_gradient=False):
        return super().__call__(2 * X, None if Y is None else 2 * Y, eval_gradient)


KERNELS = [
    2 * sk.RBF([1, 3]) + sk.WhiteKernel(0.1),
    sk.ConstantKernel(2, "fixed") * (sk.Matern(nu=2.5) + sk.WhiteKernel(0.1)),
    sk.RationalQuadratic(2, 0.5) + sk.DotProduct(0.5) ** 2,
    sk.Matern([1, 2], nu=0.5) ** 0.5 + 0.3 * Doubled(),
]


def table(rng, n):
    X = rng.normal(size=(n, 2))
    return X, np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] + rng.normal(0, 0.2, n)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_a_fixed_process_agrees_with_scikit_learn(kernel, rng):
    (X, y), new = table(rng, 150), rng.normal(size=(6, 2))
    X[-5:], Y = X[:5], np.column_stack([y, 9 + 4 * y**2])  # repeats, with other targets
    options = {"alpha": np.tile([0.01, 0.05], 75), "optimizer": None, "normalize_y": True}
    ours = GaussianProcessRegressor(kernel, **options).fit(X, Y)
    theirs = peer.GaussianProcessRegressor(kernel, **options).fit(X, Y)
    for ask in ({"return_std": True}, {"return_cov": True}):
        for found, want in zip(ours.predict(new, **ask), theirs.predict(new, **ask), strict=True):
            assert_allclose(found, want, rtol=1e-7, atol=1e-9)
    found, want = (m.log_marginal_likelihood(kernel.theta + 0.1, True) for m in (ours, theirs))
    assert found[0] == pytest.approx(want[0], rel=1e-10)
    assert_allclose(found[1], want[1], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The optimal value found")
@pytest.mark.parametrize("kernel", KERNELS[:3], ids=str)
def test_tuning_does_as_well_as_scikit_learn(kernel, rng):
    X, y = table(rng, 60)
    ours = GaussianProcessRegressor(kernel, alpha=0.01).fit(X, y)
    theirs = peer.GaussianProcessRegressor(kernel, alpha=0.01).fit(X, y)
    assert (
        theirs.log_marginal_likelihood(ours.kernel_.theta) > theirs.log_marginal_likelihood() - 1e-3
    )
    assert isinstance(ours.kernel_, sk.Kernel)


def test_a_linear_kernel_is_bayesian_linear_regression(rng):
    (X, y), new, noise, prior = table(rng, 15), rng.normal(size=(4, 2)), 0.09, 4.0
    covariance = np.linalg.inv(X.T @ X / noise + np.eye(2) / prior)
    kernel = prior * kernels.Linear() + kernels.White(noise)
    mean, std = GaussianProcessRegressor(kernel, optimizer=None).fit(X, y).predict(new, True)
    assert_allclose(mean, new @ covariance @ X.T @ y / noise)
    assert_allclose(std**2, np.diag(new @ covariance @ new.T) + noise)


def test_tiny_variances_under_a_kernel_of_low_rank():
    x, new = np.linspace(0, 6, 12), [0.3, 2.9, 5.7]
    with mp.workdps(50):  # in the features (1, √2·t, t²)
        F, G = (mp.matrix([[1, mp.sqrt(2) * t, mp.mpf(t) ** 2] for t in ts]) for ts in (x, new))
        C = G * (F.T * F * 1e10 + mp.eye(3)) ** -1 * G.T
    model = GaussianProcessRegressor(sk.DotProduct() ** 2, optimizer=None).fit(x[:, None], x**2)
    std = model.predict(np.c_[new], return_std=True)[1]
    assert_allclose(std, [float(mp.sqrt(C[i, i])) for i in range(3)], rtol=0.05)


@pytest.mark.parametrize("gap", [0, 1e-12])
def test_repeated_rows_survive_a_huge_amplitude(gap):
    x, new = np.c_[0.0:8], np.c_[0.5:7]
    y, X = 1e4 * np.sin(x[:, 0]), np.vstack([x, x + gap, x - gap])
    model = GaussianProcessRegressor(1e8 * sk.RBF(), optimizer=None).fit(X, np.tile(y, 3))
    assert_allclose(
        model.predict(new), sk.RBF()(new, x) @ np.linalg.solve(sk.RBF()(x), y), atol=1e-4
    )


@pytest.mark.parametrize("unit", [1e-9, 200, 1e9])
@pytest.mark.parametrize("kernel", [sk.RBF(), kernels.RBF(), None], ids=str)
def test_the_length_scale_is_found_in_any_units(kernel, unit):
    t, new = np.c_[0.0:25], np.c_[0.5:24]
    model = GaussianProcessRegressor(kernel, alpha=1e-6).fit(unit * t, np.sin(t[:, 0] / 3.5))
    assert_allclose(model.predict(unit * new), np.sin(new[:, 0] / 3.5), atol=2e-3)


def test_the_default_learns_noise_and_which_column_matters(rng):
    X = rng.normal(size=(200, 2)) * [1e-3, 1e4]
    model = GaussianProcessRegressor().fit(X, np.sin(2e3 * X[:, 0]) + rng.normal(0, 0.1, 200))
    signal, noise = model.kernel_.parts
    assert noise.variance == pytest.approx(0.01, rel=0.3)
    first, second = signal.parts[1].length_scale / X.std(0)
    assert second > 20 * first


@pytest.mark.parametrize("columns", [3, 60])
def test_the_default_on_few_rows_ignores_units_and_can_be_saved(columns, rng, tmp_path):
    X, units = rng.normal(size=(20, columns)), 10 ** rng.uniform(-5, 5, columns)
    y = np.sin(X.mean(1)) + rng.normal(0, 0.05, 20)
    save(GaussianProcessRegressor().fit(X * units, y), tmp_path / "model")
    model = load(tmp_path / "model")
    want = GaussianProcessRegressor().fit(X, y).predict(X / 2)
    assert_allclose(model.predict(X * units / 2), want, atol=1e-5)
    assert model.verify(X * units, y)


def test_a_wide_table_is_tuned_to_a_peak_of_its_own_likelihood(rng):
    X = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 90)) + 1e6
    y, kernel = np.sin(X[:, 0]), 1.0 * sk.RBF(10)
    theta = GaussianProcessRegressor(kernel, alpha=0.01).fit(X, y).kernel_.theta
    theirs = peer.GaussianProcessRegressor(kernel, alpha=0.01).fit(X - 1e6, y)
    assert theirs.log_marginal_likelihood(theta) > theirs.log_marginal_likelihood() - 1e-5


def test_a_step_is_the_best_in_its_box(rng):
    for p in range(1, 25):
        A = rng.normal(size=(p + 2, p)) * 10 ** rng.uniform(-2, 2, p)
        b, low, high = 5 * rng.normal(size=p + 2), -rng.integers(2, size=p), rng.random(p)
        want = lsq_linear(A, b, (low, high), "bvls", tol=1e-15).x
        assert_allclose(best_step(b @ A, A.T @ A, low, high)[0], want, atol=1e-6)


@pytest.mark.parametrize("n", [1, 5, 8, 13, 32, 71])
def test_the_compiled_factor_and_inverse(n, rng):
    B, noise = rng.normal(size=(n, n)), 0.1 + rng.random(n)
    K, j = B @ B.T, slice(n // 3, n)
    found, A = Mirrored.factor(lambda j: K[j, j.start :], K.diagonal(), noise), K + np.diag(noise)
    assert_allclose(np.tril(found.L), np.linalg.cholesky(A), atol=1e-12)
    assert_allclose(np.triu(found.inverse_panel(j)), np.triu(np.linalg.inv(A)[j, j]), atol=1e-12)
    assert_allclose(np.linalg.cholesky(A) @ found.whiten(B), B, atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        Mirrored.factor(lambda j: K[j, j.start :], K.diagonal(), -K.diagonal() - 1)


@pytest.mark.parametrize(
    "kernel",
    [
        2 * sk.Matern([1, 3]) + sk.WhiteKernel(0.1),
        2 * sk.RBF([1, 3]) + sk.WhiteKernel(0.1, "fixed"),
        sk.ConstantKernel(2, "fixed") * sk.Matern(2, nu=2.5) + sk.WhiteKernel(0.1),
        2 * sk.RBF(2, "fixed"),
        sk.RBF(2),
        sk.WhiteKernel(0.1) + sk.RBF([1, 3]) * 2,
    ],
    ids=str,
)
def test_slopes_over_several_panels_agree_with_scikit_learn(kernel, rng, monkeypatch):
    X, y = table(rng, 140)
    X[-3:], y = X[:3], np.column_stack([y, y**2])
    models = [
        make(kernel, alpha=0.05, optimizer=None)
        for make in (GaussianProcessRegressor, peer.GaussianProcessRegressor)
    ]
    want = models[1].fit(X, y).log_marginal_likelihood(kernel.theta, True)[1]
    for limit in (0, 200):
        monkeypatch.setattr(likelihood, "KEEP_UP_TO", limit)
        assert_allclose(models[0].fit(X, y).log_marginal_likelihood(kernel.theta, True)[1], want)


def test_a_length_that_has_no_effect_does_not_stall_the_others(rng):
    for _ in range(40):
        X = rng.integers(3, size=(4, 2)) + rng.normal(0, 0.01, (4, 2))
        assert GaussianProcessRegressor().fit(X, rng.normal(size=4)).certificate_.value < 1e-3


def test_bounds_and_fixed_values_hold(rng):
    X, y = table(rng, 40)
    kernel = sk.RBF(5, (4, 6)) + sk.WhiteKernel(0.3, "fixed")
    found = (
        GaussianProcessRegressor(kernel, n_restarts_optimizer=2, random_state=0).fit(X, y).kernel_
    )
    assert 4 - 1e-9 <= found.k1.length_scale <= 6 + 1e-9
    assert found.k2.noise_level == 0.3


def test_the_users_optimizer_is_used_and_judged(rng):
    def thorough(objective, start, bounds):
        found = minimize(objective, start, jac=True, bounds=bounds)
        return found.x, found.fun

    X, y = table(rng, 40)
    assert GaussianProcessRegressor(optimizer=thorough).fit(X, y).verify(X, y)
    with pytest.warns(CertificateWarning, match="still rising"):
        GaussianProcessRegressor(optimizer=lambda f, start, bounds: (start, 0)).fit(X, y)


def test_verify_checks_the_factor(rng):
    model = GaussianProcessRegressor().fit(X := rng.random((30, 1)), y := rng.random(30))
    model.L_ = model.L_ * 1.001
    assert not model.verify(X, y)


def test_draws_have_the_predicted_moments(rng):
    model, new = GaussianProcessRegressor().fit(*table(rng, 20)), rng.normal(size=(3, 2))
    (mean, C), draws = model.predict(new, return_cov=True), model.sample_y(new, 20_000)
    assert_allclose(draws.mean(1), mean, atol=4 * np.sqrt(C.max() / 20_000))
    assert_allclose(np.cov(draws), C, atol=4 * C.max() / 100)


def test_spreads_of_many_rows_match_those_of_a_few(rng):
    model = GaussianProcessRegressor(sk.RBF() + sk.WhiteKernel(), optimizer=None)
    new, few = rng.normal(size=(301, 2)), [0, 150, 151, 300]
    C = model.fit(*table(rng, 400)).predict(new, return_cov=True)[1]
    assert_allclose(C[np.ix_(few, few)], model.predict(new[few], return_cov=True)[1], atol=1e-12)
    assert_allclose(model.predict(new, return_std=True)[1] ** 2, C.diagonal())


def test_before_a_fit_the_prior_is_given():
    mean, std = GaussianProcessRegressor(4 * sk.RBF()).predict([[0.0], [1.0]], return_std=True)
    assert_allclose([mean, std], [[0, 0], [2, 2]])


def test_enough_inducing_points_give_the_exact_process(rng):
    (X, y), new = table(rng, 400), rng.normal(size=(20, 2))
    kernel = kernels.RBF(length_scale=[1, 4]) + kernels.White(0.04)
    exact, induced = (
        GaussianProcessRegressor(kernel, optimizer=None, n_inducing=m).fit(X, y) for m in (None, 80)
    )
    assert_allclose(induced.predict(new, True), exact.predict(new, True), atol=1e-4)
    assert_allclose(*(m.predict(new, return_cov=True)[1] for m in (induced, exact)), atol=1e-5)
    assert induced.log_marginal_likelihood() == pytest.approx(
        exact.log_marginal_likelihood(), abs=0.01
    )


def test_noise_that_the_model_denies_is_reported(rng):
    with pytest.warns(CertificateWarning, match="White"):
        GaussianProcessRegressor(1e6 * sk.RBF(5), optimizer=None).fit(*table(rng, 100))


def test_too_many_rows_are_refused_with_the_way_out():
    t = np.arange(1e6)
    with pytest.raises(MemoryError, match=r"TB of memory.*n_inducing"):
        GaussianProcessRegressor().fit(t[:, None], t)
