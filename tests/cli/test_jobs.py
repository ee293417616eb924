"""Each command's figures, against statsmodels, scikit-learn or the way the data were made."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from gramian.cli.models import MODELS

MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def field(found, name):
    return [entry[name] for entry in found["coefficients"].values()]


def test_regress_matches_statsmodels(findings, penguins):
    found = findings("regress", penguins, "--target", "body_mass_g")
    frame = pd.read_csv(penguins)
    formula = "body_mass_g ~ " + " + ".join(frame.columns.drop("body_mass_g"))
    peer = smf.ols(formula, frame).fit()
    names = [name.replace("[T.", "=").rstrip("]") for name in peer.params.index[1:]]
    ours = [found["coefficients"][name] for name in ["intercept", *names]]
    assert len(ours) == len(found["coefficients"])
    assert_allclose([each["estimate"] for each in ours], peer.params, rtol=1e-7)
    assert_allclose([each["std_error"] for each in ours], peer.bse, rtol=1e-7)
    assert_allclose([[each["lower"], each["upper"]] for each in ours], peer.conf_int(), rtol=1e-6)
    assert found["r_squared"] == pytest.approx(peer.rsquared)
    assert (found["model"], found["rows_used"], found["rows_dropped"]) == ("linear", 333, 11)
    assert found["rows_left_out"]["missing body_mass_g"] == [5, 273]
    assert found["certificate"]["ok"] is True


def test_ridge_is_fitted_standardised_and_told_in_the_users_units(findings, penguins):
    found = findings(
        *("regress", penguins, "--target", MEASURES[3], "--columns", ",".join(MEASURES[:3])),
        *("--model", "ridge", "--alpha", 50),
    )
    values = pd.read_csv(penguins)[MEASURES].dropna().to_numpy()
    X, y = values[:, :3], values[:, 3]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    intercept, *slopes = field(found, "estimate")
    assert_allclose(intercept + X @ slopes, Ridge(alpha=50).fit(Z, y).predict(Z), rtol=1e-9)
    assert field(found, "std_error") == [None] * 4


def test_ridge_does_not_depend_on_what_categories_are_called(findings, save, penguins):
    arguments = ("--target", "body_mass_g", "--model", "ridge", "--alpha", 30)
    renamed = save(penguins.read_text("utf-8").replace("Adelie", "Zadelie"))
    first, second = (findings("regress", path, *arguments) for path in (penguins, renamed))
    assert first["r_squared"] == pytest.approx(second["r_squared"], rel=1e-10)


@pytest.mark.parametrize("model", ["linear", "ridge --alpha 2", "lasso --alpha 0.02", "bayes"])
def test_weights_count_as_repeated_rows(findings, save, rng, model):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "b", "y"])
    counts = rng.integers(0, 4, size=30)
    arguments = ("--target", "y", "--model", *model.split())
    weighted = findings("regress", save(frame.assign(n=counts)), *arguments, "--weights", "n")
    repeated = findings("regress", save(frame.loc[frame.index.repeat(counts)]), *arguments)
    for name in ("estimate", "std_error"):
        assert field(weighted, name) == pytest.approx(field(repeated, name))


def test_collinear_columns_have_no_standard_error(findings, run, save, rng):
    a, b, y = rng.integers(100, size=(3, 20))
    path = save(pd.DataFrame({"a": a, "twice": 2 * a, "intercept": b, "y": y}))
    found = findings("regress", path, "--target", "y")
    assert list(found["coefficients"]) == ["(intercept)", "a", "twice", "intercept"]
    assert [error is None for error in field(found, "std_error")] == [False, True, True, False]
    assert "no standard error: a, twice" in run("regress", path, "--target", "y").stdout


def test_classify_reports_on_held_out_rows(findings, penguins):
    found = findings("classify", penguins, "--target", "species")
    confusion = np.array(found["confusion_matrix"])
    assert found["classes"] == ["Adelie", "Chinstrap", "Gentoo"]
    assert_allclose(confusion.sum(axis=1), np.array([146, 68, 119]) / 4, atol=0.5)
    assert found["rows_fitted"] + found["rows_held_out"] == found["rows_used"] == 333
    assert found["accuracy"] == confusion.trace() / confusion.sum() > 0.95


def test_memorising_noise_earns_no_accuracy(findings, save, rng):
    frame = pd.DataFrame(rng.normal(size=(400, 10))).add_prefix("x")
    path = save(frame.assign(y=rng.integers(2, size=400)))
    found = findings("classify", path, "--target", "y", "--cost", 1000)
    assert found["classes"] == ["0", "1"]
    assert found["accuracy"] < 0.65


def test_reduce_gives_the_eigenvectors_of_the_correlations(findings, penguins):
    found = findings("reduce", penguins, "--target", "year", "--components", 2)
    values, vectors = np.linalg.eigh(pd.read_csv(penguins)[MEASURES].corr())
    assert found["columns_used"] == MEASURES
    assert_allclose(found["explained_variance_ratio"], values[:1:-1] / 4)
    components = np.array([list(each.values()) for each in found["components"]])
    assert_allclose(abs(components @ vectors[:, :1:-1]), np.eye(2), atol=1e-9)


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_cluster_finds_the_groups_that_were_made(findings, save, rng, model):
    centres, sizes = np.array([[0.0, 0], [20, 0], [10, 20]]), [150, 100, 50]
    units = [1e-3, 1e4]
    X = (np.repeat(centres, sizes, axis=0) + rng.normal(size=(300, 2))) * units
    path = save(pd.DataFrame(X, columns=["a", "b"]))
    found = findings("cluster", path, "--model", model)
    assert [each["rows"] for each in found["clusters"]] == sizes
    means = np.array([list(each["centre"].values()) for each in found["clusters"]])
    assert_allclose(means / units, centres, atol=0.5)
    assert findings("cluster", path, "--model", model, "-k", 2)["n_clusters"] == 2


@pytest.mark.parametrize(("n_rows", "step"), [(15, 1e-6), (3000, 0.5)])
def test_one_gaussian_is_one_cluster_though_small_or_rounded(findings, save, rng, n_rows, step):
    X = (rng.normal(size=(n_rows, 2)) / step).round()
    assert findings("cluster", save(pd.DataFrame(X, columns=["a", "b"])))["n_clusters"] == 1


@pytest.mark.parametrize("model", MODELS["regress"])
def test_every_regressor_finds_a_plane_in_the_users_units(
    findings, run, save, rng, tmp_path, model
):
    frame = pd.DataFrame({"a": rng.uniform(1e6, 2e6, 120), "b": rng.uniform(0, 1e-3, 120)})
    truth = 5e4 + 2e-3 * frame["a"] - 1e6 * frame["b"]
    path = save(frame.assign(y=truth + rng.normal(0, 30, 120)))
    found = findings("regress", path, "--target", "y", "--model", model, "--out", tmp_path / "m")
    assert found.get("held_out", found)["r_squared"] > 0.95
    if "coefficients" in found:
        assert_allclose(field(found, "estimate"), [5e4, 2e-3, -1e6], rtol=0.1)
    predicted = pd.read_csv(io.StringIO(run("predict", tmp_path / "m", path).stdout))
    assert np.sqrt(np.mean((predicted["prediction"] - truth) ** 2)) < 0.15 * truth.std()
    if "lower" in predicted:
        assert 0.88 < predicted["y"].between(predicted["lower"], predicted["upper"]).mean() < 1


@pytest.mark.parametrize("model", MODELS["classify"])
def test_every_classifier_takes_svmlight(findings, run, save, rng, tmp_path, model):
    y = rng.choice([-1, 1], 80)
    path = save("".join(f"{c:+} {2 + c}:{rng.uniform(1, 2)} 7:{rng.normal()}\n" for c in y))
    found = findings(
        "classify", path, "--target", "label", "--model", model, "--out", tmp_path / "m"
    )
    assert (found["classes"], found["accuracy"]) == (["-1", "1"], 1)
    predicted = pd.read_csv(io.StringIO(run("predict", tmp_path / "m", path).stdout))
    assert predicted["prediction"].tolist() == y.tolist()


def test_reduce_finds_the_rank_and_keeps_rows_with_gaps(findings, save, rng):
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 8)) + rng.normal(0, 0.1, size=(200, 8))
    X[rng.random(X.shape) < 0.1] = np.nan
    found = findings("reduce", save(pd.DataFrame(X).add_prefix("x")))
    assert (found["n_components"], found["rows_used"]) == (2, 200)
    assert "2 components" in found["chosen_by"]
