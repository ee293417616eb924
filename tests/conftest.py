"""Fixtures for all tests."""

import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of reference data, which is not part of the repository."""
    if "GRAMIAN_DATA" not in os.environ:
        pytest.skip("GRAMIAN_DATA does not name a folder of reference data")
    return Path(os.environ["GRAMIAN_DATA"])
