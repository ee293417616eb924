import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hilbert as hilbert_matrix

from gramian import hilbert as h

UNIT, CIRCLE = (0, 1), (-np.pi, np.pi)
BASES = [
    h.Monomials((-1, 2), 5),
    h.Legendre((-1, 2), 7),
    h.Fourier((-1, 2), 3),
    h.BSplines([-1, -0.3, 0.1, 1.7, 2]),
    h.Haar((-1, 2), 3),
]


def test_sine_and_cosine_are_perpendicular_on_the_circle():
    space = h.L2(CIRCLE)
    assert space.inner(np.sin, np.cos) == pytest.approx(0, abs=1e-14)
    assert space.norm(np.sin) ** 2 == pytest.approx(np.pi, rel=1e-14)
    assert space.angle(np.sin, np.cos) == pytest.approx(np.pi / 2)
    assert space.distance(np.sin, np.cos) == pytest.approx(math.sqrt(2 * np.pi))
    assert space.norm(2 * h.function(np.sin) - np.cos + 1) ** 2 == pytest.approx(7 * np.pi)


def test_the_gram_matrix_of_monomials_is_hilberts():
    G = h.Monomials(UNIT, 4).gram()
    assert_allclose(G, hilbert_matrix(5), rtol=1e-14)
    assert np.linalg.cond(G) == pytest.approx(476_607, abs=1)


