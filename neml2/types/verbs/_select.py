"""Selecting and reordering entries by position and by label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core import FIXED_TYPES, Core, as_array, axis_labels, check_units, entry_point, line_up, wrap
from ...axes import AxisError, Labels, layout_of
from ._arguments import (
    Dim,
    LabelError,
    as_key,
    axis_position,
    axis_positions,
    by_name,
    check_coords,
    numeric_labels,
    one_of,
    required_labels,
    scalar_argument,
)
from ._indexing import pick
from ._lookup import METHODS, as_index, named_by, positions_of

if TYPE_CHECKING:
    from .._scalar import Scalar


class Selection(Core):
    __slots__ = ()

    @entry_point()
    def isel(self, /, indexers: Mapping[str, Any] | None = None, *, drop: bool = True, **keys: Any) -> Self:
        """Select by position.

        Args:
            indexers: the same as `keys`, for names that are not identifiers.
            drop: has no effect, since there are no scalar coordinates to keep.
            keys: for each axis an integer, which removes it; a slice, list or mask; or an integer
                `Scalar`, which picks pointwise and whose axes take the place of the indexed one.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([[1, 9], [5, 2]], dims=("time", "grain"))
            >>> x.isel(time=-1).data.tolist()
            [5.0, 2.0]
            >>> x.isel(time=x.argmax("time")).data.tolist()
            [5.0, 9.0]
        """
        return pick(self, keys if indexers is None else by_name(indexers, keys))

    @entry_point()
    def sel(
        self,
        /,
        indexers: Mapping[str, Any] | None = None,
        *,
        method: Literal["nearest", "pad", "ffill", "backfill", "bfill"] | None = None,
        tolerance: Any = None,
        drop: bool = True,
        **keys: Any,
    ) -> Self:
        """Select by label.

        Args:
            indexers: the same as `keys`, for names that are not identifiers.
            method: how to match a label that is not there. By default that is an error.
            tolerance: the furthest that `method` may look.
            drop: has no effect, since there are no scalar coordinates to keep.
            keys: for each axis a label, a list of labels, a mask, a slice that includes both its ends,
                or a `Scalar` of labels, which picks pointwise.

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
        positions = {}
        for name, key in by_name(indexers, keys).items():
            if isinstance(key, Core) and key.dtype == torch.bool:
                positions[name] = key
                continue
            found = positions_of(
                name, required_labels(self, name), _as_labels(self, name, key), method, tolerance
            )
            if isinstance(key, Core) and key.ndim:
                found = key._with_data(torch.from_numpy(found))
            positions[name] = found
        return pick(self, positions)

    @entry_point()
    def drop_sel(
        self,
        /,
        labels: Mapping[str, Any] | None = None,
        *,
        errors: Literal["raise", "ignore"] = "raise",
        **keys: Any,
    ) -> Self:
        """Leave out the entries with these labels. With `errors="ignore"`, absent labels are passed over.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2, 3], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.drop_sel(grain=["a", "c"]).data.tolist()
            [2.0]
        """
        one_of(errors, "errors", ("raise", "ignore"))
        kept = {
            name: ~named_by(name, required_labels(self, name), _as_labels(self, name, key), errors == "raise")
            for name, key in by_name(labels, keys).items()
        }
        return pick(self, kept)

    @entry_point()
    def sortby(self, variables: str | Scalar | Sequence[str | Scalar], ascending: bool = True) -> Self:
        """Sort by an axis's labels, or by a `Scalar` or `DataArray` on one axis. The first key counts most.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([5, 9, 7], dims="grain", coords={"grain": ["a", "b", "c"]})
            >>> x.sortby(x, ascending=False).coords["grain"].tolist()
            ['b', 'c', 'a']
        """
        ranks: dict[str, list[NDArray[Any]]] = {}
        for variable in variables if isinstance(variables, list | tuple) else [variables]:
            name, entries = along_one_axis(self, variable, "a sort key")
            codes, distinct = as_index(entries.values).factorize(sort=True)
            ranks.setdefault(name, []).insert(0, np.where(codes < 0, len(distinct), codes))  # NaN goes last
        return pick(self, {name: np.lexsort(keys)[:: 1 if ascending else -1] for name, keys in ranks.items()})

    @entry_point()
    def squeeze(self, dim: Dim = None, drop: bool = True) -> Self:
        """Remove axes of size 1: those named, or else all such batch and sub axes. `drop` has no effect.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(1, 8).named("time", "grain").squeeze().dims
            ('grain', 'sr2')
        """
        positions = axis_positions(self._layout, dim)
        units = tuple([position for position in positions if self.shape[position] == 1])
        for position in positions:
            if position not in units and dim is not None and dim is not ...:
                raise AxisError(
                    f"axis {self.dims[position]!r} has size {self.shape[position]}, not 1. "
                    "Select one entry with isel or sel, or reduce the axis."
                )
        return self._with_axes(self._data.squeeze(units), self._layout.without(units)) if units else self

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
            labels = required_labels(self, name)
        except AxisError as error:
            raise LabelError(str(error)) from None
        layout = layout_of([(name, self.roles[self._layout.position(name)])])
        data = numeric_labels(self, name, f"Read them from .coords[{name!r}].")
        scalar: Scalar = wrap(FIXED_TYPES[()], data, layout, {name: labels}, labels.attrs)
        return scalar

    def _ipython_key_completions_(self) -> list[str]:
        return [name for name in self._layout.lead if name is not None and name in self._labels]


def _as_labels(value: Core, name: str, key: Any) -> Any:
    """A key as an array, or as a slice between such."""
    if isinstance(key, slice):
        start, stop = [None if end is None else _as_labels(value, name, end) for end in (key.start, key.stop)]
        return slice(start, stop, key.step)
    if isinstance(key, Core):
        check_units(f"the labels of {name!r} and the key", [value._labels[name].attrs, key._attrs])
        key = scalar_argument(key, f"the labels of {name!r}")._data
    return as_array(key) if isinstance(key, torch.Tensor) else as_key(value, name, key)


def along_one_axis(value: Core, key: Any, argument: str) -> tuple[str, Labels]:
    """One of the value's axes and an entry for each position on it, from its name or an array along it."""
    if isinstance(key, str):
        return key, required_labels(value, key)
    if not hasattr(key, "dims"):
        raise TypeError(
            f"{argument} must be the name of an axis, or a Scalar or DataArray along one, "
            f"not {type(key).__name__}. Wrap an array first, as in Scalar(array, dims=(...))."
        )
    if isinstance(key, Core):
        scalar_argument(key, argument)
    if len(key.dims) != 1 or key.dims[0] is None:
        raise AxisError(
            f"{argument} must lie along one named axis, not along {key.dims}. "
            "Name its axis, select one entry of the others, or merge them with rearrange."
        )
    name = key.dims[0]
    entries = keys_along(value, name, key)
    if isinstance(key, Core):
        line_up([value, key])
    else:
        check_coords(value, key)
    return name, entries


def keys_along(value: Core, name: str, keys: Any) -> Labels:
    """One key for each entry of an axis."""
    size, entries = value.shape[axis_position(value._layout, name)], axis_labels(name, keys)
    if len(entries) != size:
        raise AxisError(f"axis {name!r} has size {size} but {len(entries)} keys. Give one for each entry.")
    return entries
