import dataclasses
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as peer

from gramian import kernels as k
from gramian.kernels.lanes import padded

SCALES = [0.5, 2.0, 1.3]
PAIRS = [
    (k.RBF(length_scale=0.7), peer.RBF(0.7)),
    (k.RBF(2.0), peer.RBF(0.5)),
    (k.RBF(length_scale=SCALES), peer.RBF(SCALES)),
    *[
        (k.Matern(length_scale=scale, nu=nu), peer.Matern(scale, nu=nu))
        for nu, scale in [(0.5, 2.0), (0.5, SCALES), (1.5, 0.8), (2.5, SCALES), (3.5, 1.5), (1, 2)]
    ],
    (k.RationalQuadratic(length_scale=2, alpha=0.4), peer.RationalQuadratic(2, 0.4)),
    (3 * (k.RBF(0.5) + k.White(0.1)), 3 * (peer.RBF() + peer.WhiteKernel(0.1))),
    (2 + k.Matern() * k.RBF(0.5, fixed="length_scale"), 2 + peer.Matern() * peer.RBF(1, "fixed")),
    ((k.Linear() + k.White(0.5)) ** 2, (peer.DotProduct(0, "fixed") + peer.WhiteKernel(0.5)) ** 2),
]
KERNELS = [ours for ours, _ in PAIRS] + [
    k.Periodic(period=1.7, length_scale=SCALES),
    k.Periodic(period=0.6) * k.Brownian(),
    k.Custom(lambda X, Z: np.exp(X @ Z.T / 9)),
]


@pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=lambda kernel: repr(kernel)[:30])
def test_values_agree_with_scikit_learn(ours, theirs, rng):
    X, Z = rng.normal(size=(40, 3)), rng.normal(size=(9, 3))
    assert_allclose(ours(X, Z), theirs(X, Z), rtol=1e-12, atol=1e-14)
    assert_allclose(ours(X), theirs(X), rtol=1e-12, atol=1e-14)
    assert_allclose(ours.diagonal(X) + ours.noise(X), theirs.diag(X))
    assert_allclose(ours.theta, theirs.theta, atol=1e-15)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: repr(kernel).split("<")[0])
def test_every_view_is_of_the_same_matrix(kernel, rng):
    X, W = 3 * rng.random((150, 3)), rng.normal(size=(2, 150))
    K, rows, columns = kernel(X, X), np.arange(5, 90), np.arange(70, 150)
    close = {"rtol": 0, "atol": 1e-12 * K.max()}
    want = [W[:, :100] @ K[:100], np.zeros((2, 150)), W[:, 100:] @ K[100:]]
    assert_allclose(kernel.group_sums(X, X, W, [100, 0, 50]), want, **close)
    assert_allclose(kernel.diagonal(X), K.diagonal(), **close)
    gram, block = kernel.gram(X), padded(85, 85, np.float64)
    gram.fill(rows, block)
    assert_allclose(block[:, :85], K[5:90, 5:90], **close)
    assert_allclose(gram.times(rows, columns, W[0, 70:]), K[5:90, 70:] @ W[0, 70:], **close)
    assert kernel.check(X)
    assert dataclasses.replace(kernel) == kernel


def written_out(block, factor, points):
    if points is None:
        return [factor * block]
    return factor * block * (points[0].T[:, :, None] - points[1].T[:, None]) ** 2


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: repr(kernel).split("<")[0])
def test_derivatives_match_differences(kernel, rng):
    X = 3 * rng.random((12, 3))
    found, differences = (
        [block for some in way(kernel, X, X[:7])[1] for block in written_out(*some)]
        for way in (type(kernel).linearise, k.Kernel.linearise)
    )
    assert len(found) == len(kernel.theta)
    for derivative, difference in zip(found, differences, strict=True):
        assert_allclose(derivative, difference, rtol=1e-6, atol=1e-6)


