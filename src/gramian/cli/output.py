"""Printing a result. Users' text is never taken for markup or for a terminal's control codes."""

import json
import math
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gramian.cli.request import Request
from gramian.cli.result import Grid, Result, counted, figure

GRID_ROWS, GRID_COLUMNS, LISTED = 60, 13, 8

# Control codes, line breaks, and the marks that reverse the direction of text.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_error(message: str) -> None:
    print(f"gramian: {_plain(message)}", file=sys.stderr)


def print_json(request: Request, result: Result) -> None:
    data = result.data
    whole = {
        "model": request.model,
        "target": data.target.name if data.target else None,
        "rows_used": len(data.rows),
        "rows_dropped": sum(map(len, data.rows_left_out.values())),
        "rows_left_out": data.rows_left_out,
        "columns_used": [feature.name for feature in data.encoding.features],
        "columns_left_out": data.columns_left_out,
        "header_row": data.header_row,
        "notes": data.notes,
        "standardised": request.chosen.standardised,
        **result.findings,
        "certificate": result.certificate.as_dict(),
    }
    print(json.dumps(_strict(whole), indent=2, allow_nan=False))


def print_summary(request: Request, result: Result) -> None:
    console, data = Console(soft_wrap=True), result.data
    subject = f" for {data.target.name}" if data.target else ""
    console.print(_text(f"{request.chosen.title}{subject}, from {request.table.name}", "bold"))
    for line in _account(request, result):
        console.print(_text(line))
    for part in result.summary:
        console.print()
        if isinstance(part, Grid):
            _print_grid(part)
        else:
            console.print(_text(part))
    certificate = result.certificate
    console.print()
    console.print(_text(f"Certificate {certificate}", "green" if certificate.ok else "bold red"))
    if certificate.details:
        details = (f"{k.replace('_', ' ')} {v:.3g}" for k, v in certificate.details.items())
        console.print(_text(f"  {', '.join(details)}", "dim"))


def _account(request: Request, result: Result) -> Iterator[str]:
    """What was used, and what was left out and why."""
    data = result.data
    dropped = sum(map(len, data.rows_left_out.values()))
    used = counted(len(data.encoding.features), "column")
    used += ", with numbers standardised" if request.chosen.standardised else ""
    yield f"Used {len(data.rows):,} of {len(data.rows) + dropped:,} rows and {used}."
    if data.header_row > 1:
        yield f"  Took row {data.header_row} as the header, and skipped what is above it."
    by_reason: dict[str, list[str]] = {}
    for name, reason in data.columns_left_out.items():
        by_reason.setdefault(reason, []).append(name)
    lines = [
        *(f"Left out {_some(names)}: {reason}." for reason, names in by_reason.items()),
        *(
            f"Left out {counted(len(rows), 'row')} ({_some(rows.tolist())}): {reason}."
            for reason, rows in data.rows_left_out.items()
        ),
        *(f"{name}: {note}." for name, note in data.notes.items()),
    ]
    yield from (f"  {line}" for line in lines[:GRID_ROWS])
    if len(lines) > GRID_ROWS:
        yield f"  And {len(lines) - GRID_ROWS:,} more; --json has them all."


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(str, items[:LISTED])) + more


def _print_grid(grid: Grid) -> None:
    heading, *rows = (
        [_plain(cell) if isinstance(cell, str) else figure(cell) for cell in row[:GRID_COLUMNS]]
        for row in (grid.heading, *grid.rows[:GRID_ROWS])
    )
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, title in enumerate(heading):
        table.add_column(Text(title), justify="right" if place else "left")
    for row in rows:
        table.add_row(*map(Text, row))
    # As wide as it needs: Rich would otherwise cut digits off to fit the terminal.
    width = sum(max(map(cell_len, column)) + 3 for column in zip(heading, *rows, strict=True))
    console = Console(width=max(width, 80))
    console.print(table)
    if len(grid.rows) > GRID_ROWS or len(grid.heading) > GRID_COLUMNS:
        console.print(Text("This is the start of a larger table; --json has all of it."))


def _plain(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def _text(text: str, style: str = "") -> Text:
    return Text(_plain(text), style)


def _strict(value: Any) -> Any:
    """`value` in JSON's own types, with null for NaN and infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
