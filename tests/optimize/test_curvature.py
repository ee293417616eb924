import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.optimize import check_convexity, classify_hessian, classify_point
from tests.optimize.problems import UNITS, Known, rosenbrock


def test_worked_rosenbrock_hessian():
    curvature = classify_point(rosenbrock, [1, 1])
    assert_array_equal(curvature.hessian, [[802, -400], [-400, 200]])
    assert_allclose(curvature.eigenvalues, 501 + np.array([-1, 1]) * 250601**0.5)
    assert curvature.verdict == "minimum"


@pytest.mark.parametrize(("height", "units"), UNITS)
@pytest.mark.parametrize(
    ("verdict", "known"),
    [
        ("minimum", Known(rosenbrock, [1, 1])),
        ("maximum", Known(lambda x: np.sin(x[0]) - x[1] ** 2, [np.pi / 2, 0])),
        ("saddle", Known(lambda x: x[0] * x[1], [0, 0])),
        ("saddle", Known(lambda x: (x[0] - 1) * (x[1] - 2), [1 + 1e-9, 2])),
        ("saddle", Known(lambda x: x[0] ** 2 - x[1] ** 2 + x[2] ** 4, [0, 0, 0])),
        ("inconclusive", Known(lambda x: x[0] ** 2 + x[1] ** 3, [0, 0])),
        ("inconclusive", Known(lambda x: (x[0] + x[1] / 3) ** 2, [0, 0])),
        ("not critical", Known(rosenbrock, [1.001, 1])),
        ("not critical", Known(lambda x: np.exp(-x[0]), [100])),
    ],
)
def test_verdicts_in_any_units(verdict, known, height, units):
    known = known.rescaled(height, units)
    assert classify_point(known.f, known.start).verdict == verdict


def test_a_saddle_has_no_best_step():
    with pytest.raises(ValueError, match="not positive definite"):
        _ = classify_hessian([[1, 0], [0, -1]]).best_step


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.log(np.sum(np.exp(x))),
        lambda x: np.log(np.exp(x[0] / 3)) + 1e6,
        lambda x: np.sum(np.abs(x)),
        lambda x: np.sqrt(x @ x),
        lambda x: np.logaddexp(0, x[0] - 3 * x[1]),
    ],
)
def test_convex_functions_show_no_violation(f, unit, rng):
    assert check_convexity(lambda z: unit * f(z / unit), unit * 5 * rng.normal(size=(15, 3)))


@pytest.mark.parametrize("height", [1e-20, 1, 1e20])
def test_violations_are_located(height):
    found = check_convexity(lambda x: height * (x**2 - 1) ** 2, [-1, 0, 1, 2])
    assert not found
    assert found.hessian.tolist() == [1]
    assert [0, 2] in found.chord.tolist()
    assert [2, 3] not in found.chord.tolist()
    assert found.tangent.tolist() == [[1, 2], [1, 0]]


def test_a_concave_kink_escapes_only_the_hessian():
    found = check_convexity(lambda x: -np.abs(x), [-1, 2])
    assert (len(found.chord), len(found.tangent), len(found.hessian)) == (1, 2, 0)
