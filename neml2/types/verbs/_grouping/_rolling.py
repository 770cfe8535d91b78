"""Moving windows along some axes, and their reductions."""

import math
from collections.abc import Mapping
from typing import Any, Generic

import torch

from ...._core import Core, CoreT, RegionOf, acting_along, entry_point, labels_without, moved, relabelled
from ...._engines import choose, inexact, pick
from ....axes import AxisError
from .._arguments import axis_position, check_count
from .._joining import concat

_ENTRIES_AT_A_TIME = 2**22  # windows overlap, so reducing all at once would multiply the memory


class Rolling(RegionOf, Generic[CoreT]):
    """A moving window at each entry of a value. `rolling` returns it.

    Its reductions are `sum`, `mean`, `std`, `var`, `min`, `max`, `median` and `count`. They keep the value's
    axes and labels. As in xarray, they skip NaN, and give NaN where fewer than `min_periods` numbers remain
    in a window. By default a window must be complete. The divisor of `std` and `var` is N − `ddof`.

    Examples:
        >>> from neml2.types import Scalar
        >>> windows = Scalar([1, 2, 6, 4], dims="time").rolling(time=2)
        >>> windows.mean().data.tolist(), windows.max().data.tolist()
        ([nan, 1.5, 4.0, 5.0], [nan, 2.0, 6.0, 6.0])
    """

    __slots__ = ("_center", "_min_periods", "_windows")

    def __init__(
        self,
        value: CoreT,
        windows: Mapping[str, int],
        min_periods: int | None,
        center: bool | Mapping[str, bool],
    ) -> None:
        if not windows:
            raise AxisError("a window needs an axis and a number of entries, as in rolling(time=5).")
        for name, size in windows.items():
            axis_position(value._layout, name)
            check_count(size, f"the window along {name!r}", 1)
        self._value, self._windows = value, windows
        self._min_periods = math.prod(list(windows.values())) if min_periods is None else min_periods
        check_count(self._min_periods, "min_periods", 1)
        self._center = center if isinstance(center, Mapping) else dict.fromkeys(windows, center)

    def __repr__(self) -> str:
        windows = ", ".join([f"{name}={size}" for name, size in self._windows.items()])
        return f"Rolling({self._value._describe()}, {windows})"

    @entry_point()
    def sum(self) -> CoreT:
        return self._reduce("sum", skipna=True)

    @entry_point()
    def mean(self) -> CoreT:
        return self._reduce("mean", skipna=True)

    @entry_point()
    def std(self, *, ddof: float = 0) -> CoreT:
        return self._reduce("std", skipna=True, ddof=ddof)

    @entry_point()
    def var(self, *, ddof: float = 0) -> CoreT:
        return self._reduce("var", skipna=True, ddof=ddof)

    @entry_point()
    def min(self) -> CoreT:
        return self._reduce("min", skipna=True)

    @entry_point()
    def max(self) -> CoreT:
        return self._reduce("max", skipna=True)

    @entry_point()
    def median(self) -> CoreT:
        return self._reduce("median", skipna=True)

    @entry_point()
    def count(self) -> CoreT:
        return self._reduce("count")

    def _reduce(self, verb: str, **options: Any) -> CoreT:
        windows, names = self._in_windows()
        dim = next(iter(self._windows))
        position, size = windows.dims.index(dim), windows.sizes[dim]
        step = max(1, _ENTRIES_AT_A_TIME * size // max(1, math.prod(windows.shape)))
        parts = []
        for start in range(0, max(size, 1), step):
            part: Any = pick(windows, position, slice(start, start + step))
            is_enough = part.count(names)._data >= self._min_periods
            result = inexact(getattr(part, verb)(names, **options))
            parts.append(choose(verb, result, moved(result, is_enough), math.nan))
        return relabelled(concat(parts, dim), self._value._labels)

    def _in_windows(self) -> tuple[Core, list[str]]:
        """The value, padded with NaN and with an extra axis for each window, and the names of those axes."""
        positions = [self._value.dims.index(dim) for dim in self._windows]
        value = inexact(acting_along(self._value, positions))
        data, lead = value._data, len(value._layout.lead)
        for (dim, size), position in zip(self._windows.items(), positions, strict=True):
            before = size // 2 if self._center.get(dim) else size - 1
            widths = [0, 0] * (data.ndim - position - 1) + [before, size - before]
            data = torch.nn.functional.pad(data, widths, value=math.nan)
        for number, (size, position) in enumerate(zip(self._windows.values(), positions, strict=True)):
            # The padding makes one window too many, so that `unfold` also works on an empty axis.
            data = data.unfold(position, size, 1).narrow(position, 0, value.shape[position])
            data = data.movedim(-1, lead + number)
        names = [f"<window of {dim}>" for dim in self._windows]
        layout = value._layout.with_axes("sub", len(value._layout.sub), names)
        return moved(value, data, layout, labels_without(value, list(self._windows))), names
