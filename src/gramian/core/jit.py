"""The one way a loop is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

Kernel = Callable[..., Any]

# Lets sums vectorise. Unlike `fastmath=True` it keeps NaN and infinity meaningful, but it does
# undo compensated sums, and it spreads to the kernels that a kernel calls.
REORDER = frozenset({"reassoc", "contract", "nsz"})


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
        with suppress(RuntimeError):  # no writable folder: compile in each process instead
            compiled.enable_caching()
        return compiled

    return compile_lazily
