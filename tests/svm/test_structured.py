import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from gramian import Batches, CertificateWarning, StructuredSVM

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "label_sequences.py"))


def joint_feature(x, y):
    return np.outer(np.arange(3) == y, x).ravel()


def zero_one(truth, y):
    return float(truth != y)


def decode(w, x, truth):
    return (w.reshape(3, -1) @ x + (truth is not None) * (np.arange(3) != truth)).argmax()


def multiclass(**options):
    functions = {"joint_feature": joint_feature, "loss": zero_one, "decode": decode}
    return StructuredSVM(**functions | options)


@pytest.fixture
def classes(rng):
    X = rng.normal(size=(60, 4))
    return X, (X[:, :3] + rng.normal(0, 0.5, (60, 3))).argmax(1)


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_plain_classes_give_the_model_of_crammer_and_singer(classes):
    peer = svm.LinearSVC(
        C=0.5, multi_class="crammer_singer", fit_intercept=False, tol=1e-10, random_state=0
    )
    X, y = classes
    for stored in (X, pd.DataFrame(X), pl.DataFrame(X)):
        model = multiclass(C=0.5, tol=1e-10).fit(stored, y)
        assert_allclose(model.coef_, peer.fit(X, y).coef_.ravel(), atol=1e-6)
        assert model.predict(stored + 0.1) == peer.predict(X + 0.1).tolist()  # X itself has ties


def test_weights_are_repeats_and_sparse_features_are_dense_ones(classes, rng):
    (X, y), counts = classes, rng.integers(0, 3, 60)
    weighted = multiclass(tol=1e-10).fit(X, y, counts)
    repeated = multiclass(tol=1e-10, joint_feature=lambda *a: sparse.coo_array(joint_feature(*a)))
    repeated.fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)


def test_large_units_do_not_slow_it(classes):
    X, y = classes
    assert multiclass().fit(X * [1, 1e6, 1e-3, 1e3], y).n_iter_ < 30


def test_verify_sees_a_spoilt_model(classes):
    model = multiclass().fit(*classes)
    assert model.verify(*classes)
    model.coef_[0] += 0.1
    assert not model.verify(*classes)


def test_a_decoder_that_forgets_the_loss_is_never_certified(classes):
    with pytest.warns(CertificateWarning, match="decoder"):
        multiclass(decode=lambda w, x, truth: decode(w, x, None)).fit(*classes)


def test_too_few_rounds_warn(classes):
    with pytest.warns(CertificateWarning, match="max_iter"):
        multiclass(max_iter=2).fit(*classes)


def test_it_can_be_tuned(classes):
    search = GridSearchCV(multiclass(), {"C": [0.1, 1]}, cv=2).fit(*classes)
    assert -0.5 < search.best_score_ < 0


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"loss": lambda truth, y: 1.0}, "and itself"),
        ({"loss": lambda truth, y: -zero_one(truth, y)}, "at least 0"),
        ({"joint_feature": lambda x, y: np.ones(y + 1)}, "one length"),
        ({"joint_feature": lambda x, y: x * np.nan}, "NaN"),
        ({"decode": None}, "decode must be a function"),
    ],
)
def test_bad_functions_are_named(classes, option, message):
    with pytest.raises(ValueError, match=message):
        multiclass(**option).fit(*classes)


def test_the_example_decodes_exactly(rng):
    features, hamming = EXAMPLE["joint_feature"], EXAMPLE["hamming"]
    w, x, truth = rng.normal(size=32), rng.normal(size=(4, 4)), rng.integers(4, size=4)
    paths = map(np.array, product(range(4), repeat=4))
    best = max(paths, key=lambda y: hamming(truth, y) + w @ features(x, y))
    assert EXAMPLE["viterbi"](w, x, truth).tolist() == best.tolist()


def test_the_example_gains_from_the_sequence(capsys):
    EXAMPLE["main"]()
    verdict, alone, chain = capsys.readouterr().out.splitlines()
    assert verdict.startswith("ok")
    assert int(chain.split("%")[0][-3:]) > int(alone.split("%")[0][-3:]) + 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: m.predict(X * np.nan), "NaN at row 0"),
        (lambda m, X, y: m.fit(X + 1j, y), "real numbers"),
        (lambda m, X, y: m.fit(X * 1e200, y), "overflow"),
        (lambda m, X, y: m.fit(X[:3], {0, 1, 2}), "y must be a sequence"),
        (lambda m, X, y: m.fit(dict(enumerate(X)), y), "X must be a sequence"),
        (lambda m, X, y: m.fit(None, y), "X must be a sequence"),
        (lambda m, X, y: m.fit(Batches(lambda: [(X, y)]), y), "in memory"),
        (lambda m, X, y: m.fit([], []), "at least one"),
        (lambda m, X, y: m.score(X, y[:5]), "y has 5"),
        (lambda m, X, y: m.score(X, None), "requires y"),
        (lambda m, X, y: m.verify(X[:, :3], y), "one length"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(classes, call, message):
    X, y = (part[:12] for part in classes)
    model = multiclass().fit(X, y)
    before = model.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        call(model, X, y)
    assert model.predict(X) == before


def test_a_frame_must_keep_its_columns(classes):
    frame = pd.DataFrame(classes[0], columns=list("abcd"))
    with pytest.raises(ValueError, match="same order"):
        multiclass().fit(frame, classes[1]).predict(frame[list("dcba")])


def test_features_may_be_written_into_one_buffer(classes):
    buffer = sparse.csr_array(np.ones((1, 12)))

    def reusing(x, y):
        buffer.data[:] = joint_feature(x, y)
        return buffer

    coef = multiclass(tol=1e-9).fit(*classes).coef_
    assert_allclose(
        multiclass(joint_feature=reusing, tol=1e-9).fit(*classes).coef_, coef, atol=1e-4
    )


def test_row_order_threads_and_read_only_input_change_nothing(classes):
    X, y = classes
    X.flags.writeable = y.flags.writeable = False
    coef = multiclass(tol=1e-10).fit(X, y).coef_
    assert_allclose(multiclass(tol=1e-10).fit(X[::-1], y[::-1]).coef_, coef, atol=1e-4)
    with threadpool_limits(1):
        assert np.array_equal(multiclass(tol=1e-10).fit(X, y).coef_, coef)
