import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import (
    CertificateWarning,
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    enet_path,
    lasso_path,
)
from tests.audit.trial import RIGHT, outcome

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
SHAPES = {"tall": (120, 15, 1.0), "wide": (40, 300, 1.0), "thin": (500, 900, 0.02)}


def table(rng, n, d, fill=1.0):
    X = (rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))) * (rng.random((n, d)) < fill)
    return X, X[:, :8] @ rng.normal(size=8) + 0.5 * rng.normal(size=n) + 3


def planted(rng, X, n_active, alpha, l1_ratio=1.0):
    """y and w such that w meets the optimality conditions, strictly on the idle columns."""
    A = X - X.mean(0)
    w = np.zeros(X.shape[1])
    w[-n_active:] = rng.uniform(1, 3, n_active) / A.std(0)[-n_active:]
    pull = alpha * (l1_ratio * np.where(w > 0, 1, 0.99) + (1 - l1_ratio) * w)
    Q, R = np.linalg.qr(A)
    return A @ w + Q @ np.linalg.solve(R.T, len(X) * pull), w


@parametrize_with_checks([Lasso(), ElasticNet(), ElasticNetCV(alphas=5, cv=3)])
def test_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("difference", [0.05, 1e-4])
def test_nearly_equal_columns_get_the_right_support_in_any_order(rng, difference, l1_ratio):
    X = rng.normal(size=(100, 1)) + difference * rng.normal(size=(100, 12))
    alpha = 0.2 * difference
    y, want = planted(rng, X, 3, alpha, l1_ratio)
    for order in (np.arange(12), np.arange(12)[::-1]):
        found = ElasticNet(alpha, l1_ratio=l1_ratio).fit(X[:, order], y).coef_
        assert_allclose(found, want[order], rtol=1e-8)


def test_columns_in_very_different_units(rng):
    X = rng.normal(size=(80, 9)) * np.logspace(-4, 8, 9)
    y, want = planted(rng, X, 9, 1e-5)
    assert_allclose(Lasso(1e-5).fit(X, y).coef_, want, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 1.0}, {"l1_ratio": 0.1}, {"positive": True}, {"fit_intercept": False}],
    ids=str,
)
def test_agrees_with_scikit_learn_dense_and_sparse(rng, shape, options):
    X, y = table(rng, *SHAPES[shape])
    weights, alpha = rng.integers(0, 4, len(y)), 0.001 if shape == "thin" else 0.05
    peer = linear_model.ElasticNet(alpha, **options, **TIGHT).fit(sparse.csc_array(X), y, weights)
    for form in (np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix):
        model = ElasticNet(alpha, **options).fit(form(X), y, weights)
        assert_allclose(model.coef_, peer.coef_, atol=1e-7)
        assert_array_equal(model.coef_ != 0, peer.coef_ != 0)
        assert_allclose(model.predict(form(X)), peer.predict(X), atol=1e-7)
        assert model.verify(form(X), y, weights)


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_offsets_and_constant_columns_change_nothing(rng, shape, form):
    X, y = (np.round(64 * part) / 64 for part in table(rng, *SHAPES[shape]))
    moved = form(np.c_[X + 1e10, np.full(len(y), 0.1)])
    free_constant = np.r_[np.ones(X.shape[1]), 0]
    model = Lasso(0.05, penalty_weights=free_constant).fit(moved, y + 1e9)
    assert_allclose(model.coef_, np.r_[Lasso(0.05).fit(X, y).coef_, 0], atol=1e-10)
    assert model.verify(moved, y + 1e9)


@pytest.mark.parametrize("shape", SHAPES)
def test_copies_of_a_column_share_its_coefficient(rng, shape):
    X, y = table(rng, *SHAPES[shape])
    form, alpha = (sparse.csc_array, 0.001) if shape == "thin" else (np.asarray, 0.05)
    want = Lasso(alpha).fit(X, y).coef_
    want[:8] /= 3
    found = Lasso(alpha).fit(form(np.c_[X, X[:, :8], -X[:, :8]]), y).coef_
    assert_allclose(found, np.r_[want, want[:8], -want[:8]], atol=1e-10)


@pytest.mark.parametrize(
    ("effects", "want"),
    [([-9, -1, 3, 7], [-8.6, -0.6, 2.6, 6.6]), ([-1, 0, 2, 31], [-2.2, -1.2, 0, 29])],
)
def test_tied_levels_get_the_solution_of_least_norm(effects, want):
    # Effects shrink by 4·alpha. Any common shift that keeps the signs costs the same penalty.
    found = Lasso(0.1).fit(np.eye(4), np.array(effects, float)).coef_
    assert_allclose(found, want, atol=1e-11)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_penalty_weights_rescale_or_free_a_column(rng, shape):
    X, y = table(rng, *SHAPES[shape])
    weights = np.r_[0, 0, rng.uniform(0.5, 2, X.shape[1] - 2)]
    Q = np.linalg.qr(np.c_[np.ones(len(y)), X[:, :2]])[0]
    rest = (X - Q @ (Q.T @ X))[:, 2:] / weights[2:]
    want = linear_model.Lasso(0.1, **TIGHT).fit(rest, y).coef_ / weights[2:]
    assert_allclose(Lasso(0.1, penalty_weights=weights).fit(X, y).coef_[2:], want, atol=1e-8)
    top = LassoCV(alphas=3, penalty_weights=weights).fit(X, y).alphas_[0]
    assert_allclose(top, np.abs(y @ rest).max() / len(y))


