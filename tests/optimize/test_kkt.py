import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.optimize import check_kkt, minimize
from tests.optimize.problems import SOLVABLE, UNITS, Known, on_circle

TAILS = [
    lambda x: np.exp(-x),
    lambda x: 1 + np.exp(-x),
    lambda x: -np.tanh(x),
    lambda x: np.log(1 + np.exp(-x)),
    lambda x: 1 + 1 / x,
]


@pytest.mark.parametrize(("height", "units"), UNITS)
@pytest.mark.parametrize("name", SOLVABLE)
def test_right_points_pass_and_wrong_ones_fail_in_any_units(name, height, units, rng):
    known = SOLVABLE[name].rescaled(height, units)
    x = known.answer
    assert known.check(x)
    assert known.check(x * (1 + 1e-9 * rng.normal(size=x.size)))
    for nudge in np.diag(1e-4 * np.where(x == 0, np.resize(units, x.size), x)):
        assert not known.check(x + nudge)
        assert not known.check(x - nudge)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize("tail", TAILS)
def test_no_point_of_a_tail_passes(tail, unit):
    for x in unit * np.array([5, 40, 100, 744, 800, 1e9]):
        assert not check_kkt(lambda z: tail(z / unit) / unit, x)
        assert not check_kkt(lambda z: tail(z[0] / unit) + (z[1] - 1) ** 2, [x, 1])


def test_a_tail_far_from_the_origin_fails():
    assert not check_kkt(lambda x: np.exp(1e8 - x), 1e8 + 30)


def test_a_separating_column_fails_among_ordinary_ones(rng):
    X = np.column_stack([rng.normal(size=(200, 3)), np.arange(200) < 5])
    y = np.where(X[:, 3] == 1, 1, np.sign(X[:, 0] + rng.normal(size=200)))

    def loss(w):
        return np.sum(np.logaddexp(0, -y * (X @ w)))

    result = minimize(loss, np.zeros(4))
    assert result.status == "unattained"
    assert not any(check_kkt(loss, [*result.x[:3], w]) for w in (30, 80, 200, 800))


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.maximum(0, 1 - x) ** 2, 3),
        (lambda x: 1 + np.maximum(0, -x) ** 2, 3),
        (lambda x: 1 + (x - 1) ** 4, 1),
        (lambda x: (x - 1) ** 4, 1 + 1e-7),
        (lambda x: 1 + x**2, 1e-9),
        (lambda x: (x[0] - 1) ** 2 + x[1] ** 2, [1, 1e-10]),
        (lambda x: 1e16 * (x[0] - x[1]) ** 2 + (x[0] + x[1] - 2) ** 2, [1, 1]),
    ],
)
def test_awkward_minima_pass(f, x):
    assert check_kkt(f, x)


@pytest.mark.parametrize(
    ("fault", "known"),
    [
        ("curvature", Known(lambda x: x[0] ** 2 - x[1] ** 2, [0, 0])),
        ("curvature", Known(lambda x: 1e20 - (x[0] - 1) ** 2, [1])),
        ("curvature", Known(lambda x: x[0] ** 3, [0])),
        ("curvature", Known(lambda x: x[0] ** 2 - np.abs(x[0]), [0])),
        ("curvature", Known(lambda x: (x[0] - 1) ** 3, [1 + 1e-15])),
        ("curvature", Known(lambda x: x[0] ** 2 - x[1] ** 4, [0, 0])),
        ("curvature", Known(lambda x: x[0], [1, 0], eq=[on_circle])),
        ("stationarity", Known(lambda x: 1e16 * (x[0] - x[1]) ** 2 + (np.sum(x) - 2) ** 2, [5, 5])),
        ("stationarity", Known(lambda x: (x[0] - 1) ** 3, [1 + 1e-8])),
        ("stationarity", Known(lambda x: (x[0] - 1e8) ** 2 + (x[1] - 1) ** 2, [1e8, 1.01])),
        ("stationarity", Known(lambda x: (x[0] - 2) ** 2, [1], ineq=[lambda x: 1 - x])),
        ("feasibility", Known(lambda x: x @ x, [0, 0], ineq=[lambda x: 1e-20 * (1 - x[0])])),
        ("complementarity", Known(lambda x: x[0], [1.1], ineq=[lambda x: 1 - x])),
        ("tail", Known(lambda x: np.exp(-x[0]), [800])),
        ("plateau", Known(lambda x: -np.exp(-(x[0] ** 2)), [1000])),
        ("derivatives", Known(lambda x: np.sqrt(x[0]), [0])),
    ],
)
def test_each_fault_is_named(fault, known):
    kkt = known.check(known.start)
    assert kkt.fault == fault
    assert not kkt.certificate.ok


