"""Functions as vectors: inner products, bases, and learning from linear measurements."""

from gramian.hilbert.bases import Additive, BSplines, Fourier, Haar, Legendre, Monomials, Tensor
from gramian.hilbert.functionals import Functionals, average, derivative, value
from gramian.hilbert.functions import Basis, Expansion, Function, Span, function, indicator
from gramian.hilbert.learning import Estimate, learn
from gramian.hilbert.rkhs import RKHS
from gramian.hilbert.spaces import L2, Roughness, Sobolev, Space

__all__ = [
    "L2",
    "RKHS",
    "Additive",
    "BSplines",
    "Basis",
    "Estimate",
    "Expansion",
    "Fourier",
    "Function",
    "Functionals",
    "Haar",
    "Legendre",
    "Monomials",
    "Roughness",
    "Sobolev",
    "Space",
    "Span",
    "Tensor",
    "average",
    "derivative",
    "function",
    "indicator",
    "learn",
    "value",
]
