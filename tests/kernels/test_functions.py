import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from gramian.kernels import RBF, Linear, Polynomial, Sigmoid

FORMULAS = {
    Linear(): lambda X, Z: X @ Z.T,
    Polynomial(5, 0.1, 1.0): lambda X, Z: (0.1 * X @ Z.T + 1) ** 5,
    Polynomial(0): lambda X, Z: np.ones((len(X), len(Z))),
    RBF(0.05): lambda X, Z: np.exp(-0.05 * cdist(X, Z, "sqeuclidean")),
    Sigmoid(3.0, -0.5): lambda X, Z: np.tanh(3 * X @ Z.T - 0.5),
}
SHAPES = [(1, 1, 1), (3, 50, 19), (5, 7, 8), (33, 97, 3), (130, 2, 11), (900, 49, 40), (0, 4, 2)]


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@pytest.mark.parametrize(("n", "m", "d"), SHAPES)
def test_matrix_and_products_follow_the_formula(kernel, n, m, d, rng):
    X, Z, W = rng.normal(size=(n, d)), rng.normal(size=(m, d)), rng.normal(size=(m, 3))
    K = FORMULAS[kernel](X, Z)
    rounding = 1e-13 * abs(K).max(initial=1)
    assert_allclose(kernel(X, Z), K, rtol=0, atol=rounding)
    assert_allclose(kernel(Z, X), K.T, rtol=0, atol=rounding)
    assert_allclose(kernel.times(X, Z, W), K @ W, rtol=0, atol=m * rounding)
    assert_allclose(kernel.times(X, Z, W[:, 0]), K @ W[:, 0], rtol=0, atol=m * rounding)


def test_group_sums_add_up_each_run_of_centres(rng):
    X, Z, W = rng.normal(size=(70, 4)), rng.normal(size=(60, 4)), rng.normal(size=(2, 60))
    K = FORMULAS[RBF(0.05)](X, Z)
    want = [W[:, :55] @ K[:, :55].T, np.zeros((2, 70)), W[:, 55:] @ K[:, 55:].T]
    assert_allclose(RBF(0.05).group_sums(X, Z, W, [55, 0, 5]), want, rtol=0, atol=1e-12)


@pytest.mark.parametrize("d", [2, 64])
@pytest.mark.parametrize("far_share", [0.5, 1.0])
def test_distances_lose_nothing_far_from_the_origin(d, far_share, rng):
    X = rng.normal(size=(600, d)) + 1e9 * (rng.random((600, 1)) < far_share)
    assert_allclose(RBF(0.05)(X, X), FORMULAS[RBF(0.05)](X, X), rtol=0, atol=1e-13)


def test_storage_and_threads_change_no_bit(rng):
    X, w = rng.normal(size=(3000, 20)).astype(np.float32), rng.normal(size=3000)
    with threadpool_limits(1):
        want = RBF(0.1).times(X.astype(float), X.astype(float), w)
    assert_array_equal(RBF(0.1).times(np.asfortranarray(X), X, w), want)


def test_shapes_and_parameters_are_checked():
    X = np.ones((4, 2))
    with pytest.raises(ValueError, match="same number of columns"):
        RBF()(X, X.T)
    with pytest.raises(ValueError, match="needs a weight"):
        RBF().times(X, X, np.ones(5))
    with pytest.raises(ValueError, match="do not make up"):
        RBF().group_sums(X, X, np.ones((1, 4)), [6, -2])
    with pytest.raises(ValueError, match="degree"):
        Polynomial(-1)
    with pytest.raises(ValueError, match="gamma"):
        RBF(-1)
    with pytest.raises(ValueError, match="gamma must be one finite number"):
        RBF(np.inf)


@pytest.mark.parametrize("spread", [1, 1e6])
def test_the_matrix_of_wide_rows_loses_no_digits(spread, rng):
    X = rng.normal(size=(141, 70))
    X[::2] += spread
    X[5] = X[4]
    want = np.exp(-((X[:, None] - X) ** 2).sum(2) / 100)
    assert_allclose(RBF(0.01)(X), want, rtol=0, atol=1e-13)
    assert_allclose(Polynomial(2, 0.1, 1e3)(X[1::2]), (X[1::2] @ X[1::2].T / 10 + 1e3) ** 2)
