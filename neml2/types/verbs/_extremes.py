"""Where along an axis a `Scalar` is smallest or largest."""

import math

from ..._compat import can_read
from ..._core import COMPARED, SAME, Core, CoreT, is_scalar, moved
from ..._engines import inexact, reduce, take
from ..._kernels.statistics import extreme_position
from ...axes import AxisError
from ._arguments import labels_as_scalar, single_axis


def _axis(value: Core, verb: str, dim: str | None) -> int:
    if not is_scalar(value):
        raise TypeError(
            f"{verb} takes a Scalar, not {type(value).__name__}. "
            "Take a measure or a component first, such as norm(x) or x.component(...)."
        )
    return single_axis(value._layout, dim)


def _position(value: CoreT, axis: int, skipna: bool, largest: bool) -> CoreT:
    return reduce(value, (axis,), lambda data, _: extreme_position(data, axis, skipna, largest), COMPARED)


def position_of_extreme(value: CoreT, verb: str, dim: str | None, skipna: bool, largest: bool) -> CoreT:
    axis, data = _axis(value, verb, dim), value._data
    found = _position(value, axis, skipna, largest)
    if skipna and can_read(data) and data.isnan().all(axis).any():
        raise AxisError(
            f"some rows along axis {value.dims[axis]!r} are all NaN, so they have no position to give. "
            "Remove them with dropna(..., how='all'), or use idxmin or idxmax, which give NaN there."
        )
    return found


def label_of_extreme(value: CoreT, verb: str, dim: str | None, skipna: bool, largest: bool) -> CoreT:
    axis, data = _axis(value, verb, dim), value._data
    name = value.dims[axis]
    if name is None:
        raise AxisError("an unnamed axis has no labels. Use argmin or argmax for a position.")
    remedy = (
        f"x.coords[{name!r}][x.{verb.replace('idx', 'arg')}({name!r})] gives them as an array, "
        f"and x.to_xarray().{verb}({name!r}) as a DataArray."
    )
    labels, found = labels_as_scalar(value, name, remedy), _position(value, axis, skipna, largest)
    picked = take(labels._data[(None,) * found.ndim], [found._data])
    result = SAME.result([labels], picked, found._layout, found._labels, type(value), also=[found])
    undefined = data.isnan().all(axis) if skipna else data.isnan().any(axis)
    if can_read(undefined) and not undefined.any():
        return result  # integer labels stay integers
    return moved(result, inexact(result)._data.masked_fill(undefined, math.nan))
