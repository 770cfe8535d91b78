"""Arithmetic of `Fields`, field by field."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..axes import AxisError
from ._forwarding import holds_ids, pairs_elements_with_nodes
from ._units import POSITIONS

if TYPE_CHECKING:
    from ._fields import Fields


def fieldwise(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Fields]:
    """An operator with fields of the same names, or with one value or number for all."""

    def method(self: Fields, other: Any) -> Fields:
        others = _numeric(other) if isinstance(other, Mapping) else dict.fromkeys(_numeric(self), other)
        for name in sorted(_numeric(self).keys() ^ others.keys()):
            raise AxisError(
                f"field {name!r} is in only one of the operands. Take those that both have, as in a[list(b)]."
            )

        def combined(name: str, value: Any) -> Any:
            if pairs_elements_with_nodes(value, getattr(others[name], "dims", ())):
                raise AxisError("this would pair every element with every node. Take the fields on one.")
            return function(others[name], value) if reflected else function(value, others[name])

        return self[list(_numeric(self))]._each(combined)

    return method


def on_numbers(function: Callable[[Any], Any]) -> Callable[[Any], Fields]:
    return lambda self: self[list(_numeric(self))].map(function)


def _numeric(fields: Mapping[str, Any]) -> dict[str, Any]:
    """All but ids, and the positions that repeat those of a mesh."""
    of_mesh = POSITIONS if getattr(fields, "mesh", None) else ()
    return {name: x for name, x in fields.items() if not (holds_ids(name, x) or name in of_mesh)}
