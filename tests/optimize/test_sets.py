import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian.optimize import Ball, Box, Polyhedron, Simplex, check_kkt

SETS = [
    Box([-1, 0, -np.inf], [1, np.inf, 0.5]),
    Simplex(2),
    Ball([1, 0, 0], 0.5),
    Ball(metric=[[4, 1, 0], [1, 2, 0], [0, 0, 9]]),
    Polyhedron([1, 2, 3], -1),
    Polyhedron([[1, 1, 1], [-1, -1, -1], [1, -1, 0]], [1, -1, 0]),
    Ball() & Polyhedron([1, 1, 0], -0.5) & Box(-0.6),
]


@pytest.mark.parametrize("within", SETS)
def test_a_projection_is_the_nearest_point(within, rng):
    for y in 3 * rng.normal(size=(8, 3)):
        nearest = within.project(y)
        assert nearest in within
        assert (y in within) == np.array_equal(y, nearest)
        assert check_kkt(lambda x, y=y: np.sum((x - y) ** 2), nearest, within=within)


def test_the_simplex_is_not_a_box():
    assert_allclose(Simplex().project([0.9, 0.7, -1]), [0.6, 0.4, 0])
    assert_allclose(Simplex().project([1e20, 0]), [1, 0])
    assert [0.9, 0.7, 0] in Box(0, 1)
    assert [0.9, 0.7, 0] not in Simplex()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Box(1, 0), "empty"),
        (lambda: Ball(metric=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: Polyhedron([[1], [-1]], [0, -1]).project([3]), "empty"),
        (lambda: (Box(2) & Ball()).project([0]), "disjoint"),
    ],
)
def test_bad_sets_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
