"""Finding the units of operands, and converting numbers between units."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _units
from .._compat import at_trace_time, is_compiling
from .._kernels.dtypes import computable, is_inexact
from .._units import Conversion, UnitError, UnitPlan, UnitRule
from ..axes import Layout
from ._mandel import to_storage
from ._state import Core

_REALS = (int, float, np.integer, np.floating, torch.SymInt, torch.SymFloat)

_conversion = at_trace_time(_units.conversion, UnitError)
_plan_units = at_trace_time(_units.plan_units, UnitError)
_notable_numbers = at_trace_time(_units.notable_numbers, UnitError)
as_difference = at_trace_time(_units.as_difference, UnitError)
is_difference = at_trace_time(_units.is_difference, UnitError)
is_dimensionless = at_trace_time(_units.is_dimensionless, UnitError)
is_readable = at_trace_time(_units.is_readable, UnitError)
require_form = at_trace_time(_units.require_form, UnitError)
same_dimension = at_trace_time(_units.same_dimension, UnitError)
same_unit = at_trace_time(_units.same_unit, UnitError)
unit_product = at_trace_time(_units.product, UnitError)


def conversion(source: str, target: str) -> Conversion:
    return Conversion(*_conversion(source, target))


def unit_of(operand: Any) -> str | float | None:
    """A value's unit, or what a plain number means to units."""
    if isinstance(operand, Core):
        return operand._unit
    if not isinstance(operand, _REALS):
        return None if isinstance(operand, torch.Tensor) and operand.ndim else 1.0
    return _stand_in(operand) if is_compiling() else _cached_stand_in(operand)


def _stand_in(number: Any) -> float:
    """This only compares, so that one compiled graph serves all the numbers that mean the same."""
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
    """Stored numbers in another unit. Integers become floats."""
    times, over, plus = change
    if times == over == 1 and not plus:
        return data
    if not is_inexact(data):
        data = to_storage(computable(data).to(torch.float64), layout)
    if plus and layout.base:
        return Conversion(times, over).of(data) + to_storage(torch.full_like(data, plus), layout)
    return Conversion(times, over, plus).of(data)
