"""The keys of `sel` and `drop_sel`, in terms of those of `isel`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ...._core import Core, CoreT, as_array, moved, on_scale_of, points_on_scale
from ....axes import Labels, as_texts
from .._arguments import as_key, coordinate, scalar_argument
from .._lookup import index_of, named_by, positions_of
from .._positions import at_positions


def at_labels(value: CoreT, keys: Mapping[str, Any], method: str | None, tolerance: Any) -> CoreT:
    """The entries with these labels. Auxiliary coordinates pick first, since they may share their axis."""
    own = [name for name in keys if name in value._layout.dims]
    for name in [name for name in keys if name not in own]:
        value = at_positions(value, _located(value, name, keys[name], method, tolerance))
    positions: dict[str, Any] = {}
    for name in own:
        positions |= _located(value, name, keys[name], method, tolerance)
    return at_positions(value, positions)


def without_labels(value: CoreT, keys: Mapping[str, Any], must_exist: bool) -> CoreT:
    kept: dict[str, Any] = {}
    for name, key in keys.items():
        dim, labels = coordinate(value, name)
        named = named_by(name, labels, _as_labels(value, dim, labels, key), must_exist, by_value=dim != name)
        kept[dim] = kept.get(dim, True) & ~named
    return at_positions(value, kept)


def _located(value: Core, name: str, key: Any, method: str | None, tolerance: Any) -> dict[str, Any]:
    if isinstance(key, Core) and key.dtype == torch.bool and name in value._layout.dims:
        return {name: key}
    dim, labels = coordinate(value, name)
    wanted = _as_labels(value, dim, labels, key)
    if isinstance(tolerance, Core):
        tolerance = on_scale_of(
            labels.attrs, tolerance, f"the labels of {dim!r} and the tolerance", True
        ).item()  # type: ignore[attr-defined]
    if dim != name and isinstance(wanted, np.ndarray) and wanted.dtype == bool != labels.values.dtype:
        return {dim: key}  # a mask
    if dim != name and (isinstance(key, slice) or not index_of(labels).is_unique):
        if method is not None and labels.values.dtype.kind in "iufmM":
            distinct = Labels(np.unique(labels.values[labels.values == labels.values]))
            wanted = distinct.values[positions_of(name, distinct, wanted, method, tolerance)]
        # A class such as a phase keeps its axis, even if it has one member.
        return {dim: named_by(name, labels, wanted, must_exist=True, by_value=True)}
    found = positions_of(name, labels, wanted, method, tolerance)
    return {dim: moved(key, torch.from_numpy(found)) if isinstance(key, Core) and key.ndim else found}


def _as_labels(value: Core, dim: str, labels: Labels, key: Any) -> Any:
    """A key as an array, or as a slice between such."""
    if isinstance(key, slice):
        start, stop = [
            None if x is None else _as_labels(value, dim, labels, x) for x in (key.start, key.stop)
        ]
        return slice(start, stop, key.step)
    key = points_on_scale(labels.attrs, key, f"the labels of {dim!r} and the key")
    if isinstance(key, Core):
        numbers = as_array(scalar_argument(key, f"the labels of {dim!r}")._data)
        return as_texts(numbers, key._attrs) if labels.values.dtype.kind in "UTO" else numbers
    if isinstance(key, torch.Tensor):
        return as_array(key)
    return as_key(value, dim, key)
