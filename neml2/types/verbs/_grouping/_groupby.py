"""A value split into groups, and their reductions."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec

import numpy as np
import torch
from numpy.typing import NDArray

from ...._compat import untraced
from ...._core import (
    FIXED_TYPES,
    JOINED,
    Core,
    CoreT,
    RegionOf,
    entry_point,
    labels_without,
    line_up,
    relabelled,
    wrap,
)
from ...._engines import partition, pick, reindex
from ....axes import AxisError, AxisLabels, Labels
from .._arguments import Dim, as_tuple, axis_position
from .._concat import concat
from .._positions import at_positions
from .._statistics import Statistics, as_weights, weights_for
from ._stack import Stack, split

# The groups' axis goes by this name while the split axis, whose name it may take, is still there.
_GROUP = "<group>"


P = ParamSpec("P")


def _of_each_group(
    verb: Callable[Concatenate[Any, P], Any], empty: Any = math.nan
) -> Callable[Concatenate[GroupBy[CoreT], P], CoreT]:
    """The method of `GroupBy` for a reduction, with its arguments. `empty` is what an empty bin gives."""
    signature = inspect.signature(verb)

    @functools.wraps(verb)
    def reduction(self: GroupBy[CoreT], /, *args: P.args, **kwargs: P.kwargs) -> CoreT:
        _, *options = signature.bind(self, *args, **kwargs).arguments.items()
        # Groups are counted in numpy, which the compiler cannot follow.
        reduce = (
            torch.compiler.disable(self._reduce) if torch.compiler.is_dynamo_compiling() else self._reduce
        )
        return reduce(verb.__name__, empty, **dict(options))

    return entry_point()(untraced(reduction))


class GroupBy(RegionOf, Generic[CoreT]):
    """A value split into groups, as `groupby` and `groupby_bins` give it.

    It has the reductions `sum`, `mean`, `std`, `var`, `min`, `max`, `median`, `quantile`, `count`, `any` and
    `all`. Each takes the arguments of the value's own. It reduces the split axis, or else the axes in
    `dim`, which must include it, and puts the groups' axis in its place. An empty bin gives NaN, but a
    `count` of 0. Iterating gives each label with its part of the value. If the keys lie along several axes,
    a part has one in their place, such as `stacked_time_grain`.

    Examples:
        >>> from neml2.types import Scalar
        >>> groups = Scalar([1, 10, 3], dims="grain").groupby(phase=("grain", ["a", "b", "a"]))
        >>> [(label, part.data.tolist()) for label, part in groups]
        [('a', [1.0, 3.0]), ('b', [10.0])]
        >>> groups.sum().data.tolist(), groups.var(ddof=1).data.tolist(), groups.quantile(0.25).data.tolist()
        ([4.0, 10.0], [2.0, nan], [1.5, 10.0])
    """

    __slots__ = ("_axes", "_dim", "_members", "_sizes", "_stack", "_starts")

    def __init__(self, value: CoreT, stack: Stack, codes: NDArray[np.intp], axes: AxisLabels) -> None:
        """`codes` has the group of each entry of the stack, counted through the labels in `axes`, or -1."""
        split_axes = [value.dims.index(dim) for dim in stack.dims]
        value._layout.without(split_axes).with_axes("batch", 0, list(axes)).checked()
        self._value, self._stack, self._dim, self._axes = value, stack, stack.name, axes
        self._members = np.argsort(codes, kind="stable")[(codes < 0).sum() :]  # positions, group by group
        self._sizes = np.bincount(codes[self._members], minlength=math.prod(map(len, axes.values())))
        self._starts = self._sizes.cumsum() - self._sizes

    def _of(self, value: Any) -> GroupBy[Any]:
        """The same groups of another value that has the split axes."""
        twin = copy.copy(self)
        twin._value = value
        return twin

    def __len__(self) -> int:
        return int(np.count_nonzero(self._sizes))

    def __iter__(self) -> Iterator[tuple[Any, CoreT]]:
        value = self._stack.merged(self._value)
        arrays = [axis.values for axis in self._axes.values()]
        labels = itertools.product(*[x.tolist() if x.dtype.kind in "biufU" else x for x in arrays])
        spans = zip(self._starts.tolist(), self._sizes.tolist(), strict=True)
        parts = partition(value, self._dim, [self._members[at : at + size] for at, size in spans if size])
        for label, part in zip(itertools.compress(labels, self._sizes), parts, strict=True):
            yield label if len(label) > 1 else label[0], part

    def __repr__(self) -> str:
        return f"GroupBy({self._value._describe()}, {self._describe()})"

    def _describe(self) -> str:
        dims, names = [" and ".join(map(repr, each)) for each in (self._stack.dims, self._axes)]
        return f"{dims} in {len(self)} groups of {names}"

    sum = _of_each_group(Statistics.sum)
    mean = _of_each_group(Statistics.mean)
    std = _of_each_group(Statistics.std)
    var = _of_each_group(Statistics.var)
    min = _of_each_group(Statistics.min)
    max = _of_each_group(Statistics.max)
    median = _of_each_group(Statistics.median)
    quantile = _of_each_group(Statistics.quantile)
    count = _of_each_group(Statistics.count, empty=0)
    any = _of_each_group(Statistics.any, empty=False)
    all = _of_each_group(Statistics.all, empty=True)

    @entry_point(calls_user_code=True)
    @untraced
    def map(self, func: Callable[[CoreT], Any]) -> Any:
        """Call a function on each group in turn, and join the results.

        Results that keep the split axis go back to their entries' places; others lie along the groups' axis.

        Examples:
            >>> from neml2.types import Scalar
            >>> groups = Scalar([1, 10, 3], dims="grain").groupby(phase=("grain", ["a", "b", "a"]))
            >>> groups.map(lambda part: part - part.mean("grain")).data.tolist()
            [-1.0, 0.0, 1.0]
        """
        results, filled = [func(part) for _, part in self], np.flatnonzero(self._sizes)
        if not results or not all([isinstance(result, Core) for result in results]):
            raise TypeError("map needs at least one group, and a function that gives a value for each.")
        if self._dim not in results[0].dims:
            role: Any = self._stack.roles[self._stack.dims[0]]
            return self._on_all_groups(concat(results, _GROUP, role=role), filled, math.nan)
        joined = concat(results, self._dim)
        if [result.sizes.get(self._dim) for result in results] != self._sizes[filled].tolist():
            return joined
        if len(self._stack.dims) == 1:
            placed = at_positions(joined, {self._dim: np.argsort(self._members)})
        else:
            spread = _spread(joined, self._dim, self._members, math.prod(self._stack.shape), math.nan)
            placed = self._stack.restored(spread, self._value.dims)
        return JOINED.result(results, placed._data, placed._layout, placed._labels)

    def _reduce(self, verb: str, empty: Any, dim: Dim = None, **options: Any) -> CoreT:
        """Groups of one size form a block that the value's own verb reduces. There are under √(2n) sizes.

        A mean with symmetry is dear for each block, so its groups are filled up to a power of two with
        entries that weigh nothing.
        """
        weights: Any
        value, reduced, weights = self._stack.merged(self._value), self._reduced(dim), options.get("weights")
        if verb in ("mean", "std", "var", "median", "quantile"):
            weights = weights_for(self._value, [*self._stack.dims, *reduced[1:]], weights)
            options["weights"] = 1 if weights is None else weights
        elif weights is not None:
            weights = options["weights"] = as_weights(self._value, weights)
        if weights is not None:
            line_up([self._value, weights])
            weights = self._stack.merged(weights)
        is_weighted = weights is not None and self._dim in weights.dims
        pads = options.get("symmetry") is not None and (is_weighted or weights is None)
        sizes = (
            np.where(self._sizes > 1, 2 ** np.frexp(self._sizes - 1)[1], self._sizes) if pads else self._sizes
        )
        results, order = [], []
        for size in np.unique(sizes[sizes > 0]).tolist() or [1]:
            groups = np.flatnonzero(sizes == size)
            is_member = np.arange(size) < self._sizes[groups, None]
            members = self._members[self._starts[groups, None] + np.arange(size) * is_member]
            block = _as_block(value, self._dim, members)
            if is_weighted:
                options["weights"] = _as_block(weights, self._dim, members)
            if pads:
                mask = _as_mask(is_member, block, self._dim)
                options["weights"] = options["weights"] * mask if is_weighted else mask
            results.append(getattr(block, verb)(dim=reduced, **options))
            order.append(groups)
        return self._on_all_groups(concat(results, _GROUP), np.concatenate(order), empty)

    def _reduced(self, dim: Dim) -> tuple[str, ...]:
        layout, dims = self._value._layout, self._stack.dims
        names: Any = dims if dim is None else layout.batch + layout.sub if dim is ... else as_tuple(dim)
        for name in names:
            axis_position(layout, name)
        for name in dims:
            if name not in names:
                raise AxisError(
                    f"the groups lie along {name!r}, which {dim!r} leaves out. "
                    "Include it, or reduce the other axes without groupby."
                )
        return (self._dim, *[name for name in names if name not in dims])

    def _on_all_groups(self, result: CoreT, groups: NDArray[np.intp], empty: Any) -> CoreT:
        """A result for some of the groups, in their order, spread over all of them."""
        spread = _spread(result, _GROUP, groups, len(self._sizes), empty)
        spread = split(spread, _GROUP, list(self._axes), [len(axis) for axis in self._axes.values()])
        return relabelled(spread, {**spread._labels, **self._axes})


def _spread(value: CoreT, dim: str, places: NDArray[np.intp], size: int, empty: Any) -> CoreT:
    """The entries along an axis at these places on a longer one."""
    sources = np.full(size, -1)
    sources[places] = np.arange(len(places))
    return reindex("groupby", value, dim, sources, Labels.blank(size), empty)


def _as_block(value: CoreT, dim: str, members: NDArray[np.intp]) -> CoreT:
    """The value with `dim` replaced by a row of members for each of some groups."""
    unlabelled = relabelled(value, labels_without(value, [dim]))
    rows = pick(unlabelled, value._layout.position(dim), torch.tensor(members.ravel()))
    return split(rows, dim, [_GROUP, dim], members.shape)


def _as_mask(truths: NDArray[np.bool_], block: Core, dim: str) -> Core:
    """A `Scalar` on a block's groups and their members."""
    return wrap(FIXED_TYPES[()], torch.tensor(truths, device=block.device), block._layout.only([_GROUP, dim]))
