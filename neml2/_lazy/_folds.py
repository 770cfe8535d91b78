"""Reductions along a chunked axis. The ordinary verb reduces each block, and the results are combined."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._core import Core, labels_on, relabelled, to_physical, to_storage, with_unit
from .._engines import inexact
from .._kernels import statistics
from ..axes import AxisError, Layout, axis_titles
from ..types import Scalar, Value
from ..types.verbs import GroupBy, as_tuple, axis_positions, concat, labels_at
from ._blocks import BlockCall, sizes_by_title, with_data
from ._nodes import LARGEST_KEPT, Combination
from ._tensor import LazyTensor

# The verbs whose results combine entry by entry, with their results for an empty group.
_TALLIES = {"sum": 0, "count": 0, "any": False, "all": True, "min": math.inf, "max": -math.inf}
_MERGES = {"any": torch.logical_or, "all": torch.logical_and, "min": torch.minimum, "max": torch.maximum}
_MERGES_SKIPPING_NAN = {"min": torch.fmin, "max": torch.fmax}
_MOMENTS, _PLACES = ("mean", "var", "std"), ("argmin", "argmax", "idxmin", "idxmax")


def folded(
    verb: str, function: Any, call: Any, values: list[Core], split: list[str], results: Sequence[Core]
) -> list[Tensor] | None:
    """The lazy results of a reduction. None if it is not along a chunked axis, or cannot be combined."""
    subject = next(iter(call.filled(values)[0]), None)
    is_method = isinstance(subject, Value | GroupBy) and "." in function.__qualname__
    if not is_method or verb not in (*_TALLIES, *_MOMENTS, *_PLACES, "integrate"):
        return None
    reduction = _Reduction(verb, inspect.signature(function), call, len(values))
    reduced = reduction.axes(values)
    sizes = sizes_by_title(values)
    lazy = [(x._layout, x._data.node) for x in values if isinstance(x._data, LazyTensor)]
    chunks = [dict(zip(axis_titles(layout), node.chunks, strict=True)) for layout, node in lazy]
    cut = [title for title in reduced if any([own.get(title, math.inf) < sizes[title] for own in chunks])]
    if not cut or sum([math.prod(x.shape) * x.dtype.itemsize for x in results]) > LARGEST_KEPT:
        return None
    function, added, combination = reduction.parts(values, reduced, results[0])
    return BlockCall(function, [*values, *added], [*cut, *split], results).folded(combination, results, cut)


@dataclass
class _Reduction:
    """A call of a verb with `count` operands. A block has those, and then any that `parts` adds."""

    verb: str
    signature: inspect.Signature
    call: Any
    count: int

    def arguments(self, values: Sequence[Core]) -> tuple[Any, dict[str, Any]]:
        args, kwargs = self.call.filled(values)
        (_, subject), *options = self.signature.bind(*args, **kwargs).arguments.items()
        return subject, dict(options)

    def axes(self, values: Sequence[Core]) -> list[str]:
        """The titles of the reduced axes. Empty if the results of blocks cannot be combined."""
        (subject, options), value = self.arguments(values), values[0]
        if value._ROTATION or options.get("min_count"):
            return []
        if isinstance(subject, GroupBy):
            has_infinity = value.dtype.is_floating_point or self.verb not in ("min", "max")
            is_plain = len(subject._stack.dims) == 1 and subject._sizes.all() and has_infinity
            return list(subject._reduced(options.get("dim"))) if is_plain else []
        if self.verb == "integrate":
            dims = as_tuple(options["coord"])
            return [*dims] if len(dims) == 1 and dims[0] in value.dims and not options.get("skipna") else []
        dim = options.get("dim")
        if None in value._layout.lead and (dim not in (None, ...) or self.verb in _PLACES or values[1:]):
            return []  # the titles of unnamed axes would shift
        dim = dim if dim is None or dim is ... else [name for name in as_tuple(dim) if name in value.dims]
        return [axis_titles(value._layout)[axis] for axis in axis_positions(value._layout, dim)]

    def parts(
        self, values: Sequence[Core], reduced: list[str], like: Core
    ) -> tuple[Any, list[Core], Combination]:
        """The function to call on each block, its extra operands, and how to combine its results."""
        (subject, options), value, verb = self.arguments(values), values[0], self.verb
        skipna, added = bool(options.get("skipna")), list[Core]()
        if isinstance(subject, GroupBy):
            codes = np.full(value.sizes[subject._dim], -1)
            codes[subject._members] = np.arange(len(subject._sizes)).repeat(subject._sizes)
            added = [Scalar(codes, dims=subject._dim)]
        if verb in _PLACES:
            added = [Scalar(torch.arange(value.sizes[name]), dims=name) for name in reduced]
            axes = [relabelled(x, labels_on(value, x._layout)) for x in added]
            better, finish = (
                partial(_more_extreme, "max" in verb, skipna),
                partial(_places, verb, skipna, axes),
            )
            return partial(self.place, dict(value.sizes)), added, Combination(better, finish)
        if verb in _MOMENTS:
            base = Layout(base=like._layout.base)
            finish = partial(_statistic, verb, options.get("ddof", 0), base, like.dtype)
            return self.moments, added, Combination(_pooled, finish)
        if verb == "integrate":
            return self.integral, added, Combination(self.joined_integrals, partial(_first, like.dtype))
        merge = (_MERGES_SKIPPING_NAN if skipna else _MERGES).get(verb, torch.add)
        return self.tally, added, Combination(partial(_merged, merge), partial(_first, like.dtype))

    def _reduce(self, values: Sequence[Core], value: Core, verb: str, empty: Any, **options: Any) -> Tensor:
        """Reduce `value` with `verb`, along the same axes and in the same groups as the original call."""
        subject, given = self.arguments(values)
        if not isinstance(subject, GroupBy):
            return getattr(value, verb)(given.get("dim"), **options)._data  # type: ignore[no-any-return]
        groups = GroupBy(value, subject._stack, values[self.count]._data.numpy(), subject._axes)
        return groups._reduce(verb, empty, given.get("dim"), **options)._data

    def tally(self, values: Sequence[Core]) -> tuple[Tensor]:
        options = {name: x for name, x in self.arguments(values)[1].items() if name != "dim"}
        empty = math.nan if options.get("skipna") and self.verb != "sum" else _TALLIES[self.verb]
        return (_widened(self._reduce(values, values[0], self.verb, empty, **options)),)

    def moments(self, values: Sequence[Core]) -> tuple[Tensor, ...]:
        """The sums of the weights, of the weighted physical components, and of their squared deviations."""
        options, value = self.arguments(values)[1], with_unit(inexact(values[0]), None)
        weights, skipna = options.get("weights"), options.get("skipna", False)
        weights = with_unit(weights, None) if isinstance(weights, Core) else weights or 1
        data = value._data
        present = (~data.isnan()).double() if skipna else torch.ones(()).double().expand(data.shape)
        total = self._reduce(values, with_data(value, present), "sum", 0, weights=weights)
        value = with_data(value, _widened(data)) if self.verb != "mean" or data.dtype.itemsize < 4 else value
        layout = Layout(base=value._layout.base)
        first = self._reduce(values, value, "sum", 0, weights=weights, skipna=skipna)
        first = to_physical(_widened(first), layout)
        if self.verb == "mean":
            return total, first
        if isinstance(weights, Core) and (weights._data < 0).any():
            raise ValueError("a spread with negative weights cannot be lazy. Call .compute() first.")
        variance = to_physical(self._reduce(values, value, "var", 0, weights=weights, skipna=skipna), layout)
        return total, first, torch.where(total == 0, 0, variance * total)

    def place(self, sizes: dict[str, int], values: Sequence[Core]) -> tuple[Tensor, Tensor]:
        """The extreme of a block, and its flat position in the whole array."""
        value, positions = values[0], values[self.count :]
        axes = tuple([value.dims.index(x.dims[0]) for x in positions])
        how = bool(self.arguments(values)[1].get("skipna")), "max" in self.verb
        flat = statistics.extreme_position(value._data, axes, *how)
        within, whole = np.unravel_index(flat.numpy(), [len(x._data) for x in positions]), 0 * flat
        for own, along in zip(within, positions, strict=True):
            whole = whole * sizes[str(along.dims[0])] + along._data[torch.as_tensor(own)]
        return statistics.extreme(value._data, axes, *how), whole

    def integral(self, values: Sequence[Any]) -> tuple[Tensor, list[Any], list[Any]]:
        """The integral over a block, and the operands at the block's first and last entry."""
        dim = as_tuple(self.arguments(values)[1]["coord"])[0]
        first, last = [[x.isel({dim: [end]}) if dim in x.dims else x for x in values] for end in (0, -1)]
        return _widened(self.call(values)._data), first, last

    def joined_integrals(self, a: Any, b: Any) -> tuple[Tensor, list[Any], list[Any]]:
        """Add the integrals of two neighbouring blocks, and that over the interval between them."""
        dim = as_tuple(self.arguments(a[2])[1]["coord"])[0]
        gap = [concat([x, y], dim) if dim in x.dims else x for x, y in zip(a[2], b[1], strict=True)]
        return a[0] + self.call(gap)._data + b[0], a[1], b[2]


