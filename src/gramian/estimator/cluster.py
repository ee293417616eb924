"""Dask collections as `Parts`, and predictions on them, on whichever scheduler is active."""

import copy
import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from gramian.core.blas import serial_blas
from gramian.core.parts import Merge, Part, Summary

FAN_IN = 8

Check = Callable[[int, Any, Any, Any], Part | None]


def _is_array(collection: Any) -> bool:
    return isinstance(collection, da.Array)


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, not {X.ndim} dimension(s).")
    if _is_array(X) and np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns: call X.compute_chunk_sizes().")
    return X.rechunk({1: -1}) if _is_array(X) and X.numblocks[1] > 1 else X


def _blocks(collection: Any) -> list[Any]:
    # Optimised apart, an X and a y cut from one table would each read and shuffle it in their own
    # way, and their rows would no longer match.
    blocks = collection.to_delayed(optimize_graph=False)
    return list(blocks.ravel() if _is_array(collection) else blocks)


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """The blocks of `values` that go with the blocks of X."""
    if values is None or np.isscalar(values):
        return [values] * X.npartitions
    sizes_known = _is_array(X) and not np.isnan(X.shape[0])
    if sizes_known and not dask.is_dask_collection(values):
        values = da.from_array(np.asarray(values))
    if sizes_known and _is_array(values) and not np.isnan(values.shape[0]):
        if len(values) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {name} has {len(values)}.")
        values = values.rechunk((X.chunks[0], *values.shape[1:]))
    if not dask.is_dask_collection(values) or values.npartitions != X.npartitions:
        raise ValueError(f"{name} must be a Dask collection that is partitioned as X is.")
    return _blocks(values)


def one_row(X: Any) -> Any:
    """A row of ones with the columns of X, which shows their number and names."""
    X = _whole_rows(X)
    row = np.ones((1, X.shape[1] if _is_array(X) else len(X.columns)))
    if _is_array(X):
        return row.astype(X.dtype)
    import pandas as pd

    return pd.DataFrame(row, columns=X.columns)


def _require_same_order(X: Any, *beside: Any) -> None:
    for values in beside:
        indexed = hasattr(X, "iloc") and hasattr(values, "iloc")
        if indexed and not X.index.equals(values.index) and X.index.isin(values.index).all():
            raise ValueError(
                "By their index, y or sample_weight has the rows of X in another order. Cut them "
                "all from one data frame, after any shuffle or persist."
            )


def _summarise_block(
    check: Check, summarise: Callable[[Part], Any], position: int, *block: Any
) -> list[Any]:
    with serial_blas():
        if (part := check(position, *block)) is None:
            return []
        _require_same_order(*block)
        return [summarise(part)]


def _merge_all(merge: Merge[Any], *found: list[Any]) -> list[Any]:
    summaries = [summary for one_or_none in found for summary in one_or_none]
    with serial_blas():
        return [reduce(merge, summaries)] if summaries else []


class Partitions:
    """Each pass is a tree of tasks: rows stay where they are, and only summaries travel."""

    def __init__(self, X: Any, y: Any, weights: Any, check: Check, n_columns: int) -> None:
        X = _whole_rows(X)
        columns = _blocks(X), _beside(X, y, "y"), _beside(X, weights, "sample_weight")
        self.blocks, self.check, self.n_columns = list(zip(*columns, strict=True)), check, n_columns

    def summarise(
        self, summarise: Callable[[Part], Summary], merge: Merge[Summary] = operator.add
    ) -> Summary:
        # As a task of its own, the function and all that it holds go to each worker once.
        work = dask.delayed([partial(_summarise_block, self.check, summarise)], traverse=False)[0]
        level = [
            dask.delayed(operator.call)(work, i, *block) for i, block in enumerate(self.blocks)
        ]
        while len(level) > 1:
            groups = (level[i : i + FAN_IN] for i in range(0, len(level), FAN_IN))
            level = [dask.delayed(partial(_merge_all, merge))(*group) for group in groups]
        if not (found := level[0].compute()):
            raise ValueError("X has no rows.")
        return found[0]

    def __reduce__(self) -> Any:
        raise TypeError("A summary's function must not hold the partitions that it runs on.")


def scattered(batches: Iterable[tuple[Any, Any, Any]]) -> tuple[Any, Any, Any]:
    """The X, y and weights of `batches`, sent to the active client's workers a batch at a time."""
    from distributed import get_client

    client, blocks = get_client(), list[list[Any]]()
    for place, batch in enumerate(batches):
        workers = sorted(client.nthreads())
        # The arrays of a batch stay together, and batches go to the workers in turn.
        where = [workers[place % len(workers)]] if workers else None
        blocks.append([])
        for array in batch:
            if array is not None:
                future = client.scatter(array, workers=where, hash=False)
                array = da.from_delayed(dask.delayed(future), array.shape, array.dtype)
            blocks[-1].append(array)
    X, y, weights = (
        None if column[0] is None else da.concatenate(column)
        for column in zip(*blocks, strict=True)
    )
    return X, y, weights


def _on_block(block: Any, method: Callable[..., Any], like: Any) -> Any:
    found = method(block) if block.shape[0] else like[:0]
    if not hasattr(block, "iloc"):
        return np.asarray(found)
    import pandas as pd

    values = np.asarray(found)
    if values.ndim == 1:
        return pd.Series(values, block.index)
    return pd.DataFrame(values, block.index, getattr(like, "columns", None))


def lazily(method: Callable[..., Any], model: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
    """`method(model, X)` as a Dask array or, for a data frame, a series or frame on its index."""
    model, row, X = copy.deepcopy(model), one_row(X), _whole_rows(X)

    def bound(rows: Any) -> Any:
        return method(model, rows, *args, **kwargs)

    like = bound(row)
    if isinstance(like, tuple):
        raise TypeError("On a Dask collection, ask for one result at a time.")
    work = dask.delayed([partial(_on_block, method=bound, like=like)], traverse=False)[0]
    meta = _on_block(row, bound, like)[:0]
    if not _is_array(X):
        return X.map_partitions(_apply, work, meta=meta)
    chunks = (X.chunks[0], *((size,) for size in meta.shape[1:]))
    axes = {"drop_axis": 1} if meta.ndim == 1 else {}
    return X.map_blocks(_apply, work, meta=meta, dtype=meta.dtype, chunks=chunks, **axes)


def _apply(block: Any, work: Callable[[Any], Any]) -> Any:
    return work(block)
