"""Directional derivatives of functions of plain tensors, in eager, compiled and exported code."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from .._compat import as_plain_operators, is_compiling, is_dtype_error, is_numpy_error
from .._kernels.dtypes import is_inexact

Tensors = Sequence[torch.Tensor]
Pair = tuple[Tensors, Tensors]

_one_by_one = ContextVar("one_by_one", default=False)
# torch has one level of forward-mode derivatives for the whole process, so threads must take turns.
_forward_mode_lock = threading.RLock()


@contextmanager
def directions_one_by_one() -> Iterator[None]:
    """Export derivatives without `vmap`, whose rules for `cat` and indexing fix the traced sizes."""
    token = _one_by_one.set(True)
    try:
        yield
    finally:
        _one_by_one.reset(token)


def directional_derivatives(function: Callable[..., Tensors], points: Tensors, directions: Tensors) -> Pair:
    """The results at the points, and their derivatives. Directions and derivatives are stacked on axis 0."""
    if is_dynamo_compiling():
        return _reverse_mode_twice(function, points, directions)
    if is_compiling():
        differentiate = partial(_reverse_mode_twice, function, one_by_one=_one_by_one.get())
        return as_plain_operators(differentiate, points, directions)
    try:
        return _forward_mode(function, points, directions)
    except RuntimeError as error:
        if is_numpy_error(error):
            raise TypeError(
                "f converts a value to numpy or xarray, where derivatives cannot follow. Compute with the "
                "functions of neml2.types, or with torch on .data, and convert constants outside f."
            ) from error
        # torch widens the tangent of a 0-d float32 that meets a Python float, and a later product fails.
        if not is_dtype_error(error):
            raise
    return _reverse_mode_twice(function, points, directions)


def _forward_mode(function: Callable[..., Tensors], points: Tensors, directions: Tensors) -> Pair:
    # torch gives a tangent the strides of its primal. That fails for an expanded primal, and for a slice it
    # allocates as much as the whole tensor.
    compact = tuple([point.clone(memory_format=torch.contiguous_format) for point in points])

    def along(*direction: torch.Tensor) -> Any:
        return torch.func.jvp(function, compact, direction)

    # The results are repeated for each direction, since an outer vmap would refuse out_dims=None.
    with _forward_mode_lock:
        results, derivatives = torch.vmap(along, randomness="same")(*directions)
    return [result[0] for result in results], derivatives


def _reverse_mode_twice(
    function: Callable[..., Tensors], points: Tensors, directions: Tensors, one_by_one: bool = False
) -> Pair:
    """`directional_derivatives` by two reverse passes, since forward mode fixes every traced size.

    The second pass runs in forward order, so `where` drops a NaN slope in its unused branch here too.
    """

    def with_floats(*points: torch.Tensor) -> Pair:
        results = function(*points)
        return [result if is_inexact(result) else result.to(points[0].dtype) for result in results], results

    floats, pull_back, results = torch.func.vjp(with_floats, *points, has_aux=True)  # type: ignore[misc]
    push_forward = torch.func.vjp(pull_back, [torch.zeros_like(result) for result in floats])[1]
    if not one_by_one:
        return results, torch.vmap(push_forward)(tuple(directions))[0]
    slopes = [push_forward(direction)[0] for direction in zip(*directions, strict=True)]
    return results, [torch.stack(parts) for parts in zip(*slopes, strict=True)]
