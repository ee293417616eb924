"""Which columns would mislead a model or tell it nothing. Each rule gives its reason, or None."""

import re
from contextlib import suppress

import numpy as np

from gramian.tables.columns import FEW_VALUES, Column, read_column
from gramian.tables.errors import MAX_CATEGORIES, TableError, quoted
from gramian.tables.table import Cells, Table

GLANCE_ROWS = 10 * MAX_CATEGORIES

_ID = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$")
_COUNTER = re.compile(
    r"(?i)^(?:column 1|unnamed: 0|#|index|__index_level_0__|row ?names?|row)$"
    r"|^(?:obs|observation|case|record|sample|key)$"
    r"|(?:^|[\W_])(?:no|nr|num|number|serial|code)\.?$"
)


def _is_figure(label: str) -> bool:
    """Whether `label` is such as 10:30 or 5'11", which make poor categories."""
    return sum(map(str.isdigit, label)) > sum(map(str.isalpha, label)) and not label[0].isalpha()


def is_constant(column: Column) -> bool:
    return not np.fmin.reduce(column.values) < np.fmax.reduce(column.values)


def why_useless(column: Column) -> str | None:
    """Why no model can use `column`."""
    if not column.n_present:
        return "empty"
    return "constant" if is_constant(column) else None


def why_doubtful(column: Column) -> str | None:
    """Why `column` is left out unless the user asks for it."""
    n_rows, n_present = column.n_rows, column.n_present
    if 2 * n_present < n_rows:
        return f"missing in {n_rows - n_present:,} of {n_rows:,} rows"
    distinct = column.n_distinct if column.categories else 0
    if distinct == n_present > 2 or distinct > max(FEW_VALUES, n_present / 2):
        return f"like an identifier: {distinct:,} different values in {n_present:,} rows"
    if distinct > FEW_VALUES and 2 * sum(map(_is_figure, column.categories)) > len(
        column.categories
    ):
        return f"figures in a form that cannot be read, such as {quoted(column.categories[0])}"
    # 1, 2, 3 may as well be a dose or a year, so a number is an identifier only by its name.
    if column.kind != "number":
        return None
    counts = _COUNTER.search(column.name) and column.n_distinct == n_present
    if (counts or _ID.search(column.name)) and column.is_whole:
        return "like an identifier, by its name and its whole numbers"
    return None


def why_at_a_glance(table: Table, cells: Cells, name: str) -> str | None:
    """Spot a long column of names from its start, since sorting out every one of them is slow."""
    if len(cells.rows) > GLANCE_ROWS and not cells.frame[name].dtype.is_numeric():
        start = Cells(cells.frame[:GLANCE_ROWS], cells.rows[:GLANCE_ROWS], None)
        with suppress(TableError):  # The whole column may settle what its start leaves open.
            distinct = len(read_column(table, start, name).categories)
            if 2 * distinct > GLANCE_ROWS:
                return f"like an identifier: {distinct:,} different values in its first rows"
    return None


def why_not_numeric(column: Column) -> str | None:
    return "text, and this model is for numbers" if column.categories else None


def why_not_continuous(column: Column) -> str | None:
    """A Gaussian that sits on one of a few repeated values has no width, and wins any contest."""
    if reason := why_not_numeric(column):
        return reason
    distinct = column.n_distinct
    if distinct < 10 and 5 * distinct <= column.n_rows:
        return f"only {distinct} different values, and this model is for continuous ones"
    return None
