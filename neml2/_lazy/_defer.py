"""Deferring an operation on lazy values: finding its result's form, and the axes that may be cut."""

import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .._compat import can_read
from .._core import Core, CoreT, Lazy, NotComputedError, RegionOf, computed, entry_points, values_in
from .._fields import Fields
from .._kernels.dtypes import is_inexact
from .._mesh import Mesh
from ..axes import axis_titles
from ._blocks import BlockCall, replaced, sizes_by_title, with_data
from ._folds import folded
from ._watch import watching

# These compute their operands at once, since they return no value.
_NEED_ALL = {"item", "plot", "allclose", "equal", "displaced", "to_pyvista", "to_euler", "to_voigt"}
# These compute their keys at once, since the result's shape or labels depend on those numbers.
_NEED_KEYS = {
    *["isel", "sel", "drop_sel", "sortby", "isin", "groupby", "groupby_bins"],
    *["interp", "probe", "line"],
}
_TAKE_SHAPES = {"expand", "broadcast_to"}


@dataclass
class Deferred:
    """A call of an entry point, with slots for its values. `address` finds the function in any process."""

    address: tuple[str, str, int]
    arguments: Any

    def __call__(self, values: Sequence[Core]) -> Any:
        module, name, number = self.address
        importlib.import_module(module)
        args, kwargs = self.filled(values)
        return entry_points[module, name][number](*args, **kwargs)

    def filled(self, values: Sequence[Core]) -> Any:
        return replaced(self.arguments, lambda slot: values[slot.number], _Slot)

    def tensors(self, numbers: Sequence[int], values: Sequence[Core]) -> list[torch.Tensor]:
        """The data of some of the values that the call returns."""
        results = values_in([self(values)])
        return [results[number]._data for number in numbers]


@dataclass
class _Slot:
    number: int


def defer(function: Any, operation: str, args: Any, kwargs: Any, error: NotComputedError) -> Any:
    """Return the lazy result of an entry point that raised `error` on reading a lazy operand."""
    given, values = [*args, *kwargs.values()], values_in([args, kwargs])
    functions = [x for x in given if callable(x) and not isinstance(x, type | RegionOf)]
    takes_code = functions and operation != "apply"
    if takes_code or any([isinstance(x, Fields) for x in given]) or not any(map(_is_lazy, values)):
        raise error
    slots = map(_Slot, range(len(values)))
    key = function.__module__, function.__qualname__
    arguments = replaced(replaced((args, kwargs), lambda _: next(slots)), np.copy, np.ndarray)
    call = Deferred((*key, entry_points[key].index(function)), arguments)
    if operation in _NEED_ALL:
        return call(computed(values))
    if operation in _NEED_KEYS and any(map(_is_lazy, values[1:])):
        return call([values[0], *computed(values[1:])])
    result, outputs, acted = _trial(operation, call, values)
    results = values_in([result])
    likes = [results[number] for number in outputs]
    whole = acted | _fixed_axes(operation, values, given, kwargs)
    split = [title for title in _shared_axes(values, likes) if title not in whole]
    if operation == "apply" and _mixes_entries(call, values, split):
        split = []
    tensors = folded(operation, function, call, values, split, likes)
    if tensors is None:
        blocks = BlockCall(partial(call.tensors, outputs), values, split, likes)
        tensors = [blocks.part(number, like) for number, like in enumerate(likes)]
    for like, tensor in zip(likes, tensors, strict=True):
        like._data = tensor
    return result


def _is_lazy(value: Core) -> bool:
    return isinstance(value._data, Lazy)


class _AxesActedAlong:
    """A watcher that collects the titles of the axes that an operation acts along."""

    def __init__(self) -> None:
        self.titles: set[str] = set()

    def derived(self, operands: Sequence[Any], result: Core) -> None: ...

    def acting_along(self, value: CoreT, positions: Sequence[int]) -> CoreT:
        titles = axis_titles(value._layout)
        self.titles.update([titles[position] for position in positions])
        # An unnamed axis may have had another title in the operands, so keep all unnamed axes whole.
        if any([value.dims[position] is None for position in positions]):
            self.titles |= {f"{role}_{n}" for role in ("k", "batch", "sub") for n in range(2 * value.ndim)}
        return value


class _NoSamples(TorchFunctionMode):
    """Some torch operations fail under `vmap` over no samples. The meta device then gives their shapes."""

    def __init__(self, nothing: torch.Tensor) -> None:
        self.nothing = nothing

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return func(*args, **kwargs or {})
        except (IndexError, RuntimeError) as error:
            if not re.search(r"size \[?0|of 0 elements", str(error)):
                raise
        metas = replaced(args, lambda x: torch.empty(x.shape, dtype=x.dtype, device="meta"), torch.Tensor)
        result = func(*metas, **kwargs or {})
        return replaced(result, lambda x: self.nothing.new_empty(x.shape, dtype=x.dtype), torch.Tensor)


