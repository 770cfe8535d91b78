"""Telling eager code from traced code, which has no labels, no caches and no numbers to read."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch.autograd.forward_ad import unpack_dual
from torch.compiler import is_compiling as any_thread_is_compiling
from torch.compiler import is_dynamo_compiling
from torch.func import debug_unwrap

from .._errors import UnitError
from ..axes import AxisError
from ._private import find

P = ParamSpec("P")
T = TypeVar("T")

_assert = find("_assert_async")
_outside_torch_func = find("_DisableFuncTorch") or contextlib.nullcontext


def is_compiling() -> bool:
    """Whether `torch.compile` or `torch.export` is tracing the caller.

    torch's own flag holds for the whole process, and would turn off the label checks of other threads.
    """
    return any_thread_is_compiling() and (is_dynamo_compiling() or _is_tracing_thread())


def _is_tracing_thread() -> bool:
    context = find("try_get")
    return context is None or context() is not None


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


def at_trace_time(function: Callable[..., T]) -> Callable[..., T]:
    """Have `torch.compile` run a pure function of units instead of tracing it.

    The compiler accepts only literals as constants, so named tuples become plain tuples on the way in and
    out.
    """

    def attempt(*args: Any) -> tuple[Any, str | None]:
        try:
            return _literal(function(*args)), None
        except UnitError as problem:  # the compiler would report it as an internal error
            return None, str(problem)

    def call(*args: Any) -> T:
        if not is_dynamo_compiling():
            return function(*args)
        result, message = attempt(*_literal(args))
        if message is not None:
            raise UnitError(message)
        return cast(T, result)

    # The same as `torch.compiler.assume_constant_result`, which takes a second to import.
    attempt._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return call


def _literal(thing: Any) -> Any:
    if isinstance(thing, float) and is_dynamo_compiling():
        from torch.fx.experimental.symbolic_shapes import guard_scalar

        return guard_scalar(thing)  # a number that was passed in may be symbolic
    return tuple([_literal(part) for part in thing]) if isinstance(thing, tuple) else thing


def can_read(tensor: torch.Tensor) -> bool:
    """Whether Python may branch on a tensor's numbers: not if they are traced, fake, meta or under vmap."""
    if is_compiling() or tensor.is_meta or is_fake(tensor):
        return False
    return debug_unwrap(tensor).ndim == tensor.ndim  # vmap hides an axis


def any_true(mask: torch.Tensor) -> bool:
    """Whether any entry is true. This works under vmap, and is False for traced, fake and meta tensors."""
    return not (is_compiling() or mask.is_meta or is_fake(mask)) and bool(read_numbers(mask.any()).any())


def refuse_if_any(mask: torch.Tensor, error: type[Exception], message: str) -> None:
    """Raise if any entry is true. A traced program raises a `RuntimeError` when it runs."""
    if is_compiling() and _assert is not None:
        _assert(~mask.any(), message)
    elif any_true(mask):
        raise error(message)


def is_compiler_on() -> bool:
    """Whether `torch.compile` is active: tracing this code, or running it eagerly after a graph break."""
    if is_dynamo_compiling():
        return True
    compiler = find("get_eval_frame_callback")
    return compiler is not None and bool(compiler())


def untraced(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that reads labels, so that after a graph break its numpy calls are not traced."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_compiling() or not is_compiler_on():
            return function(*args, **kwargs)
        try:
            return cast(T, torch.compiler.disable(function)(*args, **kwargs))
        except AxisError as error:
            error.add_note("What torch.compile has computed has no labels. Use them outside that function.")
            raise

    return call


def is_fake(tensor: torch.Tensor) -> bool:
    test = find("is_fake")
    return test is not None and test(tensor)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether this is an ordinary CPU tensor, on which no autograd, transform or tracer is recording."""
    is_intercepted = find("is_in_torch_dispatch_mode")
    return (
        type(tensor) is torch.Tensor
        and tensor.is_cpu
        and not (tensor.requires_grad and torch.is_grad_enabled())
        and debug_unwrap(tensor) is tensor
        and unpack_dual(tensor).tangent is None
        and not (is_intercepted is None or is_intercepted() or torch.jit.is_tracing())
    )


def is_transformed(tensors: Sequence[torch.Tensor]) -> bool:
    """Whether this runs inside `torch.func`, or one of the tensors has a forward-mode derivative."""
    is_inside = find("_are_functorch_transforms_active") or bool
    return is_inside() or any([unpack_dual(tensor).tangent is not None for tensor in tensors])


def read_numbers(tensor: torch.Tensor) -> NDArray[Any]:
    """The numbers of a tensor that can be read, also inside `torch.func.grad` and `jvp`."""
    with _outside_torch_func():
        return debug_unwrap(tensor).numpy(force=True)


def plain_integer(number: int) -> torch.Tensor:
    """A 0-d tensor that `torch.func` does not wrap."""
    with _outside_torch_func():
        return torch.from_numpy(np.array(number))


def unrecorded() -> contextlib.AbstractContextManager[Any]:
    """A context in which looking at a tensor is neither faked nor recorded by a tracer."""
    return (find("_disable_current_modes") or contextlib.nullcontext)()


@contextlib.contextmanager
def lasting() -> Iterator[None]:
    """A context in which new tensors outlive inference mode, `torch.func` and tracers."""
    with torch.inference_mode(False), unrecorded(), _outside_torch_func():
        yield


def uncompiled() -> contextlib.AbstractContextManager[Any]:
    """A context in which compiled functions run eagerly."""
    has_compiled = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if has_compiled else contextlib.nullcontext()
