"""What the user asked for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gramian.cli.models import MODELS, Model
from gramian.cli.paths import check_outputs

if TYPE_CHECKING:
    from gramian.tables import Table


@dataclass(frozen=True)
class Reading:
    """A table's file, and the options of `open_table`."""

    table: Path
    sheet: str | None
    header: int | None
    decimal: str | None
    dates: str | None
    encoding: str | None

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Reading":
        return cls(**{each.name: arguments[each.name] for each in fields(cls)})

    def open(self) -> "Table":
        from gramian.tables import open_table

        options = asdict(self)
        return open_table(options.pop("table"), **options)


@dataclass(frozen=True)
class Request:
    """The arguments of a command that fits. `options` holds those given for the model itself."""

    command: str
    reading: Reading
    model: str
    target: str | None
    columns: Sequence[str] | None
    ignore: Sequence[str] | None
    categorical: Sequence[str] | None
    weights: str | None
    out: Path | None
    report: Path | None
    as_json: bool
    scheduler: str | None = None
    model_named: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, command: str, arguments: dict[str, Any]) -> "Request":
        common = {each.name for each in fields(cls)} & arguments.keys()
        known = common | {each.name for each in fields(Reading)}
        options = {k: v for k, v in arguments.items() if k not in known and v is not None}
        named = arguments["model"] is not None
        model = arguments["model"].lower() if named else next(iter(MODELS[command]))
        shared = {name: arguments[name] for name in common}
        shared.update(model=model, model_named=named)
        return cls(command, Reading.of(arguments), **shared, options=options)

    def __post_init__(self) -> None:
        models = MODELS[self.command]
        if self.model not in models:
            raise ValueError(f"There is no model {self.model!r}. Choose from {', '.join(models)}.")
        for name, value in self.options.items():
            if name not in self.chosen.options:
                raise ValueError(f"--{name} does not apply to the model {self.model!r}.")
            if not 0 < value < float("inf"):
                raise ValueError(f"--{name} must be a positive number, not {value}.")
        check_outputs([self.reading.table], [self.out, self.report])

    def for_pieces(self) -> "Request":
        """With a model that can stream in place of a default that cannot, if its options allow."""
        other = self.chosen.streamed
        if (
            other
            and not self.model_named
            and self.options.keys() <= MODELS[self.command][other].options.keys()
        ):
            return replace(self, model=other)
        return self

    @property
    def chosen(self) -> Model:
        return MODELS[self.command][self.model]
