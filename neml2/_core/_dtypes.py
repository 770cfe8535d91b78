"""Type promotion."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import torch

from .._compat import can_read, is_compiling
from .._kernels.constants import sent_to
from .._kernels.dtypes import HALF, STORAGE_ONLY, computable
from ._mandel import recast
from ._metadata import moved
from ._state import Core, CoreT

P = ParamSpec("P")
T = TypeVar("T")

BOOLEAN, INTEGER, REAL, COMPLEX = range(4)


def dtype_category(dtype: torch.dtype) -> int:
    if dtype.is_floating_point:
        return REAL
    return COMPLEX if dtype.is_complex else BOOLEAN if dtype == torch.bool else INTEGER


def widest(dtypes: Sequence[torch.dtype]) -> torch.dtype:
    result = torch.bool
    for dtype in dtypes:
        result = torch.promote_types(result, torch.int64 if dtype in STORAGE_ONLY else dtype)
    return result


def common_dtype(values: Sequence[Core]) -> torch.dtype:
    """The dtype of a result, as in torch. A value with only base axes counts as a 0-d tensor."""
    constants = [value._data for value in values if not value._layout.lead]
    of_fields = widest([value._data.dtype for value in values if value._layout.lead])
    of_constants = widest([data.dtype for data in constants])
    is_no_wider = dtype_category(of_constants) <= dtype_category(of_fields)
    if is_no_wider and all([_fits_in(of_fields, data) for data in constants]):
        return of_fields
    if of_fields.is_floating_point:  # a complex constant keeps the fields' precision
        return torch.promote_types(of_fields, torch.complex64)
    return torch.promote_types(of_fields, of_constants)


def promoted_dtype(values: Sequence[Core], floating: bool) -> torch.dtype:
    dtype = common_dtype(values)
    return torch.float64 if floating and dtype_category(dtype) < REAL else dtype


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
    dtype = promoted_dtype(values, floating)
    if dtype == torch.int64:
        for value in values:
            computable(value._data)  # raises for a uint64 that would turn negative
    elsewhere = [value._data.device for value in values if not value._data.is_cpu]
    device = elsewhere[0] if elsewhere else first.device
    cast = [x._data.to(dtype) if x._layout.lead else sent_to(x._data, device, dtype) for x in values]
    return [moved(x, recast(x._data, data, x._layout)) for x, data in zip(values, cast, strict=True)]


def _fits_in(dtype: torch.dtype, data: torch.Tensor) -> bool:
    """False for integers that may wrap around, as 300 and -1 do in uint8."""
    if dtype_category(dtype) != INTEGER or widest([data.dtype, dtype]) == dtype:
        return True
    return can_read(data) and torch.equal(data.to(dtype).long(), data.long())


def within_int64(number: Any) -> Any:
    """Convert a Python integer that is too large for torch, such as 10**23, to a float."""
    if type(number) is int and not is_compiling() and not -(2**63) <= number < 2**63:
        return float(number)
    return number


def at_least_float32(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function of values, so that it computes half precision in float32 and rounds once."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        values = [x for x in (*args, *kwargs.values()) if isinstance(x, Core)]
        dtype = common_dtype(values) if any([value._data.dtype in HALF for value in values]) else None
        if dtype not in HALF:
            return function(*args, **kwargs)
        result: Any = function(*map(_widened, args), **{key: _widened(x) for key, x in kwargs.items()})
        return moved(result, result._data.to(dtype)) if result._data.is_floating_point() else result

    return call


def _widened(thing: Any) -> Any:
    return moved(thing, thing._data.float()) if isinstance(thing, Core) and thing.dtype in HALF else thing
