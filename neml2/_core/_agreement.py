"""Converting operands to the units that an operation needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._compat import refuse_if_any
from .._kernels.dtypes import computable
from .._units import ONE, UnitError, unit_in
from ._metadata import CHOSEN, Rule, with_unit
from ._state import Core, CoreT
from ._units import (
    any_unit,
    as_difference,
    conversion,
    converted_numbers,
    is_dimensionless,
    is_readable,
    plan_for,
    same_unit,
)


def convert_operands(rule: Rule, operands: Sequence[Any]) -> Any:
    """Convert the values among the operands to the units that the rule needs."""
    if any_unit(operands) is None:
        return operands
    targets, _, _ = plan_for(rule.units, operands)
    return [x if unit is None else _as_operand_in(x, unit) for x, unit in zip(operands, targets, strict=True)]


def _as_operand_in(value: Core, unit: str) -> Core:
    if not value._unit:  # zero, NaN and infinity are the same in every unit
        data = computable(value._data)
        problem = f"a value without a unit cannot meet {unit!r}, since its numbers could be in any unit"
        refuse_if_any(data.isfinite() & (data != 0), UnitError, f"{problem}. State it with .quantify(...).")
        return value
    if unit == ONE and not is_dimensionless(value._unit) and is_readable(value._unit):
        raise UnitError(
            f"{value._unit!r} is the unit of an operand that must be a pure number, of unit '1'. Divide it "
            "by a reference value, or drop the unit with .dequantify()."
        )
    return in_unit(value, unit)


def in_unit(value: CoreT, target: str) -> CoreT:
    """Convert a value to another unit. A value without a unit counts as a pure number."""
    change = conversion(value._unit or ONE, target)
    return with_unit(value, target, converted_numbers(value._data, value._layout, change))


def on_scale_of(attrs: Mapping[str, Any], value: CoreT, things: str, is_step: bool = False) -> CoreT:
    """Convert points on an axis, or a step along it, to the unit in the axis's attrs.

    A value without a unit is taken to be in that unit already. `things` names the axis and the points for an
    error message.
    """
    unit = unit_in(attrs)
    if not value._unit or value._unit == unit:
        return value
    if unit is None and not same_unit(value._unit, ONE):
        raise UnitError(
            f"{things} cannot be compared, since only the latter have a unit, {value._unit!r}. "
            "State the missing unit with .quantify(...), or drop this one with .dequantify()."
        )
    return in_unit(value, as_difference(unit or ONE) if is_step else unit or ONE)


def is_list_of_values(thing: object) -> bool:
    return isinstance(thing, list | tuple) and any([issubclass(cls, Core) for cls in set(map(type, thing))])


def in_first_unit(entries: Sequence[Any]) -> tuple[Sequence[Any], str | None]:
    """Convert a list of values and numbers to the first unit among them. Also returns that unit, or None."""
    entries = convert_operands(CHOSEN, entries)
    return entries, any_unit(entries)


def points_on_scale(attrs: Mapping[str, Any], points: Any, things: str) -> Any:
    """`on_scale_of` for points of any kind. A value, a list of values and a `DataArray` may have a unit."""
    if isinstance(points, Core):
        return on_scale_of(attrs, points, things)
    if is_list_of_values(points):
        return [on_scale_of(attrs, x, things) if isinstance(x, Core) else x for x in points]
    source, target = unit_in(getattr(points, "attrs", {})), unit_in(attrs)
    return conversion(source, target).of(points) if source and target else points
