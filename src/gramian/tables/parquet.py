"""A Parquet file, or a folder of them, read whole or in pieces."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from gramian.tables.errors import MAX_COLUMNS, TableError, check_width, damaged, quoted
from gramian.tables.table import Cells, Table


@dataclass(frozen=True, eq=False, kw_only=True)
class ParquetTable(Table):
    """Each of `files` is a call that scans one, and its number of rows.

    A scan is made when needed, since it holds the file's metadata. All take the types of `blank`.
    """

    files: list[tuple[Callable[[], pl.LazyFrame], int]]
    blank: pl.DataFrame

    @classmethod
    def of(cls, source: Path | bytes, /, **about: Any) -> "ParquetTable":
        is_folder = isinstance(source, Path) and source.is_dir()
        paths = _files_in(source) if isinstance(source, Path) and is_folder else [source]
        files: list[tuple[Callable[[], pl.LazyFrame], int]] = []
        blank = None
        for path in paths:
            with _reading(f"Parquet, in {quoted(path)}" if is_folder else "Parquet"):
                scan = _scan(path, source)
                own = pl.DataFrame(schema=scan.collect_schema())
                files.append((partial(_scan, path, source), scan.select(pl.len()).collect().item()))
                blank = own if blank is None else blank
                if odd := set(blank.columns) ^ set(own.columns):
                    raise TableError(
                        f"Only one of {quoted(paths[0])} and {quoted(path)} has the column "
                        f"{quoted(min(odd))}. The files of a folder must have the same columns."
                    )
                blank = pl.concat([blank, own], how="diagonal_relaxed")
        assert blank is not None
        check_width(blank.width, MAX_COLUMNS)
        n_cells = blank.width * sum(n_rows for _, n_rows in files)
        return cls(names=tuple(blank.columns), files=files, blank=blank, n_cells=n_cells, **about)

    def read(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Cells:
        return self._cells([scan() for scan, _ in self.files], 0)

    def pieces(self, as_text: Collection[str] = (), *, every_row: bool = False) -> Iterator[Cells]:
        height, scans, done, taken = self.piece_rows, [], 0, 0
        for open_scan, n_rows in self.files:
            scan = open_scan()
            for start in range(0, n_rows, height):
                scans.append(scan.slice(start, height))
                taken += min(height, n_rows - start)
                if 2 * taken >= height:  # small files share a piece
                    yield self._cells(scans, done)
                    scans, done, taken = [], done + taken, 0
        if scans or not done:
            yield self._cells(scans, done)

    def _cells(self, scans: list[pl.LazyFrame], rows_above: int) -> Cells:
        with _reading():
            alike = [self.blank.lazy(), *scans]
            frame = pl.concat(alike, how="diagonal_relaxed").collect()
        return Cells(frame, np.arange(len(frame)) + rows_above + 1)


@contextmanager
def _reading(kind: str = "Parquet") -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(kind, error) from None


def _files_in(folder: Path) -> list[Path]:
    """With part 2 before part 10, and without the hidden files that writers leave."""
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq")
        and path.is_file()
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise TableError(f"Cannot read the folder {str(folder)!r}: it has no .parquet files.")
    return sorted(found, key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(path)))


def _scan(path: Path | bytes, source: Path | bytes) -> pl.LazyFrame:
    """Within `source`, a folder named year=2024 gives the files in it a column."""
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    if not (isinstance(path, Path) and isinstance(source, Path)):
        return scan
    folders = path.relative_to(source).parent.parts
    pairs = (unquote(part).split("=", 1) for part in folders if "=" in part)
    return scan.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in pairs
    )
