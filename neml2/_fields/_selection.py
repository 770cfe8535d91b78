"""Masking, sorting and grouping `Fields`, where a condition or a key applies to several fields."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import torch

from .._core import moved, wrong_types
from ..axes import AxisError
from ..types import Scalar, Value
from ..types.verbs import GroupBy, as_tuple, by_name, complete_positions, keys_by_name
from ._forwarding import (
    Verb,
    applies_to,
    call_along,
    fields_to_skip,
    parser,
    verb_for,
    weights_field,
    without,
)
from ._mapping import FieldMapping, naming
from ._moving import with_followed_mesh, with_state_numbers

if TYPE_CHECKING:
    from ._fields import Fields


class FieldSelection(FieldMapping):
    __slots__ = ()

    def where(
        self: Any, cond: Scalar | str | Callable[[Fields], Scalar], other: Any = math.nan, drop: bool = False
    ) -> Fields:
        """Keep the entries where `cond` is true, and put `other` elsewhere, in the fields on its axes.

        A field that has only some of those axes gains the rest. But elements are never paired with nodes: a
        condition on times and elements leaves the fields on times and nodes alone.

        Args:
            cond: a boolean `Scalar`, the name of one, or a function of the fields that returns one.
            other: a number or a value, or a mapping from field names to those.
            drop: whether to remove the entries of each axis of `cond` at which it is false throughout.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"block": neml2.Scalar([1, 2, 2], dims="element")})
            >>> run.where(run.block == 2, drop=True).sizes
            {'element': 2}
        """
        mask = self[cond] if isinstance(cond, str) else cond(self) if callable(cond) else cond
        if not isinstance(mask, Scalar):
            raise wrong_types("where", ["a Scalar as its condition"], [mask])
        if None in mask.dims:
            raise AxisError("Fields work by name. Name every axis of the condition with .named(...).")
        dims = cast(tuple[str, ...], mask.dims)
        if dims and not any([applies_to(value, dims) for value in self.values()]):
            self._require_axes(dims)
        for name in other if isinstance(other, Mapping) else ():
            self._field(name)

        def masked(name: str, value: Value) -> Value:
            fill = other.get(name, math.nan) if isinstance(other, Mapping) else other
            return value.where(mask, fill) if not dims or applies_to(value, dims) else value

        # Along one axis, every masked entry is dropped. Skipping the mask lets integers stay integers.
        is_selection = drop and len(dims) == 1 and mask.dtype == torch.bool
        result: Fields = self if is_selection else self._each(masked)
        if not drop:
            return result
        return result.isel({dim: mask.any([name for name in dims if name != dim]) for dim in dims})

    def fillna(self: Any, value: Any) -> Fields:
        """Replace NaN by `value` in every field. A mapping from names to fill values fills only those fields.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"damage": neml2.Scalar(float("nan"))}).fillna({"damage": 0}).damage.item()
            0.0
        """
        fills = value if isinstance(value, Mapping) else dict.fromkeys(self, value)
        for name in fills:
            self._field(name)
        return cast("Fields", self._each(lambda name, x: x.fillna(fills[name]) if name in fills else x))

    def dropna(
        self: Any,
        dim: str,
        *,
        how: Literal["any", "all"] = "any",
        thresh: int | None = None,
        subset: Iterable[str] | None = None,
    ) -> Fields:
        """Remove the entries of an axis at which the fields hold NaN.

        Args:
            dim: the axis.
            how: whether an entry goes if "any" of its numbers is NaN, or only if "all" are.
            thresh: keep the entries that have at least this many numbers other than NaN. It overrides `how`.
            subset: the names of the fields to look at. By default all.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"force": neml2.Scalar([1, float("nan"), 3], dims="time")})
            >>> run.dropna("time").sizes
            {'time': 2}
        """
        counted = self if subset is None else self[list(as_tuple(subset))]
        counted._require_axes([dim])
        values = [value for value in counted.values() if dim in value.dims]
        return cast("Fields", self.isel({dim: complete_positions(values, dim, how, thresh)}))

    def sortby(self: Any, variables: Any, ascending: bool = True) -> Fields:
        """Sort the entries of an axis, in all the fields that have it.

        Args:
            variables: a key or a list of keys, in which later ones break ties. A key is the name of a
                coordinate or a field, or a `Scalar`, on one axis.
            ascending: whether the smallest comes first.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"volume": neml2.Scalar([5, 9, 7], dims="grain")})
            >>> run.sortby("volume").volume.data.tolist()
            [5.0, 7.0, 9.0]
        """
        by_axis: dict[tuple[str, ...], list[Any]] = {}
        for key in variables if isinstance(variables, list | tuple) else [variables]:
            key, dims = self._key(key)
            by_axis.setdefault(dims, []).append(key)
        orders = [self._positions(dims).sortby(keys, ascending) for dims, keys in by_axis.items()]
        return cast("Fields", self.isel({order.dims[0]: order._data for order in orders}))

    def groupby(self: Any, /, group: Any = None, **named: Any) -> FieldGroups:
        """Split the entries into groups, to reduce each.

        The keys are as in `Value.groupby`, and may also be names of fields. Such a field becomes the labels
        of the groups.

        Examples:
            >>> import neml2
            >>> block, load = neml2.Scalar([1, 2, 2], dims="element"), neml2.Scalar([5, 6, 8], dims="element")
            >>> neml2.Fields({"block": block, "load": load}).groupby("block").mean().load.data.tolist()
            [5.0, 7.0]
        """
        keys, frame = self._group_keys(group, named)
        return FieldGroups(self, frame.groupby(keys))

    def groupby_bins(self: Any, group: Any, *args: Any, **kwargs: Any) -> FieldGroups:
        """Group by the interval that each key lies in.

        The arguments are those of `Value.groupby_bins`, and `group` may also be the name of a field.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"size": neml2.Scalar([1, 2, 8], dims="grain")})
            >>> run.groupby_bins("size", [0, 5, 10]).count().size.data.tolist()
            [2, 1]
        """
        keys, frame = self._group_keys(group, {})
        return FieldGroups(self, frame.groupby_bins(keys, *args, **kwargs))

    def rolling(
        self: Any,
        /,
        dim: Mapping[str, int] | None = None,
        min_periods: int | None = None,
        center: bool | Mapping[str, bool] = False,
        **windows: int,
    ) -> FieldWindows:
        """A moving window along some axes, to reduce. The arguments are those of `Value.rolling`.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"force": neml2.Scalar([1, 2, 6], dims="time")})
            >>> run.rolling(time=2).mean().force.data.tolist()
            [nan, 1.5, 4.0]
        """
        return FieldWindows(self, by_name(dim, windows), {"min_periods": min_periods, "center": center})

    def _key(self, key: Any) -> tuple[Any, tuple[str, ...]]:
        """A key for sorting or grouping in the form that a value takes, and the axes that it lies along."""
        if isinstance(key, str):
            is_field = key in self._values and key not in self.coords
            return self._values[key] if is_field else key, self._axes_of(key)
        is_pair = isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], str)
        return key, key[:1] if is_pair else tuple(filter(None, getattr(key, "dims", ())))

    def _group_keys(self, group: Any, named: dict[str, Any]) -> tuple[dict[str, Any], Scalar]:
        """The keys by the names of the groups' axes, and a dummy `Scalar` on the axes that they split."""
        keys = {name: self._key(key) for name, key in keys_by_name(group, named).items()}
        split = [dim for _, dims in keys.values() for dim in dims if dim not in self._layout.base]
        return {name: key for name, (key, _) in keys.items()}, self._frame(split)

    def _positions(self, dims: Sequence[str]) -> Scalar:
        """0, 1, 2... along an axis, with its coordinates. Applying a verb to it shows what that picks."""
        frame = self._frame(dims)
        return moved(frame, torch.arange(frame.shape[0])) if frame.ndim == 1 else frame


