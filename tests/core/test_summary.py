import operator
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian.core.parts import Part, Stream
from gramian.core.summary import Summary


@pytest.mark.parametrize("size", [1, 3, 70, 200])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_any_split_merges_to_the_centred_scatter(rng, size, storage):
    small = rng.integers(-500, 500, (200, 4)) / 64
    X, weights = small + np.array([0, 2.0**40, -(2.0**20), 3]), rng.integers(0, 4, 200) * 1.0
    parts = [
        Part(storage(X[i : i + size]), None, weights[i : i + size]) for i in range(0, 200, size)
    ]
    found = Stream(lambda: parts, 4).summarise(lambda part: Summary.of(part.X, part.weights))
    want = np.cov(small.T, aweights=weights, ddof=0) * weights.sum()
    assert_allclose(found.R.T @ found.R, want, rtol=0, atol=1e-13 * want.max())
    assert_allclose(found.mean, np.average(X, axis=0, weights=weights), rtol=1e-14)
    assert (found.weight, found.tally.rows) == (weights.sum(), np.count_nonzero(weights))


@pytest.mark.parametrize("weakest", [1e-5, 1e-10])
def test_weak_directions_survive(rng, weakest):
    Q = np.linalg.qr(np.c_[np.ones(300_000), rng.normal(size=(300_000, 3))])[0][:, 1:]
    s = np.array([1, 1e-2, weakest])
    X = Q * s @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    found = reduce(operator.add, map(Summary.of, np.split(X, 5)))
    assert_allclose(np.linalg.svdvals(found.R), s, rtol=1e-15 / weakest)


def test_dependent_and_constant_columns_stay_so(rng):
    A = rng.integers(-99, 99, (8000, 3)) * [1.0, 2.0**30, 2.0**-30]
    X = np.c_[A, np.eye(4)[np.arange(8000) % 4], np.full(8000, 0.1), A[:, 0] * 3]
    R = Summary.of(X).R
    assert not R[:, 7].any()
    centred = np.delete(X - X.mean(axis=0), 7, axis=1)
    length = np.linalg.norm(centred, axis=0)
    found = np.linalg.svdvals(np.delete(R, 7, axis=1) / length)
    assert_allclose(found, np.linalg.svdvals(centred / length), rtol=0, atol=1e-14)


def test_a_missing_value_is_named(rng):
    X = rng.normal(size=(50, 3))
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 2"):
        Summary.of(X)


@pytest.mark.parametrize("which", [0, 1])
def test_a_factor_need_not_be_triangular_to_merge(rng, which):
    X = rng.normal(size=(90, 5))
    parts = [Summary.of(X[:60]), Summary.of(X[60:])]
    turn = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    parts[which] = replace(parts[which], R=turn @ parts[which].R)
    R = (parts[0] + parts[1]).R
    assert not np.tril(R, -1).any()
    assert_allclose(R.T @ R, 89 * np.cov(X.T), atol=1e-12)
