"""One self-erasing status line for long work, shown only on a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic

QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.1


@dataclass
class _Line:
    title: str
    status: str = ""
    width: int = 0
    started: float = field(default_factory=monotonic)
    drawn: float = 0.0

    def draw(self, text: str) -> None:
        sys.stderr.write(f"\r{text:<{self.width}}" + ("" if text else "\r"))
        sys.stderr.flush()
        self.width, self.drawn = len(text), monotonic()


_line: ContextVar[_Line | None] = ContextVar("progress", default=None)


@contextmanager
def showing(title: str) -> Iterator[None]:
    """Show what `report` is told under `title`, once the work has taken a second."""
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not on_terminal or _line.get() or threading.current_thread() != threading.main_thread():
        yield
        return
    line = _Line(title)
    token = _line.set(line)
    try:
        yield
    finally:
        _line.reset(token)
        if line.width:
            line.draw("")


def report(status: str | None = None, *, fraction: float | None = None) -> None:
    """Say where the work stands: a solver's `status`, or the `fraction` done of one pass."""
    line = _line.get()
    if line is None:
        return
    line.status = status or line.status
    now = monotonic()
    if now - line.started >= QUIET_SECONDS and now - line.drawn >= REFRESH_SECONDS:
        place = line.status or ("working" if fraction is None else f"{fraction:.0%} of this pass")
        line.draw(f"{line.title}: {place} ({now - line.started:.0f} s)")
