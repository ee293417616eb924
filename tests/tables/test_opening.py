"""Every kind of file gives the matrix of the same table as CSV."""

import gzip
import io
import os
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from gramian.tables import TableError, open_table, prepare

FRAME = pl.DataFrame(
    {
        "size": [0.1234567890123456, 1e-12, -3.0, None, 1.234],
        "town": ["Oslo", "Bern", "Oslo", "Bern", "Bern"],
        "day": [date(1970, 1, day) for day in (2, 3, 5, 6, 11)],
        "sold": [True, False, False, True, True],
        "code": [7.0, 8.0, 7.0, 8.0, 8.0],
    }
)
MATRIX = [
    [0.1234567890123456, 1, 1, 1, 0],
    [1e-12, 0, 2, 0, 1],
    [-3, 1, 4, 0, 0],
    [1.234, 0, 10, 1, 1],
]


def parquet(frame=FRAME):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(rows=None, top=0, left=0, notes=None):
    options = {"in_memory": True, "default_date_format": "dd/mm/yy"}
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Sales 2024")
        for place, row in enumerate(rows or [FRAME.columns, *FRAME.rows()]):
            sheet.write_row(top + place, left, row)
        if notes:
            book.add_worksheet("Notes").write(0, 0, notes)
    return file.getvalue()


CSV = FRAME.with_columns(pl.col("code").cast(int)).write_csv().encode()
KINDS = {
    "csv": CSV,
    "gzip": gzip.compress(CSV),
    "parquet": parquet(),
    "gzipped parquet": gzip.compress(parquet()),
    "workbook": workbook(),
    "workbook with margins": workbook(top=3, left=2),
    "workbook with a title": workbook([["Sales, by town"], [], FRAME.columns, *FRAME.rows()]),
}


def check(table):
    data = prepare(table, baselines=True, categorical=["code"])
    names = [name.lower() for name in data.encoding.names]
    assert names == ["size", "town=oslo", "day", "sold=true", "code=8"]
    assert_array_equal(data.X, MATRIX)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_file_reads_alike_and_from_a_pipe(table_of, monkeypatch, kind):
    check(table_of(KINDS[kind]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(KINDS[kind])))
    check(open_table("-"))


def test_frames_read_alike():
    check(open_table(FRAME))
    check(open_table(FRAME.to_pandas()))


def test_a_sheet_keeps_its_row_numbers_and_is_not_guessed(table_of):
    assert prepare(table_of(workbook(top=3))).rows_left_out["missing size"].tolist() == [8]
    with pytest.raises(TableError, match=r"'Sales 2024', 'Notes'. Choose one with --sheet"):
        table_of(workbook(notes="hello"))
    check(table_of(workbook(notes="hello"), sheet="sales_2024"))
    with pytest.raises(TableError, match="no sheet 'Sale'"):
        table_of(workbook(), sheet="Sale")


def test_a_decimal_comma_in_a_text_cell_leaves_true_numbers_alone(table_of):
    rows = [["a", "b"], [1.234, "1,5"], [2.345, "2,5"]]
    for decimal in (None, ","):
        found = prepare(table_of(workbook(rows), decimal=decimal)).X
        assert_array_equal(found, [[1.234, 1.5], [2.345, 2.5]])


def test_parquet_types(table_of):
    noon = pl.Series([datetime(1970, 1, day, 13) for day in (1, 2, 4)])
    frame = pl.DataFrame(
        {
            "when": noon.dt.replace_time_zone("Etc/GMT-1"),
            "wait": noon - noon[0],
            "cost": [Decimal("1.50"), Decimal("2.25"), Decimal(3)],
            "kind": pl.Series(["b", "a", "b"], dtype=pl.Categorical),
            "small": pl.Series([1, 2, 4], dtype=pl.UInt8),
            "tags": [[1], [2], [3]],
        }
    )
    with pytest.raises(TableError, match="'tags' holds List values"):
        prepare(table_of(parquet(frame)))
    data = prepare(table_of(parquet(frame)), ignore=["tags"], baselines=True)
    assert_array_equal(data.X, [[0.5, 0, 1.5, 1, 1], [1.5, 1, 2.25, 0, 2], [3.5, 3, 3, 1, 4]])


def test_svmlight_stays_sparse_and_its_columns_keep_their_numbers(table_of, rng):
    X, y = sparse.random(40, 6, 0.5, "csr", rng=rng), rng.integers(2, size=40)
    dump_svmlight_file(X, y, file := io.BytesIO(), zero_based=False, comment="made up")
    data = prepare(table_of(file.getvalue()), target="label")
    assert data.encoding.names == ["x1", "x2", "x3", "x4", "x5", "x6"]
    np.testing.assert_allclose(data.X.toarray(), X.toarray(), rtol=1e-15)
    assert_array_equal(data.y, y)
    narrow = data.encoding.apply(table_of("0\n1 0:9 2:5\n"))
    assert_array_equal(narrow.toarray(), [[0] * 6, [0, 5, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((KINDS[kind][:-9], "cut or damaged") for kind in ("gzip", "parquet", "workbook")),
        ("1 1:2\n0 2:x\n", "as svmlight"),
        ("1 1:2\n0 2:nan\n", "Row 2, column 'x2'"),
        ("1 1:2\n0 2000000000:1\n", "the limit is 200,000"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_its_cause(table_of, content, message):
    with pytest.raises(TableError, match=message):
        prepare(table_of(content))


@pytest.mark.parametrize(
    "content", [KINDS["gzip"], KINDS["workbook"], b"1 1:2 3:4\n0 2:1\n"], ids=range(3)
)
def test_damaged_bytes_give_a_matrix_or_a_table_error(table_of, rng, content):
    refused = 0
    for _ in range(60):
        data = np.frombuffer(content, np.uint8).copy()
        data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        try:
            prepare(table_of(data.tobytes()))
        except TableError:
            refused += 1
    assert refused > 10


def test_a_large_file_is_read_from_the_disk_unless_it_has_changed(table_of, tmp_path):
    rows = "".join(f"{i},{i % 7}.5,{'x' * 40}\n" for i in range(30_000))
    table = table_of(f'Title\na,b,c\n{rows}-1,2, "late, quoted"\n')
    assert prepare(table).X[-2:].tolist() == [[29_999, 4.5, 0, 1], [-1, 2, 1, 0]]
    os.utime(tmp_path / "table.csv", (0, 0))
    with pytest.raises(TableError, match="has changed"):
        prepare(table)
