import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import brentq
from sklearn import datasets, svm
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import CertificateWarning, LinearSVC
from gramian.piecewise import Problem
from tests.piecewise.references import (
    linear_programme,
    noisy_classes,
    objective,
    quadratic_programme,
)

LOSSES = ["hinge", "squared_hinge"]


@parametrize_with_checks([LinearSVC(), LinearSVC(loss="hinge")])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", LOSSES)
def test_agrees_with_a_quadratic_programme(loss, rng):
    (X, y), weights = noisy_classes(40, 3), rng.uniform(0.5, 2, 40)
    costs = 2 * weights * np.where(y > 0, 3, 1)
    w, b = quadratic_programme(getattr(Problem, loss)(X, y, costs))
    for stored in (X, sparse.csc_array(X), pd.DataFrame(X), pl.DataFrame(X)):
        model = LinearSVC(loss=loss, C=2, class_weight={1: 3}).fit(stored, y, weights)
        assert_allclose(model.decision_function(stored), X @ w + b, atol=1e-6)


@pytest.mark.parametrize(
    ("penalty", "loss"), [("l2", "hinge"), ("l2", "squared_hinge"), ("l1", "squared_hinge")]
)
def test_without_an_intercept_it_is_scikit_learns_model(penalty, loss, rng):
    X = rng.normal(size=(150, 8))
    y = np.array(["a", "b", "c"])[(X[:, :3] + rng.normal(0, 0.5, (150, 3))).argmax(1)]
    options = {"C": 0.05, "fit_intercept": False, "class_weight": {"b": 2.0}}
    peer = svm.LinearSVC(penalty, loss, tol=1e-8, max_iter=10**6, random_state=0, **options)
    model = LinearSVC(penalty, loss, **options).fit(X, y)
    assert_allclose(model.coef_, peer.fit(X, y).coef_, atol=1e-6)
    assert_array_equal(model.coef_ == 0, peer.coef_ == 0)
    assert_array_equal(model.predict(X), peer.predict(X))


def test_calendar_years_are_split_in_the_middle():
    """A penalised intercept could not reach the boundary. By symmetry only the slope is unknown."""
    years = np.arange(1990.0, 2020.0)
    away = abs(years - 2004.5)
    slope = brentq(lambda w: w - 2 * away @ np.maximum(0, 1 - w * away), 0, 2, xtol=1e-14)
    model = LinearSVC().fit(years[:, None], years > 2004.5)
    assert_allclose(model.decision_function(years[:, None]), slope * (years - 2004.5), rtol=1e-9)


def test_columns_in_large_units_are_solved_at_once():
    """The penalty is then negligible, which leaves a linear programme."""
    X, y = noisy_classes(60, 2)
    free = Problem.hinge(X, y, np.ones(60), ridge=0.0)
    model = LinearSVC(loss="hinge").fit(X * [1e5, 1e9], y)
    found = objective(free, model.coef_[0] * [1e5, 1e9], model.intercept_[0])
    assert_allclose(found, objective(free, *linear_programme(free)), rtol=1e-9)
    assert model.n_iter_ < 20


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("C", [1e-6, 1, 1e8])
def test_a_real_unscaled_table_is_certified(loss, C):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = LinearSVC(loss=loss, C=C, tol=1e-8).fit(X, y)
    assert model.verify(X, y)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_shift_and_float32_change_nothing(loss):
    X, y = noisy_classes(300, 4)
    X = np.round(X * 64) / 64
    coef = LinearSVC(loss=loss).fit(X, y).coef_
    for same in (X + 1e9, X.astype(np.float32), sparse.csr_array(X + 1e9)):
        model = LinearSVC(loss=loss).fit(same, y)
        assert_allclose(model.coef_, coef, rtol=1e-8)
        assert model.verify(same, y)


def test_hard_margin():
    X = np.array([[0.0, 0], [0, 1], [2, 0], [3, 1]])
    model = LinearSVC(C=np.inf).fit(X, [0, 0, 1, 1])
    assert_allclose([*model.coef_[0], *model.intercept_], [1, 0, -1], atol=1e-9)
    assert model.verify(X, [0, 0, 1, 1])
    with pytest.raises(ValueError, match="cannot be separated"):
        model.fit(X, [0, 1, 1, 0])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("attribute", ["coef_", "intercept_"])
def test_verify_sees_a_spoilt_model(loss, attribute):
    X, y = datasets.load_iris(return_X_y=True)
    model = LinearSVC(loss=loss).fit(X, y)
    assert model.verify(X, y)
    getattr(model, attribute)[1] += 0.05
    assert not model.verify(X, y)


@pytest.mark.parametrize("loss", LOSSES)
def test_too_few_steps_warn(loss):
    with pytest.warns(CertificateWarning, match="max_iter"):
        LinearSVC(loss=loss, max_iter=1).fit(*noisy_classes(200, 3, noise=0.1))


@pytest.mark.parametrize(
    "option", [{"C": 0}, {"loss": "log"}, {"penalty": None}, {"multi_class": "crammer_singer"}]
)
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        LinearSVC(**option).fit(*noisy_classes(20, 2))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_copies_of_a_column_share_its_l1_coefficient(store):
    X, y = noisy_classes(80, 2)
    X[:, 0] = X[:, 0] > 0
    alone, X = LinearSVC("l1").fit(X, y), np.c_[X, X[:, 0], 1 - X[:, 0]]
    model, (w, v) = LinearSVC("l1").fit(store(X), y), alone.coef_[0]
    assert w
    assert_allclose(model.coef_[0], [w / 3, v, w / 3, -w / 3])
    assert_allclose(model.decision_function(X), alone.decision_function(X[:, :2]))
