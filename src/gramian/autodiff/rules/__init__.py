"""The table of derivatives. Importing a module enters its rules in `RULES`."""

from gramian.autodiff.rules import (  # noqa: F401
    elementwise,
    factorisations,
    matrices,
    mutation,
    products,
    reductions,
    shapes,
    special,
)
