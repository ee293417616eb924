"""What rests on held-out rows: probabilities, and the choice of C and gamma."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import SVC, SVCCV
from tests.svm.problems import blobs


@parametrize_with_checks([SVC(probability=True), SVCCV(Cs=2, gammas=2, cv=2)])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}, {"C": 1e-3}, {"break_ties": True}])
def test_the_most_probable_class_is_the_prediction_which_does_not_change(k, options, rng):
    y = np.minimum(np.arange(160) % (k + 2), k - 1)
    X, new = rng.normal(size=(160, 2)) + np.c_[y % 2, y // 2], rng.normal(0.5, 1.5, (2000, 2))
    model = SVC(probability=True, **options).fit(X, y)
    p = model.predict_proba(new)
    assert_allclose(p.sum(1), 1, rtol=1e-14)
    assert_array_equal(p.argmax(1), model.predict(new))
    assert_array_equal(model.predict(new), SVC(**options).fit(X, y).predict(new))


# One against the rest learns nothing where no class has a majority, so it gets more room.
@pytest.mark.parametrize(
    ("k", "multi_class", "apart"), [(2, "ovo", 1.2), (4, "ovo", 1.2), (4, "ovr", 2.5)]
)
def test_probabilities_come_near_the_true_ones(k, multi_class, apart, rng):
    means, y = apart * np.eye(4)[:k, :3], rng.integers(0, k, 5000)
    X = rng.normal(size=(5000, 3)) + means[y]
    truth = softmax(-cdist(X[1000:], means, "sqeuclidean") / 2, axis=1)
    model = SVC(gamma=0.05, probability=True, multi_class=multi_class).fit(X[:1000], y[:1000])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < log_loss(y[1000:], truth) + 0.03


def test_a_machine_that_memorises_noise_is_not_confident(rng):
    X, y = rng.normal(size=(300, 10)), rng.integers(0, 2, 300)
    model = SVC(C=1e3, gamma=1.0, probability=True).fit(X, y)
    assert abs(model.predict_proba(rng.normal(size=(300, 10))) - 0.5).mean() < 0.07


def test_log_loss_is_no_worse_than_scikit_learns_calibration(rng):
    X, y = blobs(rng, 3600, 5, 3)
    peer = CalibratedClassifierCV(svm.SVC(), ensemble=False)
    ours, theirs = (
        m.fit(X[:600], y[:600]).predict_proba(X[600:]) for m in (SVC(probability=True), peer)
    )
    assert log_loss(y[600:], ours) <= log_loss(y[600:], theirs)


def test_probabilities_ignore_row_order_and_shifts(rng):
    (X, y), order = blobs(rng, 90, k=3), rng.permutation(90)
    model = SVC(probability=True, tol=1e-9)
    want = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X[order] + 50, y[order]).predict_proba(X + 50), want, atol=1e-6)


def test_probabilities_must_be_asked_for_before_fitting(rng):
    model = SVC().fit(*blobs(rng, 30))
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="fit it again"):
        model.set_params(probability=True).predict_proba([[0, 0, 0]])


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 0, 1, 1, 2]])
def test_classes_of_one_row_are_served(y, rng):
    X = rng.normal(size=(len(y), 2))
    model = SVCCV(probability=True).fit(X, y)
    assert_array_equal(model.predict_proba(X).argmax(1), model.predict(X))
    assert model.verify(X, y).ok


@pytest.mark.parametrize(("n", "k"), [(150, 3), (1200, 2)])
def test_scores_are_those_of_a_grid_search(n, k, rng):
    (X, y), cv = blobs(rng, n, k=k), StratifiedKFold(3)
    grid = {"C": [0.1, 1.0, 10.0], "gamma": [0.1, 2.0]}
    peer = GridSearchCV(svm.SVC(tol=1e-7), grid, cv=cv).fit(X, y)
    model = SVCCV(Cs=grid["C"], gammas=grid["gamma"], cv=cv, tol=1e-7).fit(X, y)
    assert_allclose(model.scores_.mean(2).T.ravel(), peer.cv_results_["mean_test_score"])
    assert_allclose(model.best_score_, peer.best_score_)
    same = SVC(tol=1e-7, **model.best_params_).fit(X, y)
    assert_array_equal(model.decision_function(X), same.decision_function(X))


def test_the_grid_follows_the_units_of_the_data_and_finds_fine_structure(rng):
    X = rng.uniform(-2, 2, (1400, 2))
    y = np.floor(X).sum(1) % 2
    plain, scaled = (SVCCV(max_rows=300).fit(Z[:400], y[:400]) for Z in (X, 1e6 * X + 1e9))
    assert_allclose(scaled.gammas_ * 1e12, plain.gammas_, rtol=1e-6)
    assert (
        plain.score(X[400:], y[400:]) > 0.85 > SVC().fit(X[:400], y[:400]).score(X[400:], y[400:])
    )


def test_a_table_of_few_distinct_rows_is_learned(rng):
    X = rng.integers(0, 2, (200, 3)).astype(float)
    model = SVCCV(probability=True).fit(X, y := X.sum(1) % 2)
    assert model.best_score_ == pytest.approx(1)
    assert model.predict_proba(X)[np.arange(200), y.astype(int)].min() > 0.9


def test_a_sample_keeps_rare_classes_and_cuts_a_precomputed_matrix(rng):
    X, y = blobs(rng, 200)
    y[:3] = 2
    options = {"max_rows": 60, "Cs": 2, "tol": 1e-8}
    stored = SVCCV(kernel="precomputed", **options).fit(np.exp(-cdist(X, X, "sqeuclidean")), y)
    assert stored.best_params_.keys() == {"C"}
    assert stored.n_support_[2] == 3
    assert stored.scores_.shape == (1, 2, 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"Cs": 0}, "Cs must be"),
        ({"Cs": []}, "Cs must be"),
        ({"gammas": [1, -1]}, "Each of gammas"),
        ({"cv": 1}, "cv must be"),
        ({"cv": KFold(2)}, "no training rows of the class"),
        ({"max_rows": 0.5}, "max_rows must be"),
    ],
)
def test_bad_parameters_are_refused_with_the_cause(options, cause, rng):
    with pytest.raises(ValueError, match=cause):
        SVCCV(**options).fit(rng.normal(size=(20, 2)), np.arange(20) // 10)
