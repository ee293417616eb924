"""Cells become the numbers, dates and categories that their writer meant."""

from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian.tables import TableError
from gramian.tables.columns import read_column

NAN = np.nan


@pytest.fixture
def column_of(table_of):
    def column_of(cells, separator=",", **options):
        rows = [f'{i}{separator}"{cell}"' for i, cell in enumerate(cells)]
        table = table_of("\n".join([f"i{separator}x", *rows]), **options)
        return read_column(table, table.read(), "x")

    return column_of


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1,234.5", "12,34,567", "1'000", "2 500"], [1234.5, 1234567, 1000, 2500], ""),
        (["1.234,5", "1\u00a0234,5", "-,5"], [1234.5, 1234.5, -0.5], ""),
        (["−3", "+4", "１２", "1e-3", "(7.5)"], [-3, 4, 12, 0.001, -7.5], ""),
        (["$1,200", "-$3", "$-4", "($5.50)", "$ 6", "0"], [1200, -3, -4, -5.5, 6, 0], "$"),
        (["1,5 €", "-2 €"], [1.5, -2], "€"),
        (["EUR 5", "EUR 6.5"], [5, 6.5], "EUR"),
        (["12%", "-0.5 %", "1e-2%"], [12, -0.5, 0.01], "%"),
        (["12 kg", "3.5 kg"], [12, 3.5], "kg"),
        (["1", "NA", "n/a", "", "?", "-", "None", "#N/A", " null "], [1, *[NAN] * 8], ""),
    ],
)
def test_numbers(column_of, cells, values, unit):
    column = column_of(cells)
    assert (column.kind, column.unit) == ("number", unit)
    assert_array_equal(column.values, values)


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_random_numbers_survive_any_spelling(column_of, rng, separator, marks):
    values = (rng.normal(size=200) * 10.0 ** rng.integers(0, 9, size=200)).round(2)
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    assert_array_equal(column_of(cells, separator).values, values)


def test_a_mark_that_could_be_either_is_asked_for(column_of):
    cells = ["1.234", "5.678", "12"]
    with pytest.raises(TableError, match=r"Row 2, column 'x': '1.234'.*--decimal"):
        column_of(cells, ";")
    assert_array_equal(column_of(cells, ";", decimal=",").values, [1234, 5678, 12])
    assert_array_equal(column_of(cells, ";", decimal=".").values, [1.234, 5.678, 12])
    assert_array_equal(column_of(cells, ",").values, [1.234, 5.678, 12])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "three", "4"], "Row 4, column 'x': 'three' is not a number"),
        (["1", "2", "<0.5", "<0.5", "<0.5"], "Row 4, column 'x': '<0.5' is not a number"),
        (["1", "2", "3O", "4"], "Row 4, column 'x': '3O'"),
        (["1", "2", "3k", "4"], "Row 4, column 'x': '3k'"),
        (["1.5", "2,5", "3.5"], "Row 3, column 'x': '2,5' lacks"),
        (["$1", "€2"], "Row 3, column 'x': '€2'"),
        (["5%", "0.05"], "Row 3, column 'x': '0.05'"),
        ([f"{i} kg" for i in range(30)] + ["500 g"], "Row 32, column 'x': '500 g'"),
        (["2024-01-02", "2024-01-03", "soon"], "Row 4, column 'x': 'soon' is not a date"),
        (["2024-01-02", "", "2023-02-29"], "Row 4, column 'x': '2023-02-29' is not a real date"),
        (["13/01/65", "13/01/75"], "Row 2, column 'x': '13/01/65'.*four-digit"),
        (["13/01/2024", "01/13/2024"], "Row 3, column 'x'"),
        (["01/02/2024", "03/04/2024"], "Row 2, column 'x': '01/02/2024'.*--dates"),
    ],
)
def test_a_stray_cell_is_named(column_of, cells, message):
    with pytest.raises(TableError, match=message):
        column_of(cells)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00 AM"),
    ],
)
def test_dates(column_of, form):
    days = [date(2024, 1, 2), date(2024, 2, 29), date(1999, 12, 31)]
    column = column_of([*(day.strftime(form) for day in days), "NA"])
    assert column.kind == "date"
    assert_array_equal(column.values, [*((day - date(1970, 1, 1)).days for day in days), NAN])


def test_times_zones_months_and_stated_order(column_of):
    cells = ["1970-01-02 12:00", "1970-01-02T06:00:00+06:00", "1970-02", "Mar 1970", "3 Jan 1970"]
    assert_allclose(column_of(cells).values, [1.5, 1, 31, 59, 2], rtol=1e-15)
    assert column_of(["01/02/1970"], dates="day-first").values.tolist() == [31]
    assert column_of(["01/02/1970"], dates="month-first").values.tolist() == [1]


@pytest.mark.parametrize(
    ("cells", "categories", "values"),
    [
        (["Male", "male ", "MALE", "male", "f", "NA"], ("f", "male"), [1, 1, 1, 1, 0, NAN]),
        (["Zoë", "Zoe\u0308", "Al"], ("Al", "Zoë"), [1, 1, 0]),
        (["None", "Some", "n/a"], ("None", "Some"), [0, 1, NAN]),
        (["EU", "NA", "AS"], ("AS", "EU", "NA"), [1, 2, 0]),
        (["+", "-"], ("+", "-"), [0, 1]),
        (["1st", "2nd", "3rd"], ("1st", "2nd", "3rd"), [0, 1, 2]),
        (["18-24", "25-34", "65+"], ("18-24", "25-34", "65+"), [0, 1, 2]),
    ],
)
def test_categories(column_of, cells, categories, values):
    column = column_of(cells)
    assert column.categories == categories
    assert_array_equal(column.values, values)
