"""The commands and their options."""

from collections.abc import Callable
from importlib import import_module
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gramian.cli.models import MODELS
from gramian.cli.request import Request

FAILED, NOT_CERTIFIED = 1, 3  # Typer exits with 2 on a wrong option.

app = typer.Typer(
    help="Fit a model to a CSV or TSV table, and certify the answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _column(help: str, metavar: str = "NAMES") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Columns")


def _reading(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Where the file leaves it open")


def _model(command: str) -> Any:
    return Option(help=f"One of: {', '.join(MODELS[command])}.", metavar="NAME")


File = Annotated[Path, Argument(help="A CSV or TSV file.", metavar="TABLE", readable=False)]
Target = Annotated[str, Option(help="The column to predict.", metavar="NAME")]
Label = Annotated[str | None, _column("A column of labels, to leave out.", "NAME")]


def _shared_options(
    columns: Annotated[list[str] | None, _column("Use only these, as in a,b,c.")] = None,
    ignore: Annotated[list[str] | None, _column("Leave these out.")] = None,
    categorical: Annotated[list[str] | None, _column("Take these as categories, as typed.")] = None,
    weights: Annotated[str | None, _column("Row weights: 2 counts as two rows.", "NAME")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    header: Annotated[int | None, _reading("The row of names, or 0 for none.", "ROW")] = None,
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "MARK")] = None,
    dates: Annotated[str | None, _reading("day-first or month-first.", "ORDER")] = None,
    encoding: Annotated[str | None, _reading("The text encoding, if not UTF-8.", "NAME")] = None,
) -> None:
    """The options that every command takes after its own."""


def _command(declaration: Callable[..., None]) -> None:
    """Make a command from a name, a help text and its own options. `jobs` has its work."""

    def command(**arguments: Any) -> None:
        _run(declaration.__name__, arguments)

    parts = (declaration, _shared_options)
    parameters = [each for part in parts for each in signature(part).parameters.values()]
    vars(command)["__signature__"] = Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(declaration.__name__, help=declaration.__doc__)(command)


@_command
def regress(
    table: File,
    target: Target,
    model: Annotated[str, _model("regress")] = "linear",
    alpha: Annotated[float | None, Option(help="The ridge penalty; 1 if not given.")] = None,
) -> None:
    """Explain a column of numbers: coefficients with standard errors."""


@_command
def classify(
    table: File,
    target: Target,
    model: Annotated[str, _model("classify")] = "svc",
    cost: Annotated[float | None, Option(help="C, the cost of errors; 1 if not given.")] = None,
) -> None:
    """Predict a column of classes: held-out accuracy and a confusion matrix."""


@_command
def reduce(
    table: File,
    model: Annotated[str, _model("reduce")] = "pca",
    components: Annotated[int | None, Option(help="How many; up to 10 if not given.")] = None,
    target: Label = None,
) -> None:
    """Find the few directions in which the rows differ most."""


@_command
def cluster(
    table: File,
    model: Annotated[str, _model("cluster")] = "gmm",
    clusters: Annotated[
        int | None, Option("--clusters", "-k", help="How many; chosen by BIC if not given.")
    ] = None,
    target: Label = None,
) -> None:
    """Find groups of similar rows."""


def _run(command: str, arguments: dict[str, Any]) -> None:
    from gramian.cli import output

    try:
        request = Request.of(command, arguments)
        result = import_module(f"gramian.cli.jobs.{command}").run(request)
    except (ValueError, MemoryError) as error:
        output.print_error(str(error) or "There is not enough memory.")
        raise typer.Exit(FAILED) from None
    (output.print_json if request.as_json else output.print_summary)(request, result)
    if not result.certificate.ok:
        output.print_error(f"The certificate is {result.certificate}")
        raise typer.Exit(NOT_CERTIFIED)
