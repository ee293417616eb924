import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.base import clone

from gramian import BayesianRidge, LinearRegression, Ridge
from tests.regression.reference import awkward_problem, digits, exact_fit, nist_set, terms

MODELS = [
    LinearRegression(),
    LinearRegression(fit_intercept=False),
    LinearRegression(positive=True),
    Ridge(3.0),
    BayesianRidge(),
]


def in_batches(model, X, y, weights, cuts):
    for rows in np.split(np.arange(len(y)), cuts):
        model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    return model


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_any_split_and_order_equals_the_batch_fit(rng, model, storage):
    X = np.c_[
        rng.normal(size=(90, 4)) * [1, 1e3, 1e-2, 1] + [0, 0, 0, 50], np.eye(3)[np.arange(90) % 3]
    ]
    y, weights = X[:, :4] @ [1, 1e-3, 100, -1] + rng.normal(size=90), rng.integers(0, 4, 90) * 1.0
    want, order = clone(model).fit(X, y, weights), np.argsort(-weights, kind="stable")
    found = in_batches(clone(model), storage(X[order]), y[order], weights[order], [1, 3, 40, 85])
    assert_allclose(terms(found), terms(want), rtol=1e-9, atol=1e-11)
    assert found.verify(X, y, weights)


@pytest.mark.parametrize("model", [*MODELS, Ridge(1e12)], ids=repr)
def test_partial_fit_goes_on_from_fit(rng, model):
    X = np.c_[rng.normal(size=(60, 3)) + 5, np.eye(2)[np.arange(60) % 2]]
    y = X[:, 0] + rng.normal(size=60)
    found = clone(model).fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
    want = clone(model).fit(X, y)
    assert_allclose(found.coef_, want.coef_, rtol=0, atol=1e-10 * np.abs(want.coef_).max())


@pytest.mark.parametrize("name", ["Longley", *(f"Wampler{k}" for k in range(1, 6))])
def test_three_rows_at_a_time_keep_the_digits_of_qr(data, name):
    X, y, _, certified = nist_set(data, name)
    Q, R = linalg.qr(np.c_[np.ones(len(y)), X], mode="economic")
    found = in_batches(LinearRegression(), X, y, None, range(3, len(y), 3))
    exact = exact_fit(X, y)  # of the data as stored, which NIST's decimals are not
    by_qr = digits(linalg.solve_triangular(R, Q.T @ y), exact)
    assert digits(terms(found), exact) >= max(by_qr, 14)
    estimate = found.certificate_.details["estimated correct digits"]
    assert estimate <= digits(terms(found), certified["coef"])


@pytest.mark.parametrize("seed", range(25))
def test_awkward_problems_in_batches_predict_as_high_precision(seed):
    X, y, weights, alpha, fit_intercept = awkward_problem(seed)
    found = in_batches(
        Ridge(alpha, fit_intercept=fit_intercept), X, y, weights, range(2, len(y), 2)
    )
    want, kept = (
        exact_fit(X, y, weights, alpha, fit_intercept),
        slice(None) if weights is None else weights > 0,
    )
    size = np.abs(y).max() + (np.abs(X) @ np.abs(want[1:])).max()
    assert_allclose(found.predict(X[kept]), X[kept] @ want[1:] + want[0], rtol=0, atol=1e-8 * size)


def test_standard_errors_and_several_targets(rng):
    X, Y = rng.normal(size=(50, 3)), rng.normal(size=(50, 2))
    found = in_batches(LinearRegression(), X, Y, None, [2, 20]).summary(target=1)
    assert_allclose(found.std_error, LinearRegression().fit(X, Y[:, 1]).summary().std_error)
    ridge = in_batches(Ridge([1.0, 9.0]), X, Y, None, [2, 20])
    assert_allclose(ridge.coef_[1], Ridge(9.0).fit(X, Y[:, 1]).coef_)
    with pytest.raises(ValueError, match="the rows so far had 2"):
        ridge.set_params(alpha=1).partial_fit(X, Y[:, 0])


def test_a_fit_that_kept_no_summary_refuses_more_rows(rng):
    X, y = rng.normal(size=(5, 20)), rng.normal(size=5)
    with pytest.raises(ValueError, match="kept no summary"):
        Ridge().fit(X, y).partial_fit(X, y)
