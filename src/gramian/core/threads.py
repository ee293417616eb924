"""One pool of Python threads for `nogil` kernels, with BLAS held to one thread inside.

BLAS rounds differently on different thread counts, and its idle threads spin. So all parallel work
is split here, by the shape of the data alone, and the answer is the same on any number of threads.
"""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import count
from typing import Any, TypeVar

from gramian.core import progress
from gramian.core.blas import serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="gramian")


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_executor.cache_clear)


def _serially(work: Callable[[], Result]) -> Result:
    with serial_blas():
        return work()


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
        n_others = min(threads, len(items)) - 1
        others = [_executor().submit(_serially, take_items) for _ in range(n_others)]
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
            future.set_result(_serially(work))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], timeout=progress.REFRESH_SECONDS).done:
        progress.report()
    return future.result()
