"""Kernels, and products with their matrices that store no matrix."""

from gramian.kernels.functions import RBF, Kernel, Linear, Polynomial, Sigmoid
from gramian.kernels.gram import Gram, LazyGram, StoredGram

__all__ = ["RBF", "Gram", "Kernel", "LazyGram", "Linear", "Polynomial", "Sigmoid", "StoredGram"]
