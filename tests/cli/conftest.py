import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gramian.cli.app import app


@pytest.fixture
def penguins():
    return Path(__file__).parents[2] / "examples/penguins.csv"


@pytest.fixture
def run():
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture
def findings(run):
    """The object that a successful command prints with --json, which must be strict JSON."""

    def findings(*arguments):
        result = run(*arguments, "--json")
        assert (result.exit_code, result.stderr) == (0, "")
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return findings


@pytest.fixture
def save(tmp_path):
    """Write text, or a pandas frame, as a CSV file."""

    def save(content, name="table.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save
