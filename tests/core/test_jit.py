import os
import subprocess
import sys

HELPER = """
from gramian.core.jit import kernel
from gramian.constants import FACTOR

@kernel()
def scaled(x):
    return FACTOR * x
"""
CALLER = """
from gramian import helper
from gramian.core.jit import kernel

@kernel()
def shifted(x):
    return helper.scaled(x) + 1
"""
PROGRAM = """
import gramian
gramian.__path__.append(".")
from gramian.caller import shifted
print(shifted(10), sum(shifted.stats.cache_hits.values()))
"""


def test_a_cached_kernel_is_reused_until_a_file_that_it_reaches_changes(tmp_path):
    def answer_and_hits(factor):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    (tmp_path / "helper.py").write_text(HELPER)
    (tmp_path / "caller.py").write_text(CALLER)
    assert answer_and_hits(2) == ["21", "0"]
    assert answer_and_hits(2) == ["21", "1"]
    assert answer_and_hits(3) == ["31", "0"]
