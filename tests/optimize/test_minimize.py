import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from gramian.autodiff import NotDifferentiableError
from gramian.optimize import LBFGS, Box, GradientDescent, Newton, check_kkt, maximize, minimize, run
from tests.optimize.problems import SOLVABLE, UNITS, Known, bowl, on_circle, rosenbrock

MARGINS = np.array([[1, 1], [1, -1], [-1, 1], [1, -1.0]])
UNSOLVABLE = [
    ("unattained", Known(lambda x: np.exp(-x[0]), [0])),
    ("unattained", Known(lambda x: 1 + np.exp(-x[0]) + (x[1] - 1) ** 2, [1, 3])),
    ("unattained", Known(lambda x: 1 / x[0], [1])),
    ("unattained", Known(lambda x: 1 / x[0] + (x[1] - 1) ** 2, [1, 3])),
    ("unattained", Known(lambda x: np.sum(np.logaddexp(0, -MARGINS @ x)), [0, 0])),
    ("unbounded", Known(lambda x: x[0], [1])),
    ("unbounded", Known(lambda x: -np.log(x[0]), [1])),
    ("unbounded", Known(lambda x: x[0] ** 3, [1])),
    ("unbounded", Known(lambda x: x[0] ** 2 - x[1] ** 2, [1, 0])),
    ("unbounded", Known(lambda x: (x[0] - x[1]) ** 2 + x[0] + x[1], [1, 0])),
    ("unbounded", Known(lambda x: -x[0] - x[1], [1, 0], ineq=[lambda x: x[0] - x[1] - 1])),
    ("infeasible", Known(bowl, [1, 0], ineq=[lambda x: 1 - x[0], lambda x: x[0]])),
    ("infeasible", Known(lambda x: x[0], [1, 1], ineq=[on_circle, lambda x: 3 - x[0] - x[1]])),
    ("infeasible", Known(lambda x: x[0], [1, 1], eq=[lambda x: x @ x + 1])),
]


@pytest.mark.parametrize(("height", "units"), UNITS)
@pytest.mark.parametrize("name", SOLVABLE)
def test_the_default_is_right_in_any_units(name, height, units):
    known = SOLVABLE[name]
    result = known.rescaled(height, units).solve()
    assert result.status == "optimal"
    assert result.certificate.ok
    assert_allclose(result.x / np.resize(units, result.x.size), known.answer, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("height", "units"), UNITS)
@pytest.mark.parametrize(("status", "known"), UNSOLVABLE)
def test_a_problem_without_a_minimum_is_named(status, known, height, units):
    result = known.rescaled(height, units).solve()
    assert result.status == status
    assert not result
    assert result.certificate.advice


@pytest.mark.parametrize(
    "known",
    [
        Known(lambda x: (x[0] * x[1] - 1) ** 2, [2, 3]),
        Known(lambda x: (5 - x[0] - x[1]) ** 2, [2, 7]),
        Known(lambda x: np.maximum(0, 1 - x[0]) ** 2, [-2]),
        Known(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, [1, 0]),
        Known(lambda x: x @ x - 1, [1, 2], eq=[on_circle]),
    ],
)
def test_one_of_many_minima_is_certified(known):
    result = known.solve()
    assert result
    assert result.value == pytest.approx(0, abs=1e-15)


def test_worked_half_plane():
    result = SOLVABLE["half-plane"].solve()
    assert_allclose(result.x, [0.5, 0.5], rtol=1e-14)
    assert_allclose(result.multipliers, [1], rtol=1e-14)
    assert result.value == pytest.approx(0.5)


def test_multipliers_are_those_of_the_inequalities_then_the_equalities():
    result = minimize(
        lambda x: x @ x, [5, 5, 5], ineq=lambda x: [1 - x[0], x[1] - 9], eq=lambda x: x[2] - 3
    )
    assert_allclose(result.multipliers, [2, 0, -6])


