"""From --out to gramian predict."""

import csv
import io
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gramian

GOOD = "size,town,price\n1,a,2\n2,b,1\n3,a,5\n4,b,4\n5,a,9\n"


@pytest.fixture
def model(run, save, tmp_path):
    assert run("regress", save(GOOD), "--target", "price", "--out", tmp_path / "m").exit_code == 0
    return tmp_path / "m"


def frame_of(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_predictions_and_intervals_match_statsmodels_in_any_column_order(run, save, model):
    new = pd.DataFrame({"town": ["b", "a"], "size": [2.5, 10]})
    found = frame_of(run("predict", model, save("TOWN;extra;Size\nB;007;2,5\na;x;10\n", "new")))
    peer = smf.ols("price ~ size + town", pd.read_csv(io.StringIO(GOOD))).fit().get_prediction(new)
    expected = peer.summary_frame()[["mean", "obs_ci_lower", "obs_ci_upper"]]
    assert_allclose(found[["prediction", "lower", "upper"]], expected)
    assert found["extra"].tolist() == ["007", "x"]


def test_every_row_keeps_its_place_and_says_what_it_lacks(run, save, model):
    path = save("size,town\n1,a\n,b\n\n2,Rome\n,\ninf,a\n3,b\nTotal,\n", "new")
    result = run("predict", model, path)
    found = frame_of(result)
    assert found["prediction"].notna().tolist() == [True, *[False] * 4, True, False]
    assert found["note"].fillna("").tolist() == [
        *("", "missing size", "unseen town ('Rome')", "missing size; missing town"),
        *("infinite size", "", "a total"),
    ]
    assert "missing size in 2 rows (3, 6)" in result.stderr
    assert "No answer for 5 of 7 rows" in result.stderr


@pytest.mark.parametrize(("content", "count"), [("size,town\n", 0), ("size,town\n1,Rome\n", 1)])
def test_no_usable_row_still_gives_the_columns(run, save, model, content, count):
    found = frame_of(run("predict", model, save(content, "new")))
    assert (len(found), found["prediction"].count()) == (count, 0)


def test_formulas_stay_text_in_csv_and_untouched_in_parquet(run, save, model, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1", "-2.5", "plain"]
    path = save("size,town,=head\n" + "".join(f"-1,a,{cell}\n" for cell in cells), "new")
    head, *rows = csv.reader(io.StringIO(run("predict", model, path).stdout))
    assert head[2] == "'=head"
    assert [row[2] for row in rows] == [*(f"'{cell}" for cell in cells[:5]), "-2.5", "plain"]
    assert run("predict", model, path, "--out", tmp_path / "p.parquet").exit_code == 0
    written = pl.read_parquet(tmp_path / "p.parquet")
    assert (written["=head"].to_list(), written["size"].sum()) == (cells, -7)


def test_a_column_called_prediction_is_kept(run, save, model):
    found = frame_of(run("predict", model, save("size,town,prediction\n1,a,77\n", "new")))
    assert found["prediction"][0] == 77 != found["(prediction)"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("size\n1\n", "no column 'town'"),
        ("size,town\n1%,a\n", "percent signs"),
        ("size,town\n1,a\ntwo,b\n", "Row 3, column 'size'"),
    ],
)
def test_a_bad_table_names_its_cause(run, save, model, content, cause):
    result = run("predict", model, save(content, "new"))
    assert (result.exit_code, result.stdout, cause in result.stderr) == (1, "", True)


def test_no_output_overwrites_an_input(run, save, model, tmp_path):
    table, saved = save(GOOD), model.read_bytes()
    os.link(table, tmp_path / "alias")
    for arguments in (
        ("reduce", table, "--out", table),
        ("reduce", table, "--report", tmp_path / "alias"),
        ("reduce", table, "--out", tmp_path / "x", "--report", tmp_path / "x"),
        ("reduce", table, "--out", tmp_path / "absent/x"),
        ("predict", model, table, "--out", model),
        ("predict", table, model),
    ):
        result = run(*arguments)
        assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert (table.read_text("utf-8"), model.read_bytes()) == (GOOD, saved)


def test_classes_scores_and_responsibilities(run, findings, penguins, tmp_path):
    def predicted(*arguments):
        found = findings(*arguments, penguins, "--out", tmp_path / "m")
        return found, frame_of(run("predict", tmp_path / "m", penguins))

    _, found = predicted("classify", "--target", "species", "--model", "logistic")
    chances = found.filter(like="probability ").dropna()
    assert (found["prediction"] == found["species"]).sum() > 325
    assert (chances.idxmax(axis=1) == "probability " + found["prediction"].dropna()).all()

    summary, found = predicted("cluster", "-k", 3)
    assert_allclose(found.filter(like="responsibility").dropna().sum(axis=1), 1)
    sizes = {each["cluster"]: each["rows"] for each in summary["clusters"]}
    assert found["cluster"].value_counts().to_dict() == sizes

    summary, found = predicted("reduce", "--components", 2, "--ignore", "year")
    assert_allclose(found[["PC1", "PC2"]].var(ddof=0) / 4, summary["explained_variance_ratio"])


def test_a_model_fitted_to_a_frame_in_python_can_be_applied(run, save, rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(9, 2)), columns=["a", "b"])
    model = gramian.Ridge().fit(frame, np.arange(9))
    gramian.save(model, tmp_path / "m")
    found = frame_of(run("predict", tmp_path / "m", save(frame[["b", "a"]])))
    assert_allclose(found["prediction"], model.predict(frame))


def test_a_fit_to_too_few_rows_still_reports_and_predicts(run, save, rng, tmp_path):
    path = save(pd.DataFrame(rng.normal(size=(4, 7))).add_prefix("x"))
    outputs = ("--out", tmp_path / "m", "--report", tmp_path / "r.html")
    assert run("regress", path, "--target", "x0", *outputs).exit_code == 0
    found = frame_of(run("predict", tmp_path / "m", path))
    assert_allclose(found["prediction"], found["x0"])
