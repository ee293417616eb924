import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gramian


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("import gramian", ["numba", "sklearn", "numpy"]),
        (
            "from gramian.cli import main\ntry: main()\nexcept SystemExit: pass",
            ["numba", "sklearn"],
        ),
        (
            "from gramian import autodiff, hilbert, kernels, linalg, optimize, probability",
            ["sklearn"],
        ),
    ],
    ids=["package", "help", "toolkits"],
)
def test_imports_load_no_more_than_they_need(program, unwanted):
    check = f"{program}\nimport sys\nassert not sys.modules.keys() & {unwanted}"
    subprocess.run([sys.executable, "-c", check, "--help"], check=True, capture_output=True)


@pytest.mark.parametrize("name", gramian.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(gramian, name).__doc__


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Forest'"):
        _ = gramian.Forest


def test_an_installation_with_nowhere_to_cache_still_runs(tmp_path):
    # A file in a folder's place stops even root, whom permissions would not.
    package, ignored = tmp_path / "gramian", shutil.ignore_patterns("__pycache__", "book")
    shutil.copytree(Path(gramian.__file__).parent, package, ignore=ignored)
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    files = set(tmp_path.rglob("*"))
    settings = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    settings |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    program = f"""
import gramian
assert gramian.__file__.startswith({str(package)!r})
assert abs(gramian.LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_[0] - 2) < 1e-14
"""
    command = [sys.executable, "-W", "error", "-c", program]
    subprocess.run(command, cwd=tmp_path, env=settings, check=True)
    assert set(tmp_path.rglob("*")) == files