def test_hock_schittkowski_71():
    result = minimize(
        lambda x: x[0] * x[3] * np.sum(x[:3]) + x[2],
        [1, 5, 5, 1],
        ineq=lambda x: 25 - np.prod(x),
        eq=lambda x: x @ x - 40,
        within=Box(1, 5),
    )
    assert result
    assert result.value == pytest.approx(17.0140173, rel=1e-8)


def test_the_start_chooses_the_basin():
    ends = [minimize(lambda x: x**4 - 2 * x**2 + x / 2, start) for start in (-1.5, 1.5)]
    assert_allclose([end.x for end in ends], np.sort(np.roots([4, 0, -4, 0.5]))[::2])
    assert all(ends)
    assert ends[0].value < ends[1].value


def test_maximize_reports_the_values_of_f():
    result = maximize(lambda p: 7 * np.log(p) + 3 * np.log(1 - p), 0.5)
    assert result.x == pytest.approx(0.7, rel=1e-14)
    assert result.value == pytest.approx(7 * np.log(0.7) + 3 * np.log(0.3))
    assert result.history.value[0] == pytest.approx(10 * np.log(0.5))
    assert "above" in maximize(lambda x: x, 0).certificate.advice


def test_logistic_regression_on_badly_scaled_columns(rng):
    X = rng.normal(size=(300, 6))
    y = np.sign(X.sum(axis=1) + 3 * rng.normal(size=300))
    units = np.logspace(-8, 8, 6)
    result = minimize(lambda w: np.sum(np.logaddexp(0, -y * (X * units @ w))), np.zeros(6))
    assert result
    assert_allclose((y * expit(-y * (X * units @ result.x))) @ X, 0, atol=1e-11)


def test_a_failed_factorisation_is_outside_the_domain():
    S = np.array([[2, 0.9], [0.9, 0.5]]) / 100

    def f(P):
        P = (P + P.T) / 2
        return np.trace(np.linalg.solve(P, S)) + 2 * np.sum(np.log(np.diag(np.linalg.cholesky(P))))

    result = minimize(f, np.eye(2))
    assert result
    assert_allclose((result.x + result.x.T) / 2, S, rtol=1e-9)


def test_many_badly_scaled_variables(rng):
    units, answer = 10 ** rng.uniform(-6, 6, 2000), rng.normal(size=2000)

    def f(z):
        return np.sum(np.cosh(z / units - answer)) + np.sum(np.diff(z / units - answer) ** 2)

    result = minimize(f, np.zeros(2000))
    assert result
    assert_allclose(result.x / units, answer, rtol=1e-8)
    result.x[5] *= 1.001
    assert not check_kkt(f, result.x)


@pytest.mark.parametrize(
    ("first", "status"),
    [(lambda t: np.exp(-t), "unattained"), (lambda t: (t**2 - 1) ** 2, "optimal")],
)
def test_one_awkward_variable_among_many(first, status):
    result = minimize(lambda x: first(x[0]) + np.sum((x[1:] - 1) ** 2), np.zeros(600))
    assert result.status == status
    assert result.value < 1e-20


def test_history_runs_from_the_start_to_the_answer():
    start = np.array([-1.2, 1])
    result = pickle.loads(pickle.dumps(minimize(rosenbrock, start)))
    assert_array_equal(start, [-1.2, 1])
    assert_array_equal(result.history.x[[0, -1]], [start, result.x])
    assert_array_equal(result.history.value, [rosenbrock(x) for x in result.history.x])
    assert_array_equal(result.history.step, np.arange(len(result.history)))


def test_a_long_history_is_thinned(monkeypatch):
    monkeypatch.setattr(run, "MAX_HISTORY_NUMBERS", 40)
    history = minimize(bowl, [1, 1], method=GradientDescent(0.001), max_steps=101).history
    assert len(history) <= 21
    assert_array_equal(history.step[[0, -1]], [0, 101])
    assert_allclose(history.x[:, 0], 0.999**history.step)


def test_running_out_of_steps_is_said():
    result = minimize(rosenbrock, [-1.2, 1], max_steps=3)
    assert result.status == "stopped"
    assert result.history.step[-1] == 3
    assert "max_steps" in result.certificate.advice