def test_no_penalty_is_least_squares_of_least_norm(rng):
    X, y = table(rng, 20, 30)
    want = np.linalg.lstsq(X - X.mean(0), y - y.mean())[0]
    assert_allclose(Lasso(0.0).fit(X, y).coef_, want, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_paths_agree_with_scikit_learn(rng, shape):
    X, y = table(rng, *SHAPES[shape])
    X, options = sparse.csc_array(X) if shape == "thin" else X, {"alphas": 20, "eps": 0.05}
    for ours, theirs in (lasso_path, linear_model.lasso_path), (enet_path, linear_model.enet_path):
        found, want = ours(X, y, **options), theirs(X, y, **options, **TIGHT)
        assert_allclose(found[0], want[0])
        assert_allclose(found[1], want[1], atol=1e-6)
        assert not found[1][:, 0].any()


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0), ShuffleSplit(2)])
def test_cross_validation_agrees_with_scikit_learn(rng, shape, cv):
    X, y = table(rng, *SHAPES[shape])
    cv, weights = cv if cv == 3 else list(cv.split(X)), rng.uniform(0, 2, len(y))
    options = {"l1_ratio": [0.5, 1.0], "alphas": 10, "eps": 0.03, "cv": cv}
    model = ElasticNetCV(**options).fit(X, y, weights)
    peer = linear_model.ElasticNetCV(**options, **TIGHT).fit(X, y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-6, err_msg=name)
    assert model.verify(X, y, weights)


