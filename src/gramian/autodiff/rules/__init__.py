"""The table of derivatives. Importing a module enters its rules in `RULES`."""

from gramian.autodiff.rules import elementwise, mutation, products, reductions, shapes, special

__all__ = ["elementwise", "mutation", "products", "reductions", "shapes", "special"]
