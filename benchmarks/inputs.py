"""Real tables and peers, where this machine has them."""

import logging
import os
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import UnavailableError


def data_folder():
    if "GRAMIAN_DATA" not in os.environ:
        raise UnavailableError("GRAMIAN_DATA is not set")
    return Path(os.environ["GRAMIAN_DATA"])


def table(name, *, standardise=False):
    """The number columns of a table as float64, and its target, with the rows shuffled."""
    frame = pl.read_parquet(data_folder() / "tables" / f"{name}.parquet")
    frame = frame[np.random.default_rng(0).permutation(len(frame))]
    X = frame.drop("target", strict=False).select(pl.selectors.numeric())
    X = X.cast(pl.Float64).to_numpy(order="c", writable=True)
    if standardise:
        X = (X - X.mean(0)) / np.where(X.std(0) > 0, X.std(0), 1)
    return X, frame["target"].to_numpy() if "target" in frame else None


def peer(path):
    """The object at a dotted path such as "sklearnex.svm.SVC", or None if it is not installed."""
    module, name = path.rsplit(".", 1)
    try:
        found = getattr(import_module(module), name)
    except ImportError:
        return None
    logging.getLogger("sklearnex").setLevel(logging.ERROR)
    return found
