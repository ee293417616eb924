import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from statsmodels.stats.outliers_influence import variance_inflation_factor

from gramian import LinearRegression
from tests.regression.reference import NIST_SETS, exact_fit, nist_set


@pytest.fixture
def problem(rng):
    X = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 3)) * [1, 100, 0.01] + [5, 0, 1]
    return X, X @ [1, 0.002, 30] + rng.normal(size=80) * (1 + np.abs(X[:, 0] - 5))


def assert_agrees(summary, peer):
    pairs = {
        "estimate": peer.params,
        "std_error": peer.bse,
        "t": peer.tvalues,
        "p": peer.pvalues,
        "lower": peer.conf_int()[:, 0],
        "upper": peer.conf_int()[:, 1],
        "r_squared": peer.rsquared,
        "adjusted_r_squared": peer.rsquared_adj,
        "f": peer.fvalue,
        "f_p": peer.f_pvalue,
        "aic": peer.aic,
        "bic": peer.bic,
        "residual_df": peer.df_resid,
    }
    for name, want in pairs.items():
        assert_allclose(getattr(summary, name), want, rtol=1e-8, err_msg=name)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighting", [None, "precisions", "counts"])
@pytest.mark.parametrize("covariance", ["classical", "HC3", "clustered"])
def test_summary_agrees_with_statsmodels(rng, problem, covariance, weighting, fit_intercept):
    (X, y), groups = problem, rng.integers(0, 12, 80)
    weights = {"precisions": rng.uniform(0.2, 3, 80), "counts": rng.integers(0, 4, 80)}.get(
        weighting
    )
    fit = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    given = groups if covariance == "clustered" else None
    summary = fit.summary(X, y, weights, covariance=covariance, groups=given)

    rows = np.repeat(np.arange(80), weights if weighting == "counts" else 1)
    design = sm.add_constant(X[rows]) if fit_intercept else X[rows]
    options = {
        "HC3": {"cov_type": "HC3"},
        "clustered": {"cov_type": "cluster", "cov_kwds": {"groups": groups[rows]}},
    }.get(covariance, {})
    peer = sm.WLS(y[rows], design, weights if weighting == "precisions" else 1.0)
    assert_agrees(summary, peer.fit(use_t=True, **options))
    assert summary.weights == weighting


@pytest.mark.parametrize("name", NIST_SETS)
def test_standard_errors_agree_with_nist(data, name):
    X, y, fit_intercept, certified = nist_set(data, name)
    summary = LinearRegression(fit_intercept=fit_intercept).fit(X, y).summary()
    # Rounding Filip's powers to float64 already moves its answers by 3e-8.
    rtol = 1e-7 if name == "Filip" else 1e-10
    assert_allclose(summary.std_error, certified["stderr"], rtol=rtol, atol=1e-14)
    assert_allclose(summary.residual_sd, certified["residual_sd"], rtol=rtol, atol=1e-14)
    assert_allclose(summary.r_squared, certified["r_squared"], rtol=rtol)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_rows_agree_with_statsmodels(rng, problem, storage):
    X, y = problem
    design, new = sm.add_constant(X), X[:9] + rng.normal(size=(9, 3))
    fit, peer = LinearRegression().fit(storage(X), y), sm.OLS(y, design).fit()
    ours, theirs = fit.influence(storage(X), y), peer.get_influence()
    assert_allclose(ours.leverage, theirs.hat_matrix_diag)
    assert_allclose(ours.standardized, theirs.resid_studentized_internal)
    assert_allclose(ours.studentized, theirs.resid_studentized_external)
    assert_allclose(ours.cooks_distance, theirs.cooks_distance[0])
    inflation = [variance_inflation_factor(design, j) for j in (1, 2, 3)]
    assert_allclose(fit.summary().variance_inflation[1:], inflation)
    for kind in ("confidence", "prediction"):
        found = fit.predict_interval(storage(new), kind=kind, level=0.9)
        want = peer.get_prediction(sm.add_constant(new)).conf_int(kind == "prediction", alpha=0.1)
        assert_allclose(np.c_[found.lower, found.upper], want)


@pytest.mark.parametrize("size", [1e3, 1e6])
def test_a_row_far_out_in_x_has_the_influence_that_refitting_shows(rng, size):
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    X[4] *= size
    fit, design = LinearRegression().fit(X, y), sm.add_constant(X)
    whole = exact_fit(X, y)
    moves = np.array([exact_fit(np.delete(X, i, 0), np.delete(y, i)) - whole for i in range(12)])
    variance = np.sum((y - design @ whole) ** 2) / 9
    distances = np.sum((moves @ design.T) ** 2, axis=1) / (3 * variance)
    assert_allclose(fit.influence(X, y).cooks_distance, distances, rtol=1e-6)
    errors = fit.summary(X, y, covariance="HC3").std_error
    assert_allclose(errors, np.linalg.norm(moves, axis=0), rtol=1e-6)


