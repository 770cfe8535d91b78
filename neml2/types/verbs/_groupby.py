"""Splitting an axis into groups by keys or by bins."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..._core import CoreT, as_array, axis_labels, relabelled, with_labels
from ...axes import AxisError, Labels, snapped
from ._arguments import along_one_axis, by_name, keys_along
from ._groups import GroupBy
from ._lookup import as_index


def by_keys(value: CoreT, group: object, named: dict[str, Any]) -> GroupBy[CoreT]:
    value, name, dim, keys = _keys(value, group, named)
    codes, distinct = as_index(keys.values).factorize(sort=True)
    labels = np.asarray(distinct).astype(keys.values.dtype)
    return GroupBy(value, dim, name, codes, Labels(labels, keys.attrs))


def by_bins(
    value: CoreT, group: object, bins: Any, right: bool, labels: Any, include_lowest: bool
) -> GroupBy[CoreT]:
    import pandas as pd

    value, name, dim, keys = _keys(value, group, {})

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
    # The intervals in `cut` are rounded for show.
    intervals = edges if isinstance(edges, pd.IntervalIndex) else pd.IntervalIndex.from_breaks(edges)
    if len(intervals) == 0:
        raise AxisError("a bin needs two edges. Give at least two, or the number of bins as a bare integer.")
    chosen = Labels(intervals.mid, keys.attrs) if labels is None else axis_labels(f"{name}_bins", labels)
    if len(chosen) != len(intervals):
        raise AxisError(f"there are {len(intervals)} bins but {len(chosen)} labels. Give one for each bin.")
    return GroupBy(value, dim, f"{name}_bins", cut.codes.astype(np.intp), chosen)


def _keys(value: CoreT, group: object, named: dict[str, Any]) -> tuple[CoreT, str, str, Labels]:
    """The value to split, the name of the groups' axis, the axis to split, and its entries' keys."""
    name, dim, keys = _name_dim_and_keys(group, named)
    if dim is not None and getattr(getattr(keys, "index", None), "name", None) == dim:
        keys = keys.to_xarray()  # a pandas Series that is indexed by the axis's labels
    if dim is not None and getattr(keys, "dims", (None,)) == (None,):
        if isinstance(keys, list | tuple) and any([isinstance(key, str) for key in keys]):
            keys = np.array(keys, dtype=object)  # or else numpy would make a missing key the text "nan"
        return value, name, dim, keys_along(value, dim, keys)
    own, entries = along_one_axis(value, keys, "a group")
    if dim not in (None, own):
        raise AxisError(f"the keys do not lie along {dim!r}. Give them alone, or rename their axis.")
    if own not in value._labels and own in keys.coords:  # so that weights are checked against these too
        value = relabelled(value, with_labels(value._labels, own, Labels(keys.coords[own])))
    return value, name, own, entries


def _name_dim_and_keys(group: object, named: dict[str, Any]) -> tuple[str, str | None, Any]:
    """The arguments taken apart. The axis is None where the keys themselves say which it is."""
    if group is None or isinstance(group, Mapping):
        groups = list(by_name(group, named).items())
    else:
        name = group if isinstance(group, str) else getattr(group, "name", None) or "group"
        groups = [(name, group), *named.items()]
    if len(groups) != 1:
        raise AxisError(f"there are {len(groups)} sets of keys. Group by one, such as phase=('grain', keys).")
    name, keys = groups[0]
    if isinstance(keys, str) or hasattr(keys, "dims"):
        return name, None, keys
    if not isinstance(keys, tuple) or len(keys) != 2 or not isinstance(keys[0], str):
        raise AxisError(
            f"the keys in a bare {type(keys).__name__} do not say which axis they lie along. "
            "Pair them with its name, as in phase=('grain', keys)."
        )
    return name, keys[0], keys[1]
