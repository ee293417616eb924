"""The quick checks of plain input agree with scikit-learn's general ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import validate_data

from gramian import Ridge
from gramian.estimator import Classifier, Regressor, check_targets, check_weights
from gramian.estimator.classes import number_classes
from gramian.estimator.inputs import check_columns

X = np.array([[1, 0.1], [0, 2.5], [1, -3]])
PANDAS, POLARS = pd.DataFrame(X, columns=["a", "b"]), pl.DataFrame(X, ["a", "b"])
TABLES = {
    "integers": X.astype(np.int8),
    "swapped bytes": X.astype(">f8"),
    "sparse": sparse.csr_array(X),
    "sparse by columns": sparse.csc_array(X),
    "pandas": PANDAS,
    "numbered columns": pd.DataFrame(X),
    "float32": PANDAS.astype("float32"),
    "booleans and floats": PANDAS.astype({"a": bool}),
    "int64 and float32": PANDAS.astype({"a": "int64", "b": "float32"}),
    "nullable": PANDAS.astype({"a": "Int64"}),
    "pandas, sparse": PANDAS.astype(pd.SparseDtype(float, 0)),
    "polars": POLARS,
    "polars, mixed": POLARS.cast({"a": pl.Int32, "b": pl.Float32}),
    "polars, booleans": POLARS.cast({"a": pl.Boolean}),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_as_scikit_learn_reads_it(name):
    ours, theirs = Ridge(), Ridge()
    for model in (ours, theirs):
        model.feature_names_in_ = np.array(["from an earlier fit"], object)
    options = {"dtype": (np.float64, np.float32), "accept_sparse": "csr"}
    want = validate_data(theirs, TABLES[name], **options)
    for fitting in (True, False):
        found = check_columns(ours, TABLES[name], fitting=fitting, accept_sparse="csr")
        assert (type(found), found.dtype, abs(found - want).max()) == (type(want), want.dtype, 0)
    np.testing.assert_equal(vars(ours), vars(theirs))


@pytest.mark.parametrize("frame", [PANDAS, POLARS], ids=["pandas", "polars"])
def test_other_columns_are_noticed(frame):
    check_columns(model := Ridge(), frame, fitting=True)
    with pytest.raises(ValueError, match="same order"):
        check_columns(model, frame[["b", "a"]], fitting=False)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        check_columns(model, X, fitting=False)


def test_a_missing_whole_number_is_named():
    column = pl.Series("a", [1, None, 2])
    with pytest.raises(ValueError, match="X contains NaN at row 1, column 0"):
        check_columns(Ridge(), column.to_frame(), fitting=True)
    with pytest.raises(ValueError, match="y contains NaN at row 1"):
        check_targets(column, 3)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        check_weights(column, 3)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [[3, -1, 3], [900, 1, 1], [True, False, True], list("bab")])
def test_classes_are_sorted_and_numbered(labels, form):
    classes, which = number_classes(form(labels), 3)
    assert classes.tolist() == sorted(set(labels))
    assert_array_equal(classes[which], labels)


class Mean(Regressor, DummyRegressor):
    pass


class Commonest(Classifier, DummyClassifier):
    pass


@pytest.mark.parametrize("weights", [None, [1, 2, 0]])
def test_scores_are_scikit_learns(weights):
    mean, commonest = Mean().fit(X, [1, 2, 3]), Commonest().fit(X, [1, 1, 3])
    for y in (np.array([1, 5, 3]), pd.Series([2, 2, 2]), np.array([4.0, 4, 4]), [1, 1, 0]):
        want = r2_score(y, [2, 2, 2], sample_weight=weights)
        assert mean.score(X, y, weights) == pytest.approx(want, rel=1e-14)
        assert commonest.score(X, y, weights) == accuracy_score(y, [1, 1, 1], sample_weight=weights)
    with pytest.raises(ValueError, match="NaN"):
        mean.score(X, np.array([1, np.nan, 2]), weights)
