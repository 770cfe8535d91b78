"""The hooks by which `map_batches` sees an operation along a chunked axis."""

from collections.abc import Sequence
from typing import Any, Protocol

from .._compat import is_compiling
from ._state import Core, CoreT


class Watcher(Protocol):
    """Follows what is computed from what, as `map_batches` does with a chunk."""

    def derived(self, operands: Sequence[Any], result: Core) -> None: ...
    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT: ...


watchers: list[Watcher] = []


def announce(operands: Sequence[Any], result: Core) -> None:
    if not is_compiling():
        for watcher in tuple(watchers):
            watcher.derived(operands, result)


def acting_along(value: CoreT, positions: Sequence[int]) -> CoreT:
    """The value for an operation in which the entries along these axes are not each treated alone."""
    if watchers and not is_compiling():
        for watcher in tuple(watchers):
            value = watcher.acting_along(value, positions)
    return value
