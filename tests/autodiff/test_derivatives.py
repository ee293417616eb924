import dataclasses
import math
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from gramian import autodiff as ad
from tests.autodiff.checks import check


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_rosenbrock():
    assert_array_equal(ad.hessian(rosenbrock)([1, 1]), [[802, -400], [-400, 200]])
    assert_array_equal(ad.hvp(rosenbrock, [1, 1], [1, 2]), [2, 0])
    value, gradient = ad.value_and_grad(rosenbrock)([0, 1])
    assert value == 101
    assert_array_equal(gradient, [-2, 200])


def test_matrix_identities(rng):
    A, X = rng.normal(size=(2, 4, 4))
    x, y = rng.normal(size=(2, 4))
    assert_allclose(ad.grad(lambda x: y @ x)(x), y)
    assert_allclose(ad.jacobian(lambda x: A[:3] @ x)(x), A[:3])
    assert_allclose(ad.grad(lambda x: x @ A @ x)(x), (A + A.T) @ x)
    assert_allclose(ad.grad(lambda x: np.linalg.norm(y - A @ x) ** 2)(x), 2 * A.T @ (A @ x - y))
    assert_allclose(ad.grad(lambda X: np.trace(A @ X))(X), A.T)
    assert_allclose(ad.grad(lambda X: np.linalg.slogdet(X)[1])(X), np.linalg.inv(X).T)
    assert_allclose(ad.jacobian(lambda X: A @ X)(X), np.einsum("ik,jl->ijkl", A, np.eye(4)))


def test_polar_volume_factor():
    J = ad.jacobian(lambda p: [p[0] * np.cos(p[1]), p[0] * np.sin(p[1])])([2.5, 0.7])
    assert_allclose(np.linalg.det(J), 2.5)


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
def test_jacobian_shapes(mode):
    for inputs in [(), (0,), (2, 3), (700,)]:
        for outputs in [(), (0,), (4, 1)]:
            J = ad.jacobian(lambda x, c: c * x.sum(), mode=mode)(np.ones(inputs), np.ones(outputs))
            assert_array_equal(J, np.ones(outputs + inputs), strict=True)
    assert_array_equal(ad.jacobian(lambda x: np.ones(2), mode=mode)([1, 2, 3]), np.zeros((2, 3)))


def test_several_arguments():
    def f(a, b, c, scale=1):
        return scale * a * b**2 * c

    assert ad.grad(f, 1)(2, 3, 1, scale=10) == 120
    assert ad.grad(f, (-1, 0))(2, 3, 1) == (18, 9)
    assert ad.hessian(f, (0, 1))(2, 3, 1) == ((0, 6), (6, 4))


class Layer(NamedTuple):
    W: np.ndarray
    b: float


@dataclasses.dataclass(frozen=True)
class Network:
    layers: list
    extra: dict


def test_containers(rng):
    W, x = rng.normal(size=(2, 3)), rng.normal(size=3)
    net = Network([Layer(W, 0.5)], {"unused": [1, 2], "absent": None})

    def loss(net):
        return np.tanh(net.layers[0].W @ x + net.layers[0].b).sum()

    g, slope = ad.grad(loss)(net), 1 - np.tanh(W @ x + 0.5) ** 2
    assert_allclose(g.layers[0].W, np.outer(slope, x))
    assert_allclose(g.layers[0].b, slope.sum())
    assert_array_equal(g.extra["unused"], [0, 0])
    assert g.extra["absent"] is None

    vector, unflatten = ad.flatten(net)
    flat_gradient = ad.flatten(g)[0]
    assert_allclose(ad.grad(lambda v: loss(unflatten(v)))(vector), flat_gradient)
    assert_allclose(ad.jvp(loss, net, net)[1], flat_gradient @ vector)


