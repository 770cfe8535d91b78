"""The names of a plain tensor's axes, and how those of a result follow from those of the operands."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from ...axes import Role


class Axis(NamedTuple):
    """One axis of a plain tensor. It has no name if the function created the axis or captured the tensor."""

    size: int
    name: str | None = None
    role: Role | None = None
    is_whole: bool = True  # False for a slice or an extension of the named axis
    merged: tuple[Axis, ...] = ()  # the axes that were flattened into it, the slowest first

    @property
    def factors(self) -> Axes:
        return self.merged or (self,)

    @property
    def is_lead(self) -> bool:
        """Whether it is a named axis other than a base axis."""
        return self.name is not None and self.role != "base"

    def __str__(self) -> str:
        if self.merged:
            return "*".join(map(str, self.merged))
        return str(self.size) if self.name is None else "~" * (not self.is_whole) + self.name


Axes = tuple[Axis, ...]


def show(axes: Axes) -> str:
    return f"[{' '.join(map(str, axes))}]"


def lead_axes(*tensors: Axes) -> list[Axis]:
    factors = [factor for axes in tensors for axis in axes for factor in axis.factors]
    return list(dict.fromkeys([factor for factor in factors if factor.is_lead]))


def lead_names(*tensors: Axes) -> set[str | None]:
    return {axis.name for axis in lead_axes(*tensors)}


def shape_of(axes: Iterable[Axis]) -> tuple[int, ...]:
    return tuple([axis.size for axis in axes])


def selection(size: int) -> Axis:
    """The axis that a mask or `nonzero` creates. Its size depends on the data, so it identifies nothing."""
    return Axis(size, "selected", is_whole=False) if size != 1 else Axis(1)


def masked(axes: Axes, mask: Axes, count: int) -> Axes:
    """The axes after indexing with a mask, which replaces those that it covers by one."""
    starts = [n for n in range(len(axes)) if shape_of(axes[n : n + len(mask)]) == shape_of(mask)]
    return (*axes[: starts[0]], selection(count), *axes[starts[0] + len(mask) :]) if starts else axes


def merge(axes: Iterable[Axis]) -> Axis:
    factors = tuple([factor for axis in axes for factor in axis.factors if factor.size != 1])
    size = math.prod(shape_of(factors))
    if len(factors) == 1:
        return factors[0]
    return Axis(size, merged=factors if any([factor.name for factor in factors]) else ())


def facing(operands: Sequence[Axes]) -> list[Axes]:
    """For each axis of a broadcast's result, the operands' axes that meet there and do not have size 1."""
    columns = zip_longest(*map(reversed, operands), fillvalue=Axis(1))
    return [tuple(dict.fromkeys([axis for axis in column if axis.size != 1])) for column in columns][::-1]


def best_known(axes: Axes) -> Axis:
    """Of some axes that are the same axis, the one about which most is known."""
    return max(axes, key=lambda a: (bool(lead_axes((a,))), a.is_whole, bool(a.name)), default=Axis(1))


def broadcast(operands: Sequence[Axes]) -> Axes:
    return tuple(map(best_known, facing(operands)))


def spans(axes: Iterable[Axis]) -> list[tuple[int, int]]:
    """For each axis, the product of the sizes before it, and that product times its own size."""
    return list(pairwise(accumulate(shape_of(axes), operator.mul, initial=1)))


class Reader:
    """Names the axes of results. Each varied axis has a distinct size, so a size identifies its name."""

    def __init__(self, varied: Iterable[Axis]) -> None:
        self.varied = {axis.size: axis for axis in varied}

    def read(self, size: int) -> Axis:
        return self.varied.get(size, Axis(size))

    def resized(self, axis: Axis, size: int) -> Axis:
        """An axis after it is sliced or extended."""
        if size == axis.size:
            return axis
        if not axis.is_lead or size == 1 or self.read(size).name == axis.name:
            return self.read(size)
        return axis._replace(size=size, is_whole=False)

    def matched(self, operands: Sequence[Axes], shape: Sequence[int], keeps_order: bool = True) -> Axes:
        """For any operation: match each axis to the operands' axis of its size, unless that is ambiguous."""
        result = []
        for position, size in enumerate(shape):
            runs = {tuple([axis for axis in axes if axis.size == size]) for axes in operands} - {()}
            alike = {axis for run in runs for axis in run}
            alike = {axis for axis in alike if axis.merged or axis == self.varied.get(size)} or alike
            if size == 1 or not alike:
                is_resized = size not in self.varied and operands and len(operands[0]) == len(shape)
                result.append(self.resized(operands[0][position], size) if is_resized else self.read(size))
            elif keeps_order and [len(run) for run in runs] == [shape.count(size)]:
                result.append(runs.pop()[shape[:position].count(size)])
            elif len(alike) == 1 and (size in self.varied or shape.count(size) <= max(map(len, runs))):
                result.append(alike.pop())
            else:
                result.append(Axis(size, role="base" if {a.role for a in alike} == {"base"} else None))
        return tuple(result)

    def viewed(self, axes: Axes, before: Sequence[int], shape: Sequence[int], after: Sequence[int]) -> Axes:
        """For a view: the strides before and after show which old axis each new one runs along."""
        result = list(self.matched([axes], shape))
        for position, (size, step) in enumerate(zip(shape, after, strict=True)):
            along = [
                axis
                for axis, stride in zip(axes, before, strict=True)
                if 0 < stride <= step and 0 < step * (size - 1) <= stride * (axis.size - 1)
            ]
            if len(along) == 1:
                result[position] = self.resized(along[0], size)
            elif size not in shape_of(axes):
                result[position] = self.read(size)
        return tuple(result)

    def repeated(self, axes: Axes, shape: Sequence[int], each_entry: bool) -> Axes:
        """For a repeat: copies of a whole axis vary more slowly than it does, and of each entry faster."""
        if len(axes) > len(shape):
            axes = (merge(axes),)
        result = []
        for axis, size in zip([Axis(1)] * (len(shape) - len(axes)) + list(axes), shape, strict=True):
            if not size or size % axis.size:  # each entry had a count of its own
                result.append(Axis(size))
            else:
                copies = self.read(size // axis.size)
                result.append(merge([axis, copies] if each_entry else [copies, axis]))
        return tuple(result)

    def joined(self, pieces: Axes, size: int) -> Axis:
        """For a concatenation: one axis of the result, from that axis of each piece."""
        if pieces[0].size == size:
            return best_known(pieces)
        if len(set(pieces)) == 1 and pieces[0].is_whole:
            return merge([self.read(len(pieces)), pieces[0]])
        if len(lead_names(pieces)) == 1 and all([piece.is_lead or piece.size <= 2 for piece in pieces]):
            return self.resized(best_known(pieces), size)
        return Axis(size)

    def reshaped(self, axes: Axes, shape: Sequence[int]) -> Axes:
        """For a reshape: each new axis consists of the old ones, or parts of them, that its span covers."""
        factors, result = [factor for axis in axes for factor in axis.factors], []
        for start, end in spans(map(Axis, shape)):
            pieces = [
                factor if start <= low and high <= end else self.read(min(high, end) // max(low, start))
                for factor, (low, high) in zip(factors, spans(factors), strict=True)
                if max(low, start) < min(high, end)
            ]
            axis = merge(pieces)
            result.append(axis if axis.size == end // start else self.read(end // start))
        return tuple(result)
