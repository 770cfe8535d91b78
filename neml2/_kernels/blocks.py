"""Running a formula on a large field: in blocks that fit the CPU's cache, or fused by `torch.compile`.

The plain form of a step makes few calls, each on all the components, which suits small operands. A step with
a faster form for large fields declares it with `component_form` or `blocked_form`.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._compat import is_compiling, is_plain

MIN_POINTS = 1024  # below this, the extra calls cost more than they save
BLOCK_NUMBERS = 300_000  # numbers in one block of the operand with the largest base
_THREAD_GRAIN = 32768  # torch gives a thread no fewer numbers than this

_running = ContextVar("running", default=False)

StepT = TypeVar("StepT", bound=Callable[..., Any])


def component_form(form: Callable[..., Any]) -> Callable[[StepT], StepT]:
    """Declare the form that replaces a step within a block and under `torch.compile`.

    That form must support autograd and vmap, and must not branch on its numbers.
    """

    def declare(plain: StepT) -> StepT:
        def step(*operands: Any) -> Any:
            return form(*operands) if is_dynamo_compiling() or _running.get() else plain(*operands)

        return cast(StepT, functools.wraps(plain)(step))

    return declare


def blocked_form(form: Callable[..., Any]) -> Callable[[StepT], StepT]:
    """Declare the form that replaces a step within a block. If it returns None, the plain step runs.

    That form may branch on its numbers and work in place, since a block records no derivative.
    """

    def declare(plain: StepT) -> StepT:
        def step(*operands: Any) -> Any:
            if not is_dynamo_compiling() and _running.get() and (result := form(*operands)) is not None:
                return result
            return plain(*operands)

        return cast(StepT, functools.wraps(plain)(step))

    return declare


def evaluate(formula: Callable[..., Tensor], lead: int, *operands: Tensor, **options: Any) -> Tensor:
    """The formula's result, in blocks where that is faster. The first `lead` axes hold independent points."""
    if is_compiling():
        return formula(*operands, **options).contiguous()
    shape = _shape_to_block(operands, lead)
    if shape is None:
        return formula(*operands, **options)
    threads, width = torch.get_num_threads(), max([6, *[x.shape[lead:].numel() for x in operands]])
    points = BLOCK_NUMBERS // width if threads == 1 else _THREAD_GRAIN * threads * 6 // width
    token = _running.set(True)
    try:
        result = None
        for key in _blocks(shape, points):
            block = formula(*[_part(operand, key, lead) for operand in operands], **options)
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
        most *= operand.shape[:lead].numel()
    if most < MIN_POINTS:
        return None
    shape = [max(sizes) for sizes in zip(*[operand.shape[:lead] for operand in operands], strict=True)]
    return shape if math.prod(shape) >= MIN_POINTS and all(map(is_plain, operands)) else None


def _blocks(shape: Sequence[int], points: int) -> Iterator[tuple[slice, ...]]:
    """Keys that tile `shape` with blocks of at most this many points."""
    cuts = []
    for axis, size in enumerate(shape):
        step = max(1, points // math.prod(shape[axis + 1 :]))
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    return itertools.product(*cuts)


def _part(operand: Tensor, key: tuple[slice, ...], lead: int) -> Tensor:
    cuts = [slice(None) if size == 1 else cut for size, cut in zip(operand.shape, key, strict=False)]
    part = operand[tuple(cuts)]
    # Gathering always pays for a short base. For a longer one, each form decides.
    return gathered(part, 1) if part.ndim == lead + 1 and part.shape[-1] <= 4 else part


def _gathered(tensor: Tensor, rank: int) -> Tensor:
    if tensor.stride(-1) != 1:
        return tensor
    base, front = tuple(range(-rank, 0)), tuple(range(rank))
    return tensor.movedim(base, front).unsqueeze(0).contiguous()[0].movedim(front, base)


@blocked_form(_gathered)
def gathered(tensor: Tensor, rank: int) -> Tensor:
    """Within a block, copy a tensor so that each component is contiguous; otherwise return it unchanged."""
    return tensor
