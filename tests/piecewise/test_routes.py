"""Each quicker route gives what the plain interior point gives."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from gramian.core.parts import Part
from gramian.piecewise import Problem, certify, check, columns, solve, solve_parts, systems
from gramian.piecewise.coordinate import descend
from gramian.piecewise.interior import interior_point
from gramian.piecewise.margin import solve_margin
from gramian.piecewise.newton import guess_by_smoothing
from gramian.piecewise.pinning import solve_pinned
from tests.piecewise.references import linear_programme, noisy_line, objective, uneven_stream
from tests.piecewise.test_solve import KINDS, RIDGED


def poser(kind):
    return lambda part: KINDS[kind](part.X, part.y, part.weights)


def plain(problem):
    problem = problem.take(problem.upper > problem.lower).capped(1e4)
    return interior_point(problem, 1e-9, 100)


def text(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, d), density=12 / d, rng=rng, format="csr")
    return X, X @ rng.normal(size=d) + rng.normal(0, 0.3, n)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_tall_problems_in_memory_and_in_parts(kind, store, rng):
    X, y = noisy_line(12_000, 3)
    X[:, 2] = 0
    X[:5, 2] = 1  # a column that a sample is likely to miss
    X, weights = store(X + np.array([1e4, 0, 0])), rng.integers(0, 4, len(y)).astype(float)
    weights[0] = 0
    pose, stream = poser(kind), uneven_stream(X, y, weights)
    problem = pose(whole := Part(X, y, weights))
    least = plain(problem).objective
    for parts in (whole, stream):
        found = solve_parts(parts, pose)
        assert found.certificate.ok
        assert_allclose(objective(problem, found.w, found.b), least, rtol=1e-10)
    assert check(stream, pose, found.w, found.b, 1e-9)
    assert not check(stream, pose, found.w, found.b + 0.01, 1e-9)


@pytest.mark.parametrize("kind", ["hinge", "insensitive", "quantile"])
@pytest.mark.parametrize("ties", [False, True])
def test_pinning_alone_proves_its_answer_from_few_rows(kind, ties):
    X, y = noisy_line(40_000, 2)
    X, y = (X, np.round(y / 20) + 0.5) if ties and kind != "hinge" else (X, y)
    problem, sizes = KINDS[kind](X, y, np.ones(len(y))), []

    def watched(small, *effort):
        sizes.append(len(small.target))
        return solve(small, *effort)

    found = solve_pinned(Part(X), lambda _: problem, watched, 1e-9, 100)
    assert certify(problem, found.w, found.b, found.multipliers, 1e-9)
    assert max(sizes) < len(y) / 3


@pytest.mark.parametrize("kind", ["squared", "quantile"])
def test_threads_change_no_bit(kind):
    X, y = noisy_line(40_000, 8)
    part = Part(X, y, np.ones(len(y)))
    with threadpool_limits(1):
        alone = solve_parts(part, poser(kind))
    assert_array_equal(solve_parts(part, poser(kind)).w, alone.w)


@pytest.mark.parametrize("kind", RIDGED)
def test_coordinate_descent(kind):
    X, y = text(600, 1500)
    problem = RIDGED[kind](X, y, np.ones(600))
    found, exact = descend(problem, 1e-7, 1000), plain(problem)
    assert certify(problem, found.w, found.b, found.multipliers, 1e-7)
    assert_allclose([*found.w, found.b], [*exact.w, exact.b], atol=1e-5)


def test_coordinate_descent_gives_way_on_a_large_column():
    X, y = text(600, 1500)
    X = sparse.hstack([X, 1e6 * np.cos(np.arange(600))[:, None]], "csr")
    problem = RIDGED["hinge"](X, y, np.ones(600))
    assert descend(problem, 1e-7, 1000) is None
    assert solve(problem).certificate.ok


@pytest.mark.parametrize("kind", ["hinge", "quantile, l1"])
def test_conjugate_gradients(kind, monkeypatch):
    X, y = text(300, 60)
    problem = KINDS[kind](X * np.logspace(0, 5, 60), y, np.ones(300))
    problem = replace(problem, X=problem.X.tocsr())
    least = plain(problem).objective
    monkeypatch.setattr(systems, "LARGEST_FACTOR", 10)
    found = interior_point(problem, 1e-6, 100)
    assert found.certificate.ok
    assert_allclose(objective(problem, found.w, found.b), least, rtol=1e-6)


def test_a_short_stream_is_solved_whole():
    X, y = noisy_line(300, 3)
    found = solve_parts(uneven_stream(X, y, np.ones(300)), poser("quantile"))
    assert_allclose(found.w, solve(Problem.quantile(X, y, np.ones(300), 0.3)).w)


def test_many_rows_on_a_fit_through_zero_are_pinned():
    X, y = noisy_line(40_000, 2)
    problem, sizes = Problem.quantile(X, np.round(y), np.ones(len(y)), 0.5, l1=len(y)), []

    def watched(small, *effort):
        sizes.append(len(small.target))
        return solve(small, *effort, route=interior_point)

    found = solve_pinned(Part(X), lambda _: problem, watched, 1e-9, 100)
    assert_allclose([*found.w, found.b], 0, atol=1e-12)
    assert len(sizes) == 2


@pytest.mark.parametrize("kind", ["quantile, l1", "hinge, l1"])
def test_a_working_set_of_columns(kind):
    X, y = text(1000, 900)
    problem = KINDS[kind](X, y, np.full(1000, 0.9))
    found = solve(problem)
    assert found.certificate.ok
    w, b = linear_programme(problem)
    assert_array_equal(abs(found.w) > 0, abs(w) > 1e-9)
    assert_allclose(objective(problem, found.w, found.b), objective(problem, w, b), rtol=1e-9)


def test_a_factor_on_threads_solves_a_singular_system(rng, monkeypatch):
    monkeypatch.setattr(systems, "THREADED_FACTOR", 0)
    A = rng.normal(size=(140, 150))
    G, b = A.T @ A, A.T @ rng.normal(size=140)
    assert_allclose(G @ systems.inverse(np.tril(G), np.zeros(150))(b), b, atol=1e-6)


def test_coordinate_descent_ends_when_every_row_has_left_the_sweeps(rng):
    """Only the intercept is then out of balance."""
    for C in np.logspace(-3, 0, 20):
        X, y = rng.uniform(size=(30, 3)), np.arange(30) % 3 - 0.5
        problem = RIDGED["hinge"](X, y, np.full(30, C))
        assert_allclose(solve(problem).objective, plain(problem).objective, rtol=1e-11)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_smoothed_hinge_guesses_well_enough_to_pin_most_rows_at_once(store):
    X, y = noisy_line(8000, 5)
    problem, sizes = RIDGED["hinge"](store(X * np.logspace(-2, 5, 5)), y, np.ones(8000)), []

    def watched(small, *effort):
        sizes.append(len(small.target))
        return solve(small, *effort)

    first = guess_by_smoothing(problem, 200), 400
    found = solve_pinned(Part(problem.X), lambda _: problem, watched, 1e-9, 100, first)
    assert certify(problem, found.w, found.b, found.multipliers, 1e-11)
    assert sum(sizes) < 1000


def selective(X, y, costs, **options):
    return Problem.squared_hinge(X, np.sign(y), costs, ridge=0.0, l1=1.0, **options)


@pytest.mark.parametrize("shape", [(60, 4), (1500, 20), (40, 300), (120, 200)])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_squared_hinge_with_l1_needs_no_interior_point(shape, intercept, rng):
    X, y = text(*shape) if shape[1] == 200 else noisy_line(*shape)
    costs = rng.integers(0, 4, len(y)) / 2
    problem = selective(X * 10 ** rng.uniform(-1, 1, shape[1]), y, costs, intercept=intercept)
    problem = replace(problem, X=problem.X.tocsr()) if sparse.issparse(X) else problem
    found, exact = columns.solve_by_columns(problem, 1e-4, 1000), plain(problem)
    assert found.gap < 1e-12
    assert_allclose(objective(problem, found.w, found.b), exact.objective, rtol=1e-11)
    signs, used = problem.target, found.w != 0
    a = 2 * costs * signs * np.maximum(0, 1 - signs * (problem.X @ found.w + found.b))
    assert_allclose((a @ problem.X)[used], np.sign(found.w[used]), atol=1e-9)
    assert abs(a @ problem.X).max() < 1 + 1e-9
    assert abs(a.sum() if intercept else found.b) < 1e-9


def test_the_descent_alone_reaches_tol_where_the_support_is_too_large(monkeypatch):
    monkeypatch.setattr(columns, "LARGEST_SUPPORT", 0)
    monkeypatch.setattr(columns, "QUICK", 0)
    problem = selective(*text(120, 200), np.ones(120))
    found = columns.solve_by_columns(problem, 1e-5, 1000)
    assert found.certificate.ok
    assert_allclose(objective(problem, found.w, found.b), plain(problem).objective, rtol=1e-5)


def test_the_descent_alone_copes_with_classes_that_separate():
    """Plain sweeps from 0 use far more columns than there are rows, and are slow to drop them."""
    problem = selective(*noisy_line(30, 400), np.full(30, 30.0))
    descent = columns._Descent(problem)
    descent.approach(problem.l1, 20)
    descent.sweep(500)
    assert_allclose(descent.z, abs(descent.root) - descent.beta @ descent.At, atol=1e-10)
    assert objective(problem, *problem.function(descent.beta)) < 1.01 * plain(problem).objective


@pytest.mark.parametrize("masked", [False, True])
def test_a_column_that_nothing_pulls_at_first_can_still_enter(masked, rng):
    """Column 1 says nothing of the class, but if `masked` it cancels the noise in column 0."""
    signs, noise = np.repeat([1.0, -1.0], 100), np.tile([2.0, 0.0], 100)
    useful = np.c_[signs + 1 + masked * noise, noise]
    X = sparse.hstack([useful, sparse.random_array((200, 100), density=0.01, rng=rng)], "csr")
    problem = selective(X, signs, np.full(200, 0.03))
    found = columns.solve_by_columns(problem, 1e-4, 1000)
    assert found.gap < 1e-12
    assert (found.w[1] != 0) == masked
    assert_allclose(found.w, plain(problem).w, atol=1e-9)


def test_a_nearly_hard_margin_with_l1_is_left_to_the_interior_point():
    problem = selective(*noisy_line(100, 600), np.full(100, 1e4))
    assert not columns.solve_by_columns(problem, 1e-9, 1000).certificate.ok
    assert solve_parts(Part(problem.X), lambda _: problem, 1e-9, 1000).certificate.ok


def test_the_squared_hinge_with_l1_in_parts():
    X, y = noisy_line(500, 6)
    found = solve_parts(
        uneven_stream(X, y, np.full(500, 0.01)),
        lambda part: selective(part.X, part.y, part.weights),
    )
    exact = plain(selective(X, y, np.full(500, 0.01)))
    assert found.certificate.ok
    assert_array_equal(found.w == 0, exact.w == 0)
    assert_allclose([*found.w, found.b], [*exact.w, exact.b], atol=1e-10)


@pytest.mark.parametrize("kind", RIDGED)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_pivoting_finds_the_margin_from_nothing(kind, intercept, store, rng):
    X, y = noisy_line(150, 4)
    p = RIDGED[kind](store(X), y, rng.uniform(0.5, 2, 150), intercept=intercept)
    w, b, a = solve_margin(p, p.X, p.target, np.zeros(150), 0.0, 1e9)
    exact = plain(p)
    assert_allclose([*w, b, *a], [*exact.w, exact.b, *exact.multipliers], atol=1e-8)
