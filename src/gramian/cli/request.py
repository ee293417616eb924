"""What the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from gramian.cli.models import MODELS, Model


@dataclass(frozen=True)
class Request:
    """One command's arguments. `options` holds those given for the model itself."""

    command: str
    table: Path
    model: str
    target: str | None
    columns: Sequence[str] | None
    ignore: Sequence[str] | None
    categorical: Sequence[str] | None
    weights: str | None
    as_json: bool
    header: int | None
    decimal: str | None
    dates: str | None
    encoding: str | None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, command: str, arguments: dict[str, Any]) -> "Request":
        common = {each.name for each in fields(cls)} & arguments.keys()
        options = {k: v for k, v in arguments.items() if k not in common and v is not None}
        shared = {name: arguments[name] for name in common} | {"model": arguments["model"].lower()}
        return cls(command, **shared, options=options)

    def __post_init__(self) -> None:
        models = MODELS[self.command]
        if self.model not in models:
            raise ValueError(f"There is no model {self.model!r}. Choose {' or '.join(models)}.")
        for name, value in self.options.items():
            if name not in self.chosen.options:
                raise ValueError(f"--{name} does not apply to the model {self.model!r}.")
            if not 0 < value < float("inf"):
                raise ValueError(f"--{name} must be a positive number, not {value}.")

    @property
    def chosen(self) -> Model:
        return MODELS[self.command][self.model]
