"""The bytes of a file: in memory, or left on the disk if there are many."""

import gzip
import io
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gramian.tables.errors import TableError, damaged

HEAD_BYTES = 1_000_000
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True, eq=False)
class Content:
    """`head` is all of it, unless the rest is at `path`, which was last changed at `stamp`."""

    head: bytes
    path: Path | None = None
    stamp: int = 0

    @classmethod
    def of(cls, path: Path) -> "Content":
        """Unzipped, and from standard input if `path` is "-"."""
        try:
            if str(path) == "-":
                found = cls(sys.stdin.buffer.read())
            elif path.is_file() and (status := path.stat()).st_size > HEAD_BYTES:
                with path.open("rb") as file:
                    found = cls(file.read(HEAD_BYTES), path.absolute(), status.st_mtime_ns)
            else:
                found = cls(path.read_bytes())
            return cls(gzip.decompress(found.whole())) if found.head.startswith(_GZIP) else found
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise damaged("gzip", error) from None
        except OSError as error:
            raise TableError(f"Cannot read {str(path)!r}: {error.strerror}.") from None

    def open(self) -> BinaryIO:
        if self.path is None:
            return io.BytesIO(self.head)
        if self.path.stat().st_mtime_ns != self.stamp:
            raise TableError(f"{str(self.path)!r} has changed since it was opened.")
        return self.path.open("rb")

    def whole(self) -> bytes:
        with self.open() as file:
            return file.read()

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
