"""Forward and reverse automatic differentiation of functions written with plain NumPy."""

from gramian.autodiff import rules as rules
from gramian.autodiff.custom import custom_rule
from gramian.autodiff.derivatives import (
    grad,
    hessian,
    hvp,
    jacobian,
    jvp,
    linearize,
    stop_gradient,
    value_and_grad,
    vjp,
)
from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.inspection import Step, Trace, trace
from gramian.autodiff.series import TaylorModel, taylor
from gramian.autodiff.trees import flatten

__all__ = [
    "NotDifferentiableError",
    "Step",
    "TaylorModel",
    "Trace",
    "custom_rule",
    "flatten",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "linearize",
    "stop_gradient",
    "taylor",
    "trace",
    "value_and_grad",
    "vjp",
]
