"""Every example in the README and the manual runs."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import gramian
from gramian.cli.app import app

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^gramian (?!learn)(.*)", re.MULTILINE)  # the book has its own tests
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def commands(text):
    blocks = re.findall(r"^```sh\n(.*?)^```", text.replace("\\\n", ""), re.MULTILINE | re.DOTALL)
    return COMMAND.findall("".join(blocks))


def pages_with(find):
    found = [page for page in PAGES if find(page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", found, ids=lambda p: p.relative_to(ROOT).as_posix())


@pages_with(EXAMPLE.search)
def test_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, page.name, "exec"), namespace)


@pages_with(commands)
def test_commands_run(page, tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    trips = pl.DataFrame(rng.random((50, 2)), ["miles", "fare"])
    trips.write_parquet("trips/part-1.parquet", mkdir=True)
    for command in commands(page.read_text("utf-8")):
        result = CliRunner().invoke(app, shlex.split(command, comments=True))
        assert result.exit_code == 0, f"{command}: {result.output}"


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_scripts_run(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    listed = re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text("utf-8"))
    assert set(gramian.__all__) <= set(listed)
