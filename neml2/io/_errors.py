"""Errors about files."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .._environment import IMPORT_NAME


class FileFormatError(ValueError):
    """Raised when a file is damaged or in an unknown format. The message names the file and the cause.

    Examples:
        >>> import neml2, tempfile
        >>> with tempfile.NamedTemporaryFile() as empty:
        ...     try:
        ...         neml2.load(empty.name)
        ...     except neml2.FileFormatError as error:
        ...         print(str(error).removeprefix(empty.name))
         is empty (0 bytes).
    """

    __module__ = IMPORT_NAME  # for tracebacks and pickles


@contextlib.contextmanager
def explained(fault: str, remedy: str = "Copy or write it again.") -> Iterator[None]:
    """Turn any error that another library raises in the block into a `FileFormatError` with this text."""
    try:
        yield
    except (FileFormatError, MemoryError, PermissionError, Warning):
        raise
    except UnicodeDecodeError as error:
        raise FileFormatError(f"{fault}: {error.object[:80]!r} is not UTF-8. Save it as UTF-8.") from error
    except Exception as error:
        raise FileFormatError(f"{fault} ({getattr(error, 'strerror', None) or error}). {remedy}") from error


@contextlib.contextmanager
def closed_on_error(file: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        file.close()
        raise
