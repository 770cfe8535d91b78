"""The methods that gather entries into windows and groups, and how they read their keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ...._compat import untraced
from ...._core import (
    FIXED_TYPES,
    Core,
    CoreT,
    as_array,
    axis_labels,
    entry_point,
    points_on_scale,
    relabelled,
    wrap,
)
from ....axes import CODE_ATTRS, AxisError, AxisLabels, Labels, meanings_in, merge_labels, snapped
from .._arguments import along_one_axis, axis_position, by_name, check_coords, keys_along, scalar_argument
from .._lookup import as_index, index_of
from ._groupby import GroupBy, Stack
from ._rolling import Rolling

if TYPE_CHECKING:
    import xarray as xr

    from ... import Scalar

    Keys = str | Scalar | xr.DataArray | Mapping[str, Any]


class Grouping(Core):
    """Gathering entries into windows and groups, to reduce each."""

    __slots__ = ()

    @entry_point()
    def rolling(
        self,
        /,
        dim: Mapping[str, int] | None = None,
        min_periods: int | None = None,
        center: bool | Mapping[str, bool] = False,
        **windows: int,
    ) -> Rolling[Self]:
        """Make moving windows along axes, as in `x.rolling(time=5).mean()`.

        Args:
            dim: the same as `windows`, as a mapping, for names that are not identifiers.
            min_periods: how many numbers other than NaN a window needs to give a result. By default, all.
            center: whether a window is centred on its entry, or else ends at it. A mapping sets this per
                axis.
            windows: for each axis, the number of entries in a window.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2, 6], dims="time")
            >>> x.rolling(time=3, center=True, min_periods=1).mean().data.tolist()
            [1.5, 3.0, 4.0]
        """
        return Rolling(self, by_name(dim, windows), min_periods, center)

    @entry_point()
    @untraced
    def groupby(self, /, group: Keys | Sequence[Keys] | None = None, **named: Any) -> GroupBy[Self]:
        """Split the entries into groups by their keys, as in `x.groupby("phase").mean()`.

        The groups are sorted by key. Entries whose key is NaN are left out. If the keys are codes with the
        attrs `flag_values` and `flag_meanings`, the groups are labelled with the texts.

        Args:
            group: the keys. Give the name of a coordinate; a `Scalar` on one or more axes, for which the new
                axis is called `group`; or a `DataArray`, whose name it takes. A list of keys makes an axis
                for each. A mapping means the same as `named`.
            named: for the name of each new axis, keys as above, or a pair `(axis, keys)` with one key per
                entry.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 10, 3], dims="grain")
            >>> means = x.groupby(phase=("grain", ["fcc", "bcc", "fcc"])).mean()
            >>> means.coords["phase"].tolist(), means.data.tolist()
            (['bcc', 'fcc'], [10.0, 2.0])
        """
        classes = []
        for keys in _all_keys(self, group, named):
            codes, distinct = index_of(keys.entries).factorize(sort=True)
            labels = np.asarray(distinct).astype(keys.entries.values.dtype)
            classes.append(_Classes(keys, codes, _with_texts_for_codes(Labels(labels, keys.entries.attrs))))
        return _grouped(self, classes)

    @entry_point()
    @untraced
    def groupby_bins(
        self,
        group: Keys,
        bins: int | Sequence[float] | NDArray[Any],
        right: bool = True,
        labels: Sequence[Any] | None = None,
        *,
        include_lowest: bool = False,
    ) -> GroupBy[Self]:
        """Group entries by the interval that their key lies in. The new axis has the suffix `_bins`.

        Args:
            group: the keys, as for `groupby`. Entries whose key is in no bin are left out.
            bins: the edges of the bins, or a number of equal bins that span the range of the keys.
            right: whether a bin includes its right edge. If False, it includes its left edge.
            labels: a label for each bin. The default is its midpoint, which can be saved and plotted.
            include_lowest: whether the first bin includes its left edge too.

        Examples:
            >>> from neml2.types import Scalar
            >>> size = Scalar([1, 2, 8], dims="grain")
            >>> counts = size.groupby_bins({"size": size}, [0, 5, 10]).count()
            >>> counts.coords["size_bins"].tolist(), counts.data.tolist()
            ([2.5, 7.5], [2, 1])
        """
        return by_bins(self, group, bins, right, labels, include_lowest)


class _Keys(NamedTuple):
    name: str  # of the new axis
    dims: tuple[str, ...]
    entries: Labels  # one for each entry of those axes, with the last varying fastest
    labels: AxisLabels  # the labels that the keys have on those axes and the value lacks


class _Classes(NamedTuple):
    keys: _Keys
    codes: NDArray[np.intp]  # which label each key has; -1 for none
    labels: Labels


def _with_texts_for_codes(codes: Labels) -> Labels:
    """Replace codes with their texts from `flag_values` and `flag_meanings`, if each has one."""
    meanings, found = meanings_in(codes.attrs), codes.values.tolist()
    if found and all([code in meanings for code in found]):
        attrs = {key: attr for key, attr in codes.attrs.items() if key not in CODE_ATTRS}
        return Labels([meanings[code] for code in found], attrs)
    return codes


def by_bins(
    value: CoreT, group: object, bins: Any, right: bool, labels: Any, include_lowest: bool
) -> GroupBy[CoreT]:
    import pandas as pd

    found, *others = _all_keys(value, group, {})
    if others:
        raise AxisError(f"there are {len(others) + 1} sets of keys. Bin by one.")
    name, dim, keys = found.name, found.dims[0], found.entries
    bins = points_on_scale(keys.attrs, bins, "the keys and the bins")
    try:
        edges: Any = as_array(bins) if isinstance(bins, torch.Tensor) else np.asarray(bins)[()]
        points = np.asarray(as_index(keys.values))  # in a dtype whose differences do not wrap round
        if np.ndim(edges) == 0:
            _, edges = pd.cut(points, edges, right, retbins=True)
        elif edges.dtype.kind in "iuf":
            edges = np.asarray(as_index(edges))
        ends = (
            np.array([end for x in edges for end in (x.left, x.right)])
            if isinstance(bins, pd.IntervalIndex)
            else np.asarray(edges)
        )
        cut, edges = pd.cut(snapped(points, ends), edges, right, retbins=True, include_lowest=include_lowest)
    except (TypeError, ValueError) as error:
        raise AxisError(
            f"the keys along {dim!r} cannot be binned ({error}). Give numeric keys and increasing edges."
        ) from None
    # pandas rounds the intervals in `cut` for display, so rebuild them from the edges.
    intervals = edges if isinstance(edges, pd.IntervalIndex) else pd.IntervalIndex.from_breaks(edges)
    if len(intervals) == 0:
        raise AxisError("a bin needs two edges. Give at least two, or the number of bins as a bare integer.")
    chosen = Labels(intervals.mid, keys.attrs) if labels is None else axis_labels(f"{name}_bins", labels)
    if len(chosen) != len(intervals):
        raise AxisError(f"there are {len(intervals)} bins but {len(chosen)} labels. Give one for each bin.")
    return _grouped(value, [_Classes(found._replace(name=f"{name}_bins"), cut.codes.astype(np.intp), chosen)])


def _grouped(value: CoreT, classes: Sequence[_Classes]) -> GroupBy[CoreT]:
    """Make one group for each combination of the labels in `classes`."""
    # Add the labels of the keys, so that weights are later checked against them too.
    value = relabelled(value, merge_labels([value._labels, *[each.keys.labels for each in classes]]))
    stack = Stack(value, list({dim: None for each in classes for dim in each.keys.dims}))
    codes = np.zeros(stack.shape, np.intp).ravel()
    for keys, own, labels in classes:
        if keys.dims != stack.dims:
            data = torch.tensor(own).reshape([value.sizes[dim] for dim in keys.dims])
            own = stack.merged(wrap(FIXED_TYPES[()], data, value._layout.only(keys.dims)))._data.numpy()
        codes = np.where((codes < 0) | (own < 0), -1, codes * len(labels) + own)
    return GroupBy(value, stack, codes, {each.keys.name: each.labels for each in classes})


def _all_keys(value: Core, group: object, named: dict[str, Any]) -> list[_Keys]:
    return [_keys(value, name, keys) for name, keys in keys_by_name(group, named).items()]


def keys_by_name(group: Any, named: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `groupby` as one mapping, from the name of each new axis to its keys."""
    if group is None or isinstance(group, Mapping):
        groups = list(by_name(group, named).items())
    else:
        is_list = isinstance(group, list) and all([isinstance(x, str) or hasattr(x, "dims") for x in group])
        groups = [*[(_name_of(keys), keys) for keys in (group if is_list else [group])], *named.items()]
    if not groups or len(dict(groups)) < len(groups):
        raise AxisError(
            f"there are {len(groups)} sets of keys under {len(dict(groups))} names. "
            "Give each set a name, and pair bare keys with their axis, as in phase=('grain', keys)."
        )
    return dict(groups)


