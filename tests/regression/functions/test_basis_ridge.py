import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_smoothing_spline

from gramian import BasisRidge, CertificateWarning
from gramian import hilbert as h

UNIT = (0, 1)


def curve(rng, n=50):
    x = np.sort(rng.random(n))
    return x[:, None], np.sin(7 * x) + rng.normal(0, 0.1, n)


@pytest.mark.parametrize("basis", [[1, lambda t: t], [1, lambda t: t - 1], h.Legendre((0, 2), 1)])
def test_every_basis_of_the_lines_gives_one_line(basis):
    model = BasisRidge(basis, space=h.L2((0, 2)), alpha=1).fit([[0], [1], [2]], [6, 0, 0])
    assert_allclose(model.predict([[0], [1]]), [3.45, 3.45 - 2.25])
    assert model.function_(0.3, derivative=1) == pytest.approx(-2.25)
    assert model.norm_ == pytest.approx(h.L2((0, 2)).norm(lambda t: 3.45 - 2.25 * t))


@pytest.mark.parametrize("alpha", [0, 1e-6, 1, "loo"])
def test_monomials_and_legendre_polynomials_agree_at_degree_ten(alpha, rng):
    (X, y), t = curve(rng), np.linspace(0, 1, 101)[:, None]
    first, second = (
        BasisRidge(b(UNIT, 10), alpha=alpha).fit(X, y) for b in (h.Monomials, h.Legendre)
    )
    assert_allclose(first.predict(t), second.predict(t), rtol=0, atol=1e-6)


def test_the_formula_in_high_precision(rng):
    X, y = curve(rng, 20)
    with mp.workdps(60):
        Psi = mp.matrix([[mp.mpf(x) ** k for k in range(9)] for x in X[:, 0]])
        want = Psi * mp.lu_solve(Psi.T * Psi + mp.hilbert(9) / 8, Psi.T * mp.matrix(y))
    found = BasisRidge(h.Monomials(UNIT, 8), alpha=1 / 8).fit(X, y).predict(X)
    assert_allclose(found, np.array(want, float).ravel(), rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore::gramian.CertificateWarning")
@pytest.mark.parametrize("interval", [UNIT, (-1, 1), (10, 11)])
def test_a_certified_fit_in_monomials_is_right(interval, rng):
    X, y = curve(rng, 80)
    X, verdicts = interval[0] + X * (interval[1] - interval[0]), set()
    for degree in range(2, 42, 3):
        found, want = (
            BasisRidge(b(interval, degree), alpha=0.01).fit(X, y) for b in (h.Monomials, h.Legendre)
        )
        error = np.linalg.norm(found.predict(X) - want.predict(X)) / np.linalg.norm(y)
        assert want.certificate_.ok
        assert error < 1e-6 or not found.certificate_.ok
        verdicts.add(found.certificate_.ok)
    assert verdicts == {True, False}


def test_a_basis_beyond_float64_warns(rng):
    with pytest.warns(CertificateWarning, match="Legendre"):
        BasisRidge(h.Monomials(UNIT, 20), alpha=0.01).fit(*curve(rng))


@pytest.mark.parametrize("alpha", [1e-6, 1e-3, 1.0])
def test_a_curvature_penalty_gives_scipys_smoothing_spline(alpha, rng):
    (X, y), w = curve(rng), rng.uniform(0.5, 2, 50)
    t = np.linspace(X.min(), X.max(), 200)
    model = BasisRidge(h.BSplines(X), space=h.Roughness(), alpha=alpha).fit(X, y, w)
    assert_allclose(model.function_(t), make_smoothing_spline(X[:, 0], y, w, alpha)(t), atol=1e-7)


@pytest.mark.parametrize("space", [h.L2(), h.Sobolev(), h.Roughness()], ids=repr)
def test_leave_one_out_equals_refitting(space, rng):
    (X, y), basis, alphas = curve(rng, 12), h.BSplines(np.linspace(0, 1, 14)), [1e-5, 1e-3, 0.1]
    model = BasisRidge(basis, space=space, alphas=alphas).fit(X, y)
    Psi, G = basis(X[:, 0]), basis.gram(space)

    def miss(i, alpha):
        P, rest = np.delete(Psi, i, 0), np.delete(y, i)
        return y[i] - Psi[i] @ np.linalg.solve(P.T @ P + alpha * G, P.T @ rest)

    want = [np.mean([miss(i, alpha) ** 2 for i in range(12)]) for alpha in alphas]
    assert_allclose(model.loo_errors_, want, rtol=1e-6)
    assert model.alpha_ == alphas[np.argmin(want)]


def test_tensor_products_fit_a_surface(rng):
    X, axis = rng.random((300, 2)), h.BSplines(np.linspace(0, 1, 6))
    surface = np.sin(4 * X[:, 0] * X[:, 1])
    model = BasisRidge(h.Tensor(axis, axis), space=h.Roughness())
    assert np.std(model.fit(X, surface + rng.normal(0, 0.1, 300)).predict(X) - surface) < 0.04


def test_the_default_basis_ignores_the_units_of_columns(rng):
    X = rng.lognormal(size=(200, 3))
    y, units = np.log(X).sum(1) + rng.normal(0, 0.1, 200), np.array([1e-9, 1, 1e9])
    found = BasisRidge().fit(X * units, y).predict(X * units)
    assert_allclose(found, BasisRidge().fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        (BasisRidge(h.Tensor(h.Haar(UNIT, 1), h.Haar(UNIT, 1))), ValueError, "2 variable"),
        (BasisRidge(h.Haar(UNIT, 24)), MemoryError, "fewer functions"),
        (BasisRidge(alpha=-1), ValueError, "alpha"),
        (BasisRidge(alpha=1, alphas=[1, 2]), ValueError, "candidates"),
    ],
)
def test_mistakes_are_named(model, error, words, rng):
    with pytest.raises(error, match=words):
        model.fit(*curve(rng))


def test_the_default_survives_heavy_tails_and_columns_of_mostly_zeros(rng):
    X = rng.pareto(1, (2100, 20)) * (rng.random((2100, 20)) < np.r_[1, np.full(19, 0.02)])
    y = np.tanh(X[:, 0]) + rng.normal(0, 0.1, len(X))
    X[:, 0] = X[:, 0].clip(max=5)
    model = BasisRidge().fit(X[:100], y[:100])
    assert np.mean((model.predict(X[100:]) - y[100:]) ** 2) < 3 * 0.1**2


def test_level_ends_and_tension():
    knots, t = [0, 1, 2], np.array([-3.0, 0.5, 7])
    line = h.BSplines(knots, 1, level_ends=True) @ knots
    assert_allclose([line(t), line(t, 1)], [[0, 0.5, 2], [0, 1, 0]])
    assert h.Roughness(UNIT, tension=3).norm(lambda t: t**2) ** 2 == pytest.approx(4 + 3 * 4 / 3)


def test_a_penalty_that_drowns_the_lines_is_reported():
    x = np.linspace(0, 1e-10, 8)[:, None]
    model = BasisRidge(h.BSplines(x), space=h.Roughness(), alpha=1)
    with pytest.warns(CertificateWarning, match="relative=True"):
        model.fit(x, 1e10 * x[:, 0])
    model.set_params(space=h.Roughness(relative=True)).fit(x, 1e10 * x[:, 0])
    assert_allclose(model.predict(x), 1e10 * x[:, 0], atol=1e-12)
