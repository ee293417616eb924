"""The commands and their options."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gramian.cli.models import MODELS
from gramian.cli.request import Reading, Request

FAILED, NOT_CERTIFIED = 1, 3  # Typer exits with 2 on a wrong option.

app = typer.Typer(
    help="From a table to a certified model, a report and predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _column(help: str, metavar: str = "NAMES") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Columns")


def _reading(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Where the file leaves it open")


def _output(help: str, metavar: str) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="Output", readable=False)


def _tuning(help: str) -> Any:
    return Option(help=help, metavar="NUMBER", rich_help_panel="Tuning")


def _model(command: str) -> Any:
    (name, first), *_ = MODELS[command].items()
    default = name + (f", or {first.streamed} for a large table" if first.streamed else "")
    return Option(
        help=f"One of: {', '.join(MODELS[command])}.", metavar="NAME", show_default=default
    )


_KINDS = "CSV, TSV, Parquet, Excel, svmlight or a folder of Parquet files; - for standard input."
File = Annotated[Path, Argument(help=_KINDS, metavar="TABLE", readable=False)]
Target = Annotated[str, Option(help="The column to predict.", metavar="NAME")]
Gamma = Annotated[float | None, _tuning("The narrowness of the kernel exp(−gamma·d²).")]
Label = Annotated[str | None, _column("A column of labels, to leave out.", "NAME")]


def _fitting_options(
    columns: Annotated[list[str] | None, _column("Use only these, as in a,b,c.")] = None,
    ignore: Annotated[list[str] | None, _column("Leave these out.")] = None,
    categorical: Annotated[list[str] | None, _column("Take these as categories, as typed.")] = None,
    weights: Annotated[str | None, _column("Row weights: 2 counts as two rows.", "NAME")] = None,
    out: Annotated[Path | None, _output("Save the model, for gramian predict.", "MODEL")] = None,
    report: Annotated[Path | None, _output("Write a web page with plots.", "FILE.html")] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object.", rich_help_panel="Output")
    ] = False,
    scheduler: Annotated[
        str | None, Option(help="Fit on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None,
) -> None:
    """The options of every command that fits."""


def _reading_options(
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None,
    header: Annotated[int | None, _reading("The row of names, or 0 for none.", "ROW")] = None,
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "MARK")] = None,
    dates: Annotated[str | None, _reading("day-first or month-first.", "ORDER")] = None,
    encoding: Annotated[str | None, _reading("If not UTF-8, UTF-16 or cp1252.", "NAME")] = None,
) -> None:
    """The options of every command that reads a table."""


@contextmanager
def _plain_errors() -> Iterator[None]:
    """End with one line on standard error for what the user can put right."""
    try:
        yield
    except BrokenPipeError:  # Typer ends quietly, as a reader such as `head` expects.
        raise
    except (ValueError, MemoryError, OSError) as error:
        from gramian.cli.printing import print_message

        if isinstance(error, OSError) and error.filename:
            print_message(f"Cannot use {str(error.filename)!r}: {error.strerror}.")
        else:
            print_message(str(error) or "There is not enough memory.")
        raise typer.Exit(FAILED) from None


def _declare(run: Callable[[dict[str, Any]], Any], own: Callable[..., None], *shared: Any) -> None:
    """Make a command from a name, a help text and groups of options. `run` gives a certificate."""

    def command(**arguments: Any) -> None:
        from gramian.cli.printing import print_message

        with _plain_errors():
            certificate = run(arguments)
        if certificate is not None and not certificate.ok:
            print_message(f"The model's certificate is {certificate}")
            raise typer.Exit(NOT_CERTIFIED)

    parameters = [each for part in (own, *shared) for each in signature(part).parameters.values()]
    vars(command)["__signature__"] = Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(own.__name__, help=own.__doc__)(command)


def _fitting(own: Callable[..., None]) -> None:
    def run(arguments: dict[str, Any]) -> Any:
        request = Request.of(own.__name__, arguments)
        return import_module("gramian.cli.jobs").run(request)

    _declare(run, own, _fitting_options, _reading_options)


def _predicting(own: Callable[..., None]) -> None:
    def run(arguments: dict[str, Any]) -> Any:
        job = import_module("gramian.cli.jobs.predict")
        return job.run(arguments["model"], Reading.of(arguments), arguments["out"])

    _declare(run, own, _reading_options)


@_fitting
def regress(
    table: File,
    target: Target,
    model: Annotated[str | None, _model("regress")] = None,
    alpha: Annotated[float | None, _tuning("The penalty; cross-validated if not given.")] = None,
    quantile: Annotated[float | None, _tuning("For quantile; the median if not given.")] = None,
    cost: Annotated[float | None, _tuning("For svr: C, the cost of errors.")] = None,
    gamma: Gamma = None,
) -> None:
    """Explain a column of numbers: coefficients with standard errors."""


@_fitting
def classify(
    table: File,
    target: Target,
    model: Annotated[str | None, _model("classify")] = None,
    cost: Annotated[
        float | None, _tuning("C, the cost of errors; svc tunes it if not given.")
    ] = None,
    gamma: Gamma = None,
) -> None:
    """Predict a column of classes: held-out accuracy and a confusion matrix."""


@_fitting
def reduce(
    table: File,
    model: Annotated[str | None, _model("reduce")] = None,
    components: Annotated[
        int | None, Option(help="How many; chosen from the data if not given.")
    ] = None,
    target: Label = None,
) -> None:
    """Find the few directions in which the rows differ most."""


@_fitting
def cluster(
    table: File,
    model: Annotated[str | None, _model("cluster")] = None,
    clusters: Annotated[
        int | None, Option("--clusters", "-k", help="How many; chosen by BIC if not given.")
    ] = None,
    target: Label = None,
) -> None:
    """Find groups of similar rows."""


@_predicting
def predict(
    model: Annotated[Path, Argument(help="Saved by --out.", metavar="MODEL", readable=False)],
    table: File,
    out: Annotated[
        Path | None, _output("A .csv or .parquet file; standard output if not given.", "FILE")
    ] = None,
) -> None:
    """Apply a saved model: one row out for each row in."""


@app.command()
def learn(
    port: Annotated[
        int,
        Option(help="If not given, 8478 if that is free, or else any that is.", show_default=False),
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open a browser.")] = False,
    export: Annotated[
        Path | None, Option(help="Write the book to a folder instead.", metavar="DIR")
    ] = None,
) -> None:
    """Read the interactive book."""
    with _plain_errors():
        try:
            book = import_module("gramian.book")
            book.export(export) if export else book.serve(port=port, browser=not no_browser)
        except ModuleNotFoundError as error:
            raise ValueError(
                f"The book needs {error.name}. Install it with: pip install 'gramian[book]'"
            ) from None
