"""The ufuncs of `scipy.special` that log-densities need."""

from math import log, pi, sqrt
from typing import Any

import numpy as np
from scipy import special

from gramian.autodiff.primitives import Elementwise
from gramian.autodiff.rules.elementwise import on_domain
from gramian.autodiff.rules.table import elementwise, piecewise_constant
from gramian.autodiff.tracer import RULES, as_real, plain

POLYGAMMA: Elementwise = Elementwise(
    "polygamma",
    lambda x, n: special.polygamma(n, x)[()],
    lambda g, _o, x, n: g * POLYGAMMA(x, n + 1),
    settings=1,
)

piecewise_constant(special.gammasgn)
elementwise(special.gammaln, lambda g, _o, x: g * special.psi(x))
elementwise(special.loggamma, lambda g, out, x: on_domain(g, out) * special.psi(x))
elementwise(special.gamma, lambda g, out, x: g * out * special.psi(x))
elementwise(special.psi, lambda g, _o, x: g * POLYGAMMA(x, 1))
elementwise(
    special.betaln,
    lambda g, _o, a, b: g * (special.psi(a) - special.psi(a + b)),
    lambda g, _o, a, b: g * (special.psi(b) - special.psi(a + b)),
)
elementwise(
    special.beta,
    lambda g, out, a, b: g * out * (special.psi(a) - special.psi(a + b)),
    lambda g, out, a, b: g * out * (special.psi(b) - special.psi(a + b)),
)

elementwise(special.erf, lambda g, _o, x: g * (2 / sqrt(pi)) * np.exp(-x * x))
elementwise(special.erfc, lambda g, _o, x: g * (-2 / sqrt(pi)) * np.exp(-x * x))
elementwise(special.erfinv, lambda g, out, _x: g * (sqrt(pi) / 2) * np.exp(out * out))
elementwise(special.erfcinv, lambda g, out, _x: g * (-sqrt(pi) / 2) * np.exp(out * out))
elementwise(special.ndtr, lambda g, _o, x: g * np.exp(-0.5 * x * x) / sqrt(2 * pi))
elementwise(special.ndtri, lambda g, out, _x: g * sqrt(2 * pi) * np.exp(0.5 * out * out))


def _erfcx_slope(g: Any, out: Any, x: Any) -> Any:
    """2x erfcx(x) - 2/√π, which cancels for large x: there, by Laplace's continued fraction."""
    far = x > 8
    slope = 2 * x * out - 2 / sqrt(pi)
    if np.any(far):
        large, tail = np.where(far, x, 8.0), np.zeros(())
        for k in range(16, 0, -1):
            tail = (k / 2) / (large + tail)
        slope = np.where(far, -2 * out * tail, slope)
    return g * slope


def _log_ndtr_slope(g: Any, out: Any, x: Any) -> Any:
    """φ(x) / Φ(x), in the form that neither underflows nor cancels on each side of 0."""
    left = sqrt(2 / pi) / special.erfcx(np.where(x < 0, x, 0.0) / -sqrt(2))
    return g * np.where(x < 0, left, np.exp(-0.5 * x * x - out - 0.5 * log(2 * pi)))


elementwise(special.erfcx, _erfcx_slope)
elementwise(special.log_ndtr, _log_ndtr_slope)
elementwise(special.expit, lambda g, out, x: g * out * special.expit(-x))
elementwise(special.log_expit, lambda g, _o, x: g * special.expit(-x))
elementwise(special.logit, lambda g, out, x: on_domain(g, out) / (x * (1 - x)))
RULES[special.log1p], RULES[special.expm1] = RULES[np.log1p], RULES[np.expm1]


def _ratio(x: Any, y: Any) -> Any:
    """x / y, with 0 / 0 = 0 as in x log y."""
    return x / (y + ((plain(x) == 0) & (plain(y) == 0)))


elementwise(
    special.xlogy,
    lambda g, _o, _x, y: g * np.log(y),
    lambda g, out, x, y: on_domain(g, out) * _ratio(x, y),
)
elementwise(
    special.xlog1py,
    lambda g, _o, _x, y: g * np.log1p(y),
    lambda g, out, x, y: on_domain(g, out) * _ratio(x, 1 + y),
)
elementwise(special.entr, lambda g, _o, x: -g * (1 + np.log(x)))
elementwise(
    special.rel_entr,
    lambda g, _o, x, y: g * (1 + np.log(np.divide(x, y))),
    lambda g, _o, x, y: -g * _ratio(x, y),
)
RULES[special.kl_div] = lambda x, y: special.rel_entr(x, y) - as_real(x) + as_real(y)


def _gamma_density(a: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) - x - special.gammaln(a))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return np.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b))


# Distribution functions and Bessel functions, in their last argument only.
elementwise(special.gammainc, None, lambda g, _o, a, x: g * _gamma_density(a, x))
elementwise(special.gammaincc, None, lambda g, _o, a, x: -g * _gamma_density(a, x))
elementwise(special.betainc, None, None, lambda g, _o, a, b, x: g * _beta_density(a, b, x))
elementwise(
    special.iv, None, lambda g, _o, v, x: g * (special.iv(v - 1, x) + special.iv(v + 1, x)) / 2
)
elementwise(
    special.kv, None, lambda g, _o, v, x: -g * (special.kv(v - 1, x) + special.kv(v + 1, x)) / 2
)
elementwise(
    special.ive,
    None,
    lambda g, out, v, x: (
        g * ((special.ive(v - 1, x) + special.ive(v + 1, x)) / 2 - np.sign(x) * out)
    ),
)
RULES[special.i0] = RULES[np.i0] = lambda x: special.iv(0, x)
RULES[special.i1] = lambda x: special.iv(1, x)
elementwise(special.i0e, lambda g, out, x: g * (special.i1e(x) - np.sign(x) * out))
RULES[special.i1e] = lambda x: special.ive(1, x)
