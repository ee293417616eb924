import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import Batches, GridEdgeWarning, Ridge, RidgeCV, ridge_path
from tests.regression.reference import awkward_problem, exact_fit

SHAPES = [(40, 5), (12, 30)]
ALPHAS = np.geomspace(1e-3, 1e4, 8)


def noisy(rng, shape, targets=()):
    X = rng.normal(size=shape) * rng.uniform(0.5, 3, shape[1]) + 2
    return X, X @ rng.normal(size=(shape[1], *targets)) + 3 * rng.normal(size=(shape[0], *targets))


@parametrize_with_checks([RidgeCV(), RidgeCV(cv=3)])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_paths_of_awkward_problems_match_high_precision(seed, storage):
    X, y, weights, _, fit_intercept = awkward_problem(seed)
    path = ridge_path(storage(X), y, fit_intercept=fit_intercept, sample_weight=weights)
    X_seen = X if weights is None else X[weights > 0]
    for k in (7, len(path.alphas) // 2, -5):
        want = exact_fit(X, y, weights, path.alphas[k], fit_intercept)
        size = np.abs(y).max() + (np.abs(X) @ np.abs(want[1:])).max()
        found = X_seen @ path.coef[k] + path.intercept[k]
        assert_allclose(found, X_seen @ want[1:] + want[0], rtol=0, atol=1e-7 * size)


@pytest.mark.filterwarnings("ignore::gramian.GridEdgeWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_leave_one_out_is_what_refitting_gives(rng, shape, fit_intercept, storage):
    (X, y), weights = noisy(rng, shape), rng.uniform(0.2, 3, shape[0])
    X[1], X[:, 2] = X[0], np.arange(shape[0]) == 5  # a repeated row, and one of leverage 1
    alphas = [1e-12, 1e-3, 1.0, 1e3, 1e12]
    model = RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True)
    model.fit(storage(X), y, weights)
    for i in (0, 3, 5):
        others = weights * (np.arange(len(y)) != i)
        left_out = [Ridge(a, fit_intercept=fit_intercept).fit(X, y, others) for a in alphas]
        want = [weights[i] * (y[i] - fit.predict(X[[i]])[0]) ** 2 for fit in left_out]
        assert_allclose(model.cv_results_[i], want, rtol=1e-7)
    assert model.verify(X, y, weights)


@pytest.mark.filterwarnings("ignore::gramian.GridEdgeWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 3},
        {"store_cv_results": True, "alpha_per_target": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
        {"cv": 3, "scoring": "neg_mean_absolute_error"},
    ],
    ids=str,
)
def test_attributes_match_scikit_learn(rng, shape, targets, options):
    (X, y), weights = noisy(rng, shape, targets), rng.uniform(0.2, 3, shape[0])
    found = RidgeCV(ALPHAS, **options).fit(X, y, weights)
    want = linear_model.RidgeCV(ALPHAS, **options).fit(X, y, weights)
    names = ["alpha_", "best_score_", "coef_", "intercept_"]
    for name in names + ["cv_results_"] * ("store_cv_results" in options):
        assert_allclose(getattr(found, name), getattr(want, name), rtol=1e-6)
    assert found.predict(X).shape == want.predict(X).shape


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_default_grid_follows_the_units(rng, unit):
    X, y = noisy(rng, (40, 20))
    plain, scaled = RidgeCV().fit(X, y), RidgeCV().fit(X * unit, y)
    assert_allclose(scaled.predict(X * unit), plain.predict(X))
    finer = linear_model.RidgeCV(np.geomspace(1e-3, 1e4, 200)).fit(X, y)
    assert plain.best_score_ == pytest.approx(finer.best_score_, rel=2e-3)


def left_out_score(X, y, alpha):
    """By refitting in high precision."""
    fits = (exact_fit(np.delete(X, i, 0), np.delete(y, i), alpha=alpha) for i in range(len(y)))
    return -np.mean([(y[i] - fit[0] - X[i] @ fit[1:]) ** 2 for i, fit in enumerate(fits)])


@pytest.mark.parametrize("size", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("columns", [slice(1), slice(None)])
def test_a_row_far_out_in_x_is_left_out_exactly(rng, size, columns):
    X, y = noisy(rng, (12, 3))
    X[7, columns] *= size
    want = left_out_score(X, y, 0.1)
    in_parts = Batches(lambda: [(X[:5], y[:5]), (X[5:], y[5:])])
    for data in ((X, y), (sparse.csr_array(X), y), (in_parts,)):
        assert RidgeCV([0.1]).fit(*data).best_score_ == pytest.approx(want, rel=1e-7)
    kept = RidgeCV([0.1], store_cv_results=True).fit(X, y)
    assert -kept.cv_results_.mean() == pytest.approx(want, rel=1e-7)


def test_a_lone_row_among_repeats_of_a_wide_table_is_left_out_exactly(rng):
    X, y = noisy(rng, (3, 8))
    X[0] *= 2000
    X, y = X[[0, 1, 1, 2, 2]], y[[0, 1, 1, 2, 2]]
    want = left_out_score(X, y, 1e-12)
    assert RidgeCV([1e-12]).fit(X, y).best_score_ == pytest.approx(want, rel=1e-6)


@pytest.mark.parametrize("shape", [(25, 4), (4, 9)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_path_keeps_the_digits_of_a_tiny_column(rng, shape, dtype):
    X, y = noisy(rng, shape)
    X = (X * np.logspace(-7, 5, shape[1])).astype(dtype)
    path = ridge_path(X, y, [1e-3, 1e3, 1e9])
    for alpha, coef in zip(path.alphas, path.coef, strict=True):
        want = exact_fit(X, y, alpha=alpha)[1:]
        assert_allclose(coef, want, rtol=0, atol=1e-9 * np.abs(want).max())


def test_a_choice_at_the_edge_is_reported(rng):
    X, y = noisy(rng, (40, 20))
    with pytest.warns(GridEdgeWarning, match="edge of alphas"):
        assert RidgeCV([1e5, 1e6]).fit(X, y).at_edge_
    assert not RidgeCV(ALPHAS).fit(X, y).at_edge_


def test_huge_weights_do_not_spoil_the_coefficients(rng):
    (X, y), weights = noisy(rng, (60, 3)), rng.uniform(1e8, 1e12, 60)
    found = RidgeCV([0.01]).fit(X, y, weights)
    assert_allclose(found.coef_, exact_fit(X, y, weights, 0.01)[1:], rtol=1e-13)
    found.coef_ = found.coef_ * (1 + 1e-8)
    assert not found.verify(X, y, weights)


@pytest.mark.parametrize("shape", SHAPES)
def test_bad_input_is_named(rng, shape):
    X, y = noisy(rng, shape)
    with pytest.raises(ValueError, match="spread of y is too extreme"):
        RidgeCV().fit(X, y * 1e-170)
    with pytest.raises(ValueError, match="spread of X is too extreme"):
        RidgeCV().fit(X * 1e170, y)
    X[3, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 3, column 1"):
        RidgeCV().fit(X, y, np.arange(len(y)) != 3)


def test_groups_reach_the_splitter(rng):
    (X, y), groups = noisy(rng, (40, 5)), np.arange(40) % 4
    splits = list(GroupKFold(2).split(X, y, groups))
    found = RidgeCV(cv=GroupKFold(2)).fit(X, y, groups=groups)
    assert_allclose(found.scores_, RidgeCV(cv=splits).fit(X, y).scores_)


def test_dual_coefficients_by_hand():
    X, y = [[1, 0], [1, 1], [1, 2]], [6, 0, 0]
    dual = Ridge(1, fit_intercept=False).fit(X, y).dual_coefficients(X, y)
    assert_allclose(dual, [3.6, -1.2, 0], atol=1e-14)


@pytest.mark.parametrize(("shape", "alpha"), [((40, 5), 2.0), ((12, 30), 2.0), ((12, 30), 1e-20)])
def test_dual_coefficients_rebuild_the_primal(rng, shape, alpha):
    (X, Y), weights = noisy(rng, shape, (2,)), rng.integers(0, 3, shape[0])
    model = Ridge([alpha, 2 * alpha]).fit(X, Y, weights)
    assert_allclose(model.dual_coefficients(X, Y, weights).T @ X, model.coef_, atol=1e-10)
