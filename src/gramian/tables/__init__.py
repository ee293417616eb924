"""From a CSV or TSV file, as people save it, to the matrix that a model is fitted to.

`open_table` finds the separator and the header. `prepare` types the columns, leaves out what
cannot be used and says why, and returns the matrix with the `Encoding` that made it.
"""

from gramian.tables.columns import Column
from gramian.tables.dataset import Dataset, prepare
from gramian.tables.encoding import Encoding, Feature
from gramian.tables.errors import TableError
from gramian.tables.reading import Table, open_table
from gramian.tables.screening import why_not_continuous, why_not_numeric

__all__ = [
    "Column",
    "Dataset",
    "Encoding",
    "Feature",
    "Table",
    "TableError",
    "open_table",
    "prepare",
    "why_not_continuous",
    "why_not_numeric",
]
