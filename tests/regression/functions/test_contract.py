"""What holds for all three estimators."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from gramian import BasisRidge, GaussianProcessRegressor, KernelRidge

MODELS = {
    "basis": (BasisRidge(), "coef_"),
    "linear": (KernelRidge("loo", fit_intercept=True), "coef_"),
    "rbf": (KernelRidge("loo", kernel="rbf", fit_intercept=True), "dual_coef_"),
    "process": (GaussianProcessRegressor(), "alpha_"),
    "inducing": (GaussianProcessRegressor(n_inducing=20), "alpha_"),
}
each_model = pytest.mark.parametrize(("model", "weights_name"), MODELS.values(), ids=MODELS)


def table(rng, n):
    X = rng.normal(size=(n, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.2, n)


@parametrize_with_checks(
    [BasisRidge(), KernelRidge(), KernelRidge(kernel="rbf"), GaussianProcessRegressor()]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@each_model
def test_verify_sees_a_spoiled_model(model, weights_name, rng):
    X, y = table(rng, 60)
    model = clone(model).fit(X, y)
    assert model.verify(X, y)
    assert not model.verify(X, y[::-1])
    setattr(model, weights_name, getattr(model, weights_name) * 1.001)
    assert not model.verify(X, y)


@each_model
def test_weights_count_repeats(model, weights_name, rng):
    (X, y), counts = table(rng, 60), rng.choice(3, 60, p=[0.2, 0.7, 0.1])
    weighted = clone(model).fit(X, y, counts)
    repeated = clone(model).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)
    assert weighted.verify(X, y, counts)


@each_model
def test_the_origin_of_x_and_the_units_of_y_do_not_matter(model, weights_name, rng):
    X, y = table(rng, 60)
    X = X.round(3) + 1e6 - 1e6
    want = clone(model).fit(X, y).predict(X)
    for unit in (1e-30, 1e30):
        moved = clone(model).fit(X + 1e6, (y + 1e4) * unit)
        assert_allclose(moved.predict(X + 1e6) / unit - 1e4, want, atol=1e-5)


@each_model
def test_threads_and_containers_change_no_bit(model, weights_name, rng):
    X, y = table(rng, 300)
    with threadpool_limits(1):
        want = clone(model).fit(X, y).predict(X)
    assert_array_equal(clone(model).fit(X, y).predict(X), want)
    frame = pl.DataFrame(X)
    assert_allclose(clone(model).fit(frame, pl.Series(y)).predict(frame), want, atol=1e-7)


@each_model
@pytest.mark.parametrize("kind", ["one row", "constant y", "zero y", "constant X", "twin columns"])
def test_degenerate_tables_are_fitted(model, weights_name, kind, rng):
    X, y = table(rng, 30)
    X, y = {
        "one row": (X[:1], y[:1]),
        "constant y": (X, np.full(30, 7.0)),
        "zero y": (X, np.zeros(30)),
        "constant X": (np.ones_like(X), y),
        "twin columns": (X[:, [0, 0]], y),
    }[kind]
    fitted = clone(model).fit(X, y).predict(X)
    assert np.std(fitted - y) <= np.std(y) + 1e-9
    assert np.mean(fitted) == pytest.approx(y.mean(), abs=0.05)
