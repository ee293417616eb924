from fractions import Fraction

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import invhilbert

from gramian.linalg import determinant_terms, eliminate, least_squares, solve

A3, B3 = [[2, 1, -1], [-3, -1, 2], [-2, 1, 2]], [8, -11, -3]


def small_system(rng):
    m, n, r = rng.integers(1, 7, 3)
    A = rng.integers(-4, 5, (m, r)) @ rng.integers(-4, 5, (r, n))
    return A, A @ rng.integers(-4, 5, n) + rng.integers(0, 2) * rng.integers(-2, 3, m)


def test_three_equations():
    assert_allclose(solve(A3, B3).x, [2, 3, -1])
    exact = eliminate(A3, B3)
    assert (exact.verdict, exact.x.tolist(), exact.determinant) == ("one", [2, 3, -1], -1)
    assert isinstance(exact.determinant, Fraction)
    assert sum(determinant_terms(A3).values()) == -1


@pytest.mark.parametrize("solver", [solve, eliminate])
@pytest.mark.parametrize(
    ("A", "b", "verdict"),
    [
        ([[1, 1], [1, 1]], [1, 3], "none"),
        ([[1, 1], [1, 1]], [3, 3], "many"),
        ([[1, 0], [1, 1], [1, 2]], [1, 2, 3], "one"),
        ([[1, 0], [1, 1], [1, 2]], [6, 0, 0], "none"),
        ([[1, 0], [0, 0]], [1, 1e-30], "none"),
        ([[0, 0]], [0], "many"),
        ([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]], [0.6, 1.5, 2.4], "many"),
    ],
)
def test_verdicts(solver, A, b, verdict):
    result = solver(A, b)
    assert result.verdict == verdict
    if verdict == "none":
        with pytest.raises(np.linalg.LinAlgError, match="no solution"):
            _ = result.x


def test_verdicts_in_any_units_agree_with_exact_arithmetic(rng):
    for _ in range(300):
        A, b = small_system(rng)
        rows, columns = (10 ** rng.uniform(-20, 20, size) for size in A.shape)
        exact, found = eliminate(A, b), solve(rows[:, None] * A * columns, rows * b)
        assert (found.verdict, found.rank) == (exact.verdict, exact.rank)
        if found.verdict != "none":
            assert_allclose(A @ (columns * found.x), b, atol=1e-9)


def test_floating_elimination_agrees_with_exact(rng):
    for _ in range(300):
        A, b = small_system(rng)
        exact, rounded = eliminate(A, b), eliminate(A / 10, b / 10)
        assert (rounded.verdict, rounded.pivots) == (exact.verdict, exact.pivots)
        assert_array_equal(A @ exact.null_basis, 0)
        if exact.verdict != "none":
            assert_array_equal(A @ exact.x, b)
            assert_allclose(rounded.reduced, exact.reduced.astype(float), atol=1e-9)


def test_floating_elimination_of_a_large_matrix(rng):
    A, x = rng.standard_normal((120, 120)), rng.standard_normal(120)
    assert_allclose(eliminate(A, A @ x).x, x, atol=1e-9)


def test_least_squares_sets():
    line = least_squares([[1, 0], [1, 1], [1, 2]], [6, 0, 0])
    assert (line.verdict, line.consistent) == ("one", False)
    assert_allclose(line.x, [5, -3])
    assert_allclose(line.residual, [1, -2, 1])
    flat = least_squares([[1, 1], [1, 1]], [1, 3])
    assert (flat.verdict, flat.kernel.dim) == ("many", 1)
    assert_allclose(flat.x, [1, 1])
    assert [5, -3] in flat
    assert flat.at([7]) in flat
    assert [5, -3.000001] not in flat


def test_shortest_solution_is_in_the_users_units(rng):
    for _ in range(30):
        left, right = rng.integers(-9, 10, (7, 3)), rng.integers(-9, 10, (3, 5))
        right = right * 2.0 ** rng.integers(-30, 30, 5)
        b = rng.standard_normal(7)
        with mpmath.workdps(120):
            L, R = mpmath.matrix(left.tolist()), mpmath.matrix(right.tolist())
            x = R.T * (R * R.T) ** -1 * (L.T * L) ** -1 * L.T * mpmath.matrix(b.tolist())
        assert_allclose(least_squares(left @ right, b).x, [float(v) for v in x], rtol=1e-8)


def test_a_tiny_column_beside_duplicates(rng):
    t, u = rng.standard_normal((2, 20))
    x = least_squares(np.column_stack([t, 1e-20 * u, t]), 2 * t + u).x
    assert_allclose(x, [1, 1e20, 1])


def test_complex_least_squares(rng):
    A, b = rng.standard_normal((3, 5, 2)) @ [1, 1j], rng.standard_normal((3, 2)) @ [1, 1j]
    assert_allclose(solve(A, b).x, np.linalg.pinv(A) @ b)
    assert_allclose(least_squares(A.T, np.ones(5)).x, np.linalg.pinv(A.T) @ np.ones(5))


def test_steps_replay_and_read_as_by_hand():
    result = eliminate(A3, B3, pivoting="first")
    assert str(result.steps[0]) == "R2 ← R2 − (-3/2) R1"
    assert str(eliminate(A3, pivoting="largest").steps[0]) == "R1 ↔ R2"
    assert_array_equal(list(result.replay())[-1][1], result.reduced)
    assert not np.tril(result.echelon, -1).any()


def test_exact_inverse_of_a_hilbert_matrix():
    H = [[Fraction(1, i + j + 1) for j in range(15)] for i in range(15)]
    assert_array_equal(eliminate(H, np.eye(15, dtype=int)).x, invhilbert(15, exact=True))


def test_determinant_terms():
    assert determinant_terms([[1, 2], [3, 4]]) == {(0, 1): 4, (1, 0): -6}
    with pytest.raises(ValueError, match="limit is 9 rows"):
        determinant_terms(np.eye(10))


def test_pivoting_is_free_of_the_equations_units():
    assert_allclose(eliminate([[2, 2e20], [1, 1.0]], [2e20, 2]).x, [1, 1])


def test_a_computed_right_side_is_reachable():
    A = np.outer([0.1, 0.7, 0.3], [0.9, 0.7])
    assert solve(A, A @ [7, -8.99]).verdict == "many"
    assert solve(A, A @ [1, 1] + [0, 0, 1e-11]).verdict == "none"


@pytest.mark.parametrize("rows", [50, 120])
@pytest.mark.parametrize("digits_lost", [1, 4, 5, 7, 9, 12])
def test_larger_systems_lose_only_what_their_condition_costs(rows, digits_lost, rng):
    U, V = (np.linalg.qr(rng.normal(size=(m, 50)))[0] for m in (rows, 50))
    A, x = U * np.logspace(0, -digits_lost, 50) @ V, rng.normal(size=50)
    found = least_squares(A, A @ x)
    assert (found.verdict, found.consistent) == ("one", True)
    assert np.abs(found.x - x).max() < 10.0 ** (digits_lost - 14)
    assert least_squares(A, A @ x + rng.normal(size=rows)).consistent == (rows == 50)
    assert least_squares(np.c_[A[:, 1:], A[:, 1] + A[:, 2]], A @ x).rank == 49


def test_a_tiny_unknown_of_a_larger_system_keeps_its_digits(rng):
    A, x = np.eye(60) + np.triu(rng.normal(size=(60, 60)), 1) / 60, np.logspace(0, -30, 60)
    assert np.abs(solve(A, A @ x).x / x - 1).max() < 1e-12