def test_groups_reach_the_splitter(rng):
    (X, y), groups = table(rng, 60, 9), np.arange(60) % 6
    found = LassoCV(cv=GroupKFold(3), alphas=5).fit(pl.DataFrame(X), y, groups=groups)
    want = LassoCV(cv=list(GroupKFold(3).split(X, y, groups)), alphas=5).fit(X, y)
    assert_allclose(found.mse_path_, want.mse_path_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("difference", [2.0**-24, 2.0**-30])
def test_free_columns_that_a_gram_matrix_cannot_tell_apart(rng, form, difference):
    (Z, y), weights = (np.round(64 * part) / 64 for part in table(rng, 60, 8)), np.ones(8)
    X, weights[:2] = np.c_[Z[:, 0], Z[:, 0] + difference * Z[:, 1], Z[:, 2:]], 0
    want = Lasso(0.1, penalty_weights=weights).fit(Z, y)
    model = Lasso(0.1, penalty_weights=weights).fit(form(X), y)
    assert_allclose(model.predict(X), want.predict(Z), atol=1e-4)
    assert model.verify(form(X), y)
    model.coef_[:2] += np.array([-1e-3, 1e-3]) / difference  # no pull shows this
    model.intercept_ = np.mean(y - X @ model.coef_)
    assert not model.verify(form(X), y)


def test_large_offsets_without_an_intercept(rng):
    """Columns 10⁸ from zero act as a free intercept, and hold the coefficients' sum at 0."""
    X, y = (np.round(64 * part) / 64 for part in table(rng, 12, 210))
    model = ElasticNet(0.1, fit_intercept=False).fit(X + 1e8, y)
    want = ElasticNet(0.1, fit_intercept=False).fit(X + 1e4, y)
    assert_allclose(model.coef_, want.coef_, atol=1e-4)


def test_a_wide_lasso_with_offsets_of_many_sizes_and_no_intercept():
    rng = np.random.default_rng(0)
    for _ in range(5):
        X, y = table(rng, 9, 210)
        X += 10 ** rng.uniform(0, 8, 210)
        w = Lasso(1e-3, fit_intercept=False).fit(X, y).coef_
        # Of all coefficients that make this fit, none has a smaller sum of sizes.
        A = np.linalg.solve(np.linalg.qr(X.T, mode="r").T, X)
        least = optimize.linprog(np.ones(420), A_eq=np.c_[A, -A], b_eq=A @ w).fun
        assert np.abs(w).sum() <= least * (1 + 1e-5)


@pytest.mark.parametrize(("name", "seed"), [("lasso_path", 50162), ("LassoCV", 100884)])
def test_a_residual_below_the_rounding_of_the_fit_still_picks_the_support(name, seed):
    """Wide tables with repeated rows and offsets of 10⁷, against their minimum in 100 digits."""
    assert outcome(name, seed) == RIGHT


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_a_copy_of_a_huge_column_leaves_no_doubt(rng, l1_ratio):
    X, y = table(rng, 12, 8)
    X = np.c_[X[:, :2], 1e15 + 1e9 * X[:, 2:4]]
    once = ElasticNet(0.05, l1_ratio=l1_ratio, fit_intercept=False).fit(X, y)
    model = clone(once).fit(twice := np.c_[X, X[:, 2:]], y)
    assert_allclose(model.predict(twice), once.predict(X), atol=1e-6)
    assert model.verify(twice, y)


@pytest.mark.parametrize("alpha", [0.002, 0.3])
def test_a_square_table_by_either_route(rng, alpha):
    X, y = table(rng, 160, 150)
    want = linear_model.Lasso(alpha, **TIGHT).fit(X, y).coef_
    assert_allclose(Lasso(alpha).fit(X, y).coef_, want, atol=1e-7)


@pytest.mark.parametrize("n_folds", [2, 7, 23])
def test_a_number_of_folds_is_k_fold(rng, n_folds):
    X, y = table(rng, 23, 9)
    found, want = (LassoCV(alphas=3, cv=cv).fit(X, y) for cv in (n_folds, KFold(n_folds)))
    assert_array_equal(found.mse_path_, want.mse_path_)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_an_unused_column_hides_no_bad_value(rng, form, value, name):
    X, y = table(rng, 20_000, 10)
    model = Lasso(0.5).fit(X, y)
    assert_allclose(model.predict(form(X)), X @ model.coef_ + model.intercept_, atol=1e-5)
    X[19_000, unused := np.flatnonzero(model.coef_ == 0)[0]] = value
    with pytest.raises(ValueError, match=f"{name} at row 19000, column {unused}"):
        model.predict(form(X))


def test_copies_share_a_coefficient_when_their_units_drown_the_ridge(rng):
    X, y = table(rng, 50, 8)
    found = ElasticNet(0.1).fit(1e9 * np.c_[X, X[:, 0]], y).coef_
    assert_allclose(found[0], found[-1], rtol=1e-9)


def test_an_offset_does_not_change_cross_validation(rng):
    X, y = (np.round(64 * part) / 64 for part in table(rng, 90, 9))
    want = LassoCV(alphas=5).fit(X, y)
    assert_allclose(LassoCV(alphas=[want.alpha_]).fit(X + 1e12, y).coef_, want.coef_, atol=1e-10)


def test_the_path_is_a_method_too(rng):
    X, y = table(rng, 30, 9)
    assert_array_equal(Lasso.path(X, y, alphas=3)[1], enet_path(X, y, alphas=3)[1])
    assert_array_equal(LassoCV().path(X, y, alphas=3)[1], lasso_path(X, y, alphas=3)[1])


@pytest.mark.parametrize("spoil", ["nudge", "drop", "add", "intercept", "nan"])
def test_verify_sees_a_spoilt_model(rng, spoil):
    X, y = table(rng, 60, 20)
    model = Lasso(0.1).fit(X, y)
    active, idle = np.flatnonzero(model.coef_)[0], np.flatnonzero(model.coef_ == 0)[0]
    if spoil == "intercept":
        model.intercept_ += 1e-6
    elif spoil == "add":
        model.coef_[idle] = 1e-12
    else:
        model.coef_[active] *= {"nudge": 1 + 1e-5, "drop": 0, "nan": np.nan}[spoil]
    assert not model.verify(X, y)


def test_verify_on_a_constant_target(rng):
    X, y = rng.normal(size=(9, 2)), np.full(9, 3.0)
    model = Lasso().fit(X, y)
    assert model.verify(X, y)
    model.intercept_ += 1e-6
    assert not model.verify(X, y)


def test_an_unfinished_fit_warns_and_its_gap_is_a_bound(rng):
    X, y = table(rng, 30, 100)
    with pytest.warns(CertificateWarning, match="max_iter"):
        early = Lasso(0.01, max_iter=1).fit(X, y)

    def objective(model):
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.01 * np.abs(model.coef_).sum()

    assert 0 < objective(early) - objective(Lasso(0.01).fit(X, y)) <= early.dual_gap_
    assert early.set_params(warm_start=True, max_iter=100).fit(X, y).certificate_


def test_same_bits_on_any_number_of_threads(rng):
    X, y = table(rng, 200, 3000)
    with threadpool_limits(1):
        alone = LassoCV(alphas=5, eps=0.1, cv=3).fit(X, y)
    together = LassoCV(alphas=5, eps=0.1, cv=3).fit(X, y)
    assert_array_equal(alone.mse_path_, together.mse_path_)
    assert_array_equal(alone.coef_, together.coef_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lasso(-1), "alpha"),
        (ElasticNet(l1_ratio=2), "l1_ratio"),
        (Lasso(penalty_weights=[1, 2]), "9 column"),
        (Lasso(penalty_weights=-np.ones(9)), "column 0"),
        (ElasticNetCV(l1_ratio=0), "no automatic grid"),
        (LassoCV(alphas=[]), "empty"),
    ],
)
def test_bad_parameters_are_named(rng, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*table(rng, 20, 9))


@pytest.mark.parametrize("make", [LassoCV, ElasticNetCV])
def test_the_automatic_grid_reaches_columns_in_small_units(make, rng):
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.normal(0, 0.1, 200)
    X[:, 1] *= 1e8
    assert make(alphas=20).fit(X, y).coef_[0] == pytest.approx(1, abs=0.1)
    assert make(alphas=20, eps=1e-3).fit(X, y).coef_[0] == 0
