import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian.core.cholesky import Triangle, panels


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [1, 5, 129, 600])
def test_tiles_give_lapacks_factor_solves_and_inverse(n, dtype, rng):
    B = rng.normal(size=(n, 300))
    A, close = B @ B.T / 300 + np.eye(n), {"rtol": 0, "atol": 300 * np.finfo(dtype).eps}
    found, inverse = Triangle.of(n, lambda j: A[j, j.start :], dtype), np.linalg.inv(A)
    assert_allclose(found.L, np.linalg.cholesky(A), **close)
    for right in (B, B[:, 0], B[:, :1]):
        assert_allclose(found.solve(right), inverse @ right, **close)
    assert_allclose(found.unwhiten(found.whiten(B)), inverse @ B, **close)
    for j in panels(n):
        assert_allclose(found.inverse_panel(j), inverse[j, j.start :], **close)


@pytest.mark.parametrize("bad", [-1.0, np.nan])
def test_a_bad_pivot_is_refused(bad):
    A = np.diag(np.r_[np.ones(200), bad])
    with pytest.raises(np.linalg.LinAlgError):
        Triangle.of(201, lambda j: A[j, j.start :])
