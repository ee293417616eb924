"""What a job hands back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gramian import Certificate
    from gramian.tables import Dataset


@dataclass(frozen=True)
class Grid:
    """A table for a person to read. Its first column names the rows."""

    heading: Sequence[str]
    rows: Sequence[Sequence[str | float]]


@dataclass(frozen=True)
class Result:
    """One fit.

    Attributes:
        data: What was fitted.
        certificate: The evidence for the fit.
        findings: The job's own part of the JSON object.
        summary: The same for a person, as paragraphs and tables.
    """

    data: "Dataset"
    certificate: "Certificate"
    findings: dict[str, Any]
    summary: Sequence[str | Grid]


def figure(value: float) -> str:
    """`value` to four significant digits or to the unit, and a dash where there is none."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