def test_hat_diagonal_by_hand():
    X, y = [[1, 0], [1, 1], [1, 2]], [6, 0, 0]
    found = LinearRegression(fit_intercept=False).fit(X, y).influence(X, y)
    assert_allclose(found.leverage, [5 / 6, 1 / 3, 5 / 6])
    assert_allclose(found.residual, [1, -2, 1])


def test_intervals_cover_as_often_as_they_claim(rng):
    X, new, trials = rng.normal(size=(40, 2)), np.array([[1.5, -1.0]]), 800
    groups, mean, hits = np.arange(40) // 2, 1 + X @ [2, -1], np.zeros(5)
    even = LinearRegression().fit(X, mean[:, None] + rng.normal(size=(40, trials)))
    shared = rng.normal(size=(20, trials))[groups]
    uneven = mean[:, None] + rng.normal(size=(40, trials)) * np.abs(X[:, :1])
    grouped = mean[:, None] + shared + 0.3 * rng.normal(size=(40, trials))
    robust, clustered = LinearRegression().fit(X, uneven), LinearRegression().fit(X, grouped)
    for t in range(trials):
        found = [
            (even.summary(target=t), 1, 2),
            (even.predict_interval(new, kind="confidence", target=t), 0, 5),
            (even.predict_interval(new, target=t), 0, 5 + rng.normal()),
            (robust.summary(X, uneven, covariance="HC3", target=t), 1, 2),
            (clustered.summary(X, grouped, groups=groups, target=t), 0, 1),
        ]
        hits += [result.lower[j] <= truth <= result.upper[j] for result, j, truth in found]
    # Four binomial standard errors.
    assert_allclose(hits / trials, 0.95, atol=4 * np.sqrt(0.95 * 0.05 / trials))


def test_collinear_columns_are_named_and_get_no_error(rng):
    kind = rng.integers(0, 3, 60)
    frame = pd.DataFrame(np.eye(3)[kind], columns=["a", "b", "c"]).assign(x=rng.normal(size=60))
    y = frame["x"] + kind + rng.normal(size=60)
    fit = LinearRegression().fit(frame, y)
    summary, peer = fit.summary(), sm.OLS(y, frame).fit()
    assert summary.collinear == ("intercept", "a", "b", "c")
    assert np.isnan(summary.std_error[:4]).all()
    assert_allclose(summary.std_error[4], peer.bse["x"])
    assert "not identifiable: intercept, a, b, c" in str(summary)

    new = pd.DataFrame([[1, 0, 0, 0.5], [1, 1, 0, 0.5]], columns=frame.columns, index=["p", "q"])
    found = fit.predict_interval(new, kind="confidence").to_pandas()
    assert_allclose(found.loc["p", "std_error"], peer.get_prediction(new[:1]).se_mean[0])
    assert np.isnan(found.loc["q", "std_error"])


def test_twin_columns_leave_the_intercept_identifiable(problem):
    X, y = problem
    twins = LinearRegression().fit(np.c_[X, 2 * X[:, 0]], y).summary()
    assert twins.collinear == ("x0", "x3")
    want = sm.OLS(y, sm.add_constant(X)).fit().bse
    assert_allclose(twins.std_error[[0, 2, 3]], want[[0, 2, 3]])


@pytest.mark.parametrize("seed", range(5))
def test_columns_that_are_only_correlated_with_twins_are_identifiable(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(10, 1)) + 1e-3 * rng.normal(size=(10, 3))
    summary = LinearRegression().fit(np.c_[X, X[:, 0]], rng.normal(size=10)).summary()
    assert summary.collinear == ("x0", "x3")


def test_a_row_with_its_own_column_has_no_robust_error(problem):
    X, y = problem
    X = np.c_[X, np.arange(80) == 7]
    errors = LinearRegression().fit(X, y).summary(X, y, covariance="HC3").std_error
    rest = np.arange(80) != 7
    want = sm.OLS(y[rest], sm.add_constant(X[rest, :3])).fit(cov_type="HC3").bse
    assert_allclose(errors, [*want, np.nan])


@pytest.mark.parametrize("shape", [(4, 3), (4, 9), (1, 1)])
def test_an_exact_fit_claims_no_errors(rng, shape):
    summary = LinearRegression().fit(rng.normal(size=shape), rng.normal(size=shape[0])).summary()
    assert np.isnan(summary.std_error).all()
    assert summary.residual_df == 0


def test_names_stay_text(problem):
    summary = LinearRegression().fit(*problem).summary(names=["<b>", "$x$", "a&b"])
    assert "<td>&lt;b&gt;</td>" in summary._repr_html_()
    assert_array_equal(summary.to_pandas().index, ["intercept", "<b>", "$x$", "a&b"])
    assert summary.to_polars()["term"][1] == "<b>"


def test_other_data_than_the_fits_are_refused(problem):
    X, y = problem
    fit = LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="keeps no rows"):
        fit.summary(covariance="HC3")
    with pytest.raises(ValueError, match="was fitted to"):
        fit.influence(X, y[::-1])
    with pytest.raises(ValueError, match="two groups"):
        fit.summary(X, y, groups=np.zeros(80))
