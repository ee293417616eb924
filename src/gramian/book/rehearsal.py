"""Keeps Numba's compiler away from the reader's hand.

Compiling holds the interpreter lock for seconds, which would stall every figure. So the server's
process only loads kernels from the disk cache, and leaves compiling to other processes: one that
reads ahead through the book, and one for any figure that the reader reaches first. A figure gets
its handles only after a rehearsal of its extremes has loaded all that it needs.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gramian.book.contents import Module, modules


class NotCompiled(BaseException):
    """A kernel is missing from the cache. Not an Exception, so that no fallback swallows it."""


def rehearse(module: Module, name: str) -> None:
    figure = module.figure(name)
    for state in figure.extremes():
        figure.frame(state)


@contextmanager
def elsewhere(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Rehearse a figure, or with no arguments the whole book, in a process that ends with this."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as r; r.main()", *arguments]
    # The server meets and reports any error itself, when it comes to the same figure.
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _compiler_forbidden() -> Iterator[None]:
    from numba.core import event

    class Refusal(event.Listener):
        def on_start(self, started: Any) -> None:
            raise NotCompiled

        def on_end(self, ended: Any) -> None:
            pass

    with event.install_listener("numba:compile", Refusal()):
        yield


class Rehearsals:
    """The figures that this process is ready to draw."""

    def __init__(self) -> None:
        self._ready: set[tuple[int, str]] = set()
        self._stage = threading.Lock()
        self._processes = ExitStack()

    def read_ahead(self) -> None:
        self._processes.enter_context(elsewhere())

    def prepare(self, module: Module, name: str) -> None:
        """Return once the figure can be drawn without delay."""
        if (module.number, name) in self._ready:
            return
        try:
            with self._stage, _compiler_forbidden():
                rehearse(module, name)
        except NotCompiled:
            self._processes.enter_context(elsewhere(str(module.number), name)).wait()
            with self._stage:  # compiles only if there is no writable cache
                rehearse(module, name)
        self._ready.add((module.number, name))

    def close(self) -> None:
        self._processes.close()


def main() -> None:
    if arguments := sys.argv[1:]:
        rehearse(modules()[int(arguments[0])], arguments[1])
        return
    if hasattr(os, "nice"):
        os.nice(19)
    for module in modules().values():
        for name in module.figure_names:
            module.figure(name).frame({})
