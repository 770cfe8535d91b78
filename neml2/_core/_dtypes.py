"""Which dtype holds a result, and the conversions that would change what a number means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .._compat import can_read, is_compiling
from ..axes import base_axis
from ._metadata import moved
from ._state import Core, CoreT

BOOLEAN, INTEGER, REAL, COMPLEX = range(4)

# torch stores these, but neither promotes them nor computes in them.
_STORAGE_ONLY = (torch.uint16, torch.uint32, torch.uint64)


def category(dtype: torch.dtype) -> int:
    if dtype.is_floating_point:
        return REAL
    return COMPLEX if dtype.is_complex else BOOLEAN if dtype == torch.bool else INTEGER


def widest(dtypes: Sequence[torch.dtype]) -> torch.dtype:
    result = torch.bool
    for dtype in dtypes:
        result = torch.promote_types(result, torch.int64 if dtype in _STORAGE_ONLY else dtype)
    return result


def common_dtype(values: Sequence[Core]) -> torch.dtype:
    """As in torch, with a value that has base axes alone counting as 0-d: it follows the fields."""
    constants = [value._data for value in values if not value._layout.lead]
    of_fields = widest([value._data.dtype for value in values if value._layout.lead])
    of_constants = widest([data.dtype for data in constants])
    if category(of_constants) <= category(of_fields) and all([_holds(of_fields, x) for x in constants]):
        return of_fields
    if of_fields.is_floating_point:  # a complex constant keeps the fields' precision
        return torch.promote_types(of_fields, torch.complex64)
    return torch.promote_types(of_fields, of_constants)


def promote(values: Sequence[CoreT], floating: bool = False) -> Sequence[CoreT]:
    """The operands in one dtype, on one device. With `floating`, integers and booleans become float64."""
    first = values[0]._data
    dtype, on_cpu = first.dtype, first.is_cpu
    for value in values:
        if value._data.dtype != dtype or value._data.is_cpu != on_cpu:
            break
    else:
        if not floating or dtype.is_floating_point or dtype.is_complex:
            return values
    dtype = common_dtype(values)
    if floating and category(dtype) < REAL:
        dtype = torch.float64
    for value in values:
        if value._data.dtype != dtype:
            check_conversion(value, dtype)
    elsewhere = [value._data.device for value in values if not value._data.is_cpu]
    device = elsewhere[0] if elsewhere else first.device
    return [
        moved(value, value._data.to(value._data.device if value._layout.lead else device, dtype))
        for value in values
    ]


def _holds(dtype: torch.dtype, data: torch.Tensor) -> bool:
    """False for integers that may wrap around, as 300 and -1 do in uint8."""
    if category(dtype) != INTEGER or widest([data.dtype, dtype]) == dtype:
        return True
    return can_read(data) and torch.equal(data.to(dtype).long(), data.long())


def within_int64(number: Any) -> Any:
    """A Python integer that torch cannot take, such as 10**23, as a float. Anything else as it is."""
    if type(number) is int and not is_compiling() and not -(2**63) <= number < 2**63:
        return float(number)
    return number


def check_conversion(value: Core, dtype: torch.dtype) -> None:
    """Raise if the conversion would give Mandel weights to integers, or take them from floats."""
    data, base = value._data, value._layout.base
    low, high = sorted([category(data.dtype), category(dtype)])
    if low != INTEGER or high == INTEGER or not base or not can_read(data):
        return
    for position, name in enumerate(base, -len(base)):
        axis = base_axis(name)
        if axis is None or axis.weights is None:
            continue
        shear = [index for index, weight in enumerate(axis.weights) if weight != 1]
        if (data.movedim(position, 0)[shear] != 0).any():
            cls = type(value).__name__
            raise TypeError(
                f"converting {value._describe()} from {data.dtype} to {dtype} would change its shear "
                "components by √2, since floats are stored in Mandel form and integers are not. "
                f"If the numbers are Mandel storage, use {cls}(x, dtype={dtype}). If they are physical "
                "components or counts, use .component(...) or from_voigt; .mean(...) of a mask is a fraction."
            )
