"""The bytes of a file, in memory or left on the disk if there are many, and their text."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from gramian.tables.errors import TableError, damaged, not_text, quoted

HEAD_BYTES = 1_000_000
SCAN_BYTES = 2**18  # stays in the cache
USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class Content:
    """`head` is all of it, unless the rest is at `path`, which was last changed at `stamp`."""

    head: bytes
    path: Path | None = None
    stamp: int = 0
    zipped: bool = False
    heads: float = 1.0  # about how many times as long as `head` it is
    encoding: str = "utf-8"

    @classmethod
    def of(cls, path: Path) -> "Content":
        """Unzipped, and from standard input if `path` is "-"."""
        try:
            if str(path) == "-":
                found = cls(sys.stdin.buffer.read())
            elif path.is_file() and (status := path.stat()).st_size > HEAD_BYTES:
                with path.open("rb") as file:
                    head, heads = file.read(HEAD_BYTES), status.st_size / HEAD_BYTES
                found = cls(head, path.absolute(), status.st_mtime_ns, heads=heads)
            else:
                found = cls(path.read_bytes())
        except OSError as error:
            raise TableError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
        if not found.head.startswith(_GZIP):
            return found
        with replace(found, zipped=True).open() as file:
            if found.path is None:
                return cls(file.read())
            head, heads = file.read(HEAD_BYTES), found.heads * HEAD_BYTES / file.fileobj.tell()
            return replace(found, head=head, zipped=True, heads=heads)

    @contextmanager
    def open(self) -> Iterator[Any]:
        if self.path and self.path.stat().st_mtime_ns != self.stamp:
            raise TableError(f"{str(self.path)!r} has changed since it was opened.")
        try:
            with self.path.open("rb") if self.path else io.BytesIO(self.head) as file:
                yield gzip.GzipFile(fileobj=file) if self.zipped else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise damaged("gzip", error) from None

    def whole(self) -> bytes:
        with self.open() as file:
            return file.read()

    def encoded_in(self, encoding: str | None) -> "Content":
        """As text in this `encoding`, or else in the first of the usual ones that can read it."""
        if encoding is None:
            # Chunks of one byte leave out the library's guess at a language, which a table lacks.
            found = from_bytes(
                self._beyond_ascii(),
                steps=1,
                chunk_size=1,
                threshold=2,
                cp_isolation=USUAL_ENCODINGS,
                preemptive_behaviour=False,
            ).best()
            encoding = found.encoding if found else None
        if encoding is None:
            raise not_text("UTF-8, UTF-16 or CP1252")
        try:
            "a".encode(encoding)  # refuses codecs that are not for text, too
            return replace(self, encoding=codecs.lookup(encoding).name)
        except LookupError:
            raise TableError(f"There is no text encoding {quoted(encoding)}.") from None

    def _beyond_ascii(self) -> bytes:
        """The first block of lines that could tell encodings apart, in whole pairs of bytes."""
        with self.open() as file:
            blocks = iter(partial(file.read, SCAN_BYTES), b"")
            block = next(filterfalse(bytes.isascii, blocks), b"") + file.readline()
        return block + b" " * (len(block) % 2)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Without a byte-order mark, and with line ends as they are."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.open() as file, io.TextIOWrapper(file, encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise not_text(self.encoding) from None

    def in_utf8(self) -> "Content":
        """As Polars takes it."""
        if self.encoding == "utf-8":
            return Content(self.whole()) if self.zipped else self
        with self.text() as text:
            return Content(text.read().encode())

    def __contains__(self, part: bytes) -> bool:
        if self.path is None:
            return part in self.head
        with self.open() as file:
            tail = b""
            while block := file.read(HEAD_BYTES):
                if part in block or part in tail + block[: len(part)]:
                    return True
                tail = block[-len(part) :]
        return False