def _widened(data: Tensor) -> Tensor:
    return data.to(torch.promote_types(data.dtype, torch.float64)) if data.dtype.is_floating_point else data


def _merged(merge: Any, a: tuple[Tensor], b: tuple[Tensor]) -> tuple[Tensor]:
    return (merge(a[0], b[0]),)


def _first(dtype: torch.dtype, state: Sequence[Any]) -> list[Tensor]:
    return [state[0].to(dtype)]


def _pooled(a: tuple[Tensor, ...], b: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Combine moments by Chan, Golub and LeVeque's formula, which loses no digits to a large mean."""
    total, first = a[0] + b[0], a[1] + b[1]
    if len(a) == 2:
        return total, first
    between = (a[1] / a[0] - b[1] / b[0]).abs() ** 2 * a[0] * (b[0] / total)
    return total, first, a[2] + b[2] + torch.where((a[0] == 0) | (b[0] == 0), 0, between)


def _statistic(verb: str, ddof: float, layout: Layout, dtype: torch.dtype, state: Any) -> list[Tensor]:
    total, first = state[:2]
    result = first / total if verb == "mean" else state[2] / (total - ddof)
    result = result.masked_fill((total <= ddof if ddof else total == 0) | first.isnan(), math.nan)
    return [to_storage(result.sqrt() if verb == "std" else result, layout).to(dtype)]


def _more_extreme(largest: bool, skipna: bool, a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """The more extreme of two results, or the earlier in a tie. Without `skipna` NaN wins, as in numpy."""
    (x, i), (y, j) = a, b
    is_better = (y > x if largest else y < x) | ((x.isnan() != y.isnan()) & (y.isnan() != skipna))
    takes = is_better | (((x == y) | (x.isnan() & y.isnan())) & (j < i))
    return torch.where(takes, y, x), torch.where(takes, j, i)


def _places(verb: str, skipna: bool, axes: Sequence[Core], state: Any) -> list[Tensor]:
    """The positions or labels of the extreme along each axis. `axes` are `Scalar`s that carry the labels."""
    undefined = state[0].isnan()
    positions = map(torch.as_tensor, np.unravel_index(state[1].numpy(), [len(x._data) for x in axes]))
    if verb.startswith("idx"):
        found = zip(axes, map(Scalar, positions), strict=True)
        return [labels_at(x, verb, str(x.dims[0]), index, undefined)._data for x, index in found]
    if skipna and undefined.any():
        raise AxisError(
            f"{verb}: some rows are all NaN, so they have no position. Use {verb.replace('arg', 'idx')}."
        )
    return list(positions)
