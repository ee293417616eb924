"""The `gramian` command. It uses only the library's public names.

`app` declares the commands, `models` lists what `--model` may name, `jobs` fits, and `printing`
prints. The last two do not load for `--help`.
"""

import gc
import io
import sys

from gramian.cli import startup
from gramian.cli.app import app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal may lack users' letters
    if sys.argv[1:2] != ["learn"]:  # which runs for hours
        startup.hurry()
    try:
        app(prog_name="gramian")
    finally:
        gc.freeze()  # or Python would look through every object once more on its way out
