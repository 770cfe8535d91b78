"""Running a function on its examples, with other sizes for their axes."""

import copy
import itertools
import math
import traceback
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..._compat import uncompiled
from ..._core import Core, to_argonne, values_in, wrap
from ...axes import INPUT_SUFFIX, AxisError
from ...types import R2, Quaternion
from .._frames import is_library, source_line
from ._axes import Axes, Axis, shape_of
from ._watcher import Call, Watcher, user_place

Sizes = Mapping[str, int]

_MOST_ENTRIES = 10**8


@dataclass
class Trial:
    """One run of the function."""

    watcher: Watcher
    result: object = None
    error: Exception | None = None

    def gets_past(self, failed: "Trial") -> bool:
        """Whether this run got beyond the point at which another one raised."""
        went_as_far = len(self.watcher.done) >= len(failed.watcher.done)
        return self.error is None or (went_as_far and self._stack() != failed._stack())

    def failure(self) -> Call:
        """The operation that raised. For an error from outside torch, it has a place and nothing else."""
        assert self.error is not None
        frames = [entry for entry in traceback.walk_tb(self.error.__traceback__) if not is_library(entry[0])]
        place = source_line(*frames[-1]) if frames else user_place()
        return self.watcher.failures.get(self.error, Call("", (), place))

    def _stack(self) -> list[object]:
        stack: list[object] = []
        entry = self.error and self.error.__traceback__
        while entry:
            stack.append((entry.tb_frame.f_code, entry.tb_lasti))
            entry = entry.tb_next
        return stack


class Trials:
    """A function with examples of its arguments."""

    def __init__(self, function: Any, arguments: Any, argonne: bool, may_double: Sequence[str]) -> None:
        self.function, self.arguments = function, arguments
        self.argonne, self.may_double = argonne, may_double
        self.examples = values_in(arguments)
        self.axes: dict[str, Axis] = {}  # those that can be given another size, as the examples have them
        for axis in [axis for value in self.examples for axis in axes_of(value, {}) if axis.is_lead]:
            size = self.axes.setdefault(str(axis.name), axis).size
            if size != axis.size or not size:
                raise AxisError(
                    f"check_axes: axis {axis.name!r} has size {size} in one example and {axis.size} in "
                    "another. Give it the same size in all, of at least 1."
                )

    def run(self, sizes: Sizes, earlier: Trial | None = None) -> Trial:
        """Call the function with these sizes, and the examples' own for the other axes."""
        varied = [self.axes[name]._replace(size=size) for name, size in sizes.items()]
        watcher = Watcher(varied, self.may_double, earlier.watcher if earlier else None)
        args, kwargs = self._plain(self.arguments, sizes, watcher)
        try:
            function = copy.deepcopy(self.function)
        except Exception as error:
            raise TypeError(
                "check_axes runs copies of a module or object, so that its state stays as it is, but this "
                "one cannot be copied. To run it itself, pass `lambda *args: model(*args)`."
            ) from error
        try:
            with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]), uncompiled(), watcher:
                return Trial(watcher, function(*args, **kwargs))
        except Exception as error:
            return Trial(watcher, error=error)

    def distinct_sizes(self, names: Sequence[str], taken: set[int]) -> dict[str, int]:
        """A prime for each axis, from which no size in `taken` or of another axis is easily made.

        Axes only grow, and keep their order of size, so that indices stay within them.
        """
        sizes: dict[str, int] = {}
        for name in sorted(names, key=lambda name: self.axes[name].size):
            sizes[name] = next(
                size
                for size in itertools.count(max(6, self.axes[name].size, *sizes.values()) + 1)
                if all([size % divisor for divisor in range(2, int(size**0.5) + 1)])
                and all([other % size for other in taken if other])
                and all([size - other not in (2, 6) for other in sizes.values()])
            )
        return sizes

    def _plain(self, thing: Any, sizes: Sizes, watcher: Watcher) -> Any:
        """Arguments as the function takes them. Tensors are copies, which it may change in place."""
        if isinstance(thing, Mapping):
            return {key: self._plain(thing[key], sizes, watcher) for key in thing}
        if isinstance(thing, list | tuple):
            return getattr(thing, "_make", type(thing))([self._plain(part, sizes, watcher) for part in thing])
        if isinstance(thing, torch.Tensor):
            return thing.detach().clone().requires_grad_(thing.requires_grad)
        if not isinstance(thing, Core):
            return thing
        axes, data = axes_of(thing, sizes), thing._data.detach().clone(memory_format=torch.contiguous_format)
        if (count := math.prod(shape_of(axes))) > max(_MOST_ENTRIES, 4 * data.numel()):
            raise ValueError(
                f"check_axes: with distinct sizes, {thing._describe()} would have {count:,} entries. "
                "Give a smaller example, or one with fewer axes."
            )
        for position, axis in enumerate(axes):
            data = _stretched(data, position, axis.size, blends=not isinstance(thing, R2 | Quaternion))
        watcher.learn(data.requires_grad_(thing._data.requires_grad), axes, user_place())
        return to_argonne(wrap(type(thing), data, thing._layout)) if self.argonne else data


def axes_of(value: Core, sizes: Sizes) -> Axes:
    """`slip_in` counts as `slip`, which is how one value has an axis twice."""
    axes = []
    for name, role, size in zip(value.dims, value._layout.roles, value._data.shape, strict=True):
        if name and role != "base":
            name = name.removesuffix(INPUT_SUFFIX)
            size = sizes.get(name, size)
        axes.append(Axis(size, name, role if name else None))
    return tuple(axes)


def _stretched(data: torch.Tensor, dim: int, size: int, blends: bool) -> torch.Tensor:
    """More entries over the same range. Blending keeps times rising, but spoils rotations and indices."""
    if size == data.shape[dim]:
        return data
    at = torch.linspace(0, data.shape[dim] - 1, size, dtype=torch.float64).to(data.device)
    if not (blends and data.is_floating_point()):
        return data.index_select(dim, at.round().long())
    share = at.frac().to(data.dtype).reshape(-1, *[1] * (data.ndim - dim - 1))
    return data.index_select(dim, at.floor().long()).lerp(data.index_select(dim, at.ceil().long()), share)
