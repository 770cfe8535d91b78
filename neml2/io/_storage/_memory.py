"""Refusing, before anything is allocated, to read more than fits in memory."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

_SURELY_FITS = 2**24
_NO_REMEDY = "They are read whole, whatever chunks= says."


def require_memory(path: Path, nbytes: int, what: str, remedy: str = _NO_REMEDY) -> None:
    """Raise unless a part of a file that is about to be read fits."""
    available = available_memory() if nbytes > _SURELY_FITS else None
    if available is not None and nbytes > available:
        raise MemoryError(
            f"{path} needs {nbytes / 1e9:,.2f} GB of memory for {what}, and {available / 1e9:,.2f} GB are "
            f"available. {remedy}"
        )


def bytes_to_read(variables: Iterable[xr.Variable]) -> int:
    """The size of these variables, with a working copy of the largest."""
    sizes = [variable.nbytes for variable in variables]
    return sum(sizes) + max(sizes, default=0)


def available_memory() -> int | None:
    """Bytes that this process can still use, within its container's limit; None if the system won't say."""
    known = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if (kilobytes := _number("/proc/meminfo", "MemAvailable:")) is not None:
        known.append(kilobytes * 1024)
    for folder, limit_file, usage in _control_groups():
        limit, used = _number(folder / limit_file, ""), _number(folder / "memory.stat", usage)
        if limit is not None:
            known.append(limit - (used or 0))
    return min(known, default=None)


def _control_groups() -> list[tuple[Path, str, str]]:
    """Each Linux control group above this process: its folder, its limit's file and its usage's entry."""
    groups = []
    with contextlib.suppress(OSError, ValueError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            folder = Path(own.lstrip("/"))
            for level in (folder, *folder.parents):
                if not controllers:
                    groups.append(("/sys/fs/cgroup" / level, "memory.max", "anon"))
                elif "memory" in controllers.split(","):
                    groups.append(("/sys/fs/cgroup/memory" / level, "memory.limit_in_bytes", "total_rss"))
    return groups


def _number(file: Path | str, entry: str) -> int | None:
    try:
        match = re.search(rf"^{entry}\s*(\d+)", Path(file).read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(match[1]) if match else None
