"""The numerical rules, as properties of every estimator."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

import gramian as g
from gramian.estimator import Estimator


@dataclass(frozen=True)
class Case:
    """`blind_to` lists the changes of the data under which the mathematics gives the same model.

    Two fits agree to `tolerance`, which is wide only where the solver stops at a tolerance itself.
    """

    model: Estimator
    blind_to: str = "shift rows columns repeats"
    tolerance: float = 1e-7
    values: str = "real"

    def __str__(self):
        return " ".join(repr(self.model).split())


ALL = "shift units rows columns repeats"
FOLDS = "shift columns"  # consecutive folds follow the order and the number of the rows
SEEDED = {"n_components": 2, "random_state": 0, "tol": 1e-8}
CASES = [
    Case(g.LinearRegression(), ALL),
    Case(g.Ridge()),
    Case(g.RidgeCV()),
    Case(g.BayesianRidge()),
    Case(g.Lasso(0.1)),
    Case(g.ElasticNet(0.1)),
    Case(g.LassoCV(alphas=10), FOLDS),
    Case(g.ElasticNetCV(alphas=10), FOLDS),
    Case(g.LogisticRegression(), tolerance=1e-6),
    Case(g.LogisticRegression(l1_ratio=1), tolerance=1e-6),
    Case(g.QuantileRegressor(quantile=0.371, alpha=0), ALL),
    Case(g.StudentTRegressor(tol=1e-8), ALL, 1e-6),
    Case(g.BasisRidge(alpha=1.0), tolerance=1e-6, values="one column"),
    Case(g.KernelRidge(kernel="rbf", gamma=0.1)),
    Case(g.GaussianProcessRegressor(g.kernels.RBF(0.1), alpha=0.1, optimizer=None)),
    Case(g.PCA(2)),
    Case(g.ProbabilisticPCA(2)),
    Case(g.FactorAnalysis(1, tol=1e-9), tolerance=1e-5),
    Case(g.TruncatedSVD(2), "rows columns repeats"),
    Case(g.KernelPCA(2, kernel="rbf", gamma=0.1)),
    Case(g.GaussianMixture(**SEEDED), ALL, 1e-5),
    Case(g.BayesianGaussianMixture(**SEEDED), ALL, 1e-5),
    Case(g.BernoulliMixture(**SEEDED), "rows columns repeats", 1e-5, "bits"),
    Case(g.MultinomialMixture(**SEEDED), "rows columns repeats", 1e-5, "counts"),
    Case(g.KMeans(2, random_state=0, tol=0)),
    Case(g.SVC(tol=1e-8), tolerance=1e-6),
    Case(g.SVC(kernel="linear", tol=1e-8), tolerance=1e-6),
    Case(g.SVR(tol=1e-8), tolerance=1e-6),
    Case(g.SVCCV(Cs=[1.0], gammas=[0.1], tol=1e-8), tolerance=1e-6),
    Case(g.LinearSVC(tol=1e-12), tolerance=1e-5),
    Case(g.LinearSVC(loss="hinge", tol=1e-10), tolerance=1e-5),
]


def cases(wanted=lambda case: True):
    return pytest.mark.parametrize("case", list(filter(wanted, CASES)), ids=str)


def blind_to(change):
    return cases(lambda case: change in case.blind_to)


def table(case, n=80):
    """Two groups of rows, whose values survive float32, a shift and a change of units exactly."""
    rng = np.random.default_rng(0)
    group = np.arange(n) % 2
    X = rng.normal(size=(n, 4)) + rng.normal(size=(n, 1)) + np.outer(group, [6, -5, 4, 0])
    X = np.round(X * 256) / 256 * (rng.random((n, 4)) < 0.95)
    y = np.round(X @ [1, 2, 0, -1] + 2 * rng.standard_t(4, n), 3)
    X = {"real": X, "bits": 1.0 * (X > 1), "counts": np.abs(np.round(X)), "one column": X[:, :1]}
    y = y > np.median(y) if is_classifier(case.model) else y
    return X[case.values], y if is_classifier(case.model) or is_regressor(case.model) else None


def answer(model, X):
    """What a user reads off the model, free of the order of clusters and the signs of axes."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if is_regressor(model):
        return model.predict(X)
    if hasattr(model, "predict_proba"):
        return np.sort(model.predict_proba(X))
    return np.sort(np.abs(model.transform(X)))


def fitted_answer(case, X, y, weights=None, new=None):
    model = clone(case.model).fit(X, y, sample_weight=weights)
    assert model.verify(X, y, sample_weight=weights)
    return answer(model, X if new is None else new)