def test_orthogonal_bases_have_exactly_diagonal_gram_matrices():
    assert_array_equal(h.Legendre((-1, 1), 2).gram(), np.diag([2, 2 / 3, 2 / 5]))
    assert_array_equal(h.Fourier(CIRCLE, 1).gram(), np.pi * np.diag([2, 1, 1]))
    assert_array_equal(h.Haar((2, 5), 3).gram(), np.eye(8))


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: type(basis).__name__)
def test_formulas_agree_with_quadrature_that_is_told_no_breaks(basis):
    blind = [lambda t, f=f: f(t) for f in basis]
    assert_allclose(h.L2((-1, 2)).gram(blind), basis.gram(), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("basis", BASES[:4], ids=lambda basis: type(basis).__name__)
def test_derivatives_match_differences(basis):
    t = np.array([-1.5, -0.7, 0.4, 1.9, 2.6])
    for k in (1, 2):
        difference = (basis(t + 1e-6, k - 1) - basis(t - 1e-6, k - 1)) / 2e-6
        assert_allclose(basis(t, k), difference, rtol=1e-6, atol=1e-6)
    flat = h.Sobolev(order=2, length=0.5, weight=np.ones_like)
    assert_allclose(basis.gram(h.Sobolev(order=2, length=0.5)), basis.gram(flat), atol=1e-9)


def test_kinks_and_jumps_are_found_wherever_they_hide(rng):
    for c in [*rng.random(12), 0.5 + 1e-7, 1 / 64 - 1e-9, 1e-6]:
        step, kink = (lambda t, c=c: t > c), (lambda t, c=c: np.abs(t - c))
        assert h.L2(UNIT).inner(step, np.exp) == pytest.approx(np.e - np.exp(c), abs=1e-12)
        assert h.L2(UNIT).inner(kink, 1) == pytest.approx((c**2 + (1 - c) ** 2) / 2, abs=1e-12)
        assert h.Roughness(UNIT, 1).norm(kink) == pytest.approx(1, abs=1e-12)


def test_poles_are_integrated_or_refused():
    assert h.L2(UNIT).inner(np.log, 1) == pytest.approx(-1, abs=1e-11)
    chebyshev = h.L2((-1, 1), weight=lambda t: 1 / np.sqrt((1 - t) * (1 + t)))
    assert chebyshev.norm(lambda t: 2 * t**2 - 1) ** 2 == pytest.approx(np.pi / 2, rel=1e-7)
    with pytest.raises(ValueError, match="does not settle near 0"):
        h.L2(UNIT).norm(lambda t: t**-0.5)


def test_sobolev_products_differentiate_callables():
    assert h.Sobolev(CIRCLE, 2).norm(lambda t: np.sin(2 * t)) ** 2 == pytest.approx(21 * np.pi)
    assert h.Sobolev(UNIT).inner(lambda t: 1, np.exp) == pytest.approx(np.e - 1)
    assert h.Roughness((0, 5), relative=True).norm(lambda t: (t / 5) ** 2) == pytest.approx(2)


def test_a_square_wave_has_the_known_fourier_and_haar_coefficients():
    series = h.L2().project(np.sign, h.Fourier(CIRCLE, 3))
    assert_allclose(series.coefficients, [0, 0, 4 / np.pi, 0, 0, 0, 4 / 3 / np.pi], atol=1e-12)
    steps = h.L2().project(lambda t: t, h.Haar(UNIT, 2))
    assert_allclose(steps([0.1, 0.3, 0.6, 1.0]), [1 / 8, 3 / 8, 5 / 8, 7 / 8])


def test_a_projection_leaves_a_perpendicular_rest():
    space, basis = h.Sobolev(UNIT, weight=lambda t: 1 + t), h.BSplines(np.linspace(0, 1, 4), 2)
    rest = np.exp - space.project(np.exp, basis)
    assert_allclose([space.inner(rest, f) for f in basis], 0, atol=1e-12)


def test_gram_schmidt_turns_monomials_into_legendre_polynomials():
    found, t = h.L2().orthonormalize(h.Monomials((-1, 1), 12)), np.linspace(-1, 1, 9)
    want = np.polynomial.legendre.legvander(t, 12) * np.sqrt(np.arange(13) + 0.5)
    assert_allclose(found(t), want, atol=1e-10)


def test_norms_in_several_variables():
    line, parabola = h.Monomials(UNIT, 1), h.Monomials((0, 2), 2)
    theta = np.array([0, 0, 0, 0, 0, 1.0])  # x·y²
    tensor = h.Tensor(line, parabola)
    assert (tensor @ theta)([0.5, 3.0]) == 4.5
    assert theta @ tensor.gram() @ theta == pytest.approx(32 / 15)
    # 2·(2y)² + (2x)², over the rectangle
    assert theta @ tensor.gram(h.Roughness()) @ theta == pytest.approx(64 / 3 + 8 / 3)
    additive, theta = h.Additive(line, parabola), np.array([0, 1, 0, 0, 1.0])  # x + y²
    assert (additive @ theta)([0.5, 3.0]) == 9.5
    assert theta @ additive.gram() @ theta == pytest.approx(1 / 3 + 32 / 5)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: h.L2((1, 0)), "a < b"),
        (lambda: h.L2().norm(np.sin), "need an interval"),
        (lambda: h.Legendre(UNIT, 2.5), "degree must be a whole number"),
        (lambda: h.BSplines([1, 1]), "two distinct knots"),
        (lambda: h.Haar(UNIT, 2).gram(h.Sobolev()), "none beyond order 0"),
        (lambda: h.L2((-1, 1), weight=np.sin).norm(1), "weight is negative"),
        (lambda: h.L2((-1, 1)).norm(np.log), "not finite"),
        (lambda: h.L2(UNIT).norm(lambda t: t * 1j), "real number"),
        (lambda: h.L2(UNIT).orthonormalize([np.sin, lambda t: 2 * np.sin(t)]), "combination"),
        (lambda: h.Legendre(UNIT, 2) @ [1, 2], "3 functions"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake()


def test_several_functions_are_refused_where_one_is_meant():
    basis, space = h.Legendre((0, 1), 2), h.L2((0, 1))
    for use in (space.norm, h.value(0.5), lambda f: space.project(f, basis)):
        with pytest.raises(ValueError, match="one function here, not 3"):
            use(basis)


def test_averages_ignore_what_lies_between_their_intervals():
    a, b = np.array([3, 1, 3.5, 1e6]), np.array([4, 2, 5, 1e6 + 1])
    want = np.log1p((b - a) / (a - 2.5)) / (b - a)
    assert_allclose(h.average(a, b)(lambda t: 1 / (t - 2.5)), want, rtol=1e-11)


def test_a_spline_has_no_derivative_at_nan():
    assert np.isnan(h.BSplines([0, 1, 2])(np.nan, 2)).all()
