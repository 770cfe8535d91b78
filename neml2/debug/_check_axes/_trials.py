"""Running a function on its examples, with other sizes for their axes."""

import copy
import dataclasses
import inspect
import itertools
import math
import random
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ..._compat import uncompiled
from ..._core import Core, to_argonne, wrap
from ..._lazy import replaced
from ...axes import INPUT_SUFFIX, AxisError
from ...types import R2, Quaternion
from .._frames import is_library, source_line
from ._axes import Axes, Axis, shape_of
from ._watcher import Call, Watcher, user_place

Sizes = Mapping[str, int]

_MOST_ENTRIES = 10**8


@dataclasses.dataclass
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
        """The operation that raised. For an error from outside torch, only its place is known."""
        assert self.error is not None
        frames = [entry for entry in traceback.walk_tb(self.error.__traceback__) if not is_library(entry[0])]
        place = source_line(*frames[-1]) if frames else user_place()
        return self.watcher.failures.get(self.error, Call("", (), place))

    def _stack(self) -> list[object]:
        frames = traceback.extract_tb(self.error.__traceback__ if self.error else None)
        return [(frame.filename, frame.lineno, frame.colno, frame.end_colno) for frame in frames]


class Trials:
    """A function with examples of its arguments."""

    def __init__(self, function: Any, arguments: Any, argonne: bool, may_double: Sequence[str]) -> None:
        self.function, self.arguments = function, arguments
        self.argonne, self.may_double = argonne, may_double
        self.examples: list[Core] = []
        _converted(arguments, self.examples.append)
        self.axes: dict[str, Axis] = {}  # the axes that can be resized, with their sizes in the examples
        for axis in [axis for value in self.examples for axis in axes_of(value, {}) if axis.is_lead]:
            if (size := self.axes.setdefault(str(axis.name), axis).size) != axis.size or not size:
                sizes = f"size {size} in one example and {axis.size} in another" if size else "no entries"
                raise AxisError(f"check_axes: axis {axis.name!r} has {sizes}.")

    def run(self, sizes: Sizes, earlier: Trial | None = None) -> Trial:
        """Call the function with these sizes, and the examples' own for the other axes."""
        varied = [self.axes[name]._replace(size=size) for name, size in sizes.items()]
        watcher = Watcher(varied, self.may_double, earlier.watcher if earlier else None)
        args, kwargs = _converted(self.arguments, lambda value: self._plain(value, sizes, watcher))
        try:
            function = _copied(self.function)
        except Exception as error:
            raise TypeError(
                "check_axes runs copies of a module or object, so that its state stays as it is, but this "
                "one cannot be copied. To run the original, pass `lambda *args: model(*args)`."
            ) from error
        gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(gpus), uncompiled(), watcher:
                result = function(*args, **kwargs)
                return Trial(watcher, list(result) if inspect.isgenerator(result) else result)
        except Exception as error:
            return Trial(watcher, error=error)
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)

    def distinct_sizes(self, names: Sequence[str], taken: set[int]) -> dict[str, int]:
        """A different prime for each axis, which divides no size in `taken`.

        Axes only grow, and keep their order by size, so that indices stay valid. No two sizes differ by 2 or
        6, since dropping an axis's ends or appending six components would then give another axis's size.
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

    def _plain(self, value: Core, sizes: Sizes, watcher: Watcher) -> Any:
        """An example with the given sizes, as a plain tensor or as a value of Argonne's."""
        axes, data = axes_of(value, sizes), value._data.detach().clone(memory_format=torch.contiguous_format)
        if (count := math.prod(shape_of(axes))) > max(_MOST_ENTRIES, 4 * data.numel()):
            raise ValueError(
                f"check_axes: with distinct sizes, {value._describe()} would have {count:,} entries. "
                "Give a smaller example, or one with fewer axes."
            )
        for position, axis in enumerate(axes):
            data = _stretched(data, position, axis.size, blends=not isinstance(value, R2 | Quaternion))
        watcher.learn(data.requires_grad_(value._data.requires_grad), axes, user_place())
        return to_argonne(wrap(type(value), data, value._layout)) if self.argonne else data


def _converted(arguments: Any, convert: Callable[[Core], object]) -> Any:
    """Convert the values among some arguments, and copy the rest, so that the function may change them."""

    def leaf(thing: Any) -> Any:
        if isinstance(thing, Core):
            return convert(thing)
        if dataclasses.is_dataclass(type(thing)):
            thing = copy.copy(thing)
            for name in [field.name for field in dataclasses.fields(thing) if hasattr(thing, field.name)]:
                object.__setattr__(thing, name, _converted(getattr(thing, name), convert))
            return thing
        try:
            return _copied(thing)
        except Exception:  # such as an open file
            return thing

    return replaced(arguments, leaf, object)


class _Detaching(TorchFunctionMode):
    """Lets `deepcopy` copy non-leaf tensors, such as the results that a module keeps from its last call."""

    def __torch_function__(self, function: Any, types: object, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone().requires_grad_()
        return function(*args, **kwargs or {})


def _copied(thing: Any) -> Any:
    with _Detaching():
        return copy.deepcopy(thing)


def axes_of(value: Core, sizes: Sizes) -> Axes:
    """`slip_in` counts as `slip`, so that a square matrix stays square."""
    axes = []
    for name, role, size in zip(value.dims, value._layout.roles, value._data.shape, strict=True):
        if name and role != "base":
            name = name.removesuffix(INPUT_SUFFIX)
            size = sizes.get(name, size)
        axes.append(Axis(size, name, role if name else None))
    return tuple(axes)


def _stretched(data: torch.Tensor, dim: int, size: int, blends: bool) -> torch.Tensor:
    """Resample an axis to `size` entries. Blending keeps times rising, but spoils rotations and indices."""
    if size == data.shape[dim]:
        return data
    at = torch.linspace(0, data.shape[dim] - 1, size, dtype=torch.float64).to(data.device)
    if not (blends and data.is_floating_point()):
        return data.index_select(dim, at.round().long())
    share = at.frac().to(data.dtype).reshape(-1, *[1] * (data.ndim - dim - 1))
    return data.index_select(dim, at.floor().long()).lerp(data.index_select(dim, at.ceil().long()), share)
