import subprocess
import sys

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
