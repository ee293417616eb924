"""What a minimisation returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gramian.core.arrays import Array
from gramian.core.certificate import Certificate

Status = Literal["optimal", "stopped", "diverged", "infeasible", "unbounded", "unattained"]


@dataclass(frozen=True, eq=False)
class History:
    """The path taken: after `step[k]` steps the point was `x[k]`, with objective `value[k]`.

    A path too long for memory keeps every second, fourth, … point, and always both ends.
    """

    step: Array
    x: Array
    value: Array

    def __len__(self) -> int:
        return len(self.step)


@dataclass(frozen=True, eq=False)
class Result:
    """The point reached, and the evidence about it. It is true if its certificate is.

    Attributes:
        x: In the shape of the starting point.
        multipliers: λ in ∇f + Σλᵢ∇cᵢ = 0, for the inequalities and then the equalities.
        status: "optimal" exactly when the certificate holds. Otherwise "diverged", "infeasible",
            "unbounded", "unattained" (f levels off without a minimum) or just "stopped".
    """

    x: Any
    value: float
    multipliers: Array
    status: Status
    certificate: Certificate
    history: History = field(repr=False)

    def __bool__(self) -> bool:
        return self.certificate.ok
