from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gramian.piecewise import InseparableError, Problem, certify, solve
from tests.piecewise.references import (
    linear_programme,
    noisy_classes,
    noisy_line,
    objective,
    quadratic_programme,
)

RIDGED = {
    "hinge": lambda X, y, c, **o: Problem.hinge(X, np.sign(y), c, **o),
    "squared": lambda X, y, c, **o: Problem.squared_hinge(X, np.sign(y), c, **o),
    "insensitive": lambda X, y, c, **o: Problem.insensitive(X, y, c, 0.2, **o),
}
LINEAR = {
    "quantile": lambda X, y, c, **o: Problem.quantile(X, y, c, 0.3, **o),
    "quantile, l1": lambda X, y, c, **o: Problem.quantile(X, y, c, 0.7, l1=1.5, **o),
    "hinge, l1": lambda X, y, c, **o: Problem.hinge(X, np.sign(y), c, ridge=0.0, l1=1.0, **o),
}
KINDS = RIDGED | LINEAR


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(30, 3), (12, 50), (10, 260)])
@pytest.mark.parametrize("intercept", [True, False])
def test_agrees_with_a_general_solver(kind, shape, intercept, rng):
    X, y = noisy_line(*shape)
    problem = KINDS[kind](X, y, rng.uniform(0.2, 3, len(y)), intercept=intercept)
    w, b = (quadratic_programme if problem.ridge else linear_programme)(problem)
    for stored in (X, sparse.csr_array(X)):
        found = solve(replace(problem, X=stored))
        assert found.certificate.ok
        assert objective(problem, found.w, found.b) <= objective(problem, w, b) + 1e-10
        assert_allclose(found.objective, objective(problem, w, b), atol=1e-6)
        if problem.ridge:
            assert_allclose(found.w, w, atol=1e-5)


@pytest.mark.parametrize("kind", ["hinge", "insensitive"])
def test_multipliers_off_the_margin_are_exactly_at_a_bound(kind, rng):
    X, y = noisy_line(300, 5)
    p = KINDS[kind](X, y, rng.uniform(0.2, 3, 300))
    found = solve(p)
    a, r = found.multipliers, p.target - X @ found.w - found.b
    off = abs(abs(r) - p.epsilon) > 1e-9
    assert 0 < np.count_nonzero(~off) <= 6
    assert_array_equal(a[off], np.select([r > p.epsilon, r < -p.epsilon], [p.upper, p.lower])[off])
    assert_allclose([a.sum(), *(a @ X - found.w)], 0, atol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(200, 6), (20, 80)])
def test_work_does_not_grow_with_scale_or_shift(kind, shape, rng):
    X, y = noisy_line(*shape)
    moved = (X + 10.0 ** rng.integers(0, 7, shape[1])) * 10.0 ** rng.integers(-5, 6, shape[1])
    found = solve(KINDS[kind](moved, y, np.ones(len(y))), tol=1e-7)
    assert found.certificate.ok
    assert found.iterations < 50


@pytest.mark.parametrize("seed", range(60))
def test_no_certificate_is_false_on_degenerate_problems(seed):
    """Whole numbers tie, and repeated rows and columns make both primal and dual ambiguous."""
    rng = np.random.default_rng(seed)
    X, y = noisy_line(rng.choice([4, 25, 90]), rng.choice([1, 4, 30]), seed, rng.choice([0, 1]))
    X, y = np.round(np.c_[X, X[:, 0]]), np.round(2 * y) + 0.5
    rows = rng.integers(len(y), size=len(y))
    problem = LINEAR[rng.choice(list(LINEAR))](X[rows], y[rows], 10 ** rng.uniform(-2, 2, len(y)))
    least = objective(problem, *linear_programme(problem))
    found = solve(replace(problem, X=sparse.csr_array(problem.X)) if seed % 2 else problem)
    assert found.certificate.ok
    assert_allclose(objective(problem, found.w, found.b), least, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gap_bounds_the_true_excess_and_needs_feasible_multipliers(kind, rng):
    X, y = noisy_line(60, 4)
    p = KINDS[kind](X, y, np.ones(60))
    found = solve(p)
    w, b, a = found.w + rng.normal(0, 0.01, 4), found.b + 0.01, found.multipliers
    excess = 1 - objective(p, found.w, found.b) / objective(p, w, b)
    assert_allclose(certify(p, w, b, a, 1e-9).value, excess, rtol=1e-6)
    assert certify(p, w, b, 0.9 * a, 1e-9).value > excess
    assert not certify(p, found.w, found.b, a.clip(min=0), 1e-9)
    assert not certify(p, found.w * np.nan, found.b, a, 1e-9)


def test_hard_margin_is_exact():
    X, signs = noisy_classes(40, 3, noise=0)
    problem = Problem.hinge(X, signs, np.full(40, np.inf))
    found, (w, b) = solve(problem), quadratic_programme(problem)
    assert found.certificate.ok
    assert_allclose([*found.w, found.b], [*w, b], rtol=1e-7)


def test_hard_margin_may_be_very_thin():
    X, signs = np.array([[-1.0], [-1e-7], [1e-7], [1.0]]), np.array([-1.0, -1, 1, 1])
    found = solve(Problem.hinge(X, signs, np.full(4, np.inf)))
    assert found.certificate.ok
    assert_allclose(found.w, 1e7)
    assert_allclose(found.multipliers, [0, -5e13, 5e13, 0])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_overlapping_classes_have_no_hard_margin(store):
    X, signs = noisy_classes(100, 3)
    with pytest.raises(InseparableError, match="cannot be separated"):
        solve(Problem.hinge(store(X * [1, 1e6, 1e-6]), signs, np.full(100, np.inf)))


def test_a_free_intercept_is_the_middle_of_its_range():
    X, signs = np.array([[0.0], [1], [3], [4]]), np.array([-1.0, -1, 1, 1])
    found = solve(Problem.hinge(X, signs, np.full(4, 0.01)))
    assert_allclose([*found.w, found.b], [0.06, -0.12])


@pytest.mark.parametrize("seed", range(8))
def test_a_constant_column_gets_exactly_no_coefficient(seed):
    """Twin columns in large units and a large cost call for QR, which mixes rounding into all."""
    X, y = noisy_line(21, 1, seed, noise=1e-6)
    X = np.c_[1e4 * X, 1e4 * X, np.zeros((21, 150)), np.ones((21, 150))]
    found = solve(Problem.insensitive(X, 1e6 * y, np.full(21, 1e6), 0.1))
    assert not found.w[2:].any()
