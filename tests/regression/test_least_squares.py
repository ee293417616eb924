from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import LinearRegression, Ridge
from gramian.regression.least_squares import Problem, solve
from gramian.regression.least_squares.factor import factor_by_qr
from gramian.regression.least_squares.primal import PrimalSolver
from tests.regression.reference import (
    NIST_SETS,
    awkward_problem,
    digits,
    exact_fit,
    nist_set,
    terms,
)


def model(alpha, **options):
    return Ridge(alpha, **options) if alpha else LinearRegression(**options)


@parametrize_with_checks([LinearRegression(), Ridge(), LinearRegression(positive=True)])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_sets_reach_the_float64_limit(data, name):
    X, y, fit_intercept, certified = nist_set(data, name)
    fit = LinearRegression(fit_intercept=fit_intercept).fit(X, y)
    kept = slice(not fit_intercept, None)
    limit = digits(exact_fit(X, y, fit_intercept=fit_intercept)[kept], certified["coef"])
    reached = digits(terms(fit)[kept], certified["coef"])
    assert reached >= limit - 0.3
    assert 4 <= fit.certificate_.details["estimated correct digits"] <= reached


def test_three_points_by_hand():
    X, y = [[1, 0], [1, 1], [1, 2]], [6, 0, 0]
    assert_allclose(LinearRegression(fit_intercept=False).fit(X, y).coef_, [5, -3], rtol=1e-15)
    assert_allclose(Ridge(1, fit_intercept=False).fit(X, y).coef_, [2.4, -1.2], rtol=1e-15)
    twins = LinearRegression(fit_intercept=False).fit([[1, 1], [1, 1]], [1, 3])
    assert_allclose(twins.coef_, [1, 1], rtol=1e-15)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_condition_number_of_a_billion_costs_no_digit(rng, storage):
    for _ in range(5):
        X, y = rng.uniform(-9, -3, (60, 1)) ** np.arange(1, 11), rng.normal(size=60)
        assert digits(terms(LinearRegression().fit(storage(X), y)), exact_fit(X, y)) >= 14.5


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems_match_high_precision(seed, storage):
    X, y, weights, alpha, fit_intercept = awkward_problem(seed)
    fit = model(alpha, fit_intercept=fit_intercept).fit(storage(X), y, weights)
    want = exact_fit(X, y, weights, alpha, fit_intercept)
    assert np.linalg.norm(fit.coef_ - want[1:]) <= 1e-6 * np.linalg.norm(want[1:]) + 1e-100
    seen = slice(None) if weights is None else weights > 0
    assert_allclose(fit.predict(X)[seen], (want[0] + X @ want[1:])[seen], atol=1e-6 * abs(y).max())
    assert fit.verify(storage(X), y, weights).ok


@pytest.mark.parametrize("alpha", [0, 2.0])
@pytest.mark.parametrize("shape", [(300, 8), (12, 40)])
def test_spoiled_models_fail_verify(rng, shape, alpha):
    X, y = rng.normal(size=shape) + 100, rng.normal(size=shape[0])
    for spoil in ("coef", "intercept", "both", "nan"):
        fit = model(alpha).fit(X, y)
        assert fit.verify(X, y).ok
        fit.coef_[0] += {"intercept": 0, "nan": np.nan}.get(spoil, 1e-7)
        fit.intercept_ += {"intercept": 1e-7, "both": -1e-7 * X[:, 0].mean()}.get(spoil, 0)
        assert not fit.verify(X, y).ok, spoil
    assert not model(alpha).fit(X, y).verify(X, y[::-1]).ok


@pytest.mark.parametrize("shape", [(50, 4), (4, 9)])
def test_a_longer_solution_fails_verify(rng, shape):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    X[:, 1] = X[:, 0]
    fit = LinearRegression().fit(X, y)
    fit.coef_[:2] += [1e-3, -1e-3]
    assert not fit.verify(X, y).ok


