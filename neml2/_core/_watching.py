"""Hooks that tell `map_batches`, `jacobian` and traced code when an operation acts along an axis."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch.autograd.forward_ad import unpack_dual
from torch.compiler import is_dynamo_compiling

from .._compat import is_compiling
from ..axes import AxisError
from ._state import Core, CoreT
from ._traced_labels import without_traced_labels


class Watcher(Protocol):
    """Tracks which values are computed from which, as `map_batches` does for a chunk."""

    def derived(self, operands: Sequence[Any], result: Core) -> None: ...
    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT: ...


watchers: list[Watcher] = []

# The name and role of each axis that `jacobian` takes as independent, while it has no numbers to test that.
independent_axes: list[tuple[str | None, str]] = []


def notify_watchers(operands: Sequence[Any], result: Core) -> None:
    if not is_compiling():
        for watcher in tuple(watchers):
            watcher.derived(operands, result)


def _is_differentiated(value: Core) -> bool:
    data = value._data * 1  # under the compiler, results have `requires_grad` set but the input does not
    return data.requires_grad or (not is_compiling() and unpack_dual(data).tangent is not None)


def acting_along(value: CoreT, positions: Sequence[int]) -> CoreT:
    """Announce an operation that mixes the entries along these axes. It must use the value returned."""
    if not (watchers or independent_axes or is_dynamo_compiling()):
        return value
    for position in positions if independent_axes else ():
        name, role = value.dims[position], value.roles[position]
        if (name, role) in independent_axes and _is_differentiated(value):
            raise AxisError(
                f"f couples the entries along the {role} axis {name!r}, which the block takes as "
                "independent. Make it a sub axis with retag, or pass check=False if the coupling cancels."
            )
    if is_dynamo_compiling():
        return without_traced_labels(value, [value.dims[position] for position in positions])
    if watchers and not is_compiling():
        for watcher in tuple(watchers):
            value = watcher.acting_along(value, positions)
    return value
