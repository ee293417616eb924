"""What is used, what is left out and why, and the encoding on new rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gramian.tables import TableError, errors, prepare, why_not_continuous
from gramian.tables.errors import MAX_CATEGORIES
from gramian.tables.screening import GLANCE_ROWS

SURVEY = """\
PatientId,name,year,site,blank,remark,arm,w,y
7,Al,2001,A,,,new,1,1.5
3,Bo,2002,A,,late,old,2,2.5
9,Cy,2003,,,,new,0,3.5
4,Di,2004,A,,ill,rare,1,
5,Ed,2005,A,,,old,3,5.5
"""


def test_everything_left_out_has_its_reason(table_of):
    data = prepare(table_of(SURVEY), target="Y", weights="w", baselines=True)
    reasons = {name: reason.split(",")[0] for name, reason in data.columns_left_out.items()}
    assert reasons == {
        "PatientId": "like an identifier",
        "name": "like an identifier: 5 different values in 5 rows",
        "site": "constant",
        "blank": "empty",
        "remark": "missing in 3 of 5 rows",
    }
    assert {reason: rows.tolist() for reason, rows in data.rows_left_out.items()} == {
        "missing y": [5],
        "zero weight": [4],
    }
    assert data.encoding.names == ["year", "arm=old"]
    assert_array_equal(data.X, [[2001, 0], [2002, 1], [2005, 1]])
    assert_array_equal(data.target.values, [1.5, 2.5, 5.5])
    assert_array_equal(data.weights, [1, 2, 3])


def test_columns_asked_for_are_used_and_ignored_ones_are_not_read(table_of):
    table = table_of(SURVEY.replace("2003", "unknown"))
    assert prepare(table, columns=["patientid", "w"]).encoding.names == ["PatientId", "w"]
    assert prepare(table, ignore=["year"]).columns_left_out["year"] == "ignored"


def test_categorical_keeps_values_as_typed(table_of):
    table = table_of("x,zip,gene\n1,08123,Aa\n2,8123,aa\n4,08123,Aa\n")
    names = prepare(table, categorical=["zip", "gene"]).encoding.names
    assert names == ["x", "zip=08123", "zip=8123", "gene=Aa", "gene=aa"]


def test_an_unlabelled_total_is_left_out(table_of):
    data = prepare(table_of("a,b\n1,5\n2,7\n3,1\n4,2\n10,15\n"))
    assert data.rows_left_out["the sum of the rows above"].tolist() == [6]


def test_unreadable_figures_do_not_become_categories(table_of):
    rows = [f"{i},10:{i % 30:02}" for i in range(90)]
    data = prepare(table_of("\n".join(["x,time", *rows])))
    assert "cannot be read, such as '10:00'" in data.columns_left_out["time"]


def test_few_values_are_not_continuous(table_of):
    rows = [f"{i / 7},{i % 3},{'ab'[i % 2]}" for i in range(30)]
    data = prepare(table_of("\n".join(["x,year,t", *rows])), screen=why_not_continuous)
    assert list(data.columns_left_out) == ["year", "t"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n2,-inf\n3,4\n", {}, "Row 3, column 'b': the value is infinite"),
        ("a,b\n1,2\n2,1e999\n3,4\n", {}, "Row 3, column 'b': the value is infinite"),
        ("a,b\n1,\n2,\n,3\n,4\n", {}, "No usable rows: 2 left out for missing a"),
        ("a,b\n1,2\n1,3\n", {"target": "b"}, "No usable columns: 'a' is constant"),
        ("a,w\n1,2\n2,-1\n", {"weights": "w"}, "Row 3, column 'w': a weight cannot be negative"),
        ("a,w\n1,x\n2,y\n", {"weights": "w"}, "Row 2, column 'w': 'x' is not a number"),
        ("a,w\n1,2\n2,1\n", {"weights": "w", "target": "W"}, "both the target and the weights"),
        ("a,w\n1,2\n2,1\n", {"target": ""}, "There is no column ''"),
    ],
)
def test_unusable_table_names_its_cause(table_of, content, options, message):
    with pytest.raises(TableError, match=message):
        prepare(table_of(content), **options)


def test_a_long_column_of_names_is_an_identifier_but_one_of_dates_is_not(table_of):
    rows = [f"user{i},{1 + (i > GLANCE_ROWS) * 12}/2/{1900 + i % 99}" for i in range(11_000)]
    data = prepare(table_of("\n".join(["who,when", *rows])))
    assert data.columns_left_out["who"].startswith("like an identifier")
    assert [feature.kind for feature in data.encoding.features] == ["date"]


def test_limits(table_of, monkeypatch):
    rows = [f"{i},c{i // 3}" for i in range(3 * MAX_CATEGORIES + 1)]
    with pytest.raises(TableError, match="1,001 categories; the limit is 1,000"):
        prepare(table_of("\n".join(["x,c", *rows])))
    monkeypatch.setattr(errors, "MAX_MATRIX_CELLS", 5)
    with pytest.raises(TableError, match="3 rows and 2 columns; the limits"):
        prepare(table_of("a,b\n1,2\n3,5\n4,4\n"))


def test_an_encoding_applies_to_new_rows(table_of):
    old = "cost,town,day\n$1,Oslo,1970-01-02\n$2,Bern,1970-01-03\n$4,Oslo,1970-01-05\n"
    restored = prepare(table_of(old), baselines=True).encoding
    new = "DAY;extra;Town;cost\n11 Jan 1970;x;OSLO;2,5\n;y;Rome;3\n1970-01-01;z;bern;\n"
    expected = [[2.5, 1, 10], [3, np.nan, np.nan], [np.nan, 0, 0]]
    assert_array_equal(restored.apply(table_of(new)), expected)
    with pytest.raises(TableError, match="'cost' is in '€', not '\\$'"):
        restored.apply(table_of("cost,town,day\n€1,Oslo,1970-01-02\n"))
