"""One module for each command. One that fits has an `analyse`, from a table to a `Report`."""

import warnings
from dataclasses import replace
from importlib import import_module

import gramian
from gramian.cli import printing
from gramian.cli.jobs.loading import connected
from gramian.cli.request import Request
from gramian.core import progress


def run(request: Request) -> "gramian.Certificate":
    """Fit, write the files asked for, and print."""
    table, asked = request.reading.open(), request
    request = request.for_pieces() if table.is_large or request.scheduler else request
    with warnings.catch_warnings(), connected(request.scheduler), progress.showing("gramian"):
        # A failed certificate is reported once, at the end, and only for the final fit.
        warnings.filterwarnings("ignore", r"\w+ is not ok")
        report = import_module(f"gramian.cli.jobs.{request.command}").analyse(request, table)
    if request.model != asked.model:
        remark = (
            f"The usual model, {asked.model}, needs all rows in memory, so this is {request.model}."
        )
        report = replace(report, summary=[remark, *report.summary])
    if request.out:
        gramian.save(report.model, request.out)
    if request.report:
        report.write(request.report)
    if request.as_json:
        printing.print_json(request.model, report)
    else:
        printing.print_summary(report)
    return report.certificate
