"""Refuse work that cannot fit in memory, before the system ends the process for trying."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

ALWAYS_FITS = 2**25  # bytes for which it is not worth asking
MEMBERSHIP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# For each version of Linux's control groups: the folder, the limit, the use, and the file cache.
VERSIONS = (
    ("", "memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        r"^total_(?:in)?active_file (\d+)",
    ),
)


def _room_in_containers() -> Iterator[int]:
    """What is left under the limit of each control group that holds this process."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    own = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    for group in own.union(*(path.parents for path in own)):
        for mount, limit, use, cache in VERSIONS:
            folder = GROUPS / mount / group
            with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                cached = re.findall(cache, (folder / "memory.stat").read_text(), re.MULTILINE)
                yield max(0, room + sum(map(int, cached)))


def available_bytes() -> int:
    """The memory that this process can still take without swapping, within a container's limit."""
    return min([psutil.virtual_memory().available, *_room_in_containers()])


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= ALWAYS_FITS or n_bytes <= available_bytes()


def in_units(n_bytes: float) -> str:
    """Such as "16.2 GB"."""
    power = min(int(math.log10(max(n_bytes, 1) * 1.0005)) // 3, 5)
    return f"{n_bytes / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def require_memory(n_bytes: float, work: str, way_out: str) -> None:
    """Raise a MemoryError such as "`work` needs 80 GB of memory, but 3 GB is free. `way_out`"."""
    if not fits_in_memory(n_bytes):
        sizes = f"needs {in_units(n_bytes)} of memory, but {in_units(available_bytes())} is free"
        raise MemoryError(f"{work} {sizes}. {way_out}")
