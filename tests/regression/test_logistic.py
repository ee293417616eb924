import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import CertificateWarning, LogisticRegression
from gramian.core.parts import Part, Stream
from gramian.regression.logistic.objective import Objective
from gramian.regression.logistic.proximal import MOST_ENTRIES
from gramian.regression.logistic.solve import solve_logistic
from tests.audit.trial import RIGHT, outcome

both_kinds = pytest.mark.parametrize("n_classes", [2, 3])


def table(rng, n, d, n_classes=2, fill=1.0):
    X = (rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))) * (rng.random((n, d)) < fill)
    scores = X[:, :5] @ rng.normal(size=(min(d, 5), n_classes))
    return X, (0.7 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def gradients(model, X, y):
    """Of the loss, in the coefficients and in the intercepts."""
    residuals = (model.predict_proba(X) - (y[:, None] == model.classes_))[:, -len(model.coef_) :]
    return residuals.T @ X, residuals.sum(axis=0)


@parametrize_with_checks([LogisticRegression(), LogisticRegression(l1_ratio=0.5)])
def test_contract(estimator, check):
    check(estimator)


def test_a_two_by_two_table_gives_its_log_odds_ratio():
    X, y, counts = [[0], [0], [1], [1]], ["no", "yes", "no", "yes"], [30, 10, 4, 20]
    model = LogisticRegression(C=np.inf).fit(X, y, counts)
    assert_allclose([model.intercept_[0], model.coef_[0, 0]], np.log([1 / 3, 15]), rtol=1e-10)


@both_kinds
@pytest.mark.parametrize("shape", [(300, 6), (30, 90)])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"class_weight": "balanced", "C": 20}], ids=str
)
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_agrees_with_scikit_learn(rng, n_classes, shape, options):
    X, y = table(rng, *shape, n_classes, 0.5)
    X, weights = X.astype(np.float32).astype(float), rng.integers(0, 4, len(y))
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    peer.fit(X, y, weights)
    for form in (np.asarray, np.asfortranarray, np.float32, sparse.csc_array, pl.DataFrame):
        model = LogisticRegression(**options).fit(form(X), y, weights)
        assert_allclose(model.coef_, peer.coef_, atol=1e-7)
        assert_allclose(model.intercept_, peer.intercept_, atol=1e-7)
        assert_allclose(model.predict_log_proba(form(X)), peer.predict_log_proba(X), atol=1e-6)
        assert model.verify(form(X), y, weights)


@both_kinds
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("shape", [(60_000, 12, 1.0), (50, 400, 1.0), (600, 5000, 0.005)])
def test_optimality_conditions_hold(rng, n_classes, l1_ratio, shape):
    n, d, fill = shape
    X, y = table(rng, n, d, n_classes, fill)
    model = LogisticRegression(l1_ratio=l1_ratio).fit(sparse.csr_array(X) if fill < 1 else X, y)
    (slope, level), W = gradients(model, X, y), model.coef_
    slope += (1 - l1_ratio) * W
    assert W.any()
    assert_allclose(level, 0, atol=1e-8 * n)
    assert_allclose(slope[W != 0], -l1_ratio * np.sign(W[W != 0]), atol=1e-8 * n)
    assert np.all(np.abs(slope[W == 0]) <= l1_ratio + 1e-8 * n)


@pytest.mark.parametrize("intercept", [True, False])
def test_more_non_zeros_than_a_hessian_can_hold(rng, intercept):
    X = sparse.random_array((1000, 12_000), density=0.004, format="csr", rng=rng)
    y, weights = X @ rng.normal(size=12_000) > 0, rng.integers(0, 4, 1000)
    model = LogisticRegression(C=100, l1_ratio=0.2, fit_intercept=intercept).fit(X, y, weights)
    w, residuals = model.coef_[0], 100 * weights * (model.predict_proba(X)[:, 1] - y)
    slope = residuals @ X + 0.8 * w
    assert np.count_nonzero(w) > MOST_ENTRIES
    assert model.n_iter_[0] < 30
    assert_allclose(slope[w != 0], -0.2 * np.sign(w[w != 0]), atol=1e-5)
    assert np.all(np.abs(slope[w == 0]) <= 0.2 + 1e-5)
    assert abs(residuals.sum()) < 1e-4 if intercept else not model.intercept_.any()


