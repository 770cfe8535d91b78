"""How readers warn, and refuse what cannot fit in memory."""

from __future__ import annotations

import inspect
import warnings
from pathlib import Path

from .._memory import available_memory

_PACKAGE = __name__.partition(".")[0]


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the reader was called."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def require_memory(path: Path, needed: int, what: str) -> None:
    """Raise unless a part of a file that cannot be read lazily fits."""
    available = available_memory()
    if available is not None and needed > available:
        raise MemoryError(
            f"{path} needs {needed / 1e9:,.2f} GB of memory for {what}, which are read whole whatever "
            f"chunks= says, and {available / 1e9:,.2f} GB are available."
        )
