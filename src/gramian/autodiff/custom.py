"""Derivative rules that users write."""

import copy
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from gramian.autodiff.errors import NotDifferentiableError
from gramian.autodiff.primitives import Elementwise
from gramian.autodiff.tracer import Tracer, as_real
from gramian.autodiff.transposed import Pulled, Pushed

Rules = Callable | Sequence[Callable | None] | None


def _call(function: Callable, args: tuple, options: dict) -> Any:
    """Call code that may write to its arguments, or return a buffer that it will reuse."""
    copies = (copy.copy(arg) for arg in args)
    result = as_real(function(*copies, **options))
    return result if type(result) is Tracer else result.copy()[()]


def custom_rule(*, slope: Rules = None, vjp: Rules = None, jvp: Rules = None) -> Callable:
    """A decorator that gives a function its derivative. The function itself is never traced.

    Give one of the three, as a function or as one for each positional argument (None where there is
    no derivative). Both modes follow from it. Keyword arguments are passed on to the rule.

    - `slope(out, *args)`: the partial derivative of a function that acts entry by entry.
    - `vjp(g, out, *args)`: the cotangent of the argument, from the cotangent g of the result.
    - `jvp(t, out, *args)`: the tangent of the result, from the tangent t of the argument.
    """
    given = [(kind, r) for kind, r in ((Elementwise, slope), (Pulled, vjp), (Pushed, jvp)) if r]
    if len(given) != 1:
        raise TypeError("custom_rule takes exactly one of slope, vjp and jvp.")
    ((kind, chosen),) = given
    rules = [chosen] if callable(chosen) else list(chosen)

    def decorate(function: Callable) -> Callable:
        name = getattr(function, "__name__", repr(function))

        def checked(position: int, rule: Callable, options: dict) -> Callable:
            def apply(g: Any, out: Any, *args: Any) -> Any:
                if kind is Elementwise:
                    return g * np.broadcast_to(_call(rule, (out, *args), options), out.shape)
                result = _call(rule, (g, out, *args), options)
                expected = (args[position] if kind is Pulled else out).shape
                if result.shape != expected:
                    raise ValueError(
                        f"The rule of {name} returned shape {result.shape}; expected {expected}."
                    )
                return result

            return apply

        @wraps(function)
        def with_rule(*args: Any, **options: Any) -> Any:
            if any(type(value) is Tracer for value in options.values()):
                raise NotDifferentiableError(f"Pass the traced arguments of {name} by position.")
            if not any(type(arg) is Tracer for arg in args):
                return function(*args, **options)
            options = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in options.items()}

            def evaluate(*values: Any) -> Any:
                out = _call(function, values, options)
                if type(out) is Tracer:
                    raise NotDifferentiableError(f"{name} uses a traced value that is no argument.")
                if kind is Elementwise and out.shape != np.broadcast_shapes(*map(np.shape, values)):
                    raise ValueError(f"{name} does not act entry by entry: give it a vjp or jvp.")
                return out

            padded = rules + [None] * (len(args) - len(rules))
            each = (rule and checked(i, rule, options) for i, rule in enumerate(padded))
            return kind(name, evaluate, *each)(*args)

        return with_rule

    return decorate
