"""A faint axis of small columns, beside the null axis of two copies of a large one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian import PCA, TruncatedSVD
from tests.decomposition.tables import exact_variances


def table(rng, n, d):
    large, small, faint = rng.normal(size=(3, n, 1))
    X = np.hstack([1e8 * large, 1e8 * large, 1e-8 * small + 1e-10 * faint, *[1e-8 * small] * d])
    return X[:, :d]


@pytest.mark.parametrize("shape", [(40, 4), (40, 30), (6, 10), (12, 40)])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_faint_axis_is_found(rng, shape, storage):
    X = table(rng, *shape)
    want = [*exact_variances(X)[:3], 0]
    assert_allclose(PCA(4).fit(storage(X)).explained_variance_, want, rtol=1e-7)
    assert_allclose(PCA(4).partial_fit(storage(X)).explained_variance_, want, rtol=1e-7)


@pytest.mark.parametrize("shape", [(40, 4), (6, 10)])
@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_verify_refuses_a_model_that_hides_it_in_the_null_axis(rng, shape, kind):
    model = kind(4).fit(X := table(rng, *shape))
    assert model.verify(X)
    null = np.r_[1, -1, np.zeros(shape[1] - 2)] / 2**0.5
    model.components_[2:] = np.array([[1, 1], [1, -1]]) / 2**0.5 @ [model.components_[2], null]
    for values in ("explained_variance_", "explained_variance_ratio_", "singular_values_"):
        getattr(model, values)[2] = 0
    found = model.verify(X)
    assert not found.ok
    assert found.details["lost_axes"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_it_does_not_lean_into_the_null_axis_of_other_small_columns(seed):
    large, small, faint = np.random.default_rng(seed).normal(size=(3, 6))
    X = np.c_[4e5 * large, 4e4 * large, 1e-3 * small, 2e-3 * small, 1e-8 * faint]
    axis = PCA().fit(X).components_[2]
    assert abs(axis @ [0, 0, 2, -1, 0]) < 1e-7
    assert axis[4] > 0.99
