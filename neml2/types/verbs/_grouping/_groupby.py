"""`GroupBy`: a value split into groups, and the reductions of those groups."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, Generic, ParamSpec

import numpy as np
import torch
from numpy.typing import NDArray
from torch.compiler import is_dynamo_compiling

from ...._compat import untraced
from ...._core import (
    FIXED_TYPES,
    JOINED,
    Core,
    CoreT,
    RegionOf,
    entry_point,
    labels_on,
    labels_without,
    line_up,
    moved,
    relabelled,
    wrap,
)
from ...._engines import partition, pick, reindex, reordered
from ....axes import AxisError, AxisLabels, Labels, Names, Role, merge_labels
from .._arguments import Dim, as_tuple, axis_position
from .._joining import concat
from .._positions import at_positions
from .._statistics import Statistics, as_weights, weights_for


class Stack:
    """Several axes of a value merged into one, so that groups can span them. The last varies fastest."""

    def __init__(self, value: Core, dims: Sequence[str]) -> None:
        self.dims = tuple([name for name in value._layout.lead if name is not None and name in dims])
        self.name = self.dims[0] if len(dims) == 1 else "_".join(["stacked", *self.dims])
        self.roles: dict[str, Role] = {name: value.roles[value.dims.index(name)] for name in self.dims}
        self.shape = tuple([value.sizes[name] for name in self.dims])
        axes = value._layout.only(dims)
        self._axes = wrap(Core, torch.empty(()).expand(self.shape), axes, labels_on(value, axes))

    def merged(self, value: Any) -> Any:
        """Merge the axes in `value`. If it has only some of them, it is first repeated along the others."""
        if len(self.dims) == 1 or not set(self.dims) & set(value.dims):
            return value
        role = self.roles[self.dims[0]]
        value = value.broadcast_like(self._axes).retag(dict.fromkeys(self.dims, role))
        start = min(map(value.dims.index, self.dims))
        others = [at for at, name in enumerate(value.dims) if name not in self.dims]
        value = reordered(value, [*others[:start], *map(value.dims.index, self.dims), *others[start:]])
        span = range(start, start + len(self.dims))
        place = start - value._layout.span(role).start
        layout = value._layout.without(span).with_axes(role, place, [self.name]).checked()
        return moved(value, value._data.flatten(span[0], span[-1]), layout)

    def restored(self, value: Any, order: Names) -> Any:
        """The inverse of `merged`. The axes are put in `order` if that lists exactly the result's axes."""
        value = split(value, self.name, self.dims, self.shape).retag(self.roles)
        if set(value.dims) == set(order) and None not in order:
            value = reordered(value, [value.dims.index(name) for name in order])
        return relabelled(value, merge_labels([value._labels, self._axes._labels]))


def split(value: CoreT, dim: str, names: Sequence[str], shape: Sequence[int]) -> CoreT:
    """Split the axis `dim` into several axes without labels."""
    position = value._layout.position(dim)
    role = value.roles[position]
    place = position - value._layout.span(role).start
    layout = value._layout.without([position]).with_axes(role, place, names).checked()
    labels = {name: axis for name, axis in value._labels.items() if name != dim}
    return moved(value, torch.unflatten(value._data, position, tuple(shape)), layout, labels)


# The temporary name of the axis of groups. Its final name may be that of the grouped axis.
_GROUP = "<group>"


P = ParamSpec("P")


def _of_each_group(
    verb: Callable[Concatenate[Any, P], Any], empty: Any = math.nan
) -> Callable[Concatenate[GroupBy[CoreT], P], CoreT]:
    """Make a method of `GroupBy` from a reduction of values. `empty` is the result for an empty bin."""
    signature = inspect.signature(verb)

    @functools.wraps(verb)
    def reduction(self: GroupBy[CoreT], /, *args: P.args, **kwargs: P.kwargs) -> CoreT:
        _, *options = signature.bind(self, *args, **kwargs).arguments.items()
        # Groups are counted in numpy, which the compiler cannot follow.
        reduce = torch.compiler.disable(self._reduce) if is_dynamo_compiling() else self._reduce
        return reduce(verb.__name__, empty, **dict(options))

    return entry_point()(untraced(reduction))


