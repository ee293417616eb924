"""From a file, as people save it, to a fitted model and its answers for other files.

`open_table` finds the kind of file and its header. `prepare` types the columns, leaves out what
cannot be used and says why, and returns the matrix with the `Encoding` that made it. A `TableModel`
keeps an estimator with that encoding, and `predict_table` applies it to new rows.
`prepare_large` and `predict_pieces` do the same for a table that does not fit in memory.
"""

from gramian.tables.columns import Column
from gramian.tables.dataset import Dataset, prepare
from gramian.tables.encoding import Encoding, Feature
from gramian.tables.errors import TableError
from gramian.tables.large import LargeDataset, prepare_large
from gramian.tables.model import Scaling, TableModel
from gramian.tables.opening import open_table
from gramian.tables.predictions import Predictions, predict_pieces, predict_table
from gramian.tables.screening import why_not_continuous, why_not_numeric
from gramian.tables.table import Table

__all__ = [
    "Column",
    "Dataset",
    "Encoding",
    "Feature",
    "LargeDataset",
    "Predictions",
    "Scaling",
    "Table",
    "TableError",
    "TableModel",
    "open_table",
    "predict_pieces",
    "predict_table",
    "prepare",
    "prepare_large",
    "why_not_continuous",
    "why_not_numeric",
]
