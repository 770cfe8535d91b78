"""Runs a formula over a large field in blocks that stay in the CPU's cache.

Within a block, formulas keep each component contiguous, so that torch vectorises over the points rather
than over a base of three or six numbers. Only strides differ from the plain path, so a formula is the same
on both; the few steps that depend on strides ask `in_blocks`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from .._tracing import is_compiling

MIN_POINTS = 1024  # below this, the extra calls cost more than they save
BLOCK_NUMBERS = 300_000  # of the operand with the widest base
_THREAD_GRAIN = 32768  # torch gives a thread no fewer numbers than this

_running = ContextVar("running", default=False)


def in_blocks() -> bool:
    """Whether the caller is working on a block, whose numbers can be read and record no gradient."""
    return not is_compiling() and _running.get()


def evaluate(formula: Callable[..., Tensor], operands: Sequence[Tensor], lead: int) -> Tensor:
    """`formula(*operands)`, in blocks where that is faster. The first `lead` axes hold independent points."""
    shape = None if is_compiling() else _shape_to_block(operands, lead)
    if shape is None:
        return formula(*operands)
    threads, width = torch.get_num_threads(), max([6, *[x.shape[lead:].numel() for x in operands]])
    points = BLOCK_NUMBERS // width if threads == 1 else _THREAD_GRAIN * threads * 6 // width
    token = _running.set(True)
    try:
        result = None
        for key in _blocks(shape, points):
            block = formula(*[_part(operand, key) for operand in operands])
            if result is None:
                result = block.new_empty((*shape, *block.shape[lead:]))
            result[key].unsqueeze(0).copy_(block)  # with exactly two axes, torch takes a slower routine
    finally:
        _running.reset(token)
    assert result is not None
    return result


def _shape_to_block(operands: Sequence[Tensor], lead: int) -> list[int] | None:
    """The broadcast shape of the points, if they are many and nothing records what is done to them."""
    most = 1
    for operand in operands:
        if type(operand) is not Tensor:
            return None
        most *= operand.numel()
    if most < MIN_POINTS or not all(map(is_plain, operands)):
        return None
    shape = [max(sizes) for sizes in zip(*[operand.shape[:lead] for operand in operands], strict=True)]
    return shape if math.prod(shape) >= MIN_POINTS else None


def is_plain(tensor: Tensor) -> bool:
    """Whether a tensor's numbers are cheap to read, and nothing records what is done to them."""
    return (
        not is_compiling()
        and type(tensor) is Tensor
        and tensor.is_cpu
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and unpack_dual(tensor).tangent is None
        and not is_in_torch_dispatch_mode()
        and not torch._C._is_tracing()
    )


def _blocks(shape: Sequence[int], points: int) -> Iterator[tuple[slice, ...]]:
    """Keys that tile `shape` with blocks of at most this many points."""
    cuts = []
    for axis, size in enumerate(shape):
        step = max(1, points // math.prod(shape[axis + 1 :]))
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    return itertools.product(*cuts)


def _part(operand: Tensor, key: tuple[slice, ...]) -> Tensor:
    return operand[
        tuple([slice(None) if size == 1 else cut for size, cut in zip(operand.shape, key, strict=False)])
    ]
