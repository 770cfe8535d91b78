"""The hooks by which `map_batches` and traced code see an operation along an axis."""

from collections.abc import Sequence
from typing import Any, Protocol

from torch.autograd.forward_ad import unpack_dual
from torch.compiler import is_dynamo_compiling

from .._compat import is_compiling
from ..axes import AxisError
from ._state import Core, CoreT
from ._traced_labels import without_traced_labels


class Watcher(Protocol):
    """Follows what is computed from what, as `map_batches` does with a chunk."""

    def derived(self, operands: Sequence[Any], result: Core) -> None: ...
    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT: ...


watchers: list[Watcher] = []

# While a Jacobian is taken without numbers to test: the name and role of each independent axis.
independent_axes: list[tuple[str | None, str]] = []


def notify_watchers(operands: Sequence[Any], result: Core) -> None:
    if not is_compiling():
        for watcher in tuple(watchers):
            watcher.derived(operands, result)


def _is_derived(value: Core) -> bool:
    data = value._data * 1  # the compiler does not know of the input itself that it requires a gradient
    return data.requires_grad or (not is_compiling() and unpack_dual(data).tangent is not None)


def acting_along(value: CoreT, positions: Sequence[int]) -> CoreT:
    """The value for an operation in which the entries along these axes are not each treated alone."""
    if not (watchers or independent_axes or is_dynamo_compiling()):
        return value
    for position in positions if independent_axes else ():
        name, role = value.dims[position], value.roles[position]
        if (name, role) in independent_axes and _is_derived(value):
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
