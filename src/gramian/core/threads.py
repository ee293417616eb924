"""One pool of Python threads for `nogil` kernels, with BLAS held to one thread inside.

BLAS rounds differently on different thread counts, and its idle threads spin. So all parallel work
is split here, by the shape of the data alone, and the answer is the same on any number of threads.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from gramian.core import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _cores() -> int:
    from joblib import cpu_count  # slow to import, and knows of affinity and container quotas

    return cpu_count()


@cache
def _native_pools() -> list[Any]:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, found only once loaded)

    return ThreadpoolController().lib_controllers


def _allowed_threads() -> int:
    """threadpoolctl, joblib workers and OMP_NUM_THREADS all act by limiting the native pools."""
    return min([_cores(), *(pool.num_threads or 1 for pool in _native_pools())])


class _Shared:
    """The state that all callers in one process share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.executor = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="gramian")
        self.holders = 0
        self.threads = 1
        self.blas_threads: list[tuple[Any, int]] = []

    def hold_blas(self) -> None:
        self.threads = _allowed_threads()
        self.blas_threads = [(p, p.num_threads) for p in _native_pools() if p.user_api == "blas"]
        for pool, _ in self.blas_threads:
            pool.set_num_threads(1)

    def release_blas(self) -> None:
        while self.blas_threads:
            pool, threads = self.blas_threads.pop()
            pool.set_num_threads(threads)


_shared = _Shared()


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and nobody left to release BLAS."""
    global _shared
    _shared.release_blas()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def serial_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that the caller may use.

    The limit is process-wide, so it is lifted when the last of any overlapping callers leaves.
    """
    shared = _shared
    with shared.lock:
        if not shared.holders:
            shared.hold_blas()
        shared.holders += 1
    try:
        yield shared.threads
    finally:
        with shared.lock:
            shared.holders -= 1
            if not shared.holders:
                shared.release_blas()


def fold(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """Run `work` on each item in parallel, and merge the results in the order of the items.

    The caller's thread takes items too. So calls may nest, and Ctrl-C or an error stops the work
    as soon as the items in hand are finished.
    """
    if len(items) == 1:
        return work(items[0])
    tickets, lock, stopped = count(), threading.Lock(), threading.Event()
    waiting: dict[int, Result] = {}
    total: Any = None
    merged = 0

    def take_items() -> None:
        nonlocal total, merged
        try:
            while not stopped.is_set() and (index := next(tickets)) < len(items):
                waiting[index] = work(items[index])
                with lock:
                    while merged in waiting:
                        total = merge(total, waiting.pop(merged)) if merged else waiting.pop(0)
                        merged += 1
                progress.report(fraction=merged / len(items))
        finally:
            stopped.set()

    with serial_blas() as threads:
        others = [_shared.executor.submit(take_items) for _ in range(min(threads, len(items)) - 1)]
        try:
            take_items()
        finally:
            started = [future for future in others if not future.cancel()]
        for future in started:
            future.result()
    return total


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[work(item) for item in items], in parallel."""
    return fold(lambda item: [work(item)], items, list.__iadd__) if len(items) else []


def interruptible(work: Callable[[], Result], flops: float = math.inf) -> Result:
    """Run one long call that releases the GIL, such as NumPy's SVD, so that Ctrl-C is heard.

    The call itself cannot be stopped: it is abandoned to finish on a daemon thread. One of few
    `flops` is simply made.
    """
    if flops < 2e9:
        return work()
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], timeout=progress.REFRESH_SECONDS).done:
        progress.report()
    return future.result()
