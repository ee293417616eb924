"""SVC against scikit-learn: its contract, its answers and its refusals."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from gramian import SVC
from gramian.kernels import RBF
from tests.svm.problems import blobs

KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed", laplacian_kernel]


@parametrize_with_checks([SVC(), SVC(kernel="linear", multi_class="ovr")])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("k", [2, 4])
def test_attributes_and_answers_are_scikit_learns(kernel, k, rng):
    (X, y), new = blobs(rng, 120, k=k), rng.normal(size=(50, 3))
    y, w = np.array(["d", "a", "c", "b"])[y], rng.uniform(0.5, 2, 120)
    if kernel == "precomputed":
        X, new = laplacian_kernel(X), laplacian_kernel(new, X)
    gamma, coef0 = (0.02, -0.5) if kernel == "sigmoid" else (0.3, 1.0)
    options = {"kernel": kernel, "gamma": gamma, "coef0": coef0, "class_weight": {"a": 2.0}}
    ours, peer = (make(tol=1e-8, **options).fit(X, y, w) for make in (SVC, svm.SVC))
    assert ours.verify(X, y, w).ok
    for name in ("classes_", "class_weight_", "support_", "n_support_", "shape_fit_"):
        assert_array_equal(getattr(ours, name), getattr(peer, name))
    assert ours.n_iter_.shape == peer.n_iter_.shape
    assert hasattr(ours, "coef_") == (kernel == "linear")
    # LIBSVM keeps its kernel values in float32.
    for name in ("dual_coef_", "intercept_", "coef_")[: 2 + (kernel == "linear")]:
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=0, atol=2e-3)
    for way in ({"decision_function_shape": "ovo"}, {"decision_function_shape": "ovr"}):
        got, want = (model.set_params(**way).decision_function(new) for model in (ours, peer))
        assert_allclose(got, want, rtol=0, atol=1e-3)
    for break_ties in (False, True):
        got, want = (m.set_params(break_ties=break_ties).predict(new) for m in (ours, peer))
        assert_array_equal(got, want)


@pytest.mark.parametrize(
    ("d", "k", "options"),
    [
        (4, 2, {"C": 0.1}),
        (4, 2, {"C": 30.0, "shrinking": False}),
        (4, 2, {"kernel": "poly", "coef0": 1.0}),
        (4, 2, {"kernel": "linear"}),
        (4, 2, {"kernel": laplacian_kernel}),
        (20, 2, {"C": 10.0, "gamma": 0.3}),
        (70, 2, {"C": 10.0}),
        (6, 12, {}),
    ],
)
def test_large_problems_agree_with_scikit_learn(d, k, options, rng):
    X, y = blobs(rng, 2300, d, k)
    options = {"gamma": "scale", "tol": 1e-5, "decision_function_shape": "ovo", **options}
    ours, peer = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y)
    assert_allclose(ours.decision_function(X[:200]), peer.decision_function(X[:200]), atol=2e-3)
    assert_allclose(ours.verify(X, y).value, ours.certificate_.value, rtol=0, atol=1e-9)


def test_one_against_rest_is_a_classifier_for_each_class(rng):
    X, y = blobs(rng, 120, k=4)
    options = {"gamma": 0.3, "tol": 1e-8}
    model = SVC(multi_class="ovr", **options).fit(X, y)
    want = np.array([svm.SVC(**options).fit(X, y == c).decision_function(X) for c in range(4)])
    assert_allclose(model.decision_function(X), want.T, rtol=0, atol=1e-3)
    assert_array_equal(model.predict(X), want.argmax(0))
    assert model.verify(X, y).ok


@pytest.mark.parametrize(
    ("kernel", "n", "d", "k"),
    [(kernel, 120, 40, 3) for kernel in ("linear", "poly", "rbf", "sigmoid", rbf_kernel)]
    + [("rbf", 2100, 200, 2), ("linear", 400, 600, 2)],
)
def test_sparse_input_agrees_with_scikit_learn(kernel, n, d, k, rng):
    X, y = blobs(rng, n, d, k)
    X *= rng.random(X.shape) < 0.1
    options = {"kernel": kernel, "gamma": 1 / d, "coef0": 0.1, "tol": 1e-6}
    options["decision_function_shape"] = "ovo"
    model = SVC(**options).fit(S := sparse.csr_array(X), y)
    want = svm.SVC(**options).fit(X if callable(kernel) else sparse.csr_matrix(X), y)
    for form in (sparse.csc_matrix, np.asarray):
        got = model.decision_function(form(X[:100]))
        assert_allclose(got, want.decision_function(X[:100]), rtol=0, atol=1e-3)
    assert sparse.issparse(model.support_vectors_)
    assert model.verify(S, y).ok
    assert model.verify(X, y).ok


def test_gamma_keeps_its_meanings(rng):
    X, y = blobs(rng, 40)
    X += [0, 10, 500]
    want = {"variance": 1 / X.var(0).sum(), "scale": 1 / (3 * X.var()), "auto": 1 / 3, 0.7: 0.7}
    for gamma, value in want.items():
        for form in (np.asarray, sparse.csr_array):
            assert_allclose(SVC(gamma=gamma).fit(form(X), y).gamma_, value, rtol=1e-12)
    assert SVC().gamma == "variance"


def test_balanced_class_weights_are_inverse_frequencies(rng):
    X, y = rng.normal(size=(60, 2)), np.repeat([0, 1, 2], [10, 20, 30])
    assert_allclose(SVC(class_weight="balanced").fit(X, y).class_weight_, [2, 1, 2 / 3])


def test_frames_kernel_objects_and_single_rows_give_the_same_answer(rng):
    X, y = blobs(rng, 90, 11, 3)
    want = SVC(gamma=0.1).fit(X, y).decision_function(X)
    names = list("abcdefghijk")
    for frame in (pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names)):
        assert_array_equal(SVC(gamma=0.1).fit(frame, y).decision_function(frame), want)
    model = SVC(kernel=RBF(0.1)).fit(X, y)
    assert_allclose([model.decision_function(x[None])[0] for x in X], want, rtol=0, atol=1e-13)


def test_cross_validation_cuts_a_precomputed_matrix(rng):
    X, y = blobs(rng, 90)
    scores = cross_val_score(SVC(kernel="precomputed"), X @ X.T, y)
    assert_array_equal(scores, cross_val_score(SVC(kernel="linear"), X, y))


def test_a_refit_forgets_linear_weights(rng):
    X, y = blobs(rng, 30)
    assert not hasattr(SVC(kernel="linear").fit(X, y).set_params(kernel="rbf").fit(X, y), "coef_")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"C": 0}, "C must be"),
        ({"C": np.nan}, "C must be"),
        ({"kernel": "RBF"}, "kernel must be one of"),
        ({"gamma": "large"}, "gamma must be one of"),
        ({"gamma": -1}, "gamma must be"),
        ({"degree": 2.5}, "degree must be an integer"),
        ({"probability": "yes"}, "probability must be"),
        ({"multi_class": "all"}, "multi_class must be"),
        ({"multi_class": "ovr", "decision_function_shape": "ovo"}, "needs multi_class"),
        ({"class_weight": {"0": 2}}, "class_weight names"),
        ({"class_weight": {0: -2}}, "class weight must be"),
        ({"class_weight": {0: 0}}, "at least 2 classes"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"break_ties": True, "decision_function_shape": "ovo"}, "break_ties"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda X, Z: X}, "must return a matrix of shape"),
        ({"kernel": lambda X, Z: np.nan * X @ Z.T}, "kernel matrix contains NaN"),
        ({"kernel": "poly", "gamma": 1e200}, "overflows"),
    ],
)
def test_bad_parameters_are_refused_with_the_cause(options, cause, rng):
    with pytest.raises(ValueError, match=cause):
        SVC(**options).fit(*blobs(rng, 30))


def test_bad_data_is_refused_with_the_cause(rng):
    X, y = blobs(rng, 30)
    for unit in (1e-200, 1e200):
        with pytest.raises(ValueError, match="rescale X"):
            SVC().fit(X * unit, y)
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly").fit(X, y).predict(X * 1e200)
