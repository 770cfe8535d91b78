"""How our classes are pickled. A pickle names this module and no other of ours, so its name must stay.

A pickle knows each class by its key in `_CLASSES`, so the classes are free to move and to be renamed.
`torch.load` reads them with its safe default, which knows neither our classes nor numpy's.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

import numpy as np
import torch

from ._environment import OWN_NAME, former_names
from ._fields import Fields
from ._mesh import Block, ElementType, Mesh, NodeSet, PointRule, Shape, SideSet, Topology
from ._parameters import Parameters
from .axes import Labels
from .types import MRP, R2, SR2, SSR4, WR2, MillerIndex, Quaternion, Scalar, Tensor, Value, Vec

_TORCH_PROTOCOL = 2  # which `torch.save` asks for, and `pickle`, `copy` and Dask do not

# Each class by its stored name, with the module under which earlier pickles look for that name.
_CLASSES: dict[str, tuple[Any, str]] = {
    "Scalar": (Scalar, "types._scalar"),
    "Vec": (Vec, "types._vectors"),
    "MillerIndex": (MillerIndex, "types._vectors"),
    "R2": (R2, "types._r2"),
    "SR2": (SR2, "types._sr2"),
    "WR2": (WR2, "types._wr2"),
    "SSR4": (SSR4, "types._ssr4"),
    "MRP": (MRP, "types._mrp"),
    "Quaternion": (Quaternion, "types._quaternion"),
    "Tensor": (Tensor, "types._tensor"),
    "Labels": (Labels, "axes._labels"),
    "Fields": (Fields, "_fields._fields"),
    "Parameters": (Parameters, "_parameters"),
    "Mesh": (Mesh, "_mesh._mesh"),
    "Topology": (Topology, "_mesh._topology"),
    "Block": (Block, "_mesh._topology"),
    "NodeSet": (NodeSet, "_mesh._topology"),
    "SideSet": (SideSet, "_mesh._topology"),
    "ElementType": (ElementType, "_mesh._elements"),
    "PointRule": (PointRule, "_mesh._elements"),
    "Shape": (Shape, "_mesh._elements"),
}
_NAMES = {cls: name for name, (cls, _) in _CLASSES.items()}


# Pickles call these three functions.
def new(name: str, *items: Any) -> Any:
    """Create a named tuple of these items, or an empty object whose state the pickle then sets."""
    cls = _CLASSES[name][0]
    return cls.__new__(cls, *items)


def labels(*state: Any) -> Labels:
    return Labels.from_state(*state)


def array(entries: str | list[Any], dtype: str, shape: tuple[int, ...], is_scalar: bool) -> Any:
    if isinstance(entries, list):
        return np.fromiter(entries, object).astype(dtype).reshape(shape)
    result = np.frombuffer(bytearray(entries, "latin-1"), dtype).reshape(shape)
    return result[()] if is_scalar else result


def _reduce(thing: Any, protocol: int) -> Any:
    if isinstance(thing, Labels):
        recipe: Any = labels, thing.state()
    else:
        recipe = object.__reduce_ex__(thing, max(protocol, 2))
        if type(thing) in _NAMES:  # a user's subclass goes by its own name
            recipe = new, (_NAMES[type(thing)], *recipe[1][1:]), *recipe[2:]
    return _without_numpy(recipe) if protocol == _TORCH_PROTOCOL else recipe


class _Call:
    """An object that is unpickled as the result of calling a function."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe


def _without_numpy(thing: Any) -> Any:
    if (type(thing) is np.ndarray or isinstance(thing, np.generic)) and not thing.dtype.names:
        whole = np.asarray(thing)
        if whole.dtype.kind in "OT":  # whose bytes are addresses
            return _Call(array, _without_numpy(whole.ravel().tolist()), whole.dtype.kind, whole.shape, False)
        text = whole.tobytes().decode("latin-1")
        return _Call(array, text, whole.dtype.str, whole.shape, whole is not thing)
    if type(thing) is dict:
        return {key: _without_numpy(item) for key, item in thing.items()}
    if type(thing) in (tuple, list):
        return type(thing)(map(_without_numpy, thing))
    return thing


def _keep_former_name(thing: Any, module: str, name: str) -> None:
    """Let earlier pickles find a class or a function in a module, whether that still exists or not."""
    module = f"{OWN_NAME}.{module}"
    vars(sys.modules.setdefault(module, module_from_spec(ModuleSpec(module, None)))).setdefault(name, thing)
    if thing not in (Parameters, Labels):  # only plain containers are safe for `torch.load`
        paths = [f"{module}.{name}", *former_names(f"{module}.{name}")]
        torch.serialization.add_safe_globals([(thing, path) for path in paths])


for _name, (_cls, _module) in _CLASSES.items():
    (Value if issubclass(_cls, Value) else _cls).__reduce_ex__ = _reduce  # type: ignore[method-assign]
    _keep_former_name(_cls, _module, _name)
_keep_former_name(array, "_core._pickles", "_array")
_keep_former_name(labels, "_core._pickles", "_labels")
torch.serialization.add_safe_globals([new, labels, array])
