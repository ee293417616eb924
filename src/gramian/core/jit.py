"""The one way a loop is compiled."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

Kernel = Callable[..., Any]

# Lets sums vectorise. Unlike `fastmath=True` it keeps NaN and infinity meaningful, but it does
# undo compensated sums, and it spreads to the kernels that a kernel calls.
REORDER = frozenset({"reassoc", "contract", "nsz"})

_IMPORT = re.compile(r"^from (gramian[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """The source of a loaded module, and the dotted names of all that it imports from gramian."""
    source = Path(str(sys.modules[module].__file__)).read_text("utf-8")
    imported = []
    for parent, names in _IMPORT.findall(source):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return source, imported


@cache
def _fingerprint(module: str) -> str:
    """A hash of all the source that a kernel in `module` can reach."""
    reached = [module]
    for name in reached:
        reached += sorted(filter(sys.modules.get, set(_read(name)[1]).difference(reached)))
    return hashlib.sha256("".join(_read(name)[0] for name in reached).encode()).hexdigest()[:12]


def kernel(fastmath: frozenset[str] = frozenset(), **options: Any) -> Callable[[Kernel], Kernel]:
    """Compile on first call, cache on disk, release the GIL, and divide as NumPy does."""

    def compile_lazily(function: Kernel) -> Kernel:
        compiled = njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=set(fastmath) or False,
            no_cfunc_wrapper=True,
            **options,
        )
        # Numba watches only the kernel's own file, so after an upgrade it would run old copies of
        # the helpers and constants from other files. It names its cache after the function.
        name = function.__qualname__
        with suppress(OSError, RuntimeError):  # no source or no writable folder: cache nothing
            function.__qualname__ = f"{name}_{_fingerprint(function.__module__)}"
            compiled.enable_caching()
        function.__qualname__ = name
        return compiled

    return compile_lazily
