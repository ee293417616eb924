"""Products with a shifted table, for each shape, order and number of vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian.decomposition.axes import passes, products

FORMS = {"C": np.array, "F": np.asfortranarray, "strided": lambda X: X.repeat(2, axis=1)[:, ::2]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(20_003, 7), (403, 397), (5, 30_001)])
@pytest.mark.parametrize("k", [1, 11, 37])
def test_products_agree_with_numpy(rng, form, shape, k):
    X, mean = FORMS[form](rng.normal(size=shape)), rng.normal(size=shape[1])
    U, V = (rng.normal(size=(k, size)) for size in shape)
    A, w = X - mean, rng.random(len(X))
    for near in (False, True):
        assert_allclose(products.scores(X, mean, V, near=near), A @ V.T, atol=1e-10)
    assert_allclose(products.loadings(X, mean, U), U @ A, atol=1e-10)
    assert_allclose(products.times(U, X), U @ X, atol=1e-10)
    image = products.there_and_back(X, None, False, V, V @ mean, w)
    assert_allclose(image, V @ A.T * w @ X, atol=1e-8)
    assert_allclose(products.there_and_back(X, mean, True, U, 0, None), U @ A @ A.T, atol=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_means_and_squares_survive_an_offset(rng, form):
    A, w = rng.integers(-9, 9, (3001, 301)), rng.random(3001)
    mean, squares = passes.means_and_squares(FORMS[form](A + 2.0**40), w, True)
    assert_allclose(mean, w @ A / w.sum() + 2.0**40, rtol=1e-15)
    assert_allclose(squares, w @ (A - w @ A / w.sum()) ** 2, rtol=1e-12)
