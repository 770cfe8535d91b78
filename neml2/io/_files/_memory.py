"""Refusing, before anything is allocated, to read more than fits in memory."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

_SURELY_FITS = 2**24
# What is read whole may take this much memory, plus a multiple of the file's size beyond any compression.
_ALLOWANCE, _EXPANSION = 2**29, 10_000


def require_memory(path: Path, nbytes: int, what: str) -> None:
    """Raise unless a part of a file that cannot be read lazily is believable, and fits."""
    if nbytes > _ALLOWANCE:
        size = sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
        if nbytes > _ALLOWANCE + _EXPANSION * size:
            raise MemoryError(
                f"{path} has {size:,} bytes, but declares {nbytes / 1e9:,.2f} GB for {what}. The limit is "
                f"{_ALLOWANCE >> 20} MiB plus {_EXPANSION:,} times the file's size. It may be damaged."
            )
    require_available(path, nbytes, what, "They are read whole, whatever chunks= says.")


def require_available(path: Path, nbytes: int, what: str, remedy: str) -> None:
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
    """Bytes that this process can still use, within its limits; None if the system won't say."""
    known = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if (kilobytes := _number("/proc/meminfo", "MemAvailable:")) is not None:
        known.append(kilobytes * 1024)
    if (limit := _number("/proc/self/limits", "Max address space")) is not None:
        known.append(limit - 1024 * (_number("/proc/self/status", "VmSize:") or 0))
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
