"""The `neml2` command."""

from ._main import main

__all__ = ["main"]
