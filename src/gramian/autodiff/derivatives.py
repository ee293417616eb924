"""Derivatives of functions written with plain NumPy."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gramian.autodiff.recording import Recording
from gramian.autodiff.tape import Tape
from gramian.autodiff.tracer import Tracer, as_real, plain
from gramian.autodiff.trees import map_leaves

Argnums = int | tuple[int, ...]


def _select(f: Callable, argnums: Argnums, args: tuple, options: dict) -> tuple[Callable, Any]:
    """f as a function of the chosen arguments alone, and their values."""
    if argnums == 0 and args:
        return lambda x: f(x, *args[1:], **options), args[0]
    single = not isinstance(argnums, tuple | list)
    positions: Any = (argnums,) if single else argnums
    if not all(-len(args) <= i < len(args) for i in positions):
        raise TypeError(f"argnums is {argnums}, but {len(args)} positional arguments were given.")
    if len({i % len(args) for i in positions}) < len(positions):
        raise ValueError(f"argnums names an argument twice: {argnums}.")

    def of_chosen(chosen: Any) -> Any:
        merged = list(args)
        for position, value in zip(positions, (chosen,) if single else chosen, strict=True):
            merged[position] = value
        return f(*merged, **options)

    return of_chosen, args[positions[0]] if single else tuple(args[i] for i in positions)


def value_and_grad(f: Callable, argnums: Argnums = 0) -> Callable:
    """The function that returns f's value and its gradient, from one evaluation."""

    def value_and_gradient(*args: Any, **options: Any) -> tuple[Any, Any]:
        with Tape() as tape:
            run = Recording(tape, *_select(f, argnums, args, options))
            value = run.value
            if type(value) not in (np.float64, Tracer) or value.shape:
                found = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
                raise TypeError(
                    f"A gradient needs a function that returns one number, not {found}. "
                    "Sum the result, or use `jacobian`."
                )
            seeds = [(node, np.float64(1)) for node in run.output_nodes.values()]
            return value, run.like_input(run.pull(seeds))

    return value_and_gradient


def grad(f: Callable, argnums: Argnums = 0) -> Callable:
    """The gradient of a scalar function, by reverse mode.

    It has the form of argument `argnums`: a number, an array or a nested container of them. A tuple
    of positions gives a tuple of gradients.
    """
    both = value_and_grad(f, argnums)
    return lambda *args, **options: both(*args, **options)[1]


def jacobian(
    f: Callable, argnums: Argnums = 0, mode: Literal["auto", "forward", "reverse"] = "auto"
) -> Callable:
    """The Jacobian of f, of shape outputs × inputs. f is evaluated once, in either mode."""
    if mode not in ("auto", "forward", "reverse"):
        raise ValueError(f"mode must be 'auto', 'forward' or 'reverse', not {mode!r}.")

    def jacobian_of_f(*args: Any, **options: Any) -> Any:
        with Tape() as tape:
            return Recording(tape, *_select(f, argnums, args, options)).jacobian(mode)

    return jacobian_of_f


def hessian(f: Callable, argnums: Argnums = 0) -> Callable:
    """The second derivatives of f, of shape outputs × inputs × inputs."""
    return jacobian(jacobian(f, argnums), argnums)


def jvp(f: Callable, x: Any, v: Any) -> tuple[Any, Any]:
    """f(x) and the derivative Jv along v, by forward mode."""
    with Tape() as tape:
        run = Recording(tape, f, x)
        return run.value, run.pushforward(v)


def vjp(f: Callable, x: Any) -> tuple[Any, Callable]:
    """f(x) and the pullback u ↦ Jᵀu, which may be called any number of times."""
    run = Recording(Tape(lasting=True), f, x)
    return run.value, run.pullback


def linearize(f: Callable, x: Any) -> tuple[Any, Callable]:
    """f(x) and the pushforward v ↦ Jv, which may be called any number of times."""
    run = Recording(Tape(lasting=True), f, x)
    return run.value, run.pushforward


def hvp(f: Callable, x: Any, v: Any) -> Any:
    """The Hessian of a scalar function at x times v, without forming the Hessian."""
    return jvp(grad(f), x, v)[1]


def stop_gradient(x: Any) -> Any:
    """A plain copy of x, which derivatives of every order take for a constant."""
    return map_leaves(lambda leaf: np.array(plain(as_real(leaf)))[()], x)
