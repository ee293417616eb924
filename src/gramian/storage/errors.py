class StorageError(ValueError):
    """A model cannot be saved, or a file cannot be loaded. The message names the cause."""