@pytest.mark.parametrize(("n_classes", "fill"), [(2, 1.0), (3, 1.0), (2, 0.02)])
@pytest.mark.parametrize("C", [1e2, 1e8])
def test_a_faint_l1_penalty_on_a_wide_table_takes_few_steps(rng, n_classes, fill, C):
    X, y = table(rng, 40 if fill == 1 else 200, 300, n_classes, fill)
    X *= 10 ** rng.uniform(-2, 2, 300)
    model = LogisticRegression(C=C, l1_ratio=1, max_iter=100)
    model.fit(sparse.csr_array(X) if fill < 1 else X, y)
    own = y[:, None] == model.classes_
    wrong = np.where(own, 0, model.predict_proba(X))  # unlike 1 − p, these keep their digits
    slope, W = C * (wrong - own * wrong.sum(1)[:, None]).T[-len(model.coef_) :] @ X, model.coef_
    assert_allclose(slope[W != 0], -np.sign(W[W != 0]), atol=1e-3)
    assert np.abs(slope).max() <= 1 + 1e-3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rare_columns_with_heavy_tails_neither_run_away_nor_crawl(form):
    rng = np.random.default_rng(3)
    X = (rng.random((600, 300)) < 0.6 / np.arange(1, 301)) * rng.lognormal(0, 3, (600, 300))
    y = (X[:, :30] > 0) @ rng.normal(size=30) + 0.3 * rng.logistic(size=600) > 0
    model = LogisticRegression(C=100, l1_ratio=1, max_iter=100).fit(form(X), y)
    slope, W = 100 * gradients(model, X, y)[0], model.coef_
    assert_allclose(slope[W != 0], -np.sign(W[W != 0]), atol=1e-3)
    assert np.abs(slope).max() <= 1 + 1e-3


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"C": 300}, {"C": 1e5}], ids=str)
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_square_tables_whether_or_not_conjugate_gradients_finish(rng, options):
    X, y = table(rng, 101, 90)
    X, weights = X * np.logspace(-1, 0.3, 90) + 2, rng.integers(0, 4, len(y))
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-14, **options)
    want = peer.fit(X, y, weights).decision_function(X)
    for form in (np.asarray, np.asfortranarray):
        model = LogisticRegression(**options).fit(form(X), y, weights)
        assert_allclose(model.decision_function(X), want, atol=1e-5)
        assert model.verify(X, y, weights)


@both_kinds
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_units_and_offsets_change_nothing(rng, n_classes, form):
    X, y = table(rng, 400, 5, n_classes)
    X, units = np.round(64 * X) / 64, 2.0 ** np.array([-40, -10, 0, 20, 60])
    moved = form((X + 1e9) * units)
    model = LogisticRegression(C=np.inf).fit(moved, y)
    assert_allclose(model.coef_ * units, LogisticRegression(None).fit(X, y).coef_, atol=1e-9)
    assert model.verify(moved, y)


def test_one_wild_value_does_not_hide_its_column(rng):
    X, y = table(rng, 300, 2)
    want = LogisticRegression(C=np.inf).fit(X, y).coef_
    wild = LogisticRegression(C=np.inf).fit(np.r_[X, want * [1e12, 0]], np.r_[y, 1])
    assert_allclose(wild.coef_, want, rtol=1e-7)


@both_kinds
@pytest.mark.parametrize(
    "options", [{"C": np.inf}, {"C": 1e14}, {"C": 1e3, "l1_ratio": 1}], ids=str
)
def test_copies_share_a_coefficient_and_constants_get_none(rng, n_classes, options):
    X, y = table(rng, 300, 3, n_classes)
    W = LogisticRegression(**options).fit(X, y).coef_
    found = LogisticRegression(**options).fit(np.c_[X, -X[:, 0], np.full(300, 0.1)], y).coef_
    assert_allclose(found, np.c_[W * [0.5, 1, 1], -W[:, 0] / 2, 0 * W[:, 0]], atol=1e-8)


