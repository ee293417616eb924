"""The file: an uncompressed ZIP archive of model.json and the bytes of each array."""

import json
import math
import os
import re
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from gramian.core.arrays import Array
from gramian.storage.errors import StorageError

FORMAT = 1
MANIFEST = "model.json"
# Booleans, numbers, text and times, little-endian. None of them can hold a pointer.
DTYPE = re.compile(r"[<|](?:b1|[iu][1248]|f[248]|c8|c16|[SU][1-9][0-9]{0,6}|[Mm]8(?:\[\w+\])?)")


def write(file: BinaryIO, root: Any, arrays: list[Array]) -> None:
    layouts = [
        {
            "dtype": array.dtype.str,
            "shape": array.shape,
            "order": "F" if np.isfortran(array) else "C",
        }
        for array in arrays
    ]
    manifest = {"format": "gramian", "version": FORMAT, "arrays": layouts, "model": root}
    # ZipInfo's fixed date makes the same model the same bytes.
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))
        for index, array in enumerate(arrays):
            archive.writestr(ZipInfo(f"arrays/{index}"), array.tobytes("A"))


def read(file: BinaryIO) -> tuple[Any, list[Array]]:
    """The model's tree and its arrays, which together take no more bytes than the file has."""
    if not (start := file.read(4)) or not b"PK\x03\x04".startswith(start):
        raise StorageError("it is not a gramian model" if start else "it is empty")
    size = file.seek(0, os.SEEK_END)
    with ZipFile(file) as archive:
        members = archive.infolist()
        if MANIFEST not in archive.namelist():
            raise StorageError(f"it is not a gramian model, or is corrupt: it has no {MANIFEST}")

        def content(name: str, expected: int | None = None) -> bytes:
            member = archive.getinfo(name)
            if member.compress_type != ZIP_STORED or expected not in (None, member.file_size):
                raise StorageError(f"it is corrupt: {name} is not of the size that it declares")
            return archive.read(member)

        if max(sum(m.file_size for m in members), sum(m.compress_size for m in members)) > size:
            raise StorageError("it is corrupt or repacked: it declares more bytes than it has")
        manifest = json.loads(content(MANIFEST))
        _check_version(manifest)
        arrays = []
        for index, layout in enumerate(manifest["arrays"]):
            dtype, shape = _checked(layout)
            data = content(f"arrays/{index}", dtype.itemsize * math.prod(shape))
            array = np.frombuffer(data, dtype).reshape(shape, order=layout["order"])
            arrays.append(array.astype(dtype.newbyteorder("=")))
    return manifest["model"], arrays


def _check_version(manifest: Any) -> None:
    if manifest.get("format") != "gramian":
        raise StorageError("it is not a gramian model")
    if manifest["version"] > FORMAT:
        raise StorageError(
            f"it is in format {manifest['version']}, and this release reads up to {FORMAT}. "
            "Upgrade gramian"
        )


def _checked(layout: Any) -> tuple[np.dtype, list[int]]:
    shape = layout["shape"]
    if not DTYPE.fullmatch(layout["dtype"]) or any(type(n) is not int or n < 0 for n in shape):
        raise StorageError("it is corrupt: an array has an impossible type or shape")
    return np.dtype(layout["dtype"]), shape
