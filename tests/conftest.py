"""Fixtures for all tests, and the set-up that must precede the import of Numba."""

import hashlib
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]

# A cached kernel goes stale when a compiled helper in another file changes. Those live in core/.
_shared = b"".join(
    source
    for path in sorted((ROOT / "src/gramian/core").glob("*.py"))
    if b"numba" in (source := path.read_bytes()) or b"@kernel" in source
)
_key = f"{version('numba')}-{hashlib.sha256(_shared).hexdigest()[:12]}"
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".numba_cache" / _key))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of reference data, which is not part of the repository."""
    if "GRAMIAN_DATA" not in os.environ:
        pytest.skip("GRAMIAN_DATA does not name a folder of reference data")
    return Path(os.environ["GRAMIAN_DATA"])
