"""Errors about files, and about the optional packages that some of them need."""

import contextlib
from collections.abc import Iterator
from typing import Any

from .._environment import IMPORT_NAME
from .._environment import import_extra as import_extra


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

    __module__ = IMPORT_NAME  # for tracebacks and pickles


@contextlib.contextmanager
def explained(fault: str, remedy: str = "Copy or write it again.") -> Iterator[None]:
    """Report what another library raises in the block as this fault of a file. Their errors are legion."""
    try:
        yield
    except (FileFormatError, MemoryError, PermissionError, Warning):
        raise
    except UnicodeDecodeError as error:
        raise FileFormatError(f"{fault}: {error.object[:80]!r} is not UTF-8. Spell it in UTF-8.") from error
    except Exception as error:
        raise FileFormatError(f"{fault} ({getattr(error, 'strerror', None) or error}). {remedy}") from error


@contextlib.contextmanager
def closed_on_error(file: Any) -> Iterator[None]:
    try:
        yield
    except BaseException:
        file.close()
        raise
