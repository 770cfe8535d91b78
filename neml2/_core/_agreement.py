"""Bringing operands to the units that an operation needs, before it computes."""

from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any

from .._compat import refuse_if_any
from .._kernels.dtypes import computable
from .._units import ONE, UNCHANGED, UnitError, unit_in
from ._metadata import CHOSEN, Rule, any_unit, with_unit
from ._state import Core, CoreT
from ._units import (
    as_difference,
    conversion,
    converted_numbers,
    is_dimensionless,
    is_readable,
    plan_for,
    same_unit,
)


def convert_operands(rule: Rule, operands: Sequence[Any]) -> Any:
    """Values and numbers, with the values converted to the units that the rule needs."""
    if any_unit(operands) is None:
        return operands
    targets, _, _ = plan_for(rule.units, operands)
    return [x if unit is None else _as_operand_in(x, unit) for x, unit in zip(operands, targets, strict=True)]


def planned_units(rule: Rule, operands: Sequence[Any]) -> tuple[bool, str | EllipsisType | None]:
    """Whether operands in these units need converting; and the result's unit, unless its numbers change."""
    if any_unit(operands) is None:
        return False, None
    targets, unit, finish = plan_for(rule.units, operands)
    return any(targets), unit if not rule.units.takes_exponent and tuple(finish) == tuple(UNCHANGED) else ...


def _as_operand_in(value: Core, unit: str) -> Core:
    if not value._unit:  # zero, NaN and infinity are the same in every unit
        data = computable(value._data)
        message = f"a value without a unit cannot meet {unit!r}. State its unit, as in .quantify({unit!r})."
        refuse_if_any(data.isfinite() & (data != 0), UnitError, message)
        return value
    if unit == ONE and not is_dimensionless(value._unit) and is_readable(value._unit):
        raise UnitError(
            f"{value._unit!r} stands where a pure number, of unit '1', belongs. Divide by a reference value, "
            "or drop the unit with .dequantify()."
        )
    return in_unit(value, unit)


def in_unit(value: CoreT, target: str) -> CoreT:
    """The value in another unit. One without a unit counts as a pure number."""
    change = conversion(value._unit or ONE, target)
    return with_unit(value, target, converted_numbers(value._data, value._layout, change))


def on_scale_of(attrs: Mapping[str, Any], value: CoreT, things: str, is_step: bool = False) -> CoreT:
    """Points on an axis with these attrs, or a step along it, in its unit. Without a unit they are in it."""
    unit = unit_in(attrs)
    if not value._unit or value._unit == unit:
        return value
    if unit is None and not same_unit(value._unit, ONE):
        raise UnitError(
            f"{things} cannot be compared, since only the latter have a unit, {value._unit!r}. "
            "State that of the former with quantify, or drop the other with .dequantify()."
        )
    return in_unit(value, as_difference(unit or ONE) if is_step else unit or ONE)


def is_list_of_values(thing: object) -> bool:
    return isinstance(thing, list | tuple) and any([issubclass(cls, Core) for cls in set(map(type, thing))])


def in_first_unit(entries: Sequence[Any]) -> tuple[Sequence[Any], str | None]:
    """The values and numbers of a list in one unit, and that unit if there is one."""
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
