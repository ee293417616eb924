"""The evidence that comes with an answer."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Certificate:
    """How far an answer is from solving its problem, and whether that is near enough.

    Attributes:
        measure: What `value` measures, such as "relative duality gap".
        value: The distance found. NaN or infinity means that nothing could be shown.
        tolerance: The largest `value` that counts as solved.
        advice: What to try when the certificate is not `ok`.
        details: Further figures by name, such as a condition number.
    """

    measure: str
    value: float
    tolerance: float
    advice: str = ""
    details: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        # Plain floats, so that a certificate prints and serialises the same from any solver.
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "tolerance", float(self.tolerance))
        object.__setattr__(self, "details", {k: float(v) for k, v in self.details.items()})
        if self.ok:
            object.__setattr__(self, "advice", "")

    @property
    def ok(self) -> bool:
        return self.value <= self.tolerance

    def __bool__(self) -> bool:
        """`ok`, so that `assert model.verify(X, y)` can fail."""
        return self.ok

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def __str__(self) -> str:
        verdict, relation = ("ok", "within") if self.ok else ("not ok", "outside")
        found = f"{self.measure} {self.value:.2g} is {relation} the tolerance {self.tolerance:.2g}"
        return f"{verdict}: {found}. {self.advice}".rstrip()
