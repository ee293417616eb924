"""Saving and loading models, as JSON and plain arrays. Loading runs no code from the file.

`archive` is the file, `tree` turns a model into JSON and back, and `names` lists the only classes
that a file may name.
"""

from typing import Any

from gramian.core.files import FilePath, replacing
from gramian.storage import archive, tree
from gramian.storage.errors import StorageError

__all__ = ["StorageError", "load", "save"]


def save(model: Any, path: FilePath) -> None:
    """Write an estimator or a `TableModel` to `path`. If that fails, an older file stays whole.

    Raises:
        StorageError: The model holds something that is not plain data, such as a function.
    """
    root, arrays = tree.flatten(model)
    with replacing(path) as file:
        archive.write(file, root, arrays)


def load(path: FilePath) -> Any:
    """The model that `save` wrote to `path`.

    Raises:
        StorageError: The file is cut, corrupt, from a newer release, or not a model.
    """
    with open(path, "rb") as file:
        try:
            return tree.rebuild(*archive.read(file))
        except StorageError as error:
            cause = str(error)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy each have many ways to refuse
            cause = f"it is cut or corrupt ({type(error).__name__}: {str(error)[:150]})"
    raise StorageError(f"Cannot load {str(path)!r}: {cause}.")
