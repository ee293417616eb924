from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian import optimize as opt
from gramian.optimize import minimize
from tests.optimize.problems import SOLVABLE, UNITS, Known, bowl, on_circle, rosenbrock

CONSTRAINED = [opt.SQP(), opt.InteriorPoint(), opt.Penalty(), opt.AugmentedLagrangian()]


def path(method, steps, f=lambda x: x**2 / 2, start=1.0):
    return minimize(f, start, method=method, max_steps=steps, tol=0).history.x


def test_worked_best_step_contraction_and_divergence():
    curvature = opt.classify_hessian(np.diag([1, 10]))
    assert_allclose(
        (curvature.best_step, curvature.contraction, curvature.step_limit), (2 / 11, 9 / 11, 0.2)
    )
    errors = np.linalg.norm(path(opt.GradientDescent(2 / 11), 10, bowl, [1, 1]), axis=1)
    assert_allclose(errors[1:] / errors[:-1], 9 / 11)
    assert minimize(bowl, [1, 1], method=opt.GradientDescent(0.199)).status == "optimal"


@pytest.mark.parametrize(
    ("step", "max_steps"), [(0.201, None), (0.21, 30), (0.3, None), (1e200, 9)]
)
def test_divergence_is_reported(step, max_steps):
    result = minimize(bowl, [1, 1], method=opt.GradientDescent(step), max_steps=max_steps)
    assert result.status == "diverged"
    assert "smaller step" in result.certificate.advice
    assert np.isfinite(result.history.x).all()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (opt.GradientDescent(0.1), [0.9, 0.81]),
        (opt.GradientDescent(opt.StepDecay(0.1, period=1)), [0.9, 0.855]),
        (opt.Momentum(0.1, beta=0.5), [0.9, 0.9 - 0.1 * 1.4]),
        (opt.Momentum(0.1, beta=0.5, nesterov=True), [0.85, 0.85 - 0.1 * (0.675 + 0.85)]),
        (opt.AdaGrad(0.1), [0.9, 0.9 - 0.09 / 1.81**0.5]),
        (opt.RMSProp(0.1, beta=0.75), [0.8, 0.8 - 0.08 / (0.1875 + 0.16) ** 0.5]),
        (opt.Adam(0.1, 0.5, 0.5), [0.9, 0.9 - 0.1 * (0.7 / 0.75) / (0.655 / 0.75) ** 0.5]),
        (opt.Adam(0.1, weight_decay=0.5), [0.85]),
        (opt.Adam(0.1, beta=0.5, nesterov=True), [1 - 0.1 * (0.25 / 0.75 + 1)]),
    ],
)
def test_first_steps_follow_the_formula(method, expected):
    assert_allclose(path(method, len(expected))[1:], expected, rtol=1e-7)


@pytest.mark.parametrize(
    "method",
    [
        opt.Momentum(0.05),
        opt.AdaGrad(1),
        opt.RMSProp(opt.StepDecay(0.1, 20)),
        opt.Adam(0.1),
        opt.Adam(opt.Cosine(0.1, 500), nesterov=True),
        opt.ProximalGradient(),
        opt.ProximalGradient(accelerated=True),
    ],
)
def test_first_order_methods_reach_a_certified_minimum(method):
    result = minimize(lambda x: bowl(x - np.array([2, -1])), [0, 0], method=method)
    assert result
    assert_allclose(result.x, [2, -1], rtol=1e-6)


def test_adam_ignores_the_units_of_f():
    tiny = path(opt.Adam(0.1), 20, lambda x: 1e-20 * x**2)
    assert_allclose(tiny, path(opt.Adam(0.1), 20), rtol=1e-9)


def test_weight_decay_is_not_a_penalty():
    decayed = path(opt.Adam(0.1, weight_decay=0.5), 5)
    assert not np.allclose(decayed, path(opt.Adam(0.1), 5, lambda x: 1.5 * x**2 / 2), rtol=0.01)


def test_schedules():
    assert [opt.StepDecay(1, 10, 0.1)(k) for k in (0, 9, 10)] == [1, 1, 0.1]
    assert opt.PolynomialDecay(2, period=10, power=0.5)(30) == 1
    assert_allclose([opt.Cosine(3, 10, final=1)(k) for k in (0, 5, 10, 15)], [3, 2, 1, 1])
    assert_allclose([opt.Cosine(2, 10, restarts=True)(k) for k in (5, 10, 15)], [1, 2, 1])


@pytest.mark.parametrize(
    "build",
    [lambda: opt.Adam(-1), lambda: opt.Momentum(0.1, beta=1), lambda: opt.Cosine(0.1, period=0)],
)
def test_bad_settings_are_refused(build):
    with pytest.raises(ValueError, match="must be"):
        build()


@pytest.mark.parametrize("size", [1, 8])
def test_mini_batches_fit_a_consistent_system(size, rng):
    X = rng.normal(size=(50, 3))
    y = X @ [1, 2, 3]
    method = opt.MiniBatch(opt.GradientDescent(0.05), rows=50, size=size)
    first, again, other = (
        minimize(lambda w, rows: np.mean((X[rows] @ w - y[rows]) ** 2), np.zeros(3), method=m)
        for m in (method, method, replace(method, seed=1))
    )
    assert first
    assert_allclose(first.x, [1, 2, 3], rtol=1e-6)
    assert_array_equal(first.history.x, again.history.x)
    assert not np.array_equal(first.history.x[1], other.history.x[1])


