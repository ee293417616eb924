"""The one error that a table can cause, and the limits past which it is raised."""

MAX_COLUMNS = 20_000
MAX_CATEGORIES = 1_000
MAX_MATRIX_CELLS = 1_000_000_000


class TableError(ValueError):
    """A table cannot be used as it is. The message is one line, and names the cause."""


def quoted(text: object) -> str:
    """Users' text as it stands in a message: in quotes, on one line, and cut if long."""
    text = str(text)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def cell_error(row: int, column: str, problem: str) -> TableError:
    return TableError(f"Row {row}, column {quoted(column)}: {problem}")


def not_text(encoding: str) -> TableError:
    return TableError(
        f"The file is not {encoding.upper()} text. Save it as CSV in UTF-8, "
        "or name its encoding, as in --encoding cp1252 or --encoding utf-16."
    )
