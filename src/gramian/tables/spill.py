"""Rows kept on the disk between passes."""

import tempfile
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from gramian.core.arrays import Array
from gramian.tables.errors import TableError


class Spill:
    """Pieces of a table of floats, in a temporary file that no way of ending can leave behind."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="gramian-")  # noqa: SIM115
        self._shapes: list[tuple[int, int]] = []
        weakref.finalize(self, self._file.raw.close)

    def add(self, columns: Sequence[Array]) -> None:
        try:
            for column in columns:
                self._file.write(np.ascontiguousarray(column, dtype=np.float64).data)
            self._file.flush()
        except OSError as error:
            raise TableError(
                f"Cannot keep the rows in {tempfile.gettempdir()!r}: {error.strerror}. "
                "Set TMPDIR to a folder with room for 8 bytes a cell."
            ) from None
        self._shapes.append((len(columns), len(columns[0])))

    def __iter__(self) -> Iterator[Array]:
        """Each piece, as an array of its columns."""
        place = 0
        for shape in self._shapes:
            columns = np.empty(shape)
            self._file.seek(place)  # another pass may be under way
            place += self._file.readinto(columns.data)
            yield columns
