"""What long work needs: a check that its result fits in memory, and a progress bar."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from ._environment import import_extra

_SURELY_FITS = 2**24


def require_available(path: Path | str, nbytes: int, what: str, remedy: str) -> None:
    available = available_memory() if nbytes > _SURELY_FITS else None
    if available is not None and nbytes > available:
        raise MemoryError(
            f"{path} needs {nbytes / 1e9:,.2f} GB of memory for {what}, and {available / 1e9:,.2f} GB are "
            f"available. {remedy}"
        )


def available_memory() -> int | None:
    """The bytes that this process can still use, within its limits; None if that is unknown."""
    known = []
    with contextlib.suppress(AttributeError, ValueError, OSError):
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if (kilobytes := _read_number("/proc/meminfo", "MemAvailable:")) is not None:
        known.append(kilobytes * 1024)
    if (limit := _read_number("/proc/self/limits", "Max address space")) is not None:
        known.append(limit - 1024 * (_read_number("/proc/self/status", "VmSize:") or 0))
    for folder, limit_file, usage in _control_groups():
        limit, used = _read_number(folder / limit_file, ""), _read_number(folder / "memory.stat", usage)
        if limit is not None:
            known.append(limit - (used or 0))
    return min(known, default=None)


def _control_groups() -> list[tuple[Path, str, str]]:
    """For each Linux cgroup of this process: its folder, the file of its limit, and the key of its usage."""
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


def _read_number(file: Path | str, entry: str) -> int | None:
    try:
        match = re.search(rf"^{entry}\s*(\d+)", Path(file).read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(match[1]) if match else None


def _is_interactive() -> bool:
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(
    total: int, title: str, wanted: bool | None, **look: object
) -> Iterator[Callable[[int], object]]:
    tqdm = None
    if wanted or (wanted is None and _is_interactive()):
        # Without ipywidgets tqdm warns, and then draws its bar as text, which is good enough.
        with contextlib.suppress(*[] if wanted else [ImportError]), warnings.catch_warnings(action="ignore"):
            tqdm = import_extra("tqdm.auto", "progress=True").tqdm
    if tqdm is None:
        yield lambda nbytes: None
    else:
        with tqdm(total=total, desc=title, **(look or {"unit": "B", "unit_scale": True})) as bar:
            yield bar.update
