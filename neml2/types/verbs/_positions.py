"""The implementation of `isel`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..._compat import can_read, is_compiling
from ..._core import Core, CoreT
from ..._engines import pick, pick_by_name, select
from ..._kernels.dtypes import is_inexact
from ...axes import AxisError, PositionError, merge_labels
from ._arguments import as_key, axis_position, scalar_argument

_BOUNDS = (int, type(None), np.integer, torch.SymInt)


def at_positions(value: CoreT, keys: Mapping[str, Any]) -> CoreT:
    """Select by position. `Scalar` keys select pointwise, and other keys act on each axis separately."""
    pointwise = {}
    for name, key in keys.items():
        if type(key) is int:
            value = select(value, axis_position(value._layout, name), key)
        elif isinstance(key, slice):
            value = pick(value, axis_position(value._layout, name), _checked_slice(name, key))
        elif not isinstance(key, Core):
            value = _pick_array(value, name, key)
        elif key.dtype == torch.bool:
            value = _pick_array(value, name, _mask_along(value, name, key))
        else:
            pointwise[name] = scalar_argument(key, f"the index of {name!r}")
    return _pick_pointwise(value, pointwise, [x for x in keys if x not in pointwise]) if pointwise else value


def _checked_slice(name: str, key: slice) -> slice:
    for bound in (key.start, key.stop, key.step):
        if not isinstance(bound, _BOUNDS):
            raise _not_positions(name, f"a slice with {bound!r}")
    return key


def _pick_array(value: CoreT, name: str, key: Any) -> CoreT:
    position = axis_position(value._layout, name)
    size = value._data.shape[position]
    index = _as_index_tensor(value, name, key)
    if index.ndim > 1:
        raise AxisError(
            f"the index of {name!r} has {index.ndim} axes without names. "
            "Give a flat list, or wrap it as Scalar(index, dims=(...)) to pick pointwise."
        )
    if index.dtype == torch.bool:
        if index.shape != (size,):
            raise PositionError(
                f"a mask of shape {tuple(index.shape)} does not fit axis {name!r} of size {size}. "
                "Give one boolean for each entry."
            )
        index = index.nonzero()[:, 0]
    if index.ndim:
        return pick(value, position, index)
    if can_read(index):
        return select(value, position, int(index))
    return select(pick(value, position, index[None]), position, 0)


def _as_index_tensor(value: Core, name: str, key: Any) -> torch.Tensor:
    if isinstance(key, list | tuple | range) and is_compiling():
        key = torch.tensor(list(key)) if len(key) else torch.zeros(0, dtype=torch.int64)
    if isinstance(key, torch.Tensor):
        if is_inexact(key):
            raise _not_positions(name, str(key.dtype))
        return key
    array = as_key(value, name, key)
    if array.size and array.dtype.kind not in "biu":
        raise _not_positions(name, repr(key) if array.ndim == 0 else str(array.dtype))
    return torch.from_numpy(array.astype(bool if array.dtype.kind == "b" else np.int64))


def _mask_along(value: Core, name: str, mask: Core) -> torch.Tensor:
    if mask.dims != (name,):
        raise AxisError(
            f"a boolean index of {name!r} must be a Scalar on that axis alone, not {mask._describe()}. "
            "Use .where(mask) to blank entries, or reduce the mask with .any(...) or .all(...)."
        )
    merge_labels((value._labels, mask._labels))
    return mask._data


def _pick_pointwise(value: CoreT, keys: Mapping[str, Core], others: Sequence[str]) -> CoreT:
    # An index that was made for each grain would be paired with the wrong grains if those were selected too.
    for name, index in keys.items():
        for other in others:
            if other in index.dims:
                raise AxisError(
                    f"the index of {name!r} lies along {other!r}, which is being selected too. "
                    f"Select along {name!r} first, and along {other!r} in a second call."
                )
    positions = [axis_position(value._layout, name) for name in keys]
    for name, key in keys.items():
        if is_inexact(key._data):
            raise _not_positions(name, f"a Scalar of {key.dtype}; Scalar(..., dtype=torch.int64) holds them")
        if len(keys) == 1 and key.dims == (name,):
            return _pick_array(value, name, key._data)
    return pick_by_name(value, positions, list(keys.values()))


def _not_positions(name: str, what: str) -> PositionError:
    return PositionError(f"positions along {name!r} are integers, not {what}. Use sel to select by label.")
