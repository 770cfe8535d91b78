"""Finding the units of operands, and converting numbers between units."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _units
from .._compat import at_trace_time, is_compiling
from .._kernels.dtypes import computable, is_inexact
from .._units import ONE, Conversion, UnitError, UnitPlan, UnitRule, unit_in, without_unit
from ..axes import Attrs, Layout
from ._mandel import to_storage
from ._state import Core

_REALS = (int, float, np.integer, np.floating, torch.SymInt, torch.SymFloat)

# `torch.compile` cannot trace these, so it runs them and takes the results as constants.
_conversion = at_trace_time(_units.conversion)
_plan_units = at_trace_time(_units.plan_units)
_notable_numbers = at_trace_time(_units.notable_numbers)
as_difference = at_trace_time(_units.as_difference)
is_difference = at_trace_time(_units.is_difference)
is_dimensionless = at_trace_time(_units.is_dimensionless)
is_readable = at_trace_time(_units.is_readable)
require_form = at_trace_time(_units.require_form)
same_dimension = at_trace_time(_units.same_dimension)
same_unit = at_trace_time(_units.same_unit)
unit_product = at_trace_time(_units.product)


def conversion(source: str, target: str) -> Conversion:
    return Conversion(*_conversion(source, target))


def unit_of(operand: Any) -> str | float | None:
    """A value's unit, or for a plain number its stand-in from `notable_numbers`."""
    if isinstance(operand, Core):
        return operand._unit
    if not isinstance(operand, _REALS):
        return None if isinstance(operand, torch.Tensor) and operand.ndim else 1.0
    return _stand_in(operand) if is_compiling() else _cached_stand_in(operand)


def _stand_in(number: Any) -> float:
    """This only compares the number, so that one compiled graph serves all numbers with the same stand-in."""
    for low, high, result in _notable_numbers():
        if low < number < high or -high < number < -low:
            return result
    return 0.0


_cached_stand_in = functools.lru_cache(maxsize=1024)(_stand_in)


def plan_for(rule: UnitRule, operands: Sequence[Any]) -> UnitPlan:
    units = tuple([unit_of(operand) for operand in operands])
    is_plain = rule.takes_exponent and isinstance(operands[1], _REALS)
    return _plan_units(rule, units, float(operands[1]) if is_plain else None)


def converted_numbers(data: torch.Tensor, layout: Layout, change: Conversion) -> torch.Tensor:
    """Apply a conversion to stored numbers. Integers become floats."""
    times, over, plus = change
    if times == over == 1 and not plus:
        return data
    if not is_inexact(data):
        data = to_storage(computable(data).to(torch.float64), layout)
    if plus and layout.base:
        return Conversion(times, over).of(data) + to_storage(torch.full_like(data, plus), layout)
    return Conversion(times, over, plus).of(data)


def split_unit(unit: str | None, attrs: Attrs) -> tuple[Attrs, str | None]:
    """Split new attrs for a value in `unit` into the attrs to store and the value's new unit."""
    if "units" not in attrs:
        return attrs, unit
    return without_unit(attrs), restated(unit, unit_in(attrs))


def restated(unit: str | None, stated: str | None) -> str | None:
    """The new unit when a user states one for numbers in `unit`. Raises if the two are different units."""
    if not unit or stated is None or (unit == ONE and not is_dimensionless(stated)):
        return stated
    if not same_unit(unit, stated) and is_readable(unit):
        raise UnitError(
            f"the unit is {unit!r} already. Convert the numbers with .to_units({stated!r}), or call "
            f".dequantify() first if they really are in {stated!r}."
        )
    return keeping_difference(unit, stated)


def keeping_difference(unit: str, new: str) -> str:
    """`new`, marked as a temperature difference if `unit` is one."""
    return as_difference(new) if is_difference(unit) else new


def any_unit(operands: Sequence[Any]) -> str | None:
    for operand in operands:
        if isinstance(operand, Core) and operand._unit is not None:
            return operand._unit
    return None
