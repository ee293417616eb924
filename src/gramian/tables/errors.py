"""The one error that a table can cause, and the limits past which it is raised."""

MAX_COLUMNS = 20_000
MAX_SPARSE_COLUMNS = 200_000
MAX_CLASSES = 200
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


def check_width(width: int, limit: int) -> None:
    if width > limit + 1:  # one more for the target
        raise TableError(f"The table has {width:,} columns; the limit is {limit:,}.")


def check_size(n_rows: int, width: int) -> None:
    if width > MAX_COLUMNS or n_rows * width > MAX_MATRIX_CELLS:
        raise TableError(
            f"Encoded, the table has {n_rows:,} rows and {width:,} columns; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_MATRIX_CELLS:,} cells. Choose with --columns."
        )


def damaged(kind: str, error: BaseException) -> TableError:
    cause = str(error).partition("\n")[0][:150].rstrip(".")
    return TableError(f"The file cannot be read as {kind}; it may be cut or damaged ({cause}).")


def not_text(encoding: str) -> TableError:
    return TableError(
        f"The file is not {encoding.upper()} text. Save it as CSV in UTF-8, "
        "or name its encoding, as in --encoding shift-jis."
    )
