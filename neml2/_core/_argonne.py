"""Converting values to and from Argonne's NEML2, which has the same regions and stored numbers."""

import importlib
from collections.abc import Sequence
from typing import Any

from .._environment import ARGONNE
from ._state import FIXED_TYPES, Core


def argonne(module: str = "neml2") -> Any:
    if not ARGONNE:
        raise ImportError("this needs Argonne's NEML2. Install it: pip install neml2==3.1.0 torch==2.12.1")
    return importlib.import_module(module)


def is_argonne_type(cls: type) -> bool:
    return ARGONNE is not None and cls.__module__.startswith("neml2.types.")


def is_argonne_value(thing: object) -> bool:
    return is_argonne_type(type(thing)) and hasattr(thing, "sub_batch_state")


def argonne_remedy(things: Sequence[object]) -> str:
    """A sentence with a leading space for an error message, if one of these is a value of Argonne's."""
    found = any([is_argonne_type(type(thing)) for thing in things])
    return " Convert a value of Argonne's NEML2 with neml2_named.from_neml2(...)." if found else ""


def our_type(theirs: type, otherwise: type[Core] | None = None) -> type[Any]:
    """Our fixed type of the same name."""
    cls = next((cls for cls in FIXED_TYPES.values() if cls.__name__ == theirs.__name__), otherwise)
    if cls is None:
        raise TypeError(f"Argonne's {theirs.__name__} has no fixed base. Use from_neml2, and then as_typed.")
    return cls


def from_argonne(value: Any, tensor: Any = None) -> Any:
    """Convert a value of Argonne's. To accept their `Tensor`, pass our `Tensor` class as `tensor`."""
    if value.k_ndim and value.k_state:
        value = argonne("neml2.types.functions").fullify(value)
    data, k, sub = value.data, value.k_ndim, value.sub_batch_ndim
    cls, lead = our_type(type(value), tensor), data.ndim - len(value.base_shape)
    # Argonne's values store only one entry of a sub axis whose entries are all equal.
    for number, state in enumerate(value.sub_batch_state):
        if state == "broadcast":
            sizes = list(data.shape)
            sizes[lead - sub + number] = value.sub_batch_meta[number]
            data = data.expand(sizes)
    return cls(data, lead - k - sub, sub, k_ndim=k) if cls is tensor else cls(data, sub, k_ndim=k)


def to_argonne(value: Core) -> Any:
    types, (k, batch, sub, _) = argonne("neml2.types"), map(len, value._layout)
    regions = {"sub_batch_ndim": sub, "k_ndim": k, "k_state": ("full",) * k, "k_pairing": (None,) * k}
    if hasattr(value, "BASE_DIMS"):
        return getattr(types, FIXED_TYPES[value.BASE_DIMS].__name__)(value._data, **regions)
    return types.Tensor(value._data, k + batch, **regions)  # its batch region includes the k axes
