"""Checks on the files to be written, made before any work so that none is lost."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def check_outputs(inputs: Sequence[Path], outputs: Sequence[Path | None]) -> None:
    """Refuse an output that has no folder, or is an input or another output by any name."""
    named = [path for path in outputs if path]
    for place, path in enumerate(named):
        if str(path) == "-":
            raise ValueError("This output needs a file's name, not -.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise ValueError(f"Cannot write {str(path)!r}: {cause}.")
        if any(_is_same(path, other) for other in inputs):
            raise ValueError(f"Cannot write {str(path)!r}: it is an input. Choose another name.")
        if any(other.is_dir() and other.resolve() in path.resolve().parents for other in inputs):
            raise ValueError(
                f"Cannot write {str(path)!r}: it is in the input. Choose another folder."
            )
        if any(_is_same(path, other) for other in named[:place]):
            raise ValueError(f"Two outputs are both {str(path)!r}. Choose another name for one.")


def _is_same(path: Path, other: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(0) if str(other) == "-" else other.stat())
    return path.resolve() == other.resolve()
