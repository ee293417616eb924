"""Estimators give the in-memory answer on batches and on Dask collections."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

from gramian import (
    PCA,
    Batches,
    BayesianRidge,
    BernoulliMixture,
    ElasticNet,
    GaussianMixture,
    KMeans,
    Lasso,
    LassoCV,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    Ridge,
    RidgeCV,
    StudentTRegressor,
)
from tests.regression.reference import digits, exact_fit, nist_set, terms

SIZES = (0, 1, 150, 0, 37, 212)
CUTS = np.cumsum(SIZES)[:-1]
NAMES = list("abcd")
REGRESSORS = [LinearRegression(), Ridge(5.0), RidgeCV(), RidgeCV(cv=3), BayesianRidge()]
REGRESSORS += [Lasso(0.1), ElasticNet(0.1, fit_intercept=False), LassoCV(alphas=10)]
CLUSTERERS = [
    GaussianMixture(2, random_state=0),
    KMeans(2, random_state=0),
    BernoulliMixture(2, binarize=0, random_state=0),
]
CLASSIFIERS = [
    LogisticRegression(class_weight="balanced"),
    LinearSVC(tol=1e-12),
    LinearSVC(loss="hinge", tol=1e-10),
]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def table(rng):
    X = rng.normal(size=(400, 4)) * [1, 10, 0.1, 1] + [0, 100, 0, 0]
    return X, X @ [1, 0.1, 3, 0] + 2 * rng.normal(size=400), rng.uniform(0.5, 2, 400)


def as_batches(*columns):
    return (Batches(lambda: zip(*(np.split(c, CUTS) for c in columns), strict=True)),)


def as_arrays(X, y, weights):
    return da.from_array(X, chunks=(SIZES, 3)), da.from_array(y, chunks=70), weights


def as_arrays_of_unknown_size(*columns):
    arrays = [da.from_array(c, chunks=(SIZES, *c.shape[1:])) for c in columns]
    return [array[arrays[-1] > 0] for array in arrays]


def as_frames(X, y, weights):
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y, w=weights)
    parts = [frame.iloc[rows] for rows in np.split(np.arange(len(y)), CUTS)]
    lazy = dd.from_map(lambda part: part, parts, meta=frame[:0])
    return lazy[NAMES], lazy["y"], lazy["w"]


FORMS = [as_batches, as_arrays, as_arrays_of_unknown_size, as_frames]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_regressors_equal_the_fit_in_memory(table, model, form):
    want, found = clone(model).fit(*table), clone(model).fit(*form(*table))
    assert_allclose(terms(found), terms(want), rtol=1e-10)
    assert_allclose(getattr(found, "scores_", 0), getattr(want, "scores_", 0), atol=1e-10)
    assert found.certificate_.ok
    assert found.verify(*form(*table))
    found.coef_ = found.coef_ * 1.01
    assert not found.verify(*form(*table))


@pytest.mark.parametrize("form", [as_batches, as_frames])
@pytest.mark.parametrize("classes", [["no", "yes"], ["a", "b", "c"]], ids=len)
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers_equal_the_fit_in_memory(table, model, classes, form):
    X, _, weights = (column[np.argsort(table[1])] for column in table)  # some parts lack a class
    table = X, np.array(classes, object)[np.arange(400) * len(classes) // 400], weights
    want, found = clone(model).fit(*table), clone(model).fit(*form(*table))
    assert list(found.classes_) == classes
    assert_allclose(found.coef_, want.coef_, rtol=0, atol=1e-5)
    assert found.verify(*form(*table))


@pytest.mark.parametrize("form", FORMS)
def test_pca_equals_the_fit_in_memory(table, form):
    want, found = PCA(2).fit(*table), PCA(2).fit(*form(*table))
    assert_allclose(found.components_, want.components_, rtol=1e-9)
    assert_allclose(found.explained_variance_, want.explained_variance_, rtol=1e-11)
    assert found.verify(*form(*table))


@pytest.mark.parametrize("model", CLUSTERERS, ids=repr)
def test_clusters_equal_the_fit_in_memory(table, model):
    X = table[0] + 30 * (np.arange(400) % 2 * 2 - 1)[:, None]
    lazy = da.from_array(X, chunks=(SIZES, 4))
    want, found = clone(model).fit(X), clone(model).fit(lazy)
    assert_allclose(found.predict(lazy).compute(), want.predict(X))
    assert found.score(X) == pytest.approx(want.score(X), rel=1e-9)
    assert found.verify(lazy)


@pytest.mark.parametrize("name", ["Longley", "Wampler5", "Filip"])
def test_partitions_reach_the_exact_solution(data, name):
    X, y, _, _ = nist_set(data, name)
    found = LinearRegression().fit(da.from_array(X, chunks=(3, -1)), y)
    assert digits(terms(found), exact_fit(X, y)) >= 13.5


def test_sparse_batches_and_several_targets(table):
    X, Y = table[0], np.c_[table[1], table[2]]
    batches = Batches(lambda: ((sparse.csr_array(X[i::3]), Y[i::3]) for i in range(3)))
    assert_allclose(Ridge().fit(batches).coef_, Ridge().fit(X, Y).coef_)


def test_predictions_are_lazy_and_keep_the_model_as_it_was(table):
    X, y, _ = table
    model = LinearRegression().fit(X, y)
    want, found = model.predict(X), model.predict(as_arrays(*table)[0])
    in_batches = np.concatenate(list(model.predict(*as_batches(X))))
    model.fit(X, -y)
    assert isinstance(found, da.Array)
    assert_allclose([found.compute(), in_batches], [want, want])
    two = Ridge().fit(X, np.c_[y, -y])
    assert_allclose(two.predict(as_arrays_of_unknown_size(*table)[0]).compute(), two.predict(X))


def test_predictions_for_a_frame_keep_its_index(table):
    X, y, _ = as_frames(*table)
    model = LinearRegression().fit(X, y)
    assert list(model.feature_names_in_) == NAMES
    some = X[X["a"] > 0]
    want = pd.Series(model.predict(some.compute()), some.compute().index)
    pd.testing.assert_series_equal(model.predict(some).compute(), want)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X[NAMES[::-1]])


@pytest.mark.parametrize(
    "step",
    [
        lambda lazy: lazy,
        lambda lazy: lazy[lazy["w"] > 0],
        lambda lazy: lazy.repartition(npartitions=3),
        lambda lazy: lazy.shuffle("key"),
        lambda lazy: lazy.set_index("key"),
        lambda lazy: lazy.merge(lazy[["key"]].drop_duplicates(), broadcast=False),
    ],
    ids=["read", "filter", "repartition", "shuffle", "set_index", "merge"],
)
def test_columns_cut_from_one_frame_keep_their_rows_together(table, tmp_path, step):
    X, y, weights = table
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y, w=weights, key=np.arange(400) % 23)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    lazy = step(dd.read_parquet(tmp_path))
    found = Ridge().fit(lazy[NAMES], lazy["y"], lazy["w"])
    assert_allclose(found.coef_, Ridge().fit(*table).coef_, 1e-9)
    classes = LogisticRegression().fit(frame[NAMES], y > 10)
    want = accuracy_score(y > 10, classes.predict(frame[NAMES]))
    assert classes.score(lazy[NAMES], lazy["y"] > 10) == pytest.approx(want)


@pytest.mark.parametrize("form", FORMS)
def test_scores_are_scikit_learns(table, form):
    X, y, weights = table
    rows = pd.DataFrame(X, columns=NAMES) if form is as_frames else X
    for model, target, metric in (
        (Ridge(), y + 1e8, r2_score),
        (LinearSVC(), np.where(y > 10, 3, 7), accuracy_score),
    ):
        predicted = model.fit(rows, target).predict(rows)
        want = metric(target, predicted, sample_weight=weights)
        assert model.score(*form(X, target, weights)) == pytest.approx(want, 1e-7)


def test_the_score_of_several_targets_in_batches_has_a_rule_for_constant_ones(table):
    X, y, _ = table
    model = LinearRegression().fit(X, np.c_[y, 0 * y + 2, 0 * y + 2])
    Y = np.c_[y, 0 * y + 2, 0 * y + 3]
    assert model.score(*as_batches(X, Y)) == pytest.approx(r2_score(Y, model.predict(X)))


@pytest.mark.parametrize("model", REGRESSORS + CLASSIFIERS + CLUSTERERS, ids=repr)
def test_rows_may_change_places_within_a_partition_between_passes(table, rng, model):
    X, y, _ = table
    X, y = X + 6 * (y > 10)[:, None] * (model in CLUSTERERS), y > 10 if model in CLASSIFIERS else y
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y)

    def shuffled(start):  # as the partitions are after Dask's `shuffle`
        return frame.iloc[start + rng.permutation(100)]

    lazy = dd.from_map(shuffled, range(0, 400, 100), meta=frame[:0])
    assert clone(model).fit(lazy[NAMES], lazy["y"]).verify(frame[NAMES], y).ok


def test_bad_parts_are_named(table):
    X, y, weights = table
    with pytest.raises(TypeError, match="needs all rows in memory"):
        StudentTRegressor().fit(*as_arrays(*table))
    with pytest.raises(ValueError, match="partitioned as X is"):
        Ridge().fit(as_frames(*table)[0], y)
    rows, targets, _ = as_frames(*table)
    with pytest.raises(ValueError, match="rows of X in another order"):
        Ridge().fit(rows, targets.map_partitions(lambda part: part[::-1]))
    with pytest.raises(ValueError, match="X has 400 rows, but y has 399"):
        Ridge().fit(as_arrays(*table)[0], y[1:])
    with pytest.raises(ValueError, match="X has no rows"):
        Ridge().fit(da.from_array(X[:0]), y[:0])
    with pytest.raises(ValueError, match="at least one non-zero"):
        Ridge().fit(*as_batches(X, y, 0 * weights))
    spent = iter(*as_batches(X, y))
    with pytest.raises(ValueError, match="yield them afresh"):
        Ridge().fit(Batches(lambda: spent))
    X[160, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 9, column 2"):
        Ridge().fit(*as_arrays(X, y, weights))
