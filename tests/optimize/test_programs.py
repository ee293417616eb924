import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian.optimize import Box, linear_program, minimize, quadratic_program
from gramian.optimize.programs import certify_linear

COST, A, B = np.array([-3.0, -5]), np.array([[1.0, 0], [0, 2], [3, 2]]), np.array([4.0, 12, 18])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_linear_program_and_its_shadow_prices(form):
    result = linear_program(COST, ineq=(form(A), B), within=Box(0))
    assert result
    assert_allclose(result.x, [2, 6])
    assert_allclose(result.multipliers, [0, 1.5, 1, 0, 0])
    assert result.value == pytest.approx(-36)


@pytest.mark.parametrize(
    ("x", "multipliers"), [([2, 6.01], [0, 1.5, 1]), ([2, 5.99], [0, 1.5, 1]), ([2, 6], [0, 1, 1])]
)
def test_the_linear_certificate_can_fail(x, multipliers):
    assert not certify_linear(COST, A, B, B > 0, np.array(x), np.array(multipliers), 1e-6)


def test_worked_quadratic_program():
    result = quadratic_program(2 * np.eye(2), [0, 0], ineq=([-1, -1], -1))
    assert result
    assert_allclose([*result.x, *result.multipliers], [0.5, 0.5, 1])


@pytest.mark.parametrize("seed", range(30))
def test_programmes_built_around_their_answer(seed):
    """Degenerate on purpose: zeros in x, tight constraints without force, Q of any rank."""
    rng = np.random.default_rng(seed)
    n, m = rng.integers(2, 10, size=2)
    x, tight = rng.normal(size=n) * (rng.random(n) < 0.7), rng.random(m) < 0.5
    G, E = rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.7), rng.normal(size=(n // 3, n))
    root = rng.normal(size=([0, n // 2, n + 2][seed % 3], n))
    Q, h = root.T @ root, G @ x + ~tight * rng.random(m)
    c = -Q @ x - (tight * (rng.random(m) < 0.8) * rng.random(m)) @ G - rng.normal(size=len(E)) @ E
    units, rows = 10 ** rng.uniform(-8, 8, n), 10 ** rng.uniform(-8, 8, m)
    systems = {"ineq": (rows[:, None] * G / units, rows * h), "eq": (E / units, E @ x)}
    results = [
        quadratic_program(Q / np.outer(units, units), c / units, **systems),
        minimize(
            lambda z: (z / units) @ (Q @ (z / units) / 2 + c),
            units,
            ineq=lambda z: rows * (G @ (z / units) - h),
            eq=lambda z: E @ (z / units - x),
        ),
        *([] if Q.any() else [linear_program(c / units, **systems)]),
    ]
    for result in results:
        assert result
        assert result.value == pytest.approx(x @ Q @ x / 2 + c @ x, rel=1e-8, abs=1e-10)


def test_programmes_without_a_solution_are_named():
    apart, Q = ([[1, 1], [-1, -1]], [1e-12, -2e-12]), [[1, -1], [-1, 1]]
    assert linear_program([1, 1], ineq=apart).status == "infeasible"
    assert linear_program([-1, 0], within=Box(0)).status == "unbounded"
    assert linear_program([1]).status == "unbounded"
    assert quadratic_program(Q, [1, 1], ineq=apart).status == "infeasible"
    assert quadratic_program(Q, [1, 1]).status == "unbounded"
    assert quadratic_program(Q, [1, -1]).value == pytest.approx(-0.5)
    assert quadratic_program(Q, [1, 1], within=Box(-1)).value == pytest.approx(-2)


def test_bad_programmes_are_refused():
    with pytest.raises(ValueError, match="not positive semidefinite"):
        quadratic_program([[1, 0], [0, -1e-20]], [0, 0])
    with pytest.raises(ValueError, match="for 3 variables"):
        linear_program([1, 1, 1], ineq=(A, B))
    with pytest.raises(ValueError, match="NaN"):
        linear_program([1, 1], eq=([1, np.nan], 1))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_programmes_too_large_to_make_dense(form):
    """Neighbours share a budget of 1, and the even ones are worth more."""
    n = 300
    ineq, worth = (form(np.eye(n - 1, n) + np.eye(n - 1, n, 1)), np.ones(n - 1)), [3, 1] * (n // 2)
    for result in (
        linear_program(np.negative(worth), ineq=ineq, within=Box(0)),
        quadratic_program(np.eye(n), np.negative(worth), ineq=ineq, within=Box(0)),
    ):
        assert result
        assert_allclose(result.x, [1, 0] * (n // 2), atol=1e-12)


@pytest.mark.parametrize("tiny", [1e-17, 1e-30, 1e-80, 1e-300])
def test_negligible_entries_do_not_make_a_programme_infeasible(tiny):
    assert_allclose(linear_program([-1, -2], ineq=([[1, tiny], [tiny, 1]], [1, 3])).x, [1, 3])
    found = linear_program([-1, -1], ineq=([[1, tiny], [1, 2]], [1, 3]), within=Box(0))
    assert found
    assert_allclose(found.x, [1, 1])
    rows = [[1, tiny], [tiny, 1], [-1, -1]]
    assert linear_program([1, 1], ineq=(rows, [1, 3, -5])).status == "infeasible"


def test_a_programme_on_the_tails_of_a_kernel():
    t = np.linspace(0, 30, 12)
    K = np.exp(-((t[:, None] - t) ** 2))
    found = linear_program(-np.ones(12), ineq=(K, np.ones(12)), within=Box(0))
    assert found
    assert_allclose(K @ found.x, 1)


def test_normal_equations_with_dependent_columns_are_bounded(rng):
    for _ in range(6):
        X, y = (
            rng.normal(size=(12, 3)) * [1, 1, 1e-3] @ rng.normal(size=(3, 3)),
            rng.normal(size=12),
        )
        fitted = X @ np.linalg.lstsq(X, y)[0]
        X = np.c_[X, np.zeros(12), X[:, 0] - X[:, 1]][:, rng.permutation(5)]
        X *= 10 ** rng.uniform(-3, 3, 5)
        found = quadratic_program(X.T @ X, -X.T @ y)
        assert found.status == "optimal"
        assert_allclose(X @ found.x, fitted, atol=1e-5)
    assert quadratic_program(np.ones((2, 2)), [1, 1.001]).status == "unbounded"


def test_a_face_of_equal_minima_is_not_followed_far():
    units, E, e = (
        2.0 ** -np.array([2, 4, 9, 17]),
        np.array([[0, 4, 3, 3], [9, 3, -5, 7]]),
        [-28, -30],
    )
    c = -np.array([8, 3]) @ E
    found = quadratic_program(np.zeros((4, 4)), 2**24 * c / units, eq=(E / units, e))
    assert found
    assert_allclose(c @ (found.x / units), 8 * 28 + 3 * 30)