def test_twin_large_columns_leave_a_small_one_alone(rng):
    a, b = rng.normal(size=(2, 80))
    X = np.column_stack([1e9 * a, 1e9 * a, 1e-9 * b, 1e-9 * b])
    fit = LinearRegression().fit(X, 2 * a + 6 * b)
    assert_allclose(fit.coef_, [1e-9, 1e-9, 3e9, 3e9], rtol=1e-12)
    assert fit.rank_ == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rounded_total_counts_as_dependent(rng, dtype):
    parts = rng.normal(500, 1, (200, 3)).astype(dtype)
    X = np.column_stack([parts, parts.sum(axis=1)])
    fit = LinearRegression().fit(X, parts[:, 0] + rng.normal(size=200))
    assert fit.rank_ == 3
    assert np.abs(fit.coef_).max() < 2


def test_float32_keeps_a_small_direction_on_many_rows(rng):
    X = (rng.normal(size=(300_000, 2)) * [1e3, 1e-2]).astype(np.float32)
    y = X @ [1e-3, 50.0] + rng.normal(size=len(X))
    want = np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0]
    assert_allclose(terms(LinearRegression().fit(X, y)), want, rtol=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_clock_column_keeps_its_slope(rng, fit_intercept):
    ticks = np.arange(64.0) / 64
    y = 3 * ticks + rng.normal(0, 0.1, 64)
    X = np.column_stack([ticks + 2.0**31, np.ones(64)])
    fit = LinearRegression(fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(fit.coef_[0], np.polyfit(ticks, y, 1)[0], rtol=1e-10)


@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e-170, 1), (1e170, 1), (1, 1e-250), (1e200, 1e250)]
)
@pytest.mark.parametrize("shape", [(30, 3), (5, 9)])
def test_extreme_units(rng, shape, x_unit, y_unit):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    fit = LinearRegression().fit(X * x_unit, y * y_unit)
    assert_allclose(fit.coef_ * x_unit / y_unit, exact_fit(X, y)[1:], rtol=1e-11)


@pytest.mark.parametrize(("degree", "alpha"), [(8, 0), (14, 0), (20, 0), (30, 0), (30, 1e-3)])
def test_raw_polynomials_fit_about_as_well_as_orthogonal_ones(rng, degree, alpha):
    x = np.linspace(1, 9, 200)
    y = np.sin(x) + rng.normal(0, 0.1, 200)
    X = x[:, None] ** np.arange(1, degree + 1)
    fit = model(alpha).fit(X, y)
    smooth = np.polynomial.Legendre.fit(x, y, 8)(x)
    assert np.sum((y - fit.predict(X)) ** 2) <= np.sum((y - smooth) ** 2) * (1 + 1e-9)


