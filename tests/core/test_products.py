"""Products with tables that are large enough for the compiled loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian.core.products import back_project, project


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 2.0**40), (np.float32, 2.0**16)])
@pytest.mark.parametrize("shape", [(19_001, 7), (140_001, 1), (3, 50_001)])
def test_a_large_shift_costs_no_digits(rng, order, dtype, offset, shape):
    A, v = rng.integers(-99, 99, shape), rng.normal(size=shape[1])
    X, shift = (A + offset).astype(dtype, order=order), np.full(shape[1], offset)
    assert_allclose(project(X, shift, v), A @ v, atol=1e-9)
    assert_allclose(project(X, shift, v[:, None]), A @ v[:, None], atol=1e-9)
    assert_allclose(project(A.astype(dtype, order=order), None, v), A @ v, atol=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
def test_nan_reaches_its_own_row_through_a_zero_coefficient(order):
    X = np.ones((20_000, 7), np.float32, order)
    X[1234, 3] = np.nan
    assert np.flatnonzero(np.isnan(project(X, None, np.zeros(7)))).tolist() == [1234]


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_wide_table_is_shifted_before_a_vector_combines_its_rows(rng, order):
    Z, u = rng.integers(-40, 40, (40, 2100)) / 8, rng.normal(size=(40, 1))
    shift = 2.0**40 + np.arange(2100)
    X = np.asarray(Z + shift, order=order)
    assert_allclose(back_project(X, shift, u), Z.T @ u, rtol=0, atol=1e-13, strict=True)
    assert_allclose(back_project(X, shift, u[:, 0]), Z.T @ u[:, 0], rtol=0, atol=1e-13, strict=True)
