"""Where a job's rows are: in memory, read in pieces, or on a cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gramian
from gramian import tables
from gramian.cli.request import Request
from gramian.cli.startup import wake_numba
from gramian.core.memory import fits_in_memory
from gramian.tables import Dataset, Table
from gramian.tables.errors import MAX_MATRIX_CELLS

BYTES_A_CELL = 48  # of a table in memory: the cells, the matrix, and the copies that fits make
CONNECT_SECONDS = 10


def load(request: Request, table: Table, **choices: Any) -> Dataset:
    """`table`, prepared as `request` and the job's own `choices` say."""

    def names(given: Sequence[str] | None) -> list[str]:
        """Names are separated by commas, unless the whole is a column's name."""
        split = ([each] if each in table.names else each.split(",") for each in given or ())
        return [name for parts in split for name in parts if name.strip()]

    choices |= {
        "target": request.target,
        "weights": request.weights,
        "columns": names(request.columns),
        "ignore": names(request.ignore),
        "categorical": names(request.categorical),
        "baselines": request.chosen.baselines,
        "keep_gaps": request.chosen.takes_gaps,
    }
    if (table.is_large or request.scheduler) and (data := _in_pieces(request, table, choices)):
        return data
    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(tables.prepare, table, **choices)
        getattr(gramian, request.chosen.estimator)  # its import takes as long as a large file
        if not reading.done():
            wake_numba()
        return reading.result()


def load_without_target(request: Request, table: Table) -> Dataset:
    """The table for a job that predicts nothing, to which a target is only a column to skip."""
    screen = tables.why_not_continuous if request.chosen.continuous else tables.why_not_numeric
    ignore = [*(request.ignore or ()), *([request.target] if request.target else ())]
    return load(replace(request, target=None, ignore=ignore), table, screen=screen)


def _in_pieces(request: Request, table: Table, choices: dict[str, Any]) -> Dataset | None:
    """None if the model needs the rows in memory, and they can be."""
    chosen, cells = request.chosen, table.n_cells
    has_room = cells <= MAX_MATRIX_CELLS and fits_in_memory(BYTES_A_CELL * cells)
    has_room = has_room and not request.scheduler
    if chosen.streamed:
        if has_room:
            return None
        cause = "it cannot run on a cluster" if request.scheduler else "this table is too large"
        raise ValueError(
            f"The model {request.model!r} needs all rows in memory, and {cause}. "
            f"Use --model {chosen.streamed}, which reads them in pieces."
        )
    data = tables.prepare_large(table, **choices)
    if data.n_incomplete and not chosen.streams_gaps:
        if has_room:
            return None
        data = tables.prepare_large(table, **choices | {"keep_gaps": False})
    if request.scheduler:
        from gramian.estimator.cluster import scattered

        return replace(data, deliver=scattered)
    return data


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Make the Dask scheduler at `address` the active one. Without an address, do nothing."""
    if address is None:
        yield
        return
    if not address.strip():  # Dask would take it for no address, and look for one of its own.
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise ValueError("--scheduler needs Dask: pip install 'gramian[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address!r} ({error}).") from None
    with client:
        if not client.nthreads():
            raise ValueError(f"The Dask scheduler at {address!r} has no workers.")
        try:
            yield
        except (CancelledError, KilledWorker) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"The cluster lost some of the rows. Try again. ({cause})") from None