def _of_each_group(verb: Callable[..., Any]) -> Verb:
    options_of = parser(verb)

    def reduction(self: FieldGroups, /, *args: Any, **kwargs: Any) -> Fields:
        options = options_of(self._fields, args, kwargs)
        return self._reduce(verb.__name__, options, weights_field(self._fields, kwargs.get("weights")))

    return reduction


class FieldGroups:
    """`Fields` split into groups. Each method applies that of `GroupBy` to the fields on the split axes."""

    def __init__(self, fields: Fields, groups: GroupBy[Any]) -> None:
        self._fields, self._groups = (fields := with_state_numbers(fields)), groups
        frame, self._dims = groups._value, groups._stack.dims
        self._split = {
            name: groups._of(value if set(self._dims) <= set(value.dims) else value.broadcast_like(frame))
            for name, value in fields.items()
            if applies_to(value, self._dims)
        }

    def __len__(self) -> int:
        return len(self._groups)

    def __iter__(self) -> Iterator[tuple[Any, Fields]]:
        for parts in zip(*self._split.values(), strict=True):
            own = {name: part for name, (_, part) in zip(self._split, parts, strict=True)}
            yield parts[0][0], with_followed_mesh(self._fields._like({**self._fields, **own}))

    def __repr__(self) -> str:
        return f"GroupBy({self._fields._describe()}, {self._groups._describe()})"

    sum = _of_each_group(GroupBy.sum)
    mean = _of_each_group(GroupBy.mean)
    std = _of_each_group(GroupBy.std)
    var = _of_each_group(GroupBy.var)
    min = _of_each_group(GroupBy.min)
    max = _of_each_group(GroupBy.max)
    median = _of_each_group(GroupBy.median)
    quantile = _of_each_group(GroupBy.quantile)
    count = _of_each_group(GroupBy.count)
    any = _of_each_group(GroupBy.any)
    all = _of_each_group(GroupBy.all)

    def map(self, func: Callable[[Fields], Any]) -> Any:
        """Call `func` on the `Fields` of each group, and join the values or fields that it returns."""
        results = [func(part) for _, part in self]
        if not results or not isinstance(results[0], Mapping):
            return self._joined(results)
        joined = {}
        for name in {name: None for result in results for name in result}:
            parts, before = [result.get(name) for result in results], self._fields.get(name)
            if before is not None and all([getattr(part, "_data", None) is before._data for part in parts]):
                joined[name] = parts[0]  # the same numbers, but its unit or labels may have changed
                continue
            with naming(f"field {name!r}"):
                joined[name] = self._joined(parts)
        return with_followed_mesh(self._fields._like(joined))

    def _joined(self, results: list[Any]) -> Any:
        """Join one result for each group, as `GroupBy.map` does."""
        remaining = iter(results)
        return self._groups.map(lambda _: next(remaining))

    def _reduce(self, verb: str, options: dict[str, Any], weights: str | None) -> Fields:
        dim = options.pop("dim", None)
        if dim is not None and dim is not ...:
            self._fields._require_axes(dim := as_tuple(dim))

        def reduce(name: str, value: Value) -> Any:
            if name not in self._split:
                return value if dim is None else call_along(value, verb, "dim", dim, options, name == weights)
            groups = self._split[name]
            own = [axis for axis in dim if axis in groups._value.dims] if isinstance(dim, tuple) else dim
            its_verb, its_options = verb_for(value, verb, options, name == weights)
            return getattr(groups, its_verb)(dim=own, **its_options)

        keys = [name for name in self._groups._axes if name in self._fields]  # they become the labels
        ids = fields_to_skip(self._fields, verb, dim or self._dims, options, weights)
        gone = [*keys, *[name for name in ids if name in self._split or dim is not None]]
        return with_followed_mesh(without(self._fields, gone)._each(reduce))


def _of_each_window(verb: str) -> Verb:
    def reduction(self: FieldWindows, /, **options: Any) -> Fields:
        def reduce(_: str, value: Value) -> Any:
            own = {name: size for name, size in self._windows.items() if name in value.dims}
            return getattr(value.rolling(own, **self._options), verb)(**options) if own else value

        return without(self._fields, fields_to_skip(self._fields, verb, list(self._windows), {}))._each(
            reduce
        )

    return reduction


class FieldWindows:
    """Moving windows over `Fields`. Each method applies that of `Rolling` to the fields on those axes."""

    def __init__(self, fields: Fields, windows: Mapping[str, int], options: Mapping[str, Any]) -> None:
        fields._frame(windows).rolling(windows, **options)  # checks the arguments now
        self._fields, self._windows, self._options = fields, windows, options

    def __repr__(self) -> str:
        windows = ", ".join([f"{name}={size}" for name, size in self._windows.items()])
        return f"Rolling({self._fields._describe()}, {windows})"

    sum = _of_each_window("sum")
    mean = _of_each_window("mean")
    std = _of_each_window("std")
    var = _of_each_window("var")
    min = _of_each_window("min")
    max = _of_each_window("max")
    median = _of_each_window("median")
    count = _of_each_window("count")