def test_negative_curvature_that_the_constraints_forbid_is_no_fault():
    assert check_kkt(lambda x: x[0] * x[1], [0, 0], ineq=np.negative)
    assert check_kkt(lambda x: x[0] ** 2 - x[1] ** 2, [0, 0], eq=lambda x: x[1]).strict


def test_scale_says_what_is_near_zero():
    assert not check_kkt(np.square, 1e-9)
    assert check_kkt(np.square, 1e-9, scale=1)
    assert not check_kkt(np.square, 1e-3, scale=1)


def test_the_measure_is_the_relative_error():
    assert check_kkt(lambda x: (x - 2) ** 2, 2.002).certificate.value == pytest.approx(1e-3, 0.01)


def test_worked_multiplier_active_set_and_residuals():
    constraints = [lambda x: 1 - x[0] - x[1], lambda x: x[0] - 2]
    kkt = check_kkt(lambda x: x @ x, [0.5, 0.5], ineq=constraints)
    assert kkt
    assert kkt.strict
    assert_allclose(kkt.multipliers, [1, 0])
    assert_array_equal(kkt.active, [True, False])
    assert_allclose(kkt.residuals(), 0, atol=1e-15)
    assert_allclose(kkt.residuals([1, -2]), (2, 0, 2, 3))
    assert check_kkt(lambda x: x @ x, [0, 0.25], ineq=constraints).residuals().primal == 0.75


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_whose_hessian_loses_every_digit(seed):
    """The columns' condition number is 10¹⁰, so the Hessian's is 10²⁰."""
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.normal(size=shape))[0] for shape in ((12, 5), (4, 4)))
    X, best = U[:, :4] * [1, 1e-3, 1e-8, 1e-10] @ V.T, V @ [1, 1, 1, 1]
    y = X @ best + 1e-12 * U[:, 4]

    def squares(w):
        return np.sum((X @ w - y) ** 2)

    assert not check_kkt(squares, best + 0.03 * V[:, 3])
    result = minimize(squares, np.zeros(4))
    assert result
    assert_allclose(result.x, best, atol=1e-3)


@pytest.mark.parametrize("height", [1, 1e4, 1e9])
def test_separable_classes_fail_where_the_gradient_has_underflowed_before_the_loss(height):
    margins = np.array([[1000, -999], [-999, 1000]])
    for w in range(704, 750, 3):
        assert not check_kkt(lambda x: height * np.sum(np.logaddexp(0, -margins @ x)), [w, w])


def test_a_small_coefficient_beside_a_large_and_similar_column():
    X, best = np.array([[1, 1], [1, 1 + 2.0**-10]]), np.array([1, 2.0**-14])

    def squares(w):
        return np.sum((X @ w - X @ best) ** 2)

    assert check_kkt(squares, best)
    assert not check_kkt(squares, best + np.array([-1, 1]) * 1e-4 * best[1])


def test_an_underflowed_loss_fails_among_many_variables():
    margins, others = np.array([[1e6 + 1, -1e6], [-1e6, 1e6 + 1]]), np.full(600, 2.0)

    def loss(x):
        return np.sum(np.logaddexp(0, -margins @ x[:2])) + np.sum((x[2:] - 2) ** 2)

    assert not any(check_kkt(loss, [w, w, *others]) for w in (712, 730, 760))
