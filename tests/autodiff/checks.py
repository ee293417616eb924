"""Compare every mode, to second order, with differences of the function as NumPy computes it."""

import numpy as np
from numpy.testing import assert_allclose

from gramian import autodiff as ad
from gramian.autodiff import singular
from gramian.autodiff.recording import Recording
from gramian.autodiff.tape import Tape


def differences(f, x, v, h=1e-3):
    """The derivative along v by a sixth-order central formula."""
    weights = {1: 45, 2: -9, 3: 1}
    return sum(w * (f(x + k * h * v) - f(x - k * h * v)) for k, w in weights.items()) / (60 * h)


def close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    scale = np.abs(expected).max(initial=0)
    assert_allclose(actual, expected, rtol=0, atol=1e-8 * (1 + scale), equal_nan=False)


def check(f, x, rng):
    x = np.asarray(x, float)
    y = f(x.copy())
    v, u = rng.uniform(-1, 1, x.shape), rng.uniform(-1, 1, np.shape(y))
    slope = differences(f, x, v)

    value, tangent = ad.jvp(f, x, v)
    assert_allclose(value, y, rtol=1e-12, atol=1e-13, strict=True)
    close(tangent, slope)
    J = ad.jacobian(f, mode="reverse")(x)
    close(np.tensordot(J, v, x.ndim), slope)
    close(ad.jacobian(f, mode="forward")(x), J)

    # The sweeps for singular points must agree at regular ones.
    run = Recording(Tape(lasting=True), f, x)
    if run.output_nodes:
        (pushed,) = singular.forward(run.tape.nodes, run.tangent_seeds(v), [run.output_nodes[0]])
        (pulled,) = singular.reverse(run.tape.nodes, run.cotangent_seeds(u), [0])
        if pushed is not None:
            close(pushed[0], slope)
        close(np.zeros(x.shape) if pulled is None else pulled, np.tensordot(u, J, u.ndim))

    def scalar(x):
        return np.sum(np.sin(f(x) / (1 + np.abs(y))) * u)

    gradient = ad.grad(scalar)
    curvature = differences(gradient, x, v)
    close(ad.hvp(scalar, x, v), curvature)
    close(ad.grad(lambda x: np.sum(gradient(x) * v))(x), curvature)
    close(ad.grad(lambda x: ad.jvp(scalar, x, v)[1])(x), curvature)
    series = ad.taylor(lambda t: scalar(x + t * v), 0.0, 2).coefficients
    close(2 * series[2], np.sum(curvature * v))
