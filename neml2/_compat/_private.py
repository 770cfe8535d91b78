"""The private and experimental names of torch that we use. If one moves, only its feature is lost."""

import functools
import pkgutil
from typing import Any

import torch

_PROXIES = "torch.fx.experimental.proxy_tensor"

# Where to find each name, and the feature that needs it.
PRIVATE_NAMES = {
    "try_get": ("torch._guards:TracingContext", "checking labels in one thread while another compiles"),
    "is_fake": ("torch._subclasses.fake_tensor", "fake tensors"),
    "_DisableFuncTorch": ("torch._C", "taking labels from a tensor inside torch.func"),
    "_are_functorch_transforms_active": ("torch._C", "jacobian and jvp of a lifted model"),
    "is_in_torch_dispatch_mode": ("torch.utils._python_dispatch", "running large fields in blocks"),
    "_disable_current_modes": ("torch.utils._python_dispatch", "printing a value while it is traced"),
    "_assert_async": ("torch", "checking numbers in compiled and exported code"),
    "get_eval_frame_callback": ("torch._C._dynamo:eval_frame", "labels where torch.compile falls back"),
    "register_pytree_node": ("torch.utils._pytree", "passing values through vmap, torch.func and export"),
    "SERIALIZED_TYPE_TO_PYTHON_TYPE": ("torch.utils._pytree", "loading programs that 0.1.0 exported"),
    "eager_transforms": ("torch._functorch", "telling a gradient of torch.func from a mapped value"),
    "GetAttrKey": ("torch.utils._pytree", "export"),
    "MappingKey": ("torch.utils._pytree", "export"),
    "tree_map": ("torch.utils._pytree", "export"),
    "tree_leaves": ("torch.utils._pytree", "export"),
    "BuiltinVariable": ("torch._dynamo.variables.builtin", "compiling @ and ~"),
    "CONSTRAINT_VIOLATION": ("torch._dynamo.exc:UserErrorType", "naming the axis that export cannot vary"),
    "GuardOnDataDependentSymNode": ("torch.fx.experimental.symbolic_shapes", "explaining a failed export"),
    "DisableTorchFunction": ("torch._C", "exporting derivatives"),
    "disable_proxy_modes_tracing": (_PROXIES, "exporting derivatives"),
    "get_proxy_mode": (_PROXIES, "exporting derivatives"),
    "make_fx": (_PROXIES, "exporting derivatives"),
}


@functools.cache
def find(name: str) -> Any:
    """The object of this name, or None if torch has moved it. It is imported on first use."""
    try:
        return getattr(pkgutil.resolve_name(PRIVATE_NAMES[name][0]), name)
    except (ImportError, AttributeError):
        return None


def require(name: str) -> Any:
    """The object of this name, for a feature that cannot do without it."""
    if find(name) is None:
        place, feature = PRIVATE_NAMES[name]
        raise RuntimeError(
            f"torch {torch.__version__} has no {name} in {place}, which is needed for {feature}. "
            "Update neml2-named, or install an earlier torch."
        )
    return find(name)
