import io
import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from gramian.core import progress
from gramian.core.blas import serial_blas
from gramian.core.blocks import row_blocks, summarise_rows
from gramian.core.threads import fold, interruptible, parallel_map


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def allowed_threads():
    with serial_blas() as threads:
        return threads


def total_of_squares():
    return sum(parallel_map(lambda k: k * k, range(10)))


@pytest.mark.parametrize("n_rows", [1, 63, 1000, 1_000_003])
@pytest.mark.parametrize("cost", [0.1, 30, 1e6])
def test_blocks_cover_the_rows_once(n_rows, cost):
    blocks = row_blocks(n_rows, cost)
    assert (blocks[0].start, blocks[-1].stop) == (0, n_rows)
    assert all(a.start < a.stop == b.start for a, b in pairwise(blocks))


def test_summaries_merge_in_row_order_on_any_thread_count(rng):
    values = rng.normal(size=100_000) * 10.0 ** rng.integers(-9, 9, 100_000)
    want = sum(values[rows].sum() for rows in row_blocks(len(values), 1e3))
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert summarise_rows(lambda rows: values[rows].sum(), len(values), 1e3) == want


def test_limits_are_respected_and_restored():
    before = (allowed_threads(), blas_threads())
    with threadpool_limits(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {
            threading.get_ident()
        }
    with serial_blas():
        assert set(blas_threads()) == {1}
    assert (allowed_threads(), blas_threads()) == before


def test_any_thread_holds_blas_and_the_last_to_leave_releases_it():
    before, (first, second) = blas_threads(), (serial_blas(), serial_blas())
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        during = other.submit(blas_threads).result()
        other.submit(second.__exit__, None, None, None).result()
        assert set(during) == {1}
        assert blas_threads() == other.submit(blas_threads).result() == before
        with serial_blas():
            assert set(blas_threads()) == {1}
            assert {
                n for found in parallel_map(lambda _: blas_threads(), range(8)) for n in found
            } == {1}


def test_joblib_workers_share_the_cores():
    found = Parallel(n_jobs=2)(delayed(allowed_threads)() for _ in range(2))
    assert max(found) <= max(1, multiprocessing.cpu_count() // 2)


def test_calls_may_nest():
    assert parallel_map(lambda _: total_of_squares(), range(8)) == [285] * 8


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_error_stops_the_remaining_work(error):
    started, never = [], threading.Event()

    def work(item):
        started.append(item)
        if item == 3:
            raise error
        never.wait(0.001)

    with pytest.raises(error):
        fold(work, range(10_000), lambda a, b: None)
    assert len(started) < 5000


def test_a_long_call_passes_on_its_result_and_its_error():
    assert interruptible(lambda: 7) == 7
    with pytest.raises(np.linalg.LinAlgError):
        interruptible(lambda: np.linalg.inv(np.zeros((2, 2))))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_has_threads_of_its_own():
    assert total_of_squares() == 285
    with (
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        assert pool.apply_async(total_of_squares).get(timeout=60) == 285


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_erases_itself(monkeypatch, terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: terminal, raising=False)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with progress.showing("Fit"):
        progress.report("step 3")
    shown = stream.getvalue()
    assert ("Fit: step 3" in shown and shown.endswith(" \r")) if terminal else not shown
