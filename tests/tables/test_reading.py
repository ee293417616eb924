"""A file as people save it gives the matrix of the clean file, or a message with the cause."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gramian.tables import TableError, open_table, prepare
from gramian.tables.errors import MAX_COLUMNS
from gramian.tables.layout import SAMPLE_ROWS

CLEAN = "size,town,price\n1.5,Oslo,1200\n2.25,Bern,30\n3,Oslo,4.5\n-4,Bern,7\n"
MATRIX = [[1.5, 0, 1, 1200], [2.25, 1, 0, 30], [3, 0, 1, 4.5], [-4, 1, 0, 7]]
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quotes": "\ufeff" + CLEAN.replace("size", '"size"'),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("30\n", "30\r"),
    "no last line end": CLEAN.strip(),
    "title": "Prices, by town\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "title with a quote": 'Pipes of 5" and up\n' + CLEAN,
    "title on two lines": '"Prices\nby town"\n' + CLEAN,
    "export details": "Exported,2024-01-02\nRows,4\n\n" + CLEAN,
    "group names": "Where,,Cost\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "rows of spaces": CLEAN.replace("30\n", "30\n   \n , ,\n") + ",,\n",
    "spaces after": CLEAN.replace(",", ", "),
    "spaces around": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "space before a quote": CLEAN.replace(",Oslo", ', "Oslo"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in one row": CLEAN.replace("30\n", "30,\n"),
    "trailing separator in header": HEADER + ",\n" + BODY,
    "total": CLEAN + "Total,,1241.5\n",
    "letter case": CLEAN.replace("3,Oslo", "3,oslo"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(table_of, form):
    data = prepare(table_of(FORMS[form]))
    assert data.encoding.names == ["size", "town=Bern", "town=Oslo", "price"]
    assert_array_equal(data.X, MATRIX)


def test_conformance_cases_parse_as_given(data):
    cases = sorted((data / "csv_forms/csvs").glob("*.csv"))
    assert cases
    for path in cases:
        table = open_table(path)
        found = table.read(as_text=table.names).frame.fill_null("").to_dicts()
        expected = (data / f"csv_forms/json/{path.stem}.json").read_text("utf-8")
        assert found == json.loads(expected), path.name


def test_rows_are_numbered_as_in_a_spreadsheet(table_of):
    data = prepare(table_of('Title\n\nx,note\n1,"a\nb"\n\n2,c\n,c\n4,c\n'))
    assert data.header_row == 3
    assert data.rows.tolist() == [4, 6, 8]
    assert data.rows_left_out["missing x"].tolist() == [7]


@pytest.mark.parametrize(
    ("late", "value"), [("N/A", None), (" 7 ", 7), ('"1,234.5"', 1234.5), ("$3", 3), ("nan", None)]
)
def test_a_cell_beyond_the_first_rows_is_read_like_any_other(table_of, late, value):
    rows = [f"{i}.5,{i}" for i in range(2 * SAMPLE_ROWS)]
    data = prepare(table_of("\n".join(["a,b", *rows, f"0.25,{late}"])))
    assert data.X[-1].tolist() == ([0.25, value] if value else [len(rows) - 0.5, len(rows) - 1])


def test_stray_quotes_in_a_long_file_lose_no_row(table_of):
    rows = [f"{i},{'pipe 5' + chr(34) if i % 9973 == 5000 else 'rod'}" for i in range(60_000)]
    data = prepare(table_of("\n".join(["x,part", *rows])))
    assert data.encoding.names == ["x", 'part=pipe 5"', "part=rod"]
    assert_array_equal(data.X[:, 0], np.arange(60_000))


def test_late_thousands_point_is_not_read_as_a_fraction(table_of):
    rows = [f"{i},5;{i}" for i in range(2 * SAMPLE_ROWS)]
    assert prepare(table_of("\n".join(["a;b", *rows, "1;1.234"]))).X[-1, 1] == 1234


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("town", ["Zürich", "é", "€™±§¿", "ÀÉÎ’s"])
def test_the_usual_encodings_need_no_option(table_of, encoding, town):
    data = prepare(table_of(CLEAN.replace("Bern", town).encode(encoding)))
    assert f"town={town}" in data.encoding.names
    assert data.text_encoding == encoding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_letter_far_into_a_file_is_read(table_of, encoding):
    content = "a,b\n" + "1.25,xxxxxxxxxx\n" * 70_000 + "2,é\n" * 300_000
    assert prepare(table_of(content.encode(encoding))).encoding.names[-1] == "b=é"


def test_another_encoding_is_read_when_named(table_of):
    content = CLEAN.replace("Bern", "Москва").encode("cp1251")
    assert "town=Москва" in prepare(table_of(content, encoding="cp1251")).encoding.names
    with pytest.raises(TableError, match=r"not UTF-8 text.*--encoding"):
        table_of(content, encoding="utf-8")


def test_a_missing_or_numeric_header_is_not_guessed(table_of):
    with pytest.raises(TableError, match=r"Row 1 looks like data.*--header 0"):
        table_of(BODY)
    assert_array_equal(prepare(table_of(BODY, header=0)).X, MATRIX)
    years = "town,2019,2020\nOslo,1,2\nBern,3,5\n"
    with pytest.raises(TableError, match="--header 1"):
        table_of(years)
    assert table_of(years, header=1).names == ("town", "2019", "2020")


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",x\n0,1.5\n1,2.5\n", ("column 1", "x")),
        ("a,,c\n1,2,3\n4,5,6\n", ("a", "column 2", "c")),
        ("Title\nname,town\nAl,Oslo\nBo,Bern\n", ("name", "town")),
        ("Title\n\nx\n1\n2\n", ("x",)),
        ("weight, kg;height, m\n1,5;2,5\n3,5;4,5\n", ("weight, kg", "height, m")),
        ("x,tags\n1,a;b;c\n2,d;e;f\n", ("x", "tags")),
        ("x,2019,2020\n1,2,3\n4,5,6\n", ("x", "2019", "2020")),
    ],
)
def test_header_is_found(table_of, content, names):
    assert table_of(content).names == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "nothing below the header"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 are both named 'a'"),
        (CLEAN.replace("1200", "1,200"), "Row 2 has more cells"),
        (CLEAN.replace("\n", ",\n").replace("30,", "30,5"), "Row 3 has more cells"),
        (CLEAN.replace("2.25,Bern", '2.25,"Bern'), "Row 3 has a quotation mark"),
        (CLEAN.replace("price", '"price').replace("Bern", 'B"ern'), "Row 1 has a quotation mark"),
        (b"a,b\n" + b"1,x\n" * 5000 + b"2,\x81\n", "not UTF-8"),
        ("c," * (MAX_COLUMNS + 5) + "\n", "the limit is 20,000"),
    ],
    ids=range(10),
)
def test_bad_file_names_its_cause(table_of, content, message):
    with pytest.raises(TableError, match=message):
        prepare(table_of(content))


def test_names_match_in_any_case_and_suggest_the_nearest(table_of):
    table = table_of("Body Mass,a,A\n1,2,3\n")
    assert [table.find(name) for name in (" body  MASS", "a", "A")] == ["Body Mass", "a", "A"]
    assert table.find("body_mass") == "Body Mass"
    with pytest.raises(TableError, match="Did you mean 'Body Mass'"):
        table.find("body_mas")


def test_damaged_files_give_a_matrix_or_a_table_error(table_of, rng):
    pieces = [*',;\t"\n\r .-%$(\x00é', "NA", "inf", "1e999", "1/2/2024", "\ufeff", "Total", ""]
    forms, read = list(FORMS.values()), 0
    for _ in range(150):
        text = list(forms[rng.integers(len(forms))])
        for place in rng.integers(len(text), size=rng.integers(1, 5)):
            text[place] = pieces[rng.integers(len(pieces))]
        try:
            assert np.isfinite(prepare(table_of("".join(text))).X).all()
            read += 1
        except TableError:
            continue
    assert read > 15
