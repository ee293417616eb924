from fractions import Fraction

import mpmath
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_array_equal

from gramian.core import simd
from gramian.core.simd import LANES


@njit
def exp_both_ways(x, by_vector, by_scalar):
    for t in range(0, x.size, LANES):
        simd.store(by_vector, t, simd.exp(simd.load(x, t, LANES)))
    for t in range(x.size):
        by_scalar[t] = simd.exp(x[t])


@pytest.mark.parametrize(("dtype", "reach"), [(np.float64, 707), (np.float32, 86)])
def test_exp_is_within_two_ulps(rng, dtype, reach):
    x = np.r_[rng.uniform(-reach, reach, 1000), rng.normal(size=1000)].astype(dtype)
    x = np.r_[x, np.array([0, -np.inf, -1e30, -reach - 3, np.nan, 0, 0, 0], dtype)]
    by_vector, by_scalar = np.empty_like(x), np.empty_like(x)
    exp_both_ways(x, by_vector, by_scalar)
    with mpmath.workdps(30):
        want = np.array([float(mpmath.exp(float(v))) for v in x[:-8]])
    assert np.all(np.abs(by_vector[:-8] - want) <= 2 * np.spacing(want.astype(dtype)))
    assert_array_equal(by_vector[-8:-3], [1, 0, 0, 0, np.nan])
    assert_array_equal(by_scalar, by_vector)


def test_vectors_and_scalars_mix(rng):
    @njit
    def compute(x, y):
        a, b = simd.load(x, 0, 16), simd.load(y, 0, 16)
        total = simd.splat(1.0, 16)
        total += simd.fma(2.0, simd.maximum(a, b), simd.minimum(a, 0)) / 4 - a * b
        return simd.lane_sum(simd.where_less(a, b, total, 3.0))

    x, y = rng.integers(-9, 9, (2, 16)).astype(float)
    total = 1 + (2 * np.maximum(x, y) + np.minimum(x, 0)) / 4 - x * y
    assert compute(x, y) == np.where(x < y, total, 3).sum()


def test_product_error_is_exact(rng):
    error = njit(lambda a, b: simd.product_error(a, b, a * b))
    for a, b in rng.normal(size=(20, 2)):
        assert Fraction(a * b) + Fraction(error(a, b)) == Fraction(a) * Fraction(b)
