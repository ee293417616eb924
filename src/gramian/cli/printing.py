"""Printing a report. Users' text is never taken for markup or for a terminal's control codes."""

import json
import math
import sys
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gramian.report.content import Grid, Report, plain
from gramian.tables import LargeDataset

GRID_ROWS, GRID_COLUMNS = 60, 13


def print_message(message: str) -> None:
    print(f"gramian: {plain(message)}", file=sys.stderr)


def print_json(model: str, report: Report) -> None:
    data = report.data
    whole = {
        "model": model,
        "target": data.target.name if data.target else None,
        "rows_used": data.n_rows,
        "rows_dropped": report.rows_dropped,
        "rows_left_out": data.rows_left_out,
        "counts_left_out": data.counts_left_out,
        "columns_used": [feature.name for feature in data.encoding.features],
        "columns_left_out": data.columns_left_out,
        "header_row": data.header_row,
        "text_encoding": data.text_encoding,
        "streamed": isinstance(data, LargeDataset),
        "notes": data.notes,
        "standardised": not report.model.scaling.is_identity,
        **report.findings,
        "certificate": report.certificate.as_dict(),
    }
    print(json.dumps(_strict(whole), indent=2, allow_nan=False))


def print_summary(report: Report) -> None:
    console, account = Console(soft_wrap=True), list(report.account())
    console.print(_text(f"{report.heading}, from {report.data.source}", "bold"))
    console.print(_text(report.used))
    for line in account[:GRID_ROWS]:
        console.print(_text(f"  {line}"))
    if len(account) > GRID_ROWS:
        console.print(_text(f"  And {len(account) - GRID_ROWS:,} more; --json has them all."))
    for part in report.summary:
        console.print()
        if isinstance(part, Grid):
            _print_grid(part)
        else:
            console.print(_text(part))
    certificate = report.certificate
    console.print()
    console.print(_text(f"Certificate {certificate}", "green" if certificate.ok else "bold red"))
    if certificate.details:
        details = (f"{k.replace('_', ' ')} {v:.3g}" for k, v in certificate.details.items())
        console.print(_text(f"  {', '.join(details)}", "dim"))


def _print_grid(grid: Grid) -> None:
    (heading, *rows), cut = grid.cells(GRID_ROWS, GRID_COLUMNS)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(heading):
        table.add_column(Text(title), justify="right" if place else "left")
    for row in rows:
        table.add_row(*map(Text, row))
    # As wide as it needs: Rich would otherwise cut digits off to fit the terminal.
    width = sum(max(map(cell_len, column)) + 3 for column in zip(heading, *rows, strict=True))
    console = Console(width=max(width, 80))
    console.print(table)
    if cut:
        console.print(Text("This is the start of a larger table; --json has all of it."))


def _text(text: str, style: str = "") -> Text:
    return Text(plain(text), style)


def _strict(value: Any) -> Any:
    """`value` in JSON's own types, with null for NaN and infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