def _trial(operation: str, call: Deferred, values: Sequence[Core]) -> tuple[Any, list[int], set[str]]:
    """Call without numbers. Returns the result, which of its values are lazy, and the axes acted along.

    The call runs under `vmap` over no samples. That computes nothing, and unlike the meta device it can be
    combined with real tensors.
    """
    found: list[Any] = []

    def attempt(nothing: torch.Tensor, *tensors: torch.Tensor) -> torch.Tensor:
        stand_ins = iter(tensors)
        with _NoSamples(nothing):
            result = call([with_data(x, next(stand_ins)) if _is_lazy(x) else x for x in values])
        results = values_in([result])
        outputs = [number for number, x in enumerate(results) if not can_read(x._data)]
        for x in [results[number] for number in outputs]:
            x._data = torch.empty(x.shape, dtype=x.dtype, device="meta")
        found.extend([result, outputs] if results else [])
        return nothing

    empties = [torch.empty((0, *x.shape), dtype=x.dtype) for x in values if _is_lazy(x)]
    refusal = f"{operation} cannot be lazy, since it needs the numbers at once. Call .compute() first."
    try:
        with watching(acted := _AxesActedAlong()):
            torch.vmap(attempt)(torch.empty(0), *empties)
    except RuntimeError as error:
        raise NotComputedError(refusal) from error
    if not found:
        raise NotComputedError(refusal)
    return found[0], found[1], acted.titles


def _mixes_entries(call: Deferred, values: Sequence[Core], split: Sequence[str]) -> bool:
    """Whether a user's function gives another result for a random entry alone than among other entries."""

    def part(x: Core, data: torch.Tensor, start: int, count: int) -> Any:
        for axis, title in enumerate(axis_titles(x._layout)):
            if title in split and (size := data.shape[axis]):
                data = data.narrow(axis, start % size, min(count, size))
        return with_data(x, data, {})

    generator, samples = torch.Generator().manual_seed(0), []
    for x in values:
        noise = torch.rand(part(x, torch.empty(x.shape, device="meta"), 0, 3).shape, generator=generator)
        samples.append(with_data(x, (noise if is_inexact(x._data) else (3 * noise).floor()).to(x.dtype), {}))
    try:
        together = values_in([call(samples)])
        alone = [values_in([call([part(x, x._data, at, 1) for x in samples])]) for at in range(3)]
    except Exception:  # the function rejects random numbers, so trust its `core_dims`
        return False
    return not all(
        torch.allclose(part(x, x._data, at, 1)._data, y._data, rtol=1e-4, atol=1e-6, equal_nan=True)
        for at, results in enumerate(alone)
        for x, y in zip(together, results, strict=True)
    )


def _shared_axes(values: Sequence[Core], results: Sequence[Core]) -> list[str]:
    """The titles of the operands' axes that every result has unchanged. Base axes are never cut."""
    sizes: dict[str, set[int]] = {}
    for x in [*values, *results]:
        for title, size in zip(axis_titles(x._layout), x.shape, strict=True):
            sizes.setdefault(title, set()).add(size)

    def is_shared(value: Core, title: str, position: int) -> bool:
        role, ours = value.roles[position], value._labelled.get(title)
        region = value._layout.region(role)
        return all(
            title in axis_titles(x._layout.with_base(()))
            and (value.dims[position] is not None or x._layout.region(role)[-len(region) :] == region)
            and (ours is None or title not in x._labelled or ours.equals(x._labelled[title]))
            for x in results
        )

    axes = [(x, title, at) for x in values for at, title in enumerate(axis_titles(x._layout))]
    unfit = {title for x, title, at in axes if x.roles[at] == "base" or not is_shared(x, title, at)}
    unnamed = {title for x, title, at in axes if x.dims[at] is None and x.roles[at] != "base"}
    unfit |= unnamed if unnamed & unfit else set()  # if one has moved, another may have its title
    return [title for title in sizes_by_title(values) if title not in unfit and len(sizes[title]) == 1]


def _fixed_axes(operation: str, values: Sequence[Core], given: Sequence[Any], kwargs: Any) -> set[str]:
    """The axes to keep whole: those whose size the arguments state, and mesh states without unique labels."""
    if operation in _TAKE_SHAPES:
        return {title for x in values for title in axis_titles(x._layout)}
    fixed = {name for name, x in kwargs.items() if isinstance(x, int)}
    meshes: list[Any] = [x for x in given if isinstance(x, Mesh)]
    meshes += [axis.mesh for x in values for axis in x._labels.values()]
    for mesh in filter(None, meshes):
        for name in mesh._states:
            labels = mesh._position._labelled.get(name)
            is_found = labels is not None and len(set(labels.values.tolist())) == len(labels)
            if not (is_found and all([name in x._labelled for x in values if name in x.dims])):
                fixed.add(name)
    return fixed
