"""Computing with half precision, short integers, and the unsigned integers that torch can only store."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._compat import refuse_if_any

HALF = (torch.float16, torch.bfloat16)

# torch neither promotes nor computes in these. Each has a signed twin of its width.
STORAGE_ONLY = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def is_inexact(data: Tensor) -> bool:
    return data.is_floating_point() or data.is_complex()


def computable(data: Tensor) -> Tensor:
    """The same numbers in a dtype that torch can compute in."""
    if data.dtype not in STORAGE_ONLY:
        return data
    signed = data.long()
    if data.dtype == torch.uint64:
        message = "torch cannot compute with uint64 from 2**63 up. Convert with .to(torch.float64) first."
        refuse_if_any(signed < 0, OverflowError, message)
    return signed


def on_bits(move: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """`move(*tensors)`, also for the dtypes in `STORAGE_ONLY`. `move` may only copy entries."""
    dtype = tensors[0].dtype
    if dtype not in STORAGE_ONLY:
        return move(*tensors)
    return move(*[tensor.view(STORAGE_ONLY[dtype]) for tensor in tensors]).view(dtype)


def widened(data: Tensor) -> Tensor:
    """Booleans and short integers as int64, in which products and sums do not wrap round."""
    return data if is_inexact(data) else computable(data).long()


def distance(a: Tensor, b: Tensor) -> Tensor:
    """|a - b| in float64, without first rounding integers that are too long for it."""
    (high_a, low_a), (high_b, low_b) = _in_two_doubles(a), _in_two_doubles(b)
    return ((high_a - high_b) + (low_a - low_b)).abs()


def _in_two_doubles(data: Tensor) -> tuple[Tensor, Tensor | int]:
    if data.dtype not in (torch.int64, torch.uint64):
        return data.to(torch.promote_types(data.dtype, torch.float64)), 0
    bits = data.view(torch.int64)
    low = (bits & 2047) * (data.double().abs() >= 2**53)  # the 11 bits that float64 lacks
    return (bits - low).view(data.dtype).double(), low


def is_close(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    """`torch.isclose`, extended to operands of two dtypes, and without rounding large integers."""
    if is_inexact(a) and is_inexact(b):
        dtype = torch.promote_types(a.dtype, b.dtype)
        return torch.isclose(a.to(dtype), b.to(dtype), rtol, atol, equal_nan)
    gap = distance(a, b)
    return gap.isfinite() & (gap <= atol + rtol * _in_two_doubles(b)[0].abs())


def in_float32(formula: Callable[..., Tensor], *operands: Tensor, **options: Any) -> Tensor:
    """Run a formula in float32 on half-precision operands, in which its steps would overflow or round."""
    result = formula(*[operand.float() for operand in operands], **options)
    return result.to(operands[0].dtype)
