"""`prepare_large` decides as `prepare` does, wherever the pieces are cut."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gramian.tables import TableError, prepare, prepare_large, sampling, survey
from gramian.tables import table as tables

N = 240
COLUMNS = {
    "late category": lambda i: "ab"[i % 2] if i < 200 else "C",
    "late spelling": lambda i: ("oslo" if i < 50 else "Oslo", "Bern")[i % 2],
    "codes, then words": lambda i: f"0{i % 3}" if i < 60 else "wxyz"[i % 4],
    "empty at first": lambda i: "" if i < 70 else "ab"[i % 2],
    "mostly missing": lambda i: i if i < 100 else "NA",
    "constant at first": lambda i: int(i > 230),
    "constant in the rows used": lambda i: int(i % 50 == 7),
    "category of dropped rows": lambda i: "a" if i % 50 == 7 else "bc"[i % 2],
    "late day": lambda i: f"{1 + i // 10:02}/02/2024",
    "late currency": lambda i: i if i < 150 else f'"${i},000.50"',
    "Namibia": lambda i: ("NA", "US", "DE")[i // 80],
    "lines in a cell": lambda i: ('"a\n,\nb"', 'pipe 5"', "c")[i % 3],
    "names": lambda i: f"name{chr(97 + i % 26)}{chr(97 + i // 26)}",
    "index": lambda i: i,
    "case": lambda i: i % 100,
}
FAULTS = {
    "stray word": lambda i: "four" if i == 200 else i,
    "infinity": lambda i: "inf" if i == 200 else i,
    "other unit": lambda i: f"{i} kg" if i < 200 else f"{i} lb",
    "extra cell": lambda i: "1,2" if i == 200 else i,
    "open quote": lambda i: '"a' if i == 200 else "ab"[i % 2],
    "open dates": lambda i: f"{1 + i % 9:02}/02/2024",
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(tables, "PIECE_CELLS", 100)


def written(name, cell, end="\n", last=""):
    rows = (f"{'' if i % 50 == 7 else i % 11},{i % 7 + 0.5},{cell(i)}" for i in range(N))
    return end.join(["Title", "", f'y,x,"{name}"', *rows, last])


def assert_alike(table, **choices):
    want, found = prepare(table, **choices), prepare_large(table, **choices)
    for field in ("encoding", "columns_left_out", "notes", "counts_left_out", "n_rows"):
        assert getattr(found, field) == getattr(want, field)
    assert str(found.rows_left_out) == str(want.rows_left_out)
    pairs = zip(
        (found, *found.split(), found.in_folds(5)),
        (want, *want.split(), want.in_folds(5)),
        strict=True,
    )
    for large, small in pairs:
        parts = list(large.parts())
        assert len(parts) > 3
        for name in ("X", "y", "rows"):
            assert_array_equal(
                np.concatenate([getattr(p, name) for p in parts]), getattr(small, name)
            )
    return found


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_are_judged_whole(table_of, name):
    assert_alike(table_of(written(name, COLUMNS[name])), target="y", baselines=True)


@pytest.mark.parametrize("name", ["late currency", "late day"])
def test_a_column_with_too_many_spellings_to_list(table_of, monkeypatch, name):
    monkeypatch.setattr(survey, "MOST_SPELLINGS", 20)
    assert_alike(table_of(written(name, COLUMNS[name])), target="y")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_totals(table_of, end):
    y, x = sum(i % 11 for i in range(N) if i % 50 != 7), sum(i % 7 + 0.5 for i in range(N))
    for last, reason in ((f"{y},{x},", "the sum of the rows above"), ("Total,1,", "a total")):
        found = assert_alike(table_of(written("z", COLUMNS["Namibia"], end, last)), target="y")
        assert found.rows_left_out[reason].tolist() == [N + 4]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_same_cell(table_of, name):
    table = table_of(written("z", FAULTS[name]))
    with pytest.raises(TableError) as want:
        prepare(table, target="y")
    with pytest.raises(TableError, match=re.escape(str(want.value))):
        prepare_large(table, target="y")


def test_picks_do_not_depend_on_the_cuts(rng):
    for size in rng.integers(1, 300, 100).tolist():
        count, cut = int(rng.integers(size + 1)), int(rng.integers(size + 1))
        whole = sampling.picks(0, size, size, count)
        halves = (
            sampling.picks(0, cut, size, count),
            cut + sampling.picks(cut, size - cut, size, count),
        )
        assert len(set(whole)) == count
        assert_array_equal(np.concatenate(halves), whole)
    assert np.bincount(sampling.picks(0, 40_000, 40_000, 10_000) % 4).min() > 2350
    assert len(sampling.picks(4 * 10**10, 400, 10**11, 10**11 // 4)) == 100
