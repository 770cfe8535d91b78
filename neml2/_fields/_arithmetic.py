"""Arithmetic of `Fields`, field by field."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..axes import AxisError
from ..types import Value
from ..types.verbs import WEIGHTS_ATTR
from ._forwarding import holds_ids, pairs_elements_with_nodes
from ._units import POSITIONS

if TYPE_CHECKING:
    from ._fields import Fields


def fieldwise(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Fields]:
    """An operator with fields of the same names, or with one value or number for all."""

    def method(self: Fields, other: Any) -> Fields:
        names = _numeric(self)
        others = other if isinstance(other, Mapping) else dict.fromkeys(names, other)
        for name in sorted({*names} ^ {*_numeric(others)}):
            raise AxisError(
                f"field {name!r} is in only one of the operands. Take those that both have, as in a[list(b)]."
            )
        for name in [name for name in others if name in self and _is_measure(name, self[name])]:
            if (abs(self[name] - others[name]) > 1e-9 * abs(self[name])).any():
                raise AxisError(
                    f"the operands differ in {name!r}, so their entries may not belong together. Bring both "
                    f"to the same, or leave it out with drop_vars({name!r}), or rename it to compute with it."
                )

        def combined(name: str, value: Any) -> Any:
            if pairs_elements_with_nodes(value, getattr(others[name], "dims", ())):
                raise AxisError("this would pair every element with every node. Take the fields on one.")
            return function(others[name], value) if reflected else function(value, others[name])

        return self[names]._each(combined)

    return method


def on_numbers(function: Callable[[Any], Any]) -> Callable[[Any], Fields]:
    return lambda self: self[_numeric(self)].map(function)


def _numeric(fields: Mapping[str, Any]) -> list[str]:
    """All but ids, weights, times, and the positions that repeat those of a mesh."""
    of_mesh = POSITIONS if getattr(fields, "mesh", None) else ()
    if of_mesh and "volume" in fields:
        raise AxisError(
            "arithmetic would spoil the field 'volume', and without it weights='volume' means the mesh's. "
            "Leave it out with drop_vars('volume'), and weigh the result with weights=run.volume."
        )
    return [k for k, x in fields.items() if not (holds_ids(k, x) or _is_measure(k, x) or k in of_mesh)]


def _is_measure(name: str, value: object) -> bool:
    """Whether a field says how large the entries of the others are, or when they were taken."""
    if name == "volume" or not isinstance(value, Value):
        return name == "volume"
    weights = [axis.attrs.get(WEIGHTS_ATTR) for axis in value._labels.values()]
    return name in weights or (name == "time" and "step" in value.dims)
