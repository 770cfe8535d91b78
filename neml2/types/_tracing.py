"""Telling eager code from traced code, which has no labels, no caches and no numbers to read."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import is_fake
from torch.compiler import is_compiling as any_thread_is_compiling
from torch.compiler import is_dynamo_compiling

T = TypeVar("T")


def is_compiling() -> bool:
    """Whether `torch.compile` or `torch.export` is tracing the caller.

    torch's own flag holds for the whole process, and would turn off the label checks of other threads.
    """
    return any_thread_is_compiling() and (is_dynamo_compiling() or TracingContext.try_get() is not None)


def eager_cache(function: Callable[..., T]) -> Callable[..., T]:
    """A bounded cache for a pure function of layouts and shapes, which traced code bypasses."""
    cached = functools.lru_cache(maxsize=2048)(function)

    def lookup(*args: Any) -> T:
        if not is_compiling():
            try:
                return cached(*args)
            except TypeError:  # symbolic sizes do not hash; any other cause is raised again below
                pass
        return function(*args)

    return lookup


def can_read(tensor: torch.Tensor) -> bool:
    """Whether Python may branch on a tensor's numbers: not when traced, fake, meta or under vmap."""
    if is_compiling() or tensor.is_meta or is_fake(tensor):
        return False
    functorch = torch._C._functorch
    while functorch.is_functorch_wrapped_tensor(tensor):
        if functorch.is_batchedtensor(tensor):
            return False
        tensor = functorch.get_unwrapped(tensor)
    return True