@pytest.mark.parametrize("shape", [(60, 5), (6, 20), (700, 150)])
def test_several_targets_and_attributes_match_scikit_learn(rng, shape):
    X, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    weights = rng.uniform(0.5, 2, shape[0])
    ours, theirs = (
        m.fit(X, Y, weights) for m in (LinearRegression(), linear_model.LinearRegression())
    )
    for name in ("coef_", "intercept_", "rank_", "singular_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-11)
    alphas = np.array([0.5, 30.0, 0.5])
    for y, alpha in ((Y, alphas), (Y[:, :1], 2.0), (Y[:, 0], 2.0)):
        ours, theirs = (m.fit(X, y, weights) for m in (Ridge(alpha), linear_model.Ridge(alpha)))
        for name in ("coef_", "intercept_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-11, strict=True)
        assert ours.verify(X, y, weights).ok


def test_the_route_follows_shape_and_conditioning(rng):
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    near = np.c_[X, X[:, 0] + 1e-7 * rng.normal(size=40)]
    designs = {"gram": np.c_[X, X.sum(1)], "qr": near, "row gram": rng.normal(size=(40, 90))}
    for route, design in designs.items():
        assert Ridge(0).fit(design, y).solver_ == route


def test_positive_matches_scikit_learn_and_verifies(rng):
    X, y = rng.normal(size=(50, 8)), rng.normal(size=50)
    fit = LinearRegression(positive=True).fit(X, y)
    assert_allclose(terms(fit), terms(linear_model.LinearRegression(positive=True).fit(X, y)))
    assert fit.verify(X, y).ok
    fit.coef_ = LinearRegression().fit(X, y).coef_
    assert not fit.verify(X, y).ok
    ridge = linear_model.Ridge(5.0, positive=True, tol=1e-12).fit(X, y)
    assert_allclose(terms(Ridge(5.0, positive=True).fit(X, y)), terms(ridge), atol=1e-7)


@pytest.mark.parametrize("alpha", [0, 0.7])
@pytest.mark.parametrize("shape", [(300, 40), (30, 90)])
def test_iteration_gives_the_dense_answer(rng, monkeypatch, shape, alpha):
    X = rng.normal(2, 1, shape) * (rng.random(shape) < 0.2)
    X[:, 1], X[:, 2], X[:, 3] = 8 * X[:, 0], 1e9 + rng.normal(size=shape[0]), 0
    X[:, 4] *= 1e5 if shape[0] > shape[1] else 30
    y, weights = rng.normal(size=shape[0]), rng.integers(0, 4, shape[0])
    want = model(alpha).fit(X, y, weights)
    monkeypatch.setattr(solve, "LARGEST_DENSE_FACTOR", 0)
    stored = sparse.csr_array(X)
    fit = model(alpha).fit(stored, y, weights)
    assert_allclose(fit.coef_, want.coef_, rtol=1e-7, atol=1e-12)
    assert fit.verify(stored, y, weights).ok
    fit.coef_[:2] += [8e-3, -1e-3]
    assert not fit.verify(stored, y, weights).ok


@pytest.mark.parametrize("shape", [(30, 4), (4, 30)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_bad_cell_is_named_and_the_old_fit_kept(rng, shape, bad, storage):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    fit = Ridge().fit(X[:, :2], y)
    before = fit.predict(X[:, :2])
    X[2, 3] = bad
    with pytest.raises(ValueError, match="row 2, column 3"):
        fit.fit(storage(X), y)
    assert_array_equal(fit.predict(X[:, :2]), before)
    with pytest.raises(ValueError, match="row 2, column 1"):
        fit.predict(storage(X[:, 2:4]))


@pytest.mark.parametrize("iterated", [False, True])
def test_a_coefficient_of_zero_does_not_hide_the_digits_of_the_rest(iterated, rng, monkeypatch):
    X = rng.integers(-9, 9, (60, 4)) * [1, 1, 1, 0.01] + 1e6 * (not iterated)
    y = X[:, 0] - X[:, 1]
    if iterated:
        monkeypatch.setattr(solve, "ALWAYS_FACTOR", 0)
        monkeypatch.setattr(solve, "LARGEST_DENSE_FACTOR", 0)
    fit = LinearRegression().fit(sparse.csr_array(X) if iterated else X, y)
    estimate = fit.certificate_.details["estimated correct digits"]
    assert estimate >= 3
    assert_allclose(fit.coef_, [1, -1, 0, 0], atol=10.0**-estimate)


def test_a_constant_target_on_a_wide_table_is_its_intercept():
    assert_array_equal(
        terms(LinearRegression().fit([[2, 0, 2], [2, -1, 2]], [0.7, 0.7])), [0.7, 0, 0, 0]
    )


def test_repeated_rows_add_no_rank():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y, weights = rng.normal(size=(4, 9)), rng.normal(size=4), 10 ** rng.uniform(-3, 3, 4)
        X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
        rows = np.tile(np.arange(4), 5000)
        problem = Problem(X[rows], y[rows, None], weights[rows])
        assert factor_by_qr(problem).rank == 3


def test_a_coarse_column_costs_the_others_no_share(rng):
    X, y = rng.normal(size=(5, 10)), rng.normal(size=5)
    X = (X + 3e5 * np.eye(10)[0]).astype(np.float32)
    assert_allclose(terms(LinearRegression().fit(X, y))[1:], exact_fit(X, y)[1:], rtol=1e-9)
    X[:, 1] += 4e7
    assert_allclose(terms(Ridge(50.0).fit(X, y)), exact_fit(X, y, alpha=50.0), rtol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_ridge_is_right_on_wide_tables_of_very_unequal_columns(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(4, 7)) * np.logspace(-6, 6, 7), rng.normal(size=4)
    assert_allclose(Ridge(30.0).fit(X, y).coef_, exact_fit(X, y, alpha=30.0)[1:], rtol=1e-8)


def test_positive_fails_verify_along_a_weak_direction(rng):
    a, b = rng.normal(size=(2, 30))
    X = np.c_[a, a + 1e-7 * b]
    fit = LinearRegression(positive=True).fit(X, X @ [1, 1])
    fit.coef_ += [0.01, -0.01]
    fit.intercept_ = np.mean(X @ (1 - fit.coef_))
    assert not fit.verify(X, X @ [1, 1]).ok


def test_a_large_table_with_every_dummy_takes_one_pass(rng, monkeypatch):
    X = np.c_[rng.normal(size=(300, 3)), np.eye(4)[rng.integers(4, size=300)]]
    y, rows = X @ rng.normal(size=7) + 0.1 * rng.normal(size=300), rng.integers(300, size=10**5)
    want = LinearRegression().fit(X, y, np.bincount(rows))
    monkeypatch.delattr(Problem, "gradient")
    assert_allclose(
        terms(LinearRegression().fit(X[rows], y[rows])), terms(want), rtol=0, atol=1e-14
    )


def large_table(rng):
    """Few distinct rows, many times over, so that the exact answer is that of a small table."""
    X = rng.normal(size=(400, 6)) + rng.normal(size=(400, 1)) + 3
    return X, X @ rng.normal(size=(6, 2)) + rng.normal(size=(400, 2)), rng.integers(400, size=10**5)


@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0, True), (3e4, True), (0, False)])
def test_a_large_table_takes_one_pass_and_keeps_its_digits(rng, monkeypatch, alpha, fit_intercept):
    X, Y, rows = large_table(rng)
    weights = rng.integers(3, size=len(rows))
    want = model(alpha, fit_intercept=fit_intercept).fit(X, Y, np.bincount(rows, weights))
    with monkeypatch.context() as patch:
        patch.delattr(Problem, "gradient")
        fit = model(alpha, fit_intercept=fit_intercept).fit(X[rows], Y[rows], weights)
    assert_allclose(fit.coef_, want.coef_, rtol=0, atol=4e-15)
    assert_allclose(fit.intercept_, want.intercept_, rtol=0, atol=2e-14)
    assert_allclose(fit._sample.rss, want._sample.rss, rtol=1e-13)
    assert fit.verify(X[rows], Y[rows], weights).value <= fit.certificate_.value <= 1e-12


@pytest.mark.parametrize("flaw", ["rare column", "outlier", "twins", "nearly twins", "constant"])
def test_a_pilot_that_misleads_costs_no_digits(rng, flaw):
    X, Y, rows = large_table(rng)
    rows[rows == 0], rows[-1] = 1, 0  # a row that no sample holds
    X[:, 5] = {
        "rare column": np.arange(400) == 0,
        "outlier": X[:, 5] * np.r_[1e7, np.ones(399)],
        "twins": X[:, 0],
        "nearly twins": X[:, 0] + 1e-3 * X[:, 5],
        "constant": 0.1,
    }[flaw]
    y = Y[:, 0] + 1e6 * (flaw == "rare column") * X[:, 5]
    fit, want = LinearRegression().fit(X[rows], y[rows]), LinearRegression()
    want.fit(X, y, np.bincount(rows))
    assert_allclose(terms(fit), terms(want), rtol=1e-13)
    assert_allclose(fit._sample.rss, want._sample.rss, rtol=1e-12)


def test_refinement_recovers_from_a_first_step_that_overshoots(rng):
    X = rng.normal(size=(30, 3))
    problem = Problem(X, X @ np.ones((3, 1)), fit_intercept=False)
    factor = factor_by_qr(problem)
    poor = replace(factor, W=factor.W * 0.999, contraction=1.0)  # each step leaves 0.2%
    found = PrimalSolver(problem, poor, 1e20 * problem.Y.T @ X).solve()
    assert_allclose(found.coef, 1, rtol=1e-14)


@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0, True), (30.0, True), (0, False)])
@pytest.mark.parametrize("n_targets", [40, 300])
def test_many_targets_are_solved_together(rng, monkeypatch, n_targets, alpha, fit_intercept):
    X = rng.normal(size=(600, 8)) * np.logspace(-3, 3, 8) + 1e3 * fit_intercept
    Y = (X / X.std(0)) @ rng.normal(size=(8, n_targets)) + rng.normal(size=(600, n_targets))
    weights, fit = rng.uniform(0, 2, 600), model(alpha, fit_intercept=fit_intercept)
    with monkeypatch.context() as patch:
        patch.delattr(Problem, "gradient")
        fit.fit(X, Y, weights)
    assert fit.verify(X, Y, weights).value <= fit.certificate_.value <= 1e-12
    for t in 0, -1:
        alone = model(alpha, fit_intercept=fit_intercept).fit(X, Y[:, t], weights)
        assert_allclose(fit.coef_[t] * X.std(0), alone.coef_ * X.std(0), rtol=0, atol=2e-15)
        assert_allclose(fit._sample.rss[t], alone._sample.rss[0], rtol=1e-13)


