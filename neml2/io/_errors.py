"""Errors and warnings about files, and about the optional packages that some of them need."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_BAD_DATA = (AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class FileFormatError(ValueError):
    """A file cannot be read. The message names the file and the cause.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.NamedTemporaryFile() as empty:
        ...     try:
        ...         neml2.load(empty.name)
        ...     except neml2.FileFormatError as error:
        ...         print(str(error).removeprefix(empty.name))
         is empty (0 bytes).
    """

    __module__ = _PACKAGE  # for tracebacks and pickles


@contextlib.contextmanager
def closed_on_error(file: Any, fault: str | None = None) -> Iterator[None]:
    """Close a file if the block fails. With `fault`, that is how another library's error is explained."""
    try:
        yield
    except BaseException as error:
        file.close()
        if fault and isinstance(error, _BAD_DATA) and not isinstance(error, FileFormatError):
            raise FileFormatError(f"{fault}: {error}") from error
        raise


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in the package the reader was called."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def import_extra(module: str, purpose: str) -> ModuleType:
    """Import a module of the extra `parallel`, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}. Install the extra 'parallel', or run: pip install {package}"
        ) from error