def _name_of(keys: object) -> str:
    if isinstance(keys, str):
        return keys
    return "group" if isinstance(keys, Core) else getattr(keys, "name", None) or "group"


def _keys(value: Core, name: str, keys: Any) -> _Keys:
    dim = None
    if not (isinstance(keys, str) or hasattr(keys, "dims")):
        if not isinstance(keys, tuple) or len(keys) != 2 or not isinstance(keys[0], str):
            raise AxisError(
                f"the keys in a bare {type(keys).__name__} do not say which axis they lie along. "
                "Pair them with its name, as in phase=('grain', keys)."
            )
        dim, keys = keys
        if getattr(getattr(keys, "index", None), "name", None) == dim:
            keys = keys.to_xarray()  # a pandas Series that is indexed by the axis's labels
        if getattr(keys, "dims", (None,)) == (None,):
            if isinstance(keys, list | tuple) and any([isinstance(key, str) for key in keys]):
                keys = np.array(keys, dtype=object)  # or else numpy would make text of a missing key
            return _Keys(name, (dim,), keys_along(value, dim, keys), {})
    if dim is None and len(getattr(keys, "dims", ())) > 1:
        dims, entries = _along_several_axes(value, keys)
    else:
        try:
            own, entries = along_one_axis(value, keys, "a group")
        except AxisError as error:
            if isinstance(keys, str) and keys not in value.dims:
                error.args = (f"{error} If it is a field of a run, use run.assign(x=x).groupby({keys!r}).",)
            raise
        dims = (own,)
    if dim not in (None, dims[0]):
        raise AxisError(f"the keys do not lie along {dim!r}. Give them alone, or rename their axis.")
    brought = [dim for dim in dims if dim not in value._labelled and dim in getattr(keys, "coords", ())]
    return _Keys(name, dims, entries, {dim: Labels(keys.coords[dim]) for dim in brought})


def _along_several_axes(value: Core, keys: Any) -> tuple[tuple[str, ...], Labels]:
    if isinstance(keys, Core):
        scalar_argument(keys, "a group")
    check_coords(value, keys)
    dims = tuple(sorted(keys.dims, key=lambda dim: axis_position(value._layout, dim)))
    for dim in dims:
        keys_along(value, dim, range(keys.sizes[dim]))
    entries = as_array(keys._data) if isinstance(keys, Core) else keys.values
    return dims, Labels(entries.transpose([keys.dims.index(dim) for dim in dims]).ravel(), keys.attrs)
