"""Computing in the dtypes that files hold, but that are too narrow for formulas or that torch only stores."""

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
    """`move(*tensors)`, for a function that only copies entries of one dtype, whichever that is."""
    dtype = tensors[0].dtype
    if dtype not in STORAGE_ONLY:
        return move(*tensors)
    return move(*[tensor.view(STORAGE_ONLY[dtype]) for tensor in tensors]).view(dtype)


def widened(data: Tensor) -> Tensor:
    """Booleans and short integers as int64, in which products and sums do not wrap round."""
    return data if is_inexact(data) else computable(data).long()


def in_float32(formula: Callable[..., Tensor], *operands: Tensor, **options: Any) -> Tensor:
    """A formula of half-precision operands, whose steps would overflow or lose their digits."""
    result = formula(*[operand.float() for operand in operands], **options)
    return result.to(operands[0].dtype)