def test_a_pass_visits_each_row_once_and_is_judged_on_all():
    y = np.arange(12.0) ** 2

    def loss(mean, rows):
        return np.mean((mean - y[rows]) ** 2) / 2

    # Steps of 1/(k + 1) make the iterate a running mean.
    method = opt.MiniBatch(opt.GradientDescent(opt.PolynomialDecay(1, 1)), rows=12, size=3)
    result = minimize(loss, 0, method=method)
    assert result.history.step[-1] == 4
    assert_allclose((result.x, result.value), (y.mean(), y.var() / 2))
    assert not minimize(loss, 0, method=method, max_steps=3)


@pytest.mark.parametrize(("height", "units"), UNITS)
@pytest.mark.parametrize("method", [opt.Newton(), opt.Newton(1), opt.LBFGS(), opt.TrustRegion()])
def test_second_order_methods_solve_rosenbrock(method, height, units):
    known = SOLVABLE["rosenbrock"].rescaled(height, units)
    result = known.solve(method=method)
    assert result
    assert_allclose(result.x, known.answer, rtol=1e-6)


def test_trust_region_without_forming_the_hessian():
    assert_allclose(minimize(rosenbrock, np.full(120, 1.2), method=opt.TrustRegion()).x, 1, 1e-6)


def test_plain_newton_squares_the_error_and_is_drawn_to_saddles():
    errors = 1 - path(opt.Newton(1), 4, lambda x: x - np.log(x), 0.5)
    assert_allclose(errors[1:], errors[:-1] ** 2)
    result = minimize(lambda x: x[0] ** 2 - x[1] ** 2, [1, 1], method=opt.Newton(1))
    assert_allclose(result.x, 0, atol=1e-15)
    assert "saddle" in result.certificate.advice


@pytest.mark.parametrize(("height", "units"), UNITS[:3])
@pytest.mark.parametrize("name", ["half-plane", "circle"])
@pytest.mark.parametrize("method", CONSTRAINED)
def test_constrained_methods(method, name, height, units):
    result = SOLVABLE[name].rescaled(height, units).solve(method=method)
    assert result
    assert_allclose(result.x / units, SOLVABLE[name].answer, atol=2e-6)
    assert_allclose(result.multipliers / height**2, {"half-plane": 1, "circle": 0.5}[name], 1e-5)


@pytest.mark.parametrize("method", CONSTRAINED)
def test_constrained_methods_name_a_hopeless_problem(method):
    infeasible = Known(lambda x: x[0], [1, 1], ineq=[on_circle, lambda x: 3 - x[0] - x[1]])
    unbounded = Known(lambda x: -x[0] - x[1], [1, 0], ineq=[lambda x: x[0] - x[1] - 1, np.negative])
    assert infeasible.solve(method=method).status == "infeasible"
    assert unbounded.solve(method=method).status == "unbounded"


def test_the_penalty_path_is_infeasible_and_multipliers_mend_that():
    known, rho = SOLVABLE["half-plane"], np.array([1, 10, 100])
    assert_allclose(known.solve(method=opt.Penalty(1)).history.x[1:4, 0], rho / (2 + 2 * rho))
    assert not known.solve(method=opt.Penalty(10, growth=1), max_steps=12)
    assert known.solve(method=opt.AugmentedLagrangian(10, growth=1), max_steps=12)


@pytest.mark.parametrize("accelerated", [False, True])
@pytest.mark.parametrize(
    ("within", "answer"),
    [
        (opt.Box(0, 1), [0.8, 0.6, 0]),
        (opt.Simplex(), [0.6, 0.4, 0]),
        (opt.Ball(radius=0.5**0.5), [0.4, 0.3, -0.5]),
    ],
)
def test_projected_gradient(within, answer, accelerated):
    result = minimize(
        lambda x: np.sum((x - np.array([0.8, 0.6, -1])) ** 2),
        [5, 5, 5],
        within=within,
        method=opt.ProximalGradient(accelerated=accelerated),
    )
    assert result
    assert_allclose(result.x, answer, atol=1e-6)
    assert all(x in within for x in result.history.x[1:])


def test_fista_solves_a_lasso_sooner_than_ista(rng):
    X = rng.normal(size=(60, 20)) + 2 * rng.normal(size=(60, 1))
    y = X[:, :3] @ [3, -2, 1] + rng.normal(size=60)

    def f(w):
        return np.sum((X @ w - y) ** 2)

    ista, fista = (
        minimize(f, np.zeros(20), method=opt.ProximalGradient(l1=20, accelerated=accelerated))
        for accelerated in (False, True)
    )
    assert len(fista.history) < len(ista.history) / 2
    for result in (ista, fista):
        pull, used = 2 * X.T @ (y - X @ result.x), result.x != 0
        assert result
        assert 0 < used.sum() < 20
        assert_allclose(pull[used], 20 * np.sign(result.x[used]), rtol=1e-4)
        assert np.all(np.abs(pull[~used]) <= 20)
        assert result.value == pytest.approx(f(result.x) + 20 * np.abs(result.x).sum())
    for wrong in (np.zeros(20), fista.x * 1.001, fista.x + 1e-3 * (fista.x == 0)):
        assert not minimize(f, wrong, method=opt.ProximalGradient(l1=20), max_steps=0)


@pytest.mark.parametrize("rule", [opt.Adam, opt.AdaGrad, opt.RMSProp, opt.Momentum])
def test_a_move_outside_minimize_stays_put_on_level_ground(rule):
    x = np.array([1.0, 2.0])
    assert rule(0.1).move(x, np.zeros(2), 0, {}).tolist() == [1, 2]
