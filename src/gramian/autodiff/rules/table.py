"""Ways to enter a function in the table of rules."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gramian.autodiff.errors import refuse_options
from gramian.autodiff.primitives import Elementwise
from gramian.autodiff.tracer import RULES, plain, record


def implements(*functions: Any) -> Callable[[Callable], Callable]:
    """Decorate what stands in for NumPy's `functions`, written with other differentiable ones."""

    def enter(rule: Callable) -> Callable:
        RULES.update(dict.fromkeys(functions, rule))
        return rule

    return enter


def elementwise(
    ufunc: np.ufunc, *rules: Callable | None, evaluate: Callable | None = None, linear: Any = ()
) -> Elementwise:
    """Enter a ufunc. `evaluate` is an operator that does the same, sooner on single numbers."""
    primitive = Elementwise(ufunc.__name__, evaluate or ufunc, *rules, linear=linear)
    RULES[ufunc] = partial(record, primitive)
    return primitive


def untraced(value: Any) -> Any:
    """`plain`, reaching also into lists of tracers."""
    return type(value)(map(untraced, value)) if type(value) in (list, tuple) else plain(value)


def call_untraced(function: Callable, /, *args: Any, **options: Any) -> Any:
    refuse_options(function.__name__, out=options.get("out"))
    return function(*map(untraced, args), **{k: untraced(v) for k, v in options.items()})


def piecewise_constant(*functions: Callable) -> None:
    """Enter functions whose derivative is zero wherever it exists. They return plain values."""
    RULES.update({function: partial(call_untraced, function) for function in functions})
