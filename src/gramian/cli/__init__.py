"""The `gramian` command. It uses only the library's public names.

`app` declares the commands, `models` lists what `--model` may name, `jobs` fits, and `printing`
prints. The last two do not load for `--help`.
"""

import io
import sys

from gramian.cli.app import app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a terminal may lack users' letters
    app(prog_name="gramian")