class GroupBy(RegionOf, Generic[CoreT]):
    """A value split into groups. `groupby` and `groupby_bins` return it.

    Its reductions are `sum`, `mean`, `std`, `var`, `min`, `max`, `median`, `quantile`, `count`, `any` and
    `all`, with the same arguments as on a value. They reduce the grouped axis, and replace it with an axis
    that has one entry per group. `dim` may list further axes to reduce, but must include the grouped one. An
    empty bin gives NaN, or a `count` of 0.

    Iterating yields `(label, part)` for each group. If the keys lie along several axes, each part has those
    merged into one, with a name such as `stacked_time_grain`.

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
        """`codes` has, for each entry of the stack, the flat index of its group in `axes`, or -1 for none."""
        split_axes = [value.dims.index(dim) for dim in stack.dims]
        value._layout.without(split_axes).with_axes("batch", 0, list(axes)).checked()
        self._value, self._stack, self._dim, self._axes = value, stack, stack.name, axes
        self._members = np.argsort(codes, kind="stable")[(codes < 0).sum() :]  # positions, group by group
        self._sizes = np.bincount(codes[self._members], minlength=math.prod(map(len, axes.values())))
        self._starts = self._sizes.cumsum() - self._sizes

    def _of(self, value: Any) -> GroupBy[Any]:
        """The same grouping applied to another value that has the grouped axes."""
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
        """Call `func` on each group, and join the results.

        If the results keep the grouped axis, their entries go back to their original positions. Otherwise the
        results are stacked along an axis with one entry per group.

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
        """Reduce all groups of the same size in one call. For n entries there are under √(2n) sizes.

        A mean with symmetry costs a lot per call, so its groups are padded with entries of zero weight to a
        power of two, which leaves fewer sizes.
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
        sizes = self._sizes
        if pads:
            sizes = np.where(sizes > 1, 2 ** np.frexp(sizes - 1)[1], sizes)
        results, order = [], []
        for size in np.unique(sizes[sizes > 0]).tolist() or [1]:
            groups = np.flatnonzero(sizes == size)
            is_member = np.arange(size) < self._sizes[groups, None]
            members = self._members[self._starts[groups, None] + np.arange(size) * is_member]
            block = _as_block(value, self._dim, members)
            if is_weighted:
                options["weights"] = _as_block(weights, self._dim, members)
            if pads:
                layout = block._layout.only([_GROUP, self._dim])
                mask = wrap(FIXED_TYPES[()], torch.tensor(is_member, device=block.device), layout)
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
        """Expand a result for the given `groups` to all groups, with `empty` for the others."""
        spread = _spread(result, _GROUP, groups, len(self._sizes), empty)
        spread = split(spread, _GROUP, list(self._axes), [len(axis) for axis in self._axes.values()])
        return relabelled(spread, {**spread._labels, **self._axes})


def _spread(value: CoreT, dim: str, places: NDArray[np.intp], size: int, empty: Any) -> CoreT:
    """Put the entries along `dim` at the positions `places` of an axis of length `size`."""
    sources = np.full(size, -1)
    sources[places] = np.arange(len(places))
    return reindex("groupby", value, dim, sources, Labels.blank(size), empty)


def _as_block(value: CoreT, dim: str, members: NDArray[np.intp]) -> CoreT:
    """Replace `dim` with two axes: the groups, and their members, whose positions are in `members`."""
    unlabelled = relabelled(value, labels_without(value, [dim]))
    rows = pick(unlabelled, value._layout.position(dim), torch.tensor(members.ravel()))
    return split(rows, dim, [_GROUP, dim], members.shape)