def test_many_targets_on_nearly_dependent_columns_are_refined_exactly(rng):
    X, Y = rng.normal(size=(500, 6)) + 1e3 * rng.normal(size=(500, 1)), rng.normal(size=(500, 40))
    alone = LinearRegression().fit(X, Y[:, 7])
    assert_allclose(LinearRegression().fit(X, Y).coef_[7], alone.coef_, rtol=1e-15)


@pytest.mark.parametrize("unit", [1, 1e-140])
@pytest.mark.parametrize("shape", [(40, 5), (6, 12)])
def test_each_target_has_its_own_penalty(rng, shape, unit):
    X, Y = rng.normal(size=shape), rng.normal(size=(shape[0], 6))
    alphas = np.geomspace(0.1, 100, 6)
    want = [exact_fit(X, y, alpha=alpha)[1:] for y, alpha in zip(Y.T, alphas, strict=True)]
    assert_allclose(Ridge(alphas * unit**2).fit(X * unit, Y).coef_ * unit, want, rtol=1e-11)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("layout", ["C", "F"])
def test_penalties_of_their_own_share_one_pass(rng, monkeypatch, layout, fit_intercept):
    X = np.asarray(rng.normal(size=(600, 5)) * [0.1, 1, 1, 3, 10], order=layout)
    X[:, 1], Y = X[:, 2], X @ rng.normal(size=(5, 6)) + rng.normal(size=(600, 6)) + 3
    alphas, weights = rng.permutation(np.geomspace(1e-3, 1e7, 6)), rng.uniform(0, 2, 600)
    with monkeypatch.context() as patch:
        patch.delattr(Problem, "gradient")
        fit = Ridge(alphas, fit_intercept=fit_intercept).fit(X, Y, weights)
    assert fit.verify(X, Y, weights).value <= fit.certificate_.value <= 1e-12
    for coef, y, alpha in zip(fit.coef_, Y.T, alphas, strict=True):
        alone = Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
        assert_allclose(coef, alone.coef_, rtol=1e-12)
    with pytest.raises(ValueError, match="kept no summary"):
        fit.partial_fit(X, Y)


@pytest.mark.parametrize("seed", range(4))
def test_iteration_estimates_its_condition_and_digits_honestly(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 60)) * (rng.random((150, 60)) < 0.2)
    X[:, 1], want = X[:, 0] + 1e-4 * X[:, 1], rng.normal(size=60)
    monkeypatch.setattr(solve, "ALWAYS_FACTOR", 0)
    monkeypatch.setattr(solve, "LARGEST_DENSE_FACTOR", 0)
    fit = LinearRegression().fit(sparse.csr_array(X), X @ want)
    details = fit.certificate_.details
    assert_allclose(details["condition number"], np.linalg.cond((X - X.mean(0)) / X.std(0)), 0.05)
    error = np.linalg.norm((fit.coef_ - want) * X.std(0)) / np.linalg.norm(want * X.std(0))
    assert error <= 10.0 ** -details["estimated correct digits"] <= 1e-6