def is_separated(X, y):
    """By a linear programme: some direction lowers no margin and raises one."""
    A, units = np.c_[X, np.ones(len(X))], np.eye(y.max() + 1)
    margins = np.array([np.kron(units[c] - u, a) for a, c in zip(A, y, strict=True) for u in units])
    best = optimize.linprog(-margins.sum(0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    return best.fun < -1e-7


@both_kinds
@pytest.mark.filterwarnings("ignore::gramian.CertificateWarning")
def test_separation_is_reported_exactly_when_it_exists(rng, n_classes):
    verdicts = []
    for _ in range(30):
        X, y = table(rng, rng.integers(12, 50), 3, n_classes, rng.choice([0.2, 1.0]))
        X, y = np.round(2 * X) @ rng.integers(-2, 3, (3, 3)), np.unique(y, return_inverse=True)[1]
        model = LogisticRegression(C=np.inf).fit(X * [1e-3, 1, 1e4] + [0, 2000, 0], y)
        verdicts.append(is_separated(X, y))
        assert model.certificate_.ok != verdicts[-1]
        assert ("separation" in model.certificate_.advice) == verdicts[-1]
    assert 3 < sum(verdicts) < 27


@pytest.mark.parametrize(("x", "kind"), [([1, 2, 3, 4], "Complete"), ([1, 2, 2, 3], "Quasi")])
def test_the_kind_of_separation_is_named(x, kind):
    X, y = np.c_[x], [0, 0, 1, 1]
    with pytest.warns(CertificateWarning, match=kind):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.verify(X, y).advice.startswith(kind)
    assert_array_equal(model.predict([[1], [4]]), [0, 1])
    assert LogisticRegression(C=1e6).fit(X, y).certificate_


def test_one_class_apart_from_the_others_is_quasi_complete_separation():
    with pytest.warns(CertificateWarning, match="Quasi"):
        assert LogisticRegression(C=np.inf).fit(*load_iris(return_X_y=True)).n_iter_ < 200


def test_an_outlier_and_a_copied_column_do_not_hide_separation(rng):
    X, y = table(rng, 40, 2)
    X[:, 1], X[:4, 1], y[:4] = 0.0, 1.0, 1  # a level of one class, seen only as a difference
    X[4, 0] = 1e5
    with pytest.warns(CertificateWarning, match="Quasi"):
        LogisticRegression(C=np.inf).fit(np.c_[X[:, 0], X[:, 0], X.sum(axis=1)], y)


@pytest.mark.filterwarnings("ignore::gramian.CertificateWarning")
def test_a_minimum_is_shown_to_exist_without_a_hessian(rng):
    """Each level of a factor gets its own log-odds, which are finite if it has both classes."""
    X = sparse.vstack([sparse.eye_array(4100)] * 2, format="csr")
    y, counts = np.repeat([0, 1], 4100), rng.integers(1, 9, 8200)
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(X, y, counts)
    assert model.certificate_
    assert model.verify(X, y, counts)
    assert_allclose(model.coef_[0], np.log(counts[4100:] / counts[:4100]), atol=1e-10)
    counts[0] = 0
    assert not model.fit(X, y, counts).certificate_


@both_kinds
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_large_offsets_without_an_intercept(rng, n_classes, l1_ratio):
    """Columns far from zero act as a free intercept, and hold the coefficients' sum at 0."""
    X, y = table(rng, 200, 4, n_classes)
    X, model = np.round(64 * X) / 64, LogisticRegression(l1_ratio=l1_ratio, fit_intercept=False)
    want = model.fit(X + 1e5, y).predict_proba(X + 1e5)
    assert_allclose(model.fit(X + 1e8, y).predict_proba(X + 1e8), want, atol=1e-4)
    assert model.verify(X + 1e8, y)


def test_a_step_that_the_hessians_rounding_turns_uphill_does_not_end_the_fit():
    assert outcome("LogisticRegression", 120965) == RIGHT


def test_verify_sees_a_long_step_behind_a_small_gradient(rng):
    Z, y = table(rng, 200, 2)
    X = np.c_[Z[:, 0], Z[:, 0] + 1e-6 * Z[:, 1]] * 1e6
    model = LogisticRegression().fit(X, y)
    h = model.predict_proba(X).prod(axis=1)
    A = np.c_[X, np.ones(200)]
    flat = np.linalg.svd(A * np.sqrt(h)[:, None] / [1e6, 1e6, 1])[2][-1] / [1e6, 1e6, 1]
    model.coef_ += 100 * flat[:2]
    model.intercept_ += 100 * flat[2]
    found = model.verify(X, y)
    assert found.details["scaled gradient"] < 1e-8
    assert not found


def test_an_intercept_too_large_to_store_is_not_certified(rng):
    X, y = table(rng, 200, 2)
    with pytest.warns(CertificateWarning):
        LogisticRegression(C=np.inf).fit(np.round(4 * X) + 2.0**52, y)


@both_kinds
def test_sparse_coefficients_predict_and_verify_alike(rng, n_classes):
    X, y = table(rng, 100, 8, n_classes)
    model = LogisticRegression(C=0.1, l1_ratio=1, warm_start=True).fit(X, y)
    coef, want = model.coef_, model.predict_proba(X)
    assert model.sparsify().coef_.nnz == np.count_nonzero(coef)
    assert_array_equal(model.predict_proba(X), want)
    assert model.verify(X, y)
    assert_array_equal(model.densify().coef_, coef, strict=True)
    assert model.sparsify().fit(X, y).n_iter_ == 0


def test_columns_that_differ_in_a_few_rows_which_a_sample_misses(rng):
    X = np.repeat(rng.random((6000, 1)) < 0.2, 100, axis=1) * 1.0
    y = rng.random(6000) < 0.3 + 0.3 * X[:, 0]
    for j in range(100):  # each column alone marks two rows, one of each class
        X[2 * j : 2 * j + 2], y[2 * j : 2 * j + 2] = np.arange(100) == j, (0, 1)
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose(gradients(model, X, y)[0], 0, atol=1e-5)
    assert model.n_iter_ < 40


@both_kinds
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 1), (2, 0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_stream_of_uneven_parts_gives_the_same_fit(rng, n_classes, l1, l2, form):
    X, y = table(rng, 500, 4, n_classes)
    X, weights = form(X + np.array([0, 0, 0, 1e3])), np.r_[0, rng.uniform(0, 2, 499)]
    cuts = np.s_[:1, 1:70, 70:]
    stream = Stream(lambda: (Part(X[s], y[s], weights[s]) for s in cuts), 4)
    found, want = (
        solve_logistic(Objective(parts, n_classes, l1, l2, True), 1e-8, 100)
        for parts in (stream, Part(X, y, weights))
    )
    assert found.certificate
    assert_allclose(found.coef, want.coef, atol=1e-8)
    assert_allclose(found.intercept, want.intercept, atol=1e-5)


@both_kinds
def test_the_objective_is_the_penalised_log_loss(rng, n_classes):
    X, y = table(rng, 100, 3, n_classes)
    model = LogisticRegression(C=2, l1_ratio=0.25).fit(X, y)
    scores = X @ model.coef_.T + model.intercept_
    logs = special.log_softmax(np.c_[0 * y, scores] if n_classes == 2 else scores, axis=1)
    penalty = 0.25 * np.abs(model.coef_).sum() + 0.375 * np.sum(model.coef_**2)
    want = penalty / 2 - logs[np.arange(100), y].sum()
    assert_allclose(model.certificate_.details["objective"], want, rtol=1e-13)


@pytest.mark.parametrize("change", [1e-5, 1e4, np.nan])
@pytest.mark.parametrize("name", ["coef_", "intercept_"])
@both_kinds
def test_verify_sees_a_spoilt_model(rng, n_classes, name, change):
    X, y = table(rng, 200, 4, n_classes)
    model = LogisticRegression().fit(X, y)
    getattr(model, name).flat[0] += change
    assert not model.verify(X, y)


def test_an_unfinished_fit_warns_and_can_be_resumed(rng):
    X, y = table(rng, 200, 4)
    with pytest.warns(CertificateWarning, match="max_iter"):
        model = LogisticRegression(max_iter=1, warm_start=True).fit(X, y)
    model.set_params(max_iter=50).fit(X, y)
    assert model.fit(X, y).n_iter_ == 0


@pytest.mark.parametrize("names", [[-1, 1, 5], [0.0, 1.0, 2.0], [1, 2, 300], ["a", "b", "c"]])
def test_labels_of_any_kind_and_a_class_without_weight(rng, names):
    X, y = table(rng, 200, 3, 3)
    model = LogisticRegression().fit(X, pd.Series(np.array(names)[y]), y != 1)
    assert_array_equal(model.classes_, names[::2])
    assert_allclose(model.coef_, LogisticRegression().fit(X[y != 1], y[y != 1]).coef_)


def test_same_bits_on_any_number_of_threads(rng):
    X, y = table(rng, 60_000, 20, 3)
    with threadpool_limits(1):
        alone = LogisticRegression().fit(X, y)
    assert_array_equal(alone.coef_, LogisticRegression().fit(X, y).coef_)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN at row 39,"), (1e200, "overflow")])
def test_bad_values_are_named(rng, value, message):
    X, y = table(rng, 200_000, 10)
    X[39, 2] = value
    with pytest.raises(ValueError, match=message):
        LogisticRegression().fit(X, y)


def test_alpha_is_the_reciprocal_of_c(rng):
    X, y = table(rng, 60, 3, 2, 0.5)
    want = LogisticRegression(C=0.25).fit(X, y).coef_
    assert_allclose(LogisticRegression(alpha=4).fit(X, y).coef_, want)
    with pytest.raises(ValueError, match="either alpha or C"):
        LogisticRegression(alpha=4, C=2).fit(X, y)
