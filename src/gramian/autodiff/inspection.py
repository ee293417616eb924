"""The tape, laid out for reading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.autodiff import sweeps
from gramian.autodiff.recording import Recording
from gramian.autodiff.tape import Tape


@dataclass(frozen=True, eq=False)
class Step:
    """One operation. `parents` are the indices of the steps whose values it read.

    `tangent` is the derivative of `value` along the direction given to `trace`, and `adjoint` that
    of the result with respect to `value`. Either is None if there was nothing to start it from.
    """

    operation: str
    parents: tuple[int, ...]
    expression: str
    value: Any
    tangent: Any
    adjoint: Any


@dataclass(frozen=True, eq=False)
class Trace:
    """The `steps` of one evaluation, inputs first. It prints as a table."""

    value: Any
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        columns = [["step", *(f"v{i} = {step.expression}" for i, step in enumerate(self.steps))]]
        for name in ("value", "tangent", "adjoint"):
            cells = [getattr(step, name) for step in self.steps]
            if any(cell is not None for cell in cells):
                columns.append([name, *map(_brief, cells)])
        widths = [max(map(len, column)) for column in columns]
        rows = zip(*columns, strict=True)
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _brief(value: Any) -> str:
    if np.ndim(value) == 0:
        return f"{value:.6g}"
    if value.ndim == 1 and value.size <= 4:
        return f"[{', '.join(map(_brief, value))}]"
    return f"array({'×'.join(map(str, value.shape))})"


def trace(f: Callable, x: Any, tangent: Any = None, cotangent: Any = None) -> Trace:
    """Every step of f(x), with the tangents of forward mode and the adjoints of reverse mode.

    Tangents start from `tangent`, shaped like x. Adjoints start from `cotangent`, shaped like the
    result, or from 1 if the result is one number.
    """
    run = Recording(Tape(lasting=True, complete=True), f, x)
    nodes = run.tape.nodes
    tangents = adjoints = [None] * len(nodes)

    def or_zeros(found: list[Any]) -> list[Any]:
        pairs = zip(found, nodes, strict=True)
        return [np.zeros(node[3].shape)[()] if d is None else d.copy()[()] for d, node in pairs]

    if tangent is not None:
        stacks = sweeps.forward(run.tape, run.tangent_seeds(tangent), range(len(nodes)))
        tangents = or_zeros([None if stack is None else stack[0] for stack in stacks])
    if cotangent is None and getattr(run.value, "shape", None) == ():
        cotangent = 1.0
    if cotangent is not None:
        seeds = run.cotangent_seeds(cotangent)
        adjoints = or_zeros(sweeps.reverse(run.tape, seeds, range(len(nodes))))

    steps = []
    for index, (primitive, args, parents, out) in enumerate(nodes):
        if parents:
            names = {position: f"v{parent}" for position, parent in parents}
            operands = args[: len(args) - primitive.settings]
            shown = [names.get(i) or _brief(operand) for i, operand in enumerate(operands)]
            if primitive.name == "index":
                shown += (_brief_index(part) for part in args[-1])
            operation, expression = primitive.name, f"{primitive.name}({', '.join(shown)})"
        else:
            operation = expression = "input" if index < len(run.inputs) else "constant"
        sources = tuple(parent for _, parent in parents)
        steps.append(Step(operation, sources, expression, out, tangents[index], adjoints[index]))
    return Trace(run.value, tuple(steps))


def _brief_index(part: Any) -> str:
    if type(part) is slice:
        bounds = ("" if n is None else str(n) for n in (part.start, part.stop, part.step))
        return ":".join(bounds).removesuffix(":")
    return _brief(part) if type(part) is np.ndarray else str(part)