def test_dicts_match_by_key():
    def f(p):
        return {"sum": p["a"] + 2 * p["b"], "one": 1.0}

    assert ad.jvp(f, {"a": 1, "b": 1}, {"b": 1, "a": 0})[1] == {"sum": 2, "one": 0}
    assert ad.vjp(f, {"a": 1, "b": 1})[1]({"one": 5, "sum": 1}) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ad.grad(np.sin)([1, 2]), r"one number, not shape \(2,\)"),
        (lambda: ad.grad(lambda x: None)(1), "one number, not NoneType"),
        (lambda: ad.grad(np.sin, 1)(1), "argnums is 1"),
        (lambda: ad.grad(np.sin, (0, -1))(1), "twice"),
        (lambda: ad.jvp(np.sin, [1, 2], 1), "tangent has shape"),
        (lambda: ad.jvp(np.sin, {"a": 1}, {"b": 1}), "keys|ufunc"),
        (lambda: ad.vjp(np.sin, [1, 2])[1]([1]), "cotangent has shape"),
        (lambda: ad.jacobian(np.sin, mode="both"), "mode"),
        (lambda: ad.taylor(np.sin, 0, -1), "order"),
        (lambda: ad.taylor(np.sum, [0, 0])([1, 2, 3]), "points of shape"),
        (lambda: ad.custom_rule(), "exactly one"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_long_chain():
    def f(x):
        for _ in range(50_000):
            x = x * 1.00001 + 1.0
        return x

    assert_allclose(ad.grad(f)(0.0), 1.00001**50_000, rtol=1e-10)
    assert_allclose(ad.jvp(f, 0.0, 1.0)[1], 1.00001**50_000, rtol=1e-10)


def test_control_flow_follows_values():
    def root(a):
        x = a
        while abs(x * x - a) > 1e-14:
            x = (x + a / x) / 2
        return max(x, 0)

    assert_allclose(ad.grad(root)(2.0), 0.5 / math.sqrt(2))


def test_nesting_to_sixth_order():
    def f(x):
        return x * np.exp(x)

    for _ in range(6):
        f = ad.grad(f)
    assert_allclose(f(0.5), 6.5 * math.exp(0.5))


def test_stop_gradient():
    assert ad.grad(lambda x: x * ad.stop_gradient(x))(3.0) == 3


# Taylor models


@pytest.mark.parametrize(
    ("f", "reference"),
    [
        (lambda x: np.exp(np.sin(x)) / (1 + x), lambda x: mpmath.exp(mpmath.sin(x)) / (1 + x)),
        (lambda x: np.tanh(x) + np.arcsin(x), lambda x: mpmath.tanh(x) + mpmath.asin(x)),
        (lambda x: x**x * np.arctan(x), lambda x: x**x * mpmath.atan(x)),
        (lambda x: special.gammaln(np.sqrt(x)), lambda x: mpmath.loggamma(mpmath.sqrt(x))),
    ],
)
def test_taylor_to_high_order(f, reference):
    with mpmath.workdps(30):
        expected = [float(c) for c in mpmath.taylor(reference, 0.5, 16)]
    assert_allclose(ad.taylor(f, 0.5, 16).coefficients, expected, rtol=1e-10)


def test_taylor_of_a_polynomial_is_itself(rng):
    t = np.linspace(-2, 2, 5)
    assert_allclose(ad.taylor(lambda x: x**5 - 2 * x**2, 0, 7)(t), t**5 - 2 * t**2)
    assert_allclose(ad.taylor(lambda x: [x, 3, x * x], 1)(t), np.c_[t, 3 + 0 * t, t * t])
    points = rng.normal(size=(5, 2))
    assert_allclose(ad.taylor(rosenbrock, [1, 2], 4)(points), [rosenbrock(p) for p in points])


def test_linear_and_quadratic_models():
    assert ad.taylor(rosenbrock, [0, 1], 0)([5, 5]) == 101
    assert ad.taylor(rosenbrock, [0, 1], 1)([1, 2]) == 101 - 2 + 200
    assert ad.taylor(rosenbrock, [1, 1])([2, 1]) == 401


# Custom rules


@pytest.mark.parametrize(
    "rule",
    [
        {"slope": lambda out, x: np.cos(x)},
        {"vjp": lambda g, out, x: g * np.cos(x)},
        {"vjp": lambda g, out, x: g * np.cos(x) if g.any() else np.zeros(x.shape)},
        {"jvp": lambda t, out, x: t * np.cos(x)},
    ],
)
def test_one_rule_serves_both_modes_to_any_order(rule, rng):
    check(ad.custom_rule(**rule)(np.vectorize(math.sin)), [0.3, 0.8], rng)


def test_rule_that_cannot_be_traced(rng):
    S = sparse.csr_array(rng.normal(size=(2, 3)))
    for rule in ({"vjp": lambda g, out, x: S.T @ g}, {"jvp": lambda t, out, x: S @ t}):
        f = ad.custom_rule(**rule)(lambda x: S @ x)
        for mode in ("forward", "reverse"):
            assert_allclose(ad.jacobian(f, mode=mode)([1, 2, 3]), S.toarray())


def test_rule_with_several_arguments_and_options():
    @ad.custom_rule(slope=[None, lambda out, a, x, scale: scale * a])
    def product(a, x, scale):
        x *= a * scale  # writes to its argument
        return x

    assert_array_equal(ad.grad(lambda x: product(2, x, scale=3) @ x)([1, 2]), [12, 24])
    with pytest.raises(ad.NotDifferentiableError, match=r"product.*argument 0"):
        ad.grad(lambda a: product(a, 1.0, scale=1))(1.0)


def test_misused_rules_are_refused():
    with pytest.raises(ValueError, match="returned shape"):
        ad.grad(ad.custom_rule(vjp=lambda g, out, x: g)(np.sum))([1, 2])
    with pytest.raises(ValueError, match="entry by entry"):
        ad.grad(ad.custom_rule(slope=lambda out, x: 1)(np.sum))([1, 2])
    with pytest.raises(ad.NotDifferentiableError, match="no argument"):
        ad.grad(lambda y: ad.custom_rule(slope=lambda out, x: y)(lambda x: x * y)(y))(1.0)


# The tape


def test_trace_shows_both_modes():
    trace = ad.trace(lambda x: x[0] * x[1] + 2 * x[0], [3, 4], tangent=[1, 0])
    product = trace.steps[3]
    assert (product.operation, product.parents) == ("multiply", (1, 2))
    assert (product.value, product.tangent, product.adjoint) == (12, 4, 1)
    assert trace.value == 18
    assert trace.steps[-1].tangent == 6
    assert_array_equal(trace.steps[0].adjoint, [6, 3])
    lines = [line.split() for line in str(trace).splitlines()]
    assert lines[0] == ["step", "value", "tangent", "adjoint"]
    assert lines[6] == ["v5", "=", "multiply(2,", "v4)", "6", "2", "1"]
