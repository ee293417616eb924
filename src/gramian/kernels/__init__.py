"""Kernels, their algebra, and products with their matrices that store no matrix."""

from gramian.kernels.algebra import Constant, Power, Product, Sum, White
from gramian.kernels.base import Definiteness, Kernel
from gramian.kernels.functions import Brownian, Custom, Linear, Polynomial, Sigmoid
from gramian.kernels.gram import Gram, LazyGram, StoredGram
from gramian.kernels.landmarks import Landmarks
from gramian.kernels.stationary import RBF, Matern, Periodic, RationalQuadratic

__all__ = [
    "RBF",
    "Brownian",
    "Constant",
    "Custom",
    "Definiteness",
    "Gram",
    "Kernel",
    "Landmarks",
    "LazyGram",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Power",
    "Product",
    "RationalQuadratic",
    "Sigmoid",
    "StoredGram",
    "Sum",
    "White",
]