def assert_agree(case, found, want):
    assert_allclose(found, want, rtol=0, atol=case.tolerance * np.abs(want).max())


def test_every_estimator_is_here():
    public = (getattr(g, name) for name in g.__all__)
    estimators = {kind for kind in public if inspect.isclass(kind) and issubclass(kind, Estimator)}
    assert estimators - {type(case.model) for case in CASES} == {g.StructuredSVM}  # takes no table


@blind_to("shift")
def test_a_shift_changes_nothing(case):
    X, y = table(case)
    assert_agree(case, fitted_answer(case, X + 2.0**24, y), fitted_answer(case, X, y))


@blind_to("units")
def test_units_change_nothing(case):
    X, y = table(case)
    assert_agree(
        case,
        fitted_answer(case, X * 2.0 ** np.array([-30, 0, 30, 9]), y),
        fitted_answer(case, X, y),
    )


@blind_to("rows")
def test_the_order_of_the_rows_changes_nothing(case, rng):
    (X, y), order = table(case), rng.permutation(80)
    found = fitted_answer(case, X[order], y if y is None else y[order], new=X)
    assert_agree(case, found, fitted_answer(case, X, y))


@blind_to("columns")
def test_the_order_of_the_columns_changes_nothing(case):
    X, y = table(case)
    assert_agree(case, fitted_answer(case, X[:, ::-1], y), fitted_answer(case, X, y))


@blind_to("repeats")
def test_whole_weights_are_repeated_or_deleted_rows(case, rng):
    (X, y), weights = table(case), rng.integers(0, 4, 80)
    rows = np.repeat(np.arange(80), weights)
    want = fitted_answer(case, X[rows], y if y is None else y[rows], new=X[rows])
    assert_agree(case, fitted_answer(case, X, y, weights, new=X[rows]), want)


@cases(lambda case: get_tags(case.model).input_tags.sparse)
def test_sparse_storage_changes_nothing(case):
    X, y = table(case)
    assert_agree(case, fitted_answer(case, sparse.coo_array(X), y), fitted_answer(case, X, y))


@cases()
def test_frames_float32_and_memory_order_change_nothing(case):
    X, y = table(case)
    want, names = fitted_answer(case, X, y), list("abcd")[: X.shape[1]]
    for form in (pd.DataFrame(X, columns=names), pl.DataFrame(X, names), np.asfortranarray(X)):
        assert_agree(case, fitted_answer(case, form, y), want)
    assert_agree(case, fitted_answer(case, X.astype(np.float32), y, new=X), want)


def large_answer(case):
    """From a table large enough for several threads, in arrays that cannot be written to."""
    by_kernel = any(name in vars(case.model) for name in ("kernel", "basis"))
    X, y = table(case, 600 if by_kernel else 40_000)
    for array in (X, y) if y is not None else (X,):
        array.flags.writeable = False
    return answer(clone(case.model).fit(X, y), X)


@cases()
def test_threads_change_no_bit(case):
    with threadpool_limits(1):
        want = large_answer(case)
    with ThreadPoolExecutor(2) as callers:
        for found in callers.map(large_answer, [case, case]):
            assert_array_equal(found, want)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
@cases()
def test_a_forked_child_fits_as_its_parent_did(case):
    want = large_answer(case)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(large_answer, [case]).get(timeout=300), want)


@cases()
def test_inputs_stay_untouched_and_are_not_kept(case, rng):
    X, y = table(case)
    forms = [X, np.asfortranarray(X), X.astype(np.float32)]
    if get_tags(case.model).input_tags.sparse:
        shuffled = sparse.csr_array(X[:, ::-1])[:, ::-1]  # its indices are not sorted
        forms += [sparse.csr_array(X), sparse.csc_array(X), shuffled]
    for form in forms:
        given = [form, y if y is None else y.copy(), rng.uniform(1, 2, len(X))]
        arrays = [form.data, form.indices] if sparse.issparse(form) else [form]
        arrays += [array for array in given[1:] if array is not None]
        new, before = table(case)[0], pickle.dumps(arrays)
        model = clone(case.model).fit(*given[:2], sample_weight=given[2])
        model.verify(*given[:2], sample_weight=given[2])
        answer(model, form)
        assert pickle.dumps(arrays) == before
        want = answer(model, new)
        for array in arrays:
            array[...] = 0
        assert_array_equal(answer(model, new), want)