def test_periodic_agrees_with_scikit_learn_on_a_line(rng):
    t = 10 * rng.normal(size=(30, 1))
    want = peer.ExpSineSquared(0.8, 1.7)(t)
    assert_allclose(k.Periodic(period=1.7, length_scale=0.8)(t), want, rtol=1e-11)


def test_tiles_cover_a_large_product(rng):
    X, Z, w = rng.normal(size=(300, 2)), rng.normal(size=(2100, 2)), rng.normal(size=2100)
    K = peer.RBF()(X, Z) * (X @ Z.T)
    assert_allclose((k.RBF(0.5) * k.Linear())(X, Z), K, atol=1e-13)
    assert_allclose((k.RBF(0.5) * k.Linear()).times(X, Z, w), K @ w, atol=1e-11)


@pytest.mark.parametrize(
    "kernel",
    [k.RBF(length_scale=[3.0, 7.0]), k.Periodic(period=0.3)],
    ids=lambda kernel: repr(kernel).split("<")[0],
)
def test_a_clock_far_from_zero_costs_no_digits(kernel, rng):
    X = rng.integers(0, 20, (30, 2)).astype(float)
    assert_allclose(kernel(X + 1.7e12), kernel(X), rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("kernel", "count"),
    [
        (k.Polynomial(3, 0.5, 2.0), math.comb(7, 3)),  # every degree up to 3, in 4 variables
        (k.Polynomial(3), math.comb(6, 3)),  # degree 3 alone
        (2 * (1 + k.Linear()) ** 2, 25),
    ],
    ids=lambda kernel: repr(kernel).split("<")[0],
)
def test_feature_maps_give_the_kernel(kernel, count, rng):
    X = rng.normal(size=(10, 4))
    features = kernel.features(X)
    assert features.shape == (10, count)
    assert_allclose(features @ features.T, kernel(X), atol=1e-11)


def test_the_sigmoid_is_refuted_on_two_points():
    found, K = k.Sigmoid().check([[1.0], [2.0]]), np.tanh([[1, 2], [2, 4]])
    assert not found
    assert found.smallest_eigenvalue == pytest.approx(-0.090867, abs=1e-6)
    assert found.witness @ K @ found.witness == pytest.approx(found.smallest_eigenvalue)
    assert not (k.Sigmoid() + k.RBF()).positive_definite


def test_a_quadratic_kernel_separates_exclusive_or_with_equal_multipliers():
    X = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    y = X.prod(1)
    assert_allclose(k.Polynomial(2, 1, 1).times(X, X, y / 8), y)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: -1 * k.RBF(), ValueError, "variance must be a positive"),
        (lambda: k.RBF(1, length_scale=2), ValueError, "not both"),
        (lambda: k.Matern(length_scale=[1, 0]), ValueError, "length_scale must"),
        (lambda: k.Periodic(fixed="phase"), ValueError, "length_scale, period"),
        (lambda: k.RBF() ** 0.5, ValueError, "power must"),
        (lambda: k.RBF(length_scale=SCALES)(np.eye(2)), ValueError, "3 length scales"),
        (lambda: k.RBF().features(np.eye(2)), ValueError, "no finite feature map"),
        (lambda: k.Brownian()(-np.eye(2)), ValueError, "negative"),
        (lambda: k.Custom(lambda X, Z: X)(np.ones((3, 2))), ValueError, "shape"),
        (lambda: k.RBF()(np.zeros((2_000_000, 1))), MemoryError, "32 TB.*times"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize(("ours", "theirs"), [(k.RBF, peer.RBF), (k.Matern, peer.Matern)])
def test_a_length_scale_whose_square_is_beyond_float64(ours, theirs, unit, rng):
    X = rng.normal(size=(6, 2))
    assert_allclose(ours(length_scale=unit)(unit * X), theirs()(X))


def test_many_sums_at_once(rng):
    X, Z, W = rng.normal(size=(150, 2)), rng.normal(size=(1100, 2)), rng.normal(size=(1100, 30))
    assert_allclose(k.RBF(0.5).times(X, Z, W), peer.RBF()(X, Z) @ W, atol=1e-12)
