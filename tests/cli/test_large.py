"""A table read in pieces gives what it gives in memory."""

import gzip
import os
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gramian.cli.jobs import loading
from gramian.tables import dataset, text
from gramian.tables import table as tables

N = 900


@pytest.fixture
def frame(rng):
    group = np.sort(rng.integers(3, size=N))
    X = rng.normal(size=(N, 3)) + 6 * np.eye(3)[group]
    found = pd.DataFrame(X * [1, 100, 0.01] + [0, 1e4, 0], columns=["a", "b", "c"])
    found["town"] = np.array(["Oslo", "Zürich", "Bern"])[group]
    found["y"] = X @ [1, 2, 0] + rng.normal(size=N)
    found["kind"] = np.where(found["y"] + 4 * rng.normal(size=N) > 6, "high", "low")
    found["w"] = rng.integers(4, size=N)
    found.loc[::37, "y"] = found.loc[5::200, "town"] = np.nan
    return found


@pytest.fixture
def in_pieces(monkeypatch):
    """Call it, and from then on every file counts as large."""
    monkeypatch.setattr(dataset, "SAMPLE_ROWS", 300)

    def in_pieces():
        monkeypatch.setattr(tables, "LARGE_CELLS", 0)
        monkeypatch.setattr(tables, "PIECE_CELLS", 1500)

    return in_pieces


def leaves(found, path=""):
    if not isinstance(found, dict | list):
        return {path: found}
    items = found.items() if isinstance(found, dict) else enumerate(found)
    return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}


def assert_same(found, want, rel=1e-7):
    assert (found.pop("streamed"), want.pop("streamed")) == (True, False)
    assert found.pop("certificate")["ok"] == want.pop("certificate")["ok"]
    close = {
        k: pytest.approx(v, rel, 1e-9) if type(v) is float else v for k, v in leaves(want).items()
    }
    assert leaves(found) == close


@pytest.mark.parametrize(
    ("job", "rel"),
    [
        *(
            (f"regress --target y --model {model}", 1e-7)
            for model in ("linear", "ridge", "lasso", "elastic-net", "bayes")
        ),
        ("classify --target kind --model logistic", 1e-4),
        ("classify --target town --ignore y --model linear-svm", 1e-3),
        ("reduce --ignore y", 1e-7),
        ("cluster", 1e-6),
        ("cluster --model kmeans", 1e-7),
    ],
)
def test_every_model_that_streams_gives_the_same_answers(
    findings, save, frame, in_pieces, job, rel
):
    arguments = (*job.split(), save(frame), "--weights", "w")
    want = findings(*arguments)
    in_pieces()
    assert_same(findings(*arguments), want, rel)
    assert "sample of 300 rows" in want.get("chosen_by", "sample of 300 rows")


def test_a_folder_and_a_zipped_utf16_file(findings, run, save, frame, in_pieces, tmp_path):
    frame["town"] = frame["town"].ffill()
    want = findings("regress", save(frame), "--target", "y")
    for number, (town, part) in enumerate(frame.groupby("town", sort=False), start=9):
        (folder := tmp_path / f"all/{number}/town={town}").mkdir(parents=True)
        part.drop(columns="town").to_parquet(folder / "part.parquet", index=False)
    (tmp_path / "all/_SUCCESS").touch()
    (tmp_path / "z").write_bytes(gzip.compress(frame.to_csv(index=False).encode("utf-16")))
    in_pieces()
    for name in ("all", "z"):
        found = findings("regress", tmp_path / name, "--target", "y")
        assert leaves(found["coefficients"]) == pytest.approx(leaves(want["coefficients"]))
        assert (found["streamed"], found["counts_left_out"]) == (True, {"missing y": 25})
    assert "as UTF-16 text" in run("reduce", tmp_path / "z").stdout
    assert "in the input" in run("reduce", tmp_path / "all", "--out", folder / "m").stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_predictions_are_the_same(run, save, frame, in_pieces, tmp_path, suffix):
    model, first, second = (tmp_path / f"{name}.{suffix}" for name in "m12")
    run("regress", save(frame), "--target", "y", "--out", model)
    frame.loc[[3, 800], "town"] = "Rome", "Riga"
    want = run("predict", model, save(frame), "--out", first)
    in_pieces()
    found = run("predict", model, save(frame), "--out", second)
    assert sorted(found.stderr.splitlines()) == sorted(want.stderr.splitlines())
    assert "No answer for 7 of 900 rows" in found.stderr
    read = getattr(pl, f"read_{suffix}")
    assert_frame_equal(read(second), read(first))


def test_a_model_that_cannot_stream(run, findings, save, frame, in_pieces, monkeypatch):
    in_pieces()
    path = save(frame)
    assert "so this is logistic" in run("classify", path, "--target", "kind").stdout
    assert not findings("regress", path, "--target", "y", "--model", "student")["streamed"]
    assert findings("reduce", path, "--components", 1)["rows_dropped"] == 0
    monkeypatch.setattr(loading, "fits_in_memory", lambda _: False)
    refused = run("classify", path, "--target", "kind", "--model", "svc")
    assert refused.exit_code == 1
    assert "Use --model logistic" in refused.stderr
    assert findings("reduce", path, "--components", 1)["counts_left_out"] == {"missing y": 25}


def test_text_is_read_twice_and_no_file_is_left(run, save, frame, in_pieces, monkeypatch, tmp_path):
    in_pieces()
    readings, pieces = [], text.TextTable.pieces
    monkeypatch.setattr(text.TextTable, "pieces", lambda *a: readings.append(1) or pieces(*a))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    done = run("classify", save(frame), "--target", "kind", "--report", tmp_path / "r.html")
    assert (done.exit_code, len(readings)) == (0, 2)
    assert sorted(os.listdir(tmp_path)) == ["r.html", "table.csv"]
