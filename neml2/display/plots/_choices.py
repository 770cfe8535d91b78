"""Assigns each axis of a value its place in a plot: `x`, `y`, `hue` or `col`. Raises if any is left over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..._core import MOVED, Lazy, NotComputedError, is_scalar, line_up, moved, to_storage, wrong_types
from ..._report import labels_of, require_readable
from ...axes import INPUT_SUFFIX, AxisError, axis_titles, did_you_mean
from ...types import Tensor, Value
from ._canvas import CLASSES

if TYPE_CHECKING:
    import xarray as xr

MOST_BARS = 36
MOST_LINES = 9


class Subject:
    """A value to plot. `free` lists the axes that have no place yet: `components` and the `lead` axes."""

    def __init__(self, value: Value, **places: str | None) -> None:
        _check_drawable(value)
        self._swaps = _swaps(value, places)
        self.value = value = value.swap_dims(self._swaps)
        self.roles = dict(zip(axis_titles(value._layout), value.roles, strict=True))
        self.sizes = dict(zip(self.roles, value.shape, strict=True))
        taken: list[str] = []
        for argument, dim in places.items():
            if dim is None:
                continue
            if not isinstance(dim, str):
                raise TypeError(f"plot: {argument} takes the name of an axis, not {type(dim).__name__}.")
            if dim not in self.roles:
                raise AxisError(
                    f"there is no axis {dim!r} for {argument}=. The axes are "
                    f"{', '.join(map(repr, self.roles))}.{did_you_mean(dim, [*self.roles, *value.coords])}"
                )
            if dim in taken:
                raise AxisError(f"axis {dim!r} is given two places. Give {argument}= another axis.")
            taken.append(dim)
        # An axis with one entry needs no place.
        self.free = [dim for dim in self.roles if dim not in taken and self.sizes[dim] > 1]
        self.components = [dim for dim in self.free if self.roles[dim] == "base"]
        self.lead = [dim for dim in self.free if dim not in self.components]
        self._dropped = [dim for dim in self.roles if dim not in (*taken, *self.free)]

    def array(self, value: Value | None = None) -> xr.DataArray:
        """The numbers to draw, or those of another value on the same axes."""
        value = self.value if value is None else value.swap_dims(self._swaps)
        array = value.to_xarray().astype(float)
        for name in self._swaps.values():
            array[name].attrs[CLASSES] = True
        return array.squeeze(self._dropped, drop=True)

    def is_matrix(self) -> bool:
        """Whether the free axes are the two of a base, or the two sides of a Jacobian block."""
        if len(self.free) != 2 or "batch" in [self.roles[dim] for dim in self.free]:
            return False
        return not self.lead or any([dim.endswith(INPUT_SUFFIX) for dim in self.free])

    def check_free(self, count: int, kind: str) -> None:
        if len(self.free) > count:
            raise self.too_many(kind, self.free[: len(self.free) - count])
        if len(self.free) < count:
            raise AxisError(
                f"{kind} needs {count} more ax{'i' if count == 1 else 'e'}s with several entries, but there "
                f"{'is' if len(self.free) == 1 else 'are'} {len(self.free)}. Select less, or print the value."
            )

    def too_many(self, kind: str, surplus: Sequence[str], hue_is_free: bool = False) -> AxisError:
        dim = surplus[0]
        if self.roles[dim] == "base" and not isinstance(self.value, Tensor):
            remedies = "Select one with .component(...)"
        elif dim not in self.value.dims or self.roles[dim] == "base":
            remedies = "Name the axes with .named(...) and select by name, index a region"
        else:
            selection = f"{dim}=0" if dim.isidentifier() else f"{{{dim!r}: 0}}"
            remedies = f"Select with .isel({selection}), reduce with .mean({dim!r})"
        if hue_is_free:
            remedies += f", pass hue={dim!r} for a colour each"
        return AxisError(
            f"too many axes for {kind}: there is no place for {' and '.join(map(repr, surplus))}. "
            f"{remedies}, pass col={dim!r} for a panel each, or pool the entries with .plot.hist()."
        )


def _swaps(value: Value, places: Mapping[str, str | None]) -> dict[str, str]:
    """For each auxiliary coordinate that is given a place, map its axis to its name, for `swap_dims`."""
    swaps: dict[str, str] = {}
    for argument, name in places.items():
        if isinstance(name, str) and (found := value._auxiliary.get(name)):
            if found.axis in (*swaps, *places.values()):
                raise AxisError(f"{name!r} lies along {found.axis!r}, which has a place in the plot already.")
            if argument == "col" and len(set(found.entries.values)) < len(found.entries):
                raise AxisError(f"entries of {name!r} repeat, so they cannot have a panel each. Use hue=.")
            swaps[found.axis] = name
    return swaps


def _check_drawable(value: Value) -> None:
    if isinstance(value._data, Lazy):  # the entry point then computes all operands together, and tries again
        raise NotComputedError("plot needs the numbers of a lazy value. Call .compute() on it first.")
    require_readable("plot", value)
    if value.dtype.is_complex or 0 in value.shape:
        problem = "is complex. Plot abs(x)" if value.dtype.is_complex else "is empty. Select some entries"
        raise ValueError(f"plot: {value._describe()} {problem}.")


def paired(y: Value, x: Value) -> tuple[Value, Value]:
    """Broadcast two values, to plot one against the other. A `Scalar` is paired with every component."""
    if not (is_scalar(x) or is_scalar(y) or (type(x) is type(y) and x._layout.base == y._layout.base)):
        raise wrong_types("plot(x=...)", ["values of one type", "a value and a Scalar"], [y, x])
    _check_drawable(y)
    _check_drawable(x)
    leader = x if is_scalar(y) else y
    physical = [moved(value, value._physical().detach().to("cpu", torch.float64)) for value in (y, x)]
    data, layout, labels = line_up(physical, broadcast_base=True)
    shape = np.broadcast_shapes(*[tensor.shape for tensor in data])
    stored: list[Any] = [
        MOVED.result([value], to_storage(tensor.expand(shape), layout), layout, labels, type(leader))
        for tensor, value in zip(data, physical, strict=True)
    ]
    return stored[0], stored[1]


def is_discrete(subject: Subject, dim: str) -> bool:
    labels = labels_of(subject.value, dim)
    kind = "i" if labels is None else labels.dtype.kind
    is_list = kind in "UO" or (kind != "f" and subject.roles[dim] != "batch")
    return is_list and subject.sizes[dim] <= MOST_BARS


def has_few_series(subject: Subject) -> bool:
    """Whether a `Scalar`'s second axis is a short list, such as principal values, to draw as curves."""
    if len(subject.free) != 2 or subject.components:
        return False
    along, hue = subject.free
    return not is_discrete(subject, along) and is_discrete(subject, hue) and subject.sizes[hue] <= MOST_LINES


