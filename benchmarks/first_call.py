"""Time a family's first call ever, and check that later processes compile nothing."""

import os
import subprocess
import sys
import tempfile

LIMIT_SECONDS = 10

PROGRAM = """
import time
from numba.core import event
{imports}
with event.install_recorder("numba:compile") as compilations:
    start = time.perf_counter()
    exec({work!r})
    print(time.perf_counter() - start, len(compilations.buffer) // 2)
"""


def run_first_call(suite):
    """Print the times with an empty cache and a filled one, and return the targets missed."""
    imports, work = suite.first_call
    command = [sys.executable, "-c", PROGRAM.format(imports=imports, work=work)]
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        (first, _), (later, compiled) = (
            map(float, subprocess.check_output(command, env=env).split()) for _ in range(2)
        )
    print(f"\nFirst call ever: {first:.1f} s.", end=" ")
    print(f"In a later process: {later:.2f} s, with {compiled:.0f} functions compiled.")
    checks = {
        f"first call over {LIMIT_SECONDS} s": first > LIMIT_SECONDS,
        "a later process compiles": compiled > 0,
    }
    return [f"{suite.name}: {fault}" for fault, failed in checks.items() if failed]
