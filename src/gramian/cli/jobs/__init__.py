"""One module for each command. One that fits has an `analyse`, from a `Request` to a `Report`."""

import warnings
from importlib import import_module

import gramian
from gramian.cli import printing
from gramian.cli.request import Request


def run(request: Request) -> "gramian.Certificate":
    """Fit, write the files asked for, and print."""
    with warnings.catch_warnings():
        # A failed certificate is reported once, at the end, and only for the final fit.
        warnings.filterwarnings("ignore", r"\w+ is not ok")
        report = import_module(f"gramian.cli.jobs.{request.command}").analyse(request)
    if request.out:
        gramian.save(report.model, request.out)
    if request.report:
        report.write(request.report)
    if request.as_json:
        printing.print_json(request.model, report)
    else:
        printing.print_summary(report)
    return report.certificate
