"""Hold BLAS to one thread while gramian works, and learn how many threads it may use itself."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Limits = list[tuple[Any, int]]


@cache
def _cores() -> int:
    from joblib import cpu_count  # slow to import, and knows of affinity and container quotas

    return cpu_count()


@cache
def _native(**wanted: str) -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, found only once loaded)

    return _native().select(**wanted) if wanted else ThreadpoolController()


def _allowed_threads() -> int:
    """threadpoolctl, joblib workers and OMP_NUM_THREADS all act by limiting the native pools."""
    return min([_cores(), *(pool.num_threads or 1 for pool in _native().lib_controllers)])


def _set(limits: Limits) -> None:
    # threadpoolctl obeys only the first thread to set a limit, until that leaves such a block.
    if limits:
        with _native(user_api="none").limit():
            for pool, threads in limits:
                pool.set_num_threads(threads)


def _hold() -> Limits:
    """Limit to one thread each BLAS that has more, as seen from here. Returns what they had."""
    pools = _native(user_api="blas").lib_controllers
    before = [(pool, threads) for pool in pools if (threads := pool.num_threads or 1) > 1]
    _set([(pool, 1) for pool, _ in before])
    return before


def _is_limited_by_thread(pool: Any) -> bool:
    return pool.internal_api == "mkl" or getattr(pool, "threading_layer", "") == "openmp"


class _Holders:
    """The callers inside `serial_blas`, and the process-wide limits for the last to put back."""

    def __init__(self) -> None:
        self.lock, self.here = threading.Lock(), threading.local()
        self.count, self.threads = 0, 1
        self.before: Limits = []


_holders = _Holders()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, so nobody is left to release BLAS."""
    global _holders
    _set(_holders.before)
    _holders = _Holders()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that the caller may use.

    The OpenBLAS of the wheels has one limit for the process, which is lifted when the last of any
    overlapping callers leaves. MKL and builds on OpenMP have one for each thread.
    """
    holders = _holders
    if getattr(holders.here, "inside", False):
        yield holders.threads
        return
    own: Limits = []
    with holders.lock:
        if not holders.count:
            holders.threads = _allowed_threads()
        for limit in _hold():
            (own if _is_limited_by_thread(limit[0]) else holders.before).append(limit)
        holders.count += 1
    try:
        holders.here.inside = True
        yield holders.threads
    finally:
        holders.here.inside = False
        with holders.lock:
            holders.count -= 1
            if not holders.count:
                own, holders.before = own + holders.before, []
            _set(own)
