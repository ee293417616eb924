"""The book in a process of its own, for tests and benchmarks."""

import re
import subprocess
import sys
from contextlib import contextmanager

# `serve` without its reading ahead, which would compile the whole book.
PROGRAM = """
import socket
from gramian.book import server
server.run(server.Rehearsals(), socket.create_server((server.HOST, 0)), browser=False)
"""


@contextmanager
def running(program=PROGRAM):
    """Yields the address of the contents page."""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
