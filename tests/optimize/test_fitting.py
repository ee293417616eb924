import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.nist_nonlinear import DIGITS, MODELS, load
from gramian.optimize import check_kkt, least_squares

T = np.linspace(0, 4, 20)


@pytest.mark.parametrize("name", MODELS)
def test_nist_from_the_first_start(name, data):
    case = load(data, name)
    result = least_squares(case.residuals, case.starts[0])
    assert result
    assert case.digits(result.x) >= DIGITS
    assert check_kkt(case.squares, case.certified)
    for nudge in np.diag(1e-4 * case.certified):
        assert not check_kkt(case.squares, case.certified + nudge)


@pytest.mark.parametrize("start", [1, 0])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_decay_in_any_units(unit, start):
    y = unit * 3 * np.exp(-0.7 * T)
    result = least_squares(lambda b: b[0] * np.exp(-b[1] * unit * T) - y, [start * unit, 0])
    assert result
    assert_allclose(result.x, [3 * unit, 0.7 / unit], rtol=1e-12)


def test_the_value_is_the_sum_of_squares():
    result = least_squares(lambda w: [w[0] - 6, w[0] + w[1], w[0] + 2 * w[1]], [0, 0])
    assert_allclose([*result.x, result.value], [5, -3, 6])


@pytest.mark.parametrize("start", [[0, 0], [1, 1], [2, 3]])
def test_parameters_that_only_matter_as_a_product(start):
    result = least_squares(lambda b: (b[0] * b[1] - 6) * T, start)
    assert result
    assert result.x.prod() == pytest.approx(6)


def test_fewer_residuals_than_variables():
    result = least_squares(lambda b: b[0] * b[1] + b[2] - 6, [1, 1, 1])
    assert result
    assert result.value == pytest.approx(0, abs=1e-25)


def test_a_step_out_of_the_domain_is_taken_back():
    result = least_squares(lambda b: np.log(b[0] * (1 + T)) - np.log(1e-6 * (1 + T)), [1e3])
    assert result
    assert_allclose(result.x, 1e-6)
