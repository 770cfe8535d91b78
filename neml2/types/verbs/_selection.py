"""The methods that select and reorder entries, and pick components."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ..._compat import untraced
from ..._core import (
    BETWEEN,
    FIXED_TYPES,
    Core,
    as_array,
    entry_point,
    moved,
    on_scale_of,
    order_remedy,
    points_on_scale,
    with_name,
)
from ..._kernels.dtypes import is_inexact
from ...axes import AxisError, LabelError, Labels, as_texts, base_axis, did_you_mean
from ._arguments import (
    along_one_axis,
    any_coordinate,
    as_key,
    as_tuple,
    by_name,
    coordinate,
    labels_as_scalar,
    one_of,
    required_labels,
    scalar_argument,
)
from ._coordinates import without_new_scalars
from ._lookup import METHODS, index_of, label_mask, positions_of
from ._positions import at_positions

if TYPE_CHECKING:
    from .. import Scalar


class Selection(Core):
    """Selecting entries by position and by label."""

    __slots__ = ()

    @entry_point()
    def isel(self, /, indexers: Mapping[str, Any] | None = None, *, drop: bool = False, **keys: Any) -> Self:
        """Select by position, as in `x.isel(time=-1)`.

        Args:
            indexers: the same as `keys`, as a mapping, for names that are not identifiers.
            drop: whether to discard the label of a single entry. By default it becomes a scalar coordinate.
            keys: for each axis, an integer, which removes the axis; a slice, list or mask; or an integer
                `Scalar`, which selects pointwise and whose axes replace the indexed one.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([[1, 9], [5, 2]], dims=("time", "grain"))
            >>> x.isel(time=-1).data.tolist()
            [5.0, 2.0]
            >>> x.isel(time=x.argmax("time")).data.tolist()
            [5.0, 9.0]
        """
        result = at_positions(self, keys if indexers is None else by_name(indexers, keys))
        return without_new_scalars(result, self) if drop else result

    @entry_point()
    @untraced
    def sel(
        self,
        /,
        indexers: Mapping[str, Any] | None = None,
        *,
        method: Literal["nearest", "pad", "ffill", "backfill", "bfill"] | None = None,
        tolerance: Any = None,
        drop: bool = False,
        **keys: Any,
    ) -> Self:
        """Select by label, as in `x.sel(time=0.5)`.

        Args:
            indexers: the same as `keys`, as a mapping, for names that are not identifiers.
            method: what to take for a label that is absent: the "nearest" one, the previous ("pad", "ffill")
                or the next ("backfill", "bfill"). By default an absent label raises.
            tolerance: the largest distance at which `method` accepts a label.
            drop: whether to discard the label of a single entry. By default it becomes a scalar coordinate.
            keys: for each axis, a label, a list of labels, a mask, a slice that includes both its ends, or a
                `Scalar` of labels, which selects pointwise. Floats match if they differ only by rounding. The
                name of an auxiliary coordinate selects along its axis. If that coordinate has repeats, as
                `phase` does, all matching entries are kept in their order.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([10, 20, 30], dims="time", coords={"time": [0.0, 0.5, 1.0]})
            >>> x.sel(time=0.4, method="nearest").item()
            20.0
            >>> x.sel(time=slice(0.5, 1.0)).data.tolist()
            [20.0, 30.0]
        """
        one_of(method, "method", METHODS)
        if tolerance is not None and method is None:
            raise ValueError("tolerance needs a method. Add method='nearest'.")
        result, keys = self, by_name(indexers, keys)
        # Auxiliary coordinates select first and one by one, since several may lie along one axis.
        for name in [name for name in keys if name not in self.dims]:
            result = at_positions(result, _positions_for(result, name, keys[name], method, tolerance))
        positions: dict[str, Any] = {}
        for name in [name for name in keys if name in self.dims]:
            positions |= _positions_for(result, name, keys[name], method, tolerance)
        result = at_positions(result, positions)
        return without_new_scalars(result, self) if drop else result

    @entry_point()
    @untraced
    def drop_sel(
        self,
        /,
        labels: Mapping[str, Any] | None = None,
        *,
        errors: Literal["raise", "ignore"] = "raise",
        **keys: Any,
    ) -> Self:
        """Remove the entries with the given labels, as in `x.drop_sel(grain=[3, 7])`.

        Give the labels as keywords, or as the mapping `labels`. An absent label raises, unless
        `errors="ignore"`.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2, 3], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.drop_sel(grain=["a", "c"]).data.tolist()
            [2.0]
        """
        one_of(errors, "errors", ("raise", "ignore"))
        kept: dict[str, Any] = {}
        for name, key in by_name(labels, keys).items():
            dim, entries = coordinate(self, name)
            wanted = _as_labels(self, dim, entries, key)
            dropped = label_mask(name, entries, wanted, must_exist=errors == "raise", by_value=dim != name)
            kept[dim] = kept.get(dim, True) & ~dropped
        return at_positions(self, kept)

    @entry_point()
    @untraced
    def drop_duplicates(
        self, dim: str | Iterable[str] | EllipsisType, *, keep: Literal["first", "last", False] = "first"
    ) -> Self:
        """Remove entries with repeated labels along `dim`: a name, several, or `...` for all axes.

        `keep` says which of the repeats stays: the "first", the "last", or none if it is False.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([5, 6, 7], dims="time", coords={"time": [0, 0, 1]})
            >>> x.drop_duplicates("time", keep="last").data.tolist()
            [6.0, 7.0]
        """
        one_of(keep, "keep", ("first", "last", False))
        names = [x for x in self._labelled if x in self._layout.lead] if dim is ... else as_tuple(dim)
        repeats = {name: index_of(required_labels(self, name)).duplicated(keep) for name in names}
        return at_positions(self, {name: ~mask for name, mask in repeats.items()})

    @entry_point()
    @untraced
    def sortby(self, variables: str | Scalar | Sequence[str | Scalar], ascending: bool = True) -> Self:
        """Sort by `variables`: the name of a coordinate, a 1-D `Scalar` or `DataArray`, or a list of those.

        In a list, later keys break the ties of earlier ones. `ascending=False` reverses the order.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([5, 9, 7], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.sortby(x, ascending=False).coords["grain"].tolist()
            ['b', 'c', 'a']
        """
        ranks: dict[str, list[NDArray[Any]]] = {}
        for variable in variables if isinstance(variables, list | tuple) else [variables]:
            name, entries = along_one_axis(self, variable, "a sort key")
            codes, distinct = index_of(entries).factorize(sort=True)
            ranks.setdefault(name, []).insert(0, np.where(codes < 0, len(distinct), codes))  # NaN goes last
        step = 1 if ascending else -1
        return at_positions(self, {name: np.lexsort(keys)[::step] for name, keys in ranks.items()})

    @entry_point()
    def component(self, *labels: str | int) -> Scalar:
        """One physical component as a `Scalar`. Shears have no factor of √2.

        Args:
            labels: a label or position for each base axis. Labels may be written together: `"xy"` means `"x",
                "y"` on an `R2`, and `"xxyy"` means `"xx", "yy"` on an `SSR4`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).component("xy").item()
            6.0
        """
        base, lead = self._layout.base, len(self._layout.lead)
        keys = _one_per_axis(self, labels)
        data, squared_weight = self._data, 1
        for name, key in zip(base, keys, strict=True):
            position = _component_position(self, name, key, data.shape[lead])
            data = data.select(lead, position)
            if (axis := base_axis(name)) is not None and axis.weights is not None:
                squared_weight *= round(axis.weights[position] ** 2)
        if squared_weight != 1 and is_inexact(data):
            data = data / math.sqrt(squared_weight)
        result: Scalar = BETWEEN.result([self], data, self._layout.with_base(()), cls=FIXED_TYPES[()])
        glue = "" if all(map(base_axis, base)) else "_"
        return with_name(result, self.name and f"{self.name}_{glue.join(map(str, keys))}")

    @entry_point("[]")
    def __getitem__(self, name: str) -> Scalar:
        """An axis's numeric labels as a `Scalar` on that axis, with the axis's attrs.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([10, 20], dims="time", coords={"time": [0.5, 2.0]})
            >>> (x * x["time"]).data.tolist()
            [5.0, 40.0]
        """
        if not isinstance(name, str):
            raise TypeError(
                f"[] takes the name of an axis and gives its labels; it does not take {type(name).__name__}. "
                "Select with .isel(...), .sel(...) or .component(...), or by position with .batch[...]."
            )
        try:
            any_coordinate(self, name)
        except AxisError as error:
            raise LabelError(str(error)) from None
        remedy = f"Select with .sel({name}=...), use groupby({name!r}), or read them from .coords[{name!r}]."
        return labels_as_scalar(self, name, remedy)

    def _ipython_key_completions_(self) -> list[str]:
        return [name for name in self.coords if name not in self._layout.base]


def _positions_for(value: Core, name: str, key: Any, method: str | None, tolerance: Any) -> dict[str, Any]:
    """Translate the `sel` key for the coordinate `name` to an `isel` key for its axis."""
    if isinstance(key, Core) and key.dtype == torch.bool and name in value._layout.dims:
        return {name: key}
    dim, labels = coordinate(value, name)
    wanted = _as_labels(value, dim, labels, key)
    if isinstance(tolerance, Core):
        scaled: Any = on_scale_of(labels.attrs, tolerance, f"the labels of {dim!r} and the tolerance", True)
        tolerance = scaled.item()
    if dim != name and isinstance(wanted, np.ndarray) and wanted.dtype == bool != labels.values.dtype:
        return {dim: key}  # a mask
    if dim != name and (isinstance(key, slice) or not index_of(labels).is_unique):
        if method is not None and labels.values.dtype.kind in "iufmM":
            distinct = Labels(np.unique(labels.values[labels.values == labels.values]))
            wanted = distinct.values[positions_of(name, distinct, wanted, method, tolerance)]
        # Selecting a category such as a phase keeps the axis, even if only one entry matches.
        return {dim: label_mask(name, labels, wanted, must_exist=True, by_value=True)}
    found = positions_of(name, labels, wanted, method, tolerance)
    return {dim: moved(key, torch.from_numpy(found)) if isinstance(key, Core) and key.ndim else found}


def _as_labels(value: Core, dim: str, labels: Labels, key: Any) -> Any:
    """Convert a key to an array in the unit of the labels. In a slice, convert both bounds."""
    if isinstance(key, slice):
        ends = [None if x is None else _as_labels(value, dim, labels, x) for x in (key.start, key.stop)]
        return slice(ends[0], ends[1], key.step)
    key = points_on_scale(labels.attrs, key, f"the labels of {dim!r} and the key")
    if isinstance(key, Core):
        numbers = as_array(scalar_argument(key, f"the labels of {dim!r}")._data)
        return as_texts(numbers, key._attrs) if labels.values.dtype.kind in "UTO" else numbers
    if isinstance(key, torch.Tensor):
        return as_array(key)
    return as_key(value, dim, key)


def _one_per_axis(value: Core, labels: Sequence[str | int]) -> Sequence[str | int]:
    if not (base := value._layout.base):
        remedy = order_remedy([value]) or " Use the value as it is."
        raise AxisError(f"there are no base axes, so there are no components.{remedy}")
    if len(labels) == len(base):
        return labels
    axes = [axis for axis in map(base_axis, base) if axis is not None]
    if len(labels) == 1 and isinstance(labels[0], str) and len(axes) == len(base):
        rest, parts = labels[0], []
        for axis in axes:
            width = len(axis.labels[0])
            parts.append(rest[:width])
            rest = rest[width:]
        if not rest and all(parts):
            return parts
    example = ", ".join([repr(axis.labels[0]) if axis else "0" for axis in map(base_axis, base)])
    raise AxisError(
        f"{tuple(labels)} does not name one component. "
        f"Give a label or position for each base axis, as in .component({example})."
    )


def _component_position(value: Core, name: str | None, key: Any, size: int) -> int:
    axis = base_axis(name)
    labels: Sequence[Any] = () if axis is None else axis.labels
    if name in value._labelled:
        labels = value._labels[name].values.tolist()
    if axis is not None and axis.kind == "sr2" and isinstance(key, str) and key[::-1] in labels:
        key = key[::-1]  # yx is xy
    if key in labels:
        return labels.index(key)
    numbered = any([not isinstance(label, str) for label in labels])  # then 1 could be a label or a position
    if isinstance(key, int | np.integer) and -size <= key < size and not numbered:
        return int(key)
    choices = ", ".join(map(repr, labels)) if labels else f"the positions 0 to {size - 1}"
    raise LabelError(
        f"there is no component {key!r} on base axis {name!r}. Choose among {choices}."
        + did_you_mean(str(key), map(str, labels))
    )
