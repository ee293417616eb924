"""What the command prints, and how it ends."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock, call

import pytest

from gramian.cli.models import MODELS
from gramian.cli.startup import defer

GOOD = "size,town,price\n1,a,2\n2,b,1\n3,a,5\n4,b,4\n5,a,9\n"


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "gramian", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert all(name in done.stdout for name in MODELS)
    assert "typer" in loaded
    assert not loaded & {"sklearn", "numba", "numpy", "polars"}


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (GOOD, "regress --target prise", "Did you mean 'price'?"),
        (GOOD, "regress --target price --ignore twon", "Did you mean 'town'?"),
        (GOOD, "regress --target town", "holds text"),
        (GOOD, "regress --target price --model lines", "Choose from linear, ridge"),
        (GOOD, "regress --target price --alpha 2", "--alpha does not apply"),
        (GOOD, "regress --target price --model ridge --alpha nan", "must be a positive number"),
        (GOOD, "classify --target price", "use gramian regress"),
        (GOOD, "reduce --components 3", "at most 2"),
        (GOOD, "reduce --encoding klingon", "no text encoding"),
        ("a,b\n1,2\n3,5\n", "cluster", "use --model kmeans"),
        (GOOD, "cluster -k 6", "only 5 usable rows"),
        (GOOD.replace(",b,", ",a,"), "classify --target town", "only one class, 'a'"),
        (GOOD.replace("4,b", "inf,b"), "cluster", "Row 5, column 'size': the value is infinite"),
        (GOOD.replace("4,b", "four,b"), "reduce --json", "Row 5, column 'size': 'four'"),
        ("x,y\n1,\n2,\n", "regress --target y", "No usable rows: 2 left out for missing y"),
        ("x,y\n1,3\n2,3\n", "regress --target y", "is constant"),
    ],
)
def test_a_failure_is_one_line_with_its_cause(run, save, content, arguments, cause):
    result = run(*arguments.split(), save(content))
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_file_that_cannot_be_read(run, tmp_path, name):
    result = run("reduce", tmp_path / name)
    assert result.exit_code == 1
    assert result.stderr.startswith("gramian: Cannot read")


def test_a_failed_certificate_exits_with_3(run, penguins, monkeypatch):
    hurried = replace(MODELS["classify"]["svc"], settings={"max_iter": 1})
    monkeypatch.setitem(MODELS["classify"], "svc", hurried)
    result = run("classify", penguins, "--target", "species", "--cost", 1, "--json")
    assert result.exit_code == 3
    assert json.loads(result.stdout)["certificate"]["ok"] is False
    assert "not ok" in result.stderr


def test_summary_accounts_for_rows_and_columns(run, penguins):
    text = run("cluster", penguins).stdout
    assert "Used 342 of 344 rows and 4 columns" in text
    assert "Left out 2 rows (5, 273): missing every column." in text
    assert "Left out species, island, sex: text" in text
    assert "Certificate ok" in text


def test_users_text_stays_text_and_figures_stay_whole(run, save, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    name = "[bold]x[/red] :smile: \x1b[2J\u202e"
    path = save(GOOD.replace("size", name).replace(",b,", ",[/b]\x1b]0;t\x07,"), "[b]t.csv")
    text = run("regress", path, "--target", "price").stdout
    assert r"[bold]x[/red] :smile: \x1b[2J\u202e" in text
    assert r"[/b]\x1b]0;t\x07" in text
    assert "[b]t.csv" in text
    assert not {"\x1b", "\x07", "\u202e", "…"} & set(text)


def test_a_terminal_without_unicode_gets_a_message_not_a_traceback(save):
    command = [sys.executable, "-m", "gramian", "regress", save("größe\n1\n"), "--target", "y"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 1
    assert rb"The columns are 'gr\xf6\xdfe'" in done.stderr


def test_a_name_with_a_comma_can_be_chosen(findings, save):
    path = save(GOOD.replace("size", '"size, m"'))
    found = findings("regress", path, "--target", "PRICE", "--columns", "size, m")
    assert found["columns_used"] == ["size, m"]


def test_learn_serves_or_exports_the_book(run, monkeypatch, tmp_path):
    book = Mock()
    monkeypatch.setitem(sys.modules, "gramian.book", book)
    run("learn", "--port", 9000, "--no-browser")
    run("learn", "--export", tmp_path)
    assert book.mock_calls == [call.serve(port=9000, browser=False), call.export(tmp_path)]


def test_learn_names_the_missing_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gramian.book", None)
    result = run("learn")
    assert (result.exit_code, "pip install 'gramian[book]'" in result.stderr) == (1, True)


def test_a_deferred_package_runs_once_and_only_when_used(tmp_path, monkeypatch, capsys):
    (tmp_path / "heavy").mkdir()
    (tmp_path / "heavy/__init__.py").write_text("print('ran'); from heavy.part import answer")
    (tmp_path / "heavy/part.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    defer("heavy")
    import heavy

    assert capsys.readouterr().out == ""
    from heavy.part import answer

    assert (answer, heavy.answer, capsys.readouterr().out) == (42, 42, "ran\n")


def test_a_real_process_reads_a_pipe_and_writes_one(save, tmp_path):
    def gramian(*arguments):
        command = [sys.executable, "-m", "gramian", *arguments]
        return subprocess.run(
            command, input=GOOD, capture_output=True, text=True, check=True
        ).stdout

    gramian("regress", "-", "--target", "price", "--out", tmp_path / "m")
    assert len(gramian("predict", tmp_path / "m", "-").splitlines()) == len(GOOD.splitlines())
