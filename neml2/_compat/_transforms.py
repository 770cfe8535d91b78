"""What pytrees, derivatives and export need from inside torch."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._environment import former_names
from ._private import find, require

_Tensors = Sequence[torch.Tensor]
_Pair = tuple[_Tensors, _Tensors]


def register_container(
    cls: type, flatten: Any, unflatten: Any, *, name: str, is_mapping: bool = False, **options: Any
) -> None:
    """Register a pytree node: a value, whose leaf is `data`, or a mapping, whose context is its keys.

    Exported programs refer to the class by `name`.
    """
    register, key = find("register_pytree_node"), find("MappingKey" if is_mapping else "GetAttrKey")

    def flatten_with_keys(container: object) -> tuple[list[Any], Any]:
        leaves, context = flatten(container)
        return list(zip(map(key, context if is_mapping else ["data"]), leaves, strict=True)), context

    if register is not None:
        options |= {"flatten_with_keys_fn": key and flatten_with_keys, "serialized_type_name": name}
        register(cls, flatten, unflatten, **options)
    for former in former_names(name):
        (find("SERIALIZED_TYPE_TO_PYTHON_TYPE") or {}).setdefault(former, cls)


def calling_transform() -> str | None:
    """Which `torch.func` transform is rebuilding a container, found from the call stack; None if none is.

    This matters because torch rebuilds a "grad" or a "jacobian" with the context of the input.
    """
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").endswith("_pytree"):
        frame = frame.f_back
    if frame.f_globals is not vars(find("eager_transforms") or sys):
        return None
    owner, _, inner = frame.f_code.co_qualname.partition(".")
    is_gradient = owner == "grad_and_value_impl" or (owner == "_vjp_with_argnums" and inner)
    return "jacobian" if owner in ("jacrev", "jacfwd") else "grad" if is_gradient else "other"


def is_traced_input(data: object) -> bool:
    """Whether `torch.compile` is tracing `torch.func.grad` or `vjp` with respect to this very tensor.

    There is no call stack to inspect then. But under the compiler, results have `requires_grad` set while the
    input does not.
    """
    if not (torch.compiler.is_dynamo_compiling() and isinstance(data, torch.Tensor)):
        return False
    return not data.requires_grad and (data * 1).requires_grad


def memory_of(tensor: torch.Tensor) -> object:
    """An object that all views of a tensor share, also beneath the wrappers of `torch.func`."""
    tensor = torch.func.debug_unwrap(tensor)
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def same_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two tensors are the same view of the same memory, beneath the wrappers of `torch.func`."""
    a, b = torch.func.debug_unwrap(a), torch.func.debug_unwrap(b)
    if any([type(x) not in (torch.Tensor, torch.nn.Parameter) or x.layout != torch.strided for x in (a, b)]):
        return False
    return (a.shape, a.stride(), a.data_ptr()) == (b.shape, b.stride(), b.data_ptr())


@functools.cache
def check_module_attributes(check: Callable[[torch.nn.Module, str, object], None]) -> None:
    """Have every `nn.Module` call `check` when it sets an attribute. torch's hooks see only its own types."""
    original = torch.nn.Module.__setattr__

    @functools.wraps(original)
    def __setattr__(self: torch.nn.Module, name: str, value: Any) -> None:
        check(self, name, value)
        original(self, name, value)

    torch.nn.Module.__setattr__ = __setattr__  # type: ignore[method-assign]


def as_plain_operators(function: Callable[..., _Pair], points: _Tensors, directions: _Tensors) -> _Pair:
    """Trace `function` to plain operators and run those, since `torch.export` cannot record `torch.func`."""
    recorder = require("get_proxy_mode")()
    if recorder is None or not recorder.pre_dispatch:
        return function(points, directions)
    # The function may close over any tensor of the program, whose sizes the inner trace must know too.
    inputs = points, directions, list(getattr(recorder.tracer, "tensor_tracker", ()))
    with require("disable_proxy_modes_tracing")(), require("DisableTorchFunction")():
        operators = require("make_fx")(lambda points, directions, _: function(points, directions))(*inputs)
    operators.graph.eliminate_dead_code()
    operators.recompile()
    results, derivatives = operators(*inputs)
    return results, derivatives


def is_fixed_size_error(error: Exception) -> bool:
    """Whether export failed because the function does not serve every size."""
    return getattr(error, "error_type", False) is find("CONSTRAINT_VIOLATION")


def is_branching_error(error: Exception) -> bool:
    """Whether export failed because the function branches on a tensor's numbers."""
    return isinstance(error, find("GuardOnDataDependentSymNode") or ())


# torch raises these two as a plain RuntimeError, so that only their text tells them apart.
def is_numpy_error(error: RuntimeError) -> bool:
    """Whether a tensor was converted to numpy inside `torch.func`."""
    return "Cannot access data pointer" in str(error)


def is_dtype_error(error: RuntimeError) -> bool:
    return "dtype" in str(error) or "scalar type" in str(error)
