"""Every estimator comes back whole, now and from the files of earlier releases."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import gramian
from gramian.storage import StorageError, names
from tests.storage.examples import EXAMPLES, X, Y, answers, fitted, public_estimators

FIXTURES = sorted(Path(__file__).parent.glob("format_*/*.gramian"))


@pytest.fixture
def again(tmp_path):
    def again(model):
        gramian.save(model, tmp_path / "model")
        return gramian.load(tmp_path / "model")

    return again


@pytest.mark.parametrize("name", EXAMPLES)
def test_answers_are_identical_after_loading(again, name):
    model = EXAMPLES[name]()
    loaded = again(model)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() >= vars(model).keys()
    before, after = answers(name, model), answers(name, loaded)
    assert before
    for method in before:
        assert_array_equal(after[method], before[method], strict=True)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_format_still_open(path):
    found = answers(path.stem, gramian.load(path))
    for method, expected in json.loads(path.with_suffix(".json").read_text("utf-8")).items():
        if found[method].dtype.kind == "f":  # another processor may round in another way
            assert_allclose(found[method], expected, rtol=1e-9, atol=1e-12)
        else:
            assert found[method].tolist() == expected


def test_every_example_has_a_fixture():
    assert EXAMPLES.keys() - {path.stem for path in FIXTURES} == set()


def test_the_list_has_every_estimator_and_every_name_leads_to_a_class():
    assert set(public_estimators()) <= names.CLASSES.keys()
    assert [name for name in names.CLASSES if names.name_of(names.class_of(name)) != name] == []


def test_a_loaded_model_keeps_its_column_names_and_can_verify_and_refit(again):
    frame = pd.DataFrame(X, columns=["a", "b", "größe"])
    model = gramian.LinearRegression().fit(frame, Y)
    loaded = again(model)
    assert loaded.certificate_ == model.certificate_
    assert loaded.verify(frame, Y)
    assert str(loaded.summary()) == str(model.summary())
    assert_array_equal(clone(loaded).fit(frame, Y).coef_, model.coef_)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame[["b", "a", "größe"]])


def test_plain_data_keeps_its_types(again):
    values = [
        *(None, True, 2**80, -0.0, float("inf"), "é\ud800", (1, [2]), {1: "a", (2, 3): {4}}),
        *(np.float32(0.1), np.str_(""), np.bool_(True), range(3), slice(1, None), np.dtype("f4")),
        *(np.float64, np.array([[1, "a"], [None, (2,)]], dtype=object), np.array(["ab", "c"])),
        *(np.array(3.5), np.zeros((0, 4)), np.array(["2024-01-31"], "M8[D]")),
    ]
    assert repr(again(values)) == repr(values)
    assert again(np.asfortranarray(X)).flags.f_contiguous
    assert_array_equal(again(X[::2, ::-1].astype(">f8")), X[::2, ::-1])
    assert_array_equal(again(sparse.csc_array(X)).toarray(), X)


def test_random_states_go_on_where_they_were(again):
    for random in (np.random.RandomState(1), np.random.default_rng(1)):
        random.normal()
        assert again(random).normal(size=3).tolist() == random.normal(size=3).tolist()


def test_code_is_refused_with_the_reason(again):
    class Mine(gramian.Ridge):
        pass

    with pytest.raises(StorageError, match=r"SVC\.kernel: it is a callable, <lambda>"):
        again(fitted("SVC", kernel=lambda A, B: A @ B.T))
    with pytest.raises(StorageError, match="joint_feature: it is a callable"):
        again(gramian.StructuredSVM(np.multiply, np.subtract, np.dot))
    with pytest.raises(StorageError, match="Mine is not among the classes"):
        again(Mine())