@pytest.mark.parametrize(
    ("f", "start", "options", "error", "message"),
    [
        (bowl, [1, np.nan], {}, ValueError, "x0 contains NaN"),
        (bowl, [], {}, ValueError, "empty"),
        (bowl, [1j, 1], {}, TypeError, "complex"),
        (np.square, [1, 2], {}, ValueError, "one number"),
        (np.log, -1, {}, ValueError, "must be finite"),
        (bowl, [1, 2], {"ineq": lambda x: x[0] <= 1}, TypeError, "truth value"),
        (bowl, [1, 2], {"ineq": [0.0]}, TypeError, "function"),
        (bowl, [1, 2], {"within": [(0, 1), (0, 1)]}, TypeError, "Box"),
        (bowl, [1, 2], {"within": Box([0, 0, 0])}, ValueError, "bounds of shape"),
        (bowl, [1, 2], {"method": "BFGS"}, TypeError, "method must be"),
        (bowl, [1, 2], {"method": LBFGS(), "eq": on_circle}, ValueError, "takes no constraints"),
        (np.sum, np.ones(2001), {"eq": on_circle}, ValueError, "2000 variables"),
        (lambda x: float(x) ** 2, 1, {}, NotDifferentiableError, "float"),
    ],
)
def test_bad_input_is_refused(f, start, options, error, message):
    with pytest.raises(error, match=message):
        minimize(f, start, **options)


def test_an_underflow_far_along_a_level_direction_is_not_a_pit():
    result = minimize(lambda x: 0.9 * np.log(np.sum(np.exp(x))) - x @ [0.3, 0.3, 0.3], np.zeros(3))
    assert result
    assert result.value == pytest.approx(0.9 * np.log(3))


def test_the_path_stays_inside_a_box(rng):
    for _ in range(20):
        B, c, units = rng.normal(size=(4, 4)), rng.normal(size=4), 10 ** rng.uniform(-8, 8, 4)
        box = Box(-0.3 * units, 0.7 * units)
        result = minimize(
            lambda z, B=B, c=c, units=units: (z / units) @ (B @ (z / units) + c),
            rng.normal(size=4) * units,
            within=box,
        )
        assert result
        assert all(x in box for x in result.history.x[1:])


@pytest.mark.parametrize("method", [None, Newton(), LBFGS()], ids=str)
@pytest.mark.parametrize("unit", [1, 1e-25, 1e-120])
def test_dependent_columns_in_any_unit_are_not_unbounded(method, unit, rng):
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    fitted = X @ np.linalg.lstsq(X, y)[0]
    X = unit * np.c_[X, X @ [1, 2]]
    result = minimize(lambda w: np.sum((X @ w - y) ** 2), np.zeros(3), method=method)
    assert result.status == "optimal"
    assert_allclose(X @ result.x, fitted)


def test_newton_does_not_drift_along_a_direction_without_effect(rng):
    def fit(loss, X):
        result = minimize(lambda w: np.sum(loss(X @ w)), np.zeros(X.shape[1]), method=Newton())
        assert result.status == "optimal"
        return result.x

    for _ in range(8):
        X, k = rng.normal(size=(12, 4)), 1 + rng.poisson(2, 12)
        assert fit(lambda z, k=k: np.exp(z) - k * z, np.insert(X, 1, 0, axis=1))[1] == 0
        far = fit(lambda z, k=k: np.hypot(1, z - 100 * k), np.c_[X, X[:, 0] + 2 * X[:, 1]])
        assert np.abs(far).max() < 1e5


def test_a_distant_bound_is_an_answer():
    result = minimize(lambda x: -x[0], [1, 1], ineq=lambda x: x[0] - 1e25)
    assert result.status == "optimal"
    assert_allclose(result.x[0], 1e25)


def test_bends_finer_than_the_last_digit_make_no_minimum():
    def slope(x):
        return x + np.sin(x) / 2

    assert not minimize(slope, 0.0, max_steps=60)
    assert not any(check_kkt(slope, -1e18 * k) for k in range(1, 9))
