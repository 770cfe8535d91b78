"""Pickles that `torch.load` reads with its safe default, which knows neither our classes nor numpy's."""

import dataclasses
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np
import torch

from .._environment import OWN_NAME, former_names
from ..axes import Labels

_TORCH_PROTOCOL = 2  # which `torch.save` asks for, and `pickle`, `copy` and Dask do not

_allowed: set[object] = set()


def allow_loading(*things: Any) -> None:
    """Let `torch.load` use classes or functions that do nothing but hold or convert what they are given."""
    _allowed.update(things)
    for thing in things:
        name = f"{thing.__module__}.{thing.__qualname__}"
        torch.serialization.add_safe_globals([thing, *[(thing, former) for former in former_names(name)]])


class SafelyPickled:
    """A class whose state is made of tensors, arrays, Python's own types and what is allowed above."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith(f"{OWN_NAME}."):  # we cannot vouch for a user's subclass
            allow_loading(cls)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        recipe = super().__reduce_ex__(protocol)
        return _without_numpy(recipe) if protocol == _TORCH_PROTOCOL else recipe


class _Call:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe


def _without_numpy(thing: Any) -> Any:
    if (type(thing) is np.ndarray or isinstance(thing, np.generic)) and not thing.dtype.names:
        array = np.asarray(thing)
        if array.dtype.kind in "OT":  # whose bytes are addresses
            return _Call(_array, _without_numpy(array.ravel().tolist()), array.dtype.kind, array.shape, False)
        return _Call(
            _array, array.tobytes().decode("latin-1"), array.dtype.str, array.shape, array is not thing
        )
    if isinstance(thing, Labels):
        return _Call(_labels, *_without_numpy(thing.state()))
    if type(thing) in _allowed and not isinstance(thing, SafelyPickled):  # a named tuple or a dataclass
        parts = (
            thing if isinstance(thing, tuple) else [getattr(thing, x.name) for x in dataclasses.fields(thing)]
        )
        return _Call(type(thing), *map(_without_numpy, parts))
    if type(thing) is dict:
        return {key: _without_numpy(item) for key, item in thing.items()}
    if type(thing) in (tuple, list):
        return type(thing)(map(_without_numpy, thing))
    return thing


# Pickles name these two functions.
def _array(entries: str | list[Any], dtype: str, shape: tuple[int, ...], is_scalar: bool) -> Any:
    if isinstance(entries, list):
        return np.fromiter(entries, object).astype(dtype).reshape(shape)
    array = np.frombuffer(bytearray(entries, "latin-1"), dtype).reshape(shape)
    return array[()] if is_scalar else array


def _labels(*state: Any) -> Labels:
    return Labels.from_state(*state)


allow_loading(_array, _labels)
