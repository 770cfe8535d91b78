"""Errors about files and about the optional packages that some of them need."""

from __future__ import annotations

import importlib
from types import ModuleType


class FileFormatError(ValueError):
    """A file cannot be read. The message names the file and the cause.

    Examples:
        >>> import neml2.io, tempfile
        >>> with tempfile.NamedTemporaryFile() as empty:
        ...     try:
        ...         neml2.load(empty.name)
        ...     except neml2.io.FileFormatError as error:
        ...         print(str(error).removeprefix(empty.name))
         is empty (0 bytes).
    """


def import_extra(module: str, purpose: str) -> ModuleType:
    """Import a module of the extra `parallel`, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}, which comes with the extra 'parallel': "
            'pip install "neml2-named[parallel]"'
        ) from error