def place_cells(subject: Subject, x: str | None, y: str | None) -> tuple[str, str]:
    """The x and y axes of a heat map. The first is x, unless its name or its CF attrs say that it is y."""
    subject.check_free([x, y].count(None), "a heat map")
    ups = [name for name, axis in subject.value._labels.items() if str(axis.attrs.get("axis")) == "Y"]
    free = sorted(subject.free, key=lambda dim: dim in ("y", *ups))
    places = x or free[0], y or free[-1]
    for dim in places:
        if subject.sizes[dim] == 1:
            raise AxisError(f"axis {dim!r} has one entry, too few for a heat map. Use .plot.line().")
    return places


def only_axis(against: Value, taken: Sequence[str | None]) -> str | None:
    """The axis for curves to run along, if the value on the x axis varies along only one."""
    taken = [*taken, *[found.axis for name, found in against._auxiliary.items() if name in taken]]
    names = [dim for dim in against._layout.lead if dim is None or dim not in taken]
    return names[0] if len(names) == 1 else None


def place_lines(
    subject: Subject, along: str | None, hue: str | None, col: str | None
) -> tuple[str, list[str], str | None]:
    """The axis that curves run along, the axes that set their colours, and the axis of the panels."""
    lead = subject.lead
    if along is None:
        if not lead:
            raise AxisError("lines need an axis with several entries to run along. Select less, or print it.")
        along, *lead = lead
    elif hue is None and len(lead) == 1 and not subject.components:
        hue, lead = lead[0], []
    if lead:
        raise subject.too_many("lines", lead, hue_is_free=hue is None)
    return along, *place_components(subject, hue, col, "lines")


def place_components(
    subject: Subject, hue: str | None, col: str | None, kind: str
) -> tuple[list[str], str | None]:
    """Components get a colour each, or a panel each if `hue` already sets the colours."""
    if hue is None and math.prod([subject.sizes[dim] for dim in subject.components]) <= MOST_LINES:
        return subject.components, col
    if hue is not None and not subject.components:
        return [hue], col
    if hue is not None and col is None and len(subject.components) == 1:
        return [hue], subject.components[0]
    raise subject.too_many(kind, subject.components)
