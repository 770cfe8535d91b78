"""The verbs of `Fields` that choose entries by looking at several fields, or at one for all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import torch

from .._core import moved, wrong_types
from ..axes import AxisError
from ..types import Scalar, Value
from ..types.verbs import as_tuple, by_name, complete_positions, keys_by_name
from ._forwarding import concerns
from ._grouping import FieldGroups, FieldWindows
from ._mapping import FieldMapping

if TYPE_CHECKING:
    from ._fields import Fields


class FieldSelection(FieldMapping):
    """Masking, sorting and grouping."""

    __slots__ = ()

    def where(
        self: Any, cond: Scalar | str | Callable[[Fields], Scalar], other: Any = math.nan, drop: bool = False
    ) -> Fields:
        """Keep the entries where `cond` is true, and put `other` elsewhere, in the fields on its axes.

        A field that has only some of those axes gains the rest. But elements are never paired with nodes:
        a condition on times and elements leaves the fields on times and nodes alone.

        Args:
            cond: a boolean `Scalar`, the name of one, or a function of the fields that gives one.
            other: as for a value, or a mapping with that for each field.
            drop: whether to leave out the positions on each axis of `cond` where it is false throughout.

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
        if dims and not any([concerns(value, dims) for value in self.values()]):
            self._require_axes(dims)
        for name in other if isinstance(other, Mapping) else ():
            self._field(name)

        def masked(name: str, value: Value) -> Value:
            fill = other.get(name, math.nan) if isinstance(other, Mapping) else other
            return value.where(mask, fill) if not dims or concerns(value, dims) else value

        # Along one axis, all that would be masked is dropped, so integers can stay integers.
        is_selection = drop and len(dims) == 1 and mask.dtype == torch.bool
        result: Fields = self if is_selection else self._each(masked)
        if not drop:
            return result
        return result.isel({dim: mask.any([name for name in dims if name != dim]) for dim in dims})

    def fillna(self: Any, value: Any) -> Fields:
        """Replace NaN in every field, or with a mapping in the fields that it names.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"damage": neml2.Scalar(float("nan"))}).fillna({"damage": 0}).damage.item()
            0.0
        """
        fills = value if isinstance(value, Mapping) else dict.fromkeys(self, value)
        for name in fills:
            self._field(name)
        result: Fields = self._each(lambda name, x: x.fillna(fills[name]) if name in fills else x)
        return result

    def dropna(
        self: Any,
        dim: str,
        *,
        how: Literal["any", "all"] = "any",
        thresh: int | None = None,
        subset: Iterable[str] | None = None,
    ) -> Fields:
        """Leave out the positions along `dim` where any, or all, of the numbers of the fields are NaN.

        With `thresh`, those stay that have so many other numbers. `subset` names the fields that count.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"force": neml2.Scalar([1, float("nan"), 3], dims="time")})
            >>> run.dropna("time").sizes
            {'time': 2}
        """
        counted = self if subset is None else self[list(as_tuple(subset))]
        counted._require_axes([dim])
        values = [value for value in counted.values() if dim in value.dims]
        result: Fields = self.isel({dim: complete_positions(values, dim, how, thresh)})
        return result

    def sortby(self: Any, variables: Any, ascending: bool = True) -> Fields:
        """Sort by coordinates, or by fields or `Scalar`s on one axis. The first key counts most.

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
        result: Fields = self.isel({order.dims[0]: order._data for order in orders})
        return result

    def groupby(self: Any, /, group: Any = None, **named: Any) -> FieldGroups:
        """Split the entries into groups, as for a value. A string may also name a field, which they replace.

        Examples:
            >>> import neml2
            >>> block, load = neml2.Scalar([1, 2, 2], dims="element"), neml2.Scalar([5, 6, 8], dims="element")
            >>> neml2.Fields({"block": block, "load": load}).groupby("block").mean().load.data.tolist()
            [5.0, 7.0]
        """
        keys, frame = self._group_keys(group, named)
        return FieldGroups(self, frame.groupby(keys))

    def groupby_bins(self: Any, group: Any, *args: Any, **kwargs: Any) -> FieldGroups:
        """Group by the interval that each key lies in, as for a value. A string may also name a field.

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
        """A moving window along some axes, to reduce, as for a value.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"force": neml2.Scalar([1, 2, 6], dims="time")})
            >>> run.rolling(time=2).mean().force.data.tolist()
            [nan, 1.5, 4.0]
        """
        return FieldWindows(self, by_name(dim, windows), {"min_periods": min_periods, "center": center})

    def _key(self, key: Any) -> tuple[Any, tuple[str, ...]]:
        """A key for sorting or grouping, as a value takes it, and the axes that it lies along."""
        if isinstance(key, str):
            is_field = key in self._values and key not in self.coords
            return self._values[key] if is_field else key, self._axes_of(key)
        is_pair = isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], str)
        return key, key[:1] if is_pair else tuple(filter(None, getattr(key, "dims", ())))

    def _group_keys(self, group: Any, named: dict[str, Any]) -> tuple[dict[str, Any], Scalar]:
        """The keys by the names of the groups' axes, and a stand-in to group by them."""
        keys = {name: self._key(key) for name, key in keys_by_name(group, named).items()}
        frame = self._frame(
            [dim for _, dims in keys.values() for dim in dims if dim not in self._layout.base]
        )
        return {name: key for name, (key, _) in keys.items()}, frame

    def _positions(self, dims: Sequence[str]) -> Scalar:
        """The position of each entry of an axis, with its coordinates. A verb on it shows what it picks."""
        frame = self._frame(dims)
        return moved(frame, torch.arange(frame.shape[0])) if frame.ndim == 1 else frame

    def _positions_along(self, name: str) -> Scalar:
        """The same for the axis of a field, which is one more coordinate."""
        field = self._values[name]
        if not isinstance(field, Scalar) or field.ndim != 1:
            raise AxisError(
                f"field {name!r} is {field._describe()}, and only a Scalar on one axis can select. "
                "Use .where(...) with a condition on it."
            )
        return self._positions(self._axes_of(name)).assign_coords({name: field})
