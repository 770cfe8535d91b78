"""Where along an axis a `Scalar` is smallest or largest."""

from __future__ import annotations

import math
from typing import Self

from ..._compat import can_read
from ..._core import Core, CoreT, entry_point, is_scalar, wrap
from ..._engines import inexact, take
from ..._kernels.statistics import extreme_position
from ...axes import AxisError
from ._arguments import numeric_labels, only_axis, required_labels


class Extremes(Core):
    __slots__ = ()

    @entry_point()
    def argmin(self, dim: str | None = None, *, skipna: bool = False) -> Self:
        """The position of a `Scalar`'s smallest entry. See `argmax`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="slip").argmin("slip").item()
            2
        """
        return _position(self, "argmin", dim, skipna, largest=False)

    @entry_point()
    def argmax(self, dim: str | None = None, *, skipna: bool = False) -> Self:
        """The position of a `Scalar`'s largest entry, as an integer `Scalar` that `isel` takes.

        Of equal entries the first counts. Unless `skipna` is set, a NaN counts as the extreme, so that
        `x.isel(time=x.argmax("time"))` is `x.max("time")`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="slip").argmax("slip").item()
            1
        """
        return _position(self, "argmax", dim, skipna, largest=True)

    @entry_point()
    def idxmin(self, dim: str | None = None, *, skipna: bool = False) -> Self:
        """The label of a `Scalar`'s smallest entry. See `idxmax`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="time", coords={"time": [0.0, 0.5, 1.0]}).idxmin("time").item()
            1.0
        """
        return _label(self, "idxmin", dim, skipna, largest=False)

    @entry_point()
    def idxmax(self, dim: str | None = None, *, skipna: bool = False) -> Self:
        """The numeric label of a `Scalar`'s largest entry, in the axis's units; NaN where `max` is NaN.

        A `Scalar` holds no text or dates. For such labels, use `x.coords["slip"][x.argmax("slip")]`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([4, 9, 2], dims="time", coords={"time": [0.0, 0.5, 1.0]}).idxmax("time").item()
            0.5
        """
        return _label(self, "idxmax", dim, skipna, largest=True)


def _axis(value: Core, verb: str, dim: str | None) -> int:
    if not is_scalar(value):
        raise TypeError(
            f"{verb} takes a Scalar, not {type(value).__name__}. "
            "Take a measure or a component first, such as norm(x) or x.component(...)."
        )
    return only_axis(value._layout, dim)


def _position(value: CoreT, verb: str, dim: str | None, skipna: bool, largest: bool) -> CoreT:
    axis, data = _axis(value, verb, dim), value._data
    found = extreme_position(data, axis, skipna, largest)
    if skipna and can_read(data) and data.isnan().all(axis).any():
        raise AxisError(
            f"some rows along axis {value.dims[axis]!r} are all NaN, so they have no position to give. "
            "Remove them with dropna(..., how='all'), or use idxmin or idxmax, which give NaN there."
        )
    layout = value._layout.without((axis,))
    return wrap(type(value), found, layout, value._labels_on(layout))


def _label(value: CoreT, verb: str, dim: str | None, skipna: bool, largest: bool) -> CoreT:
    axis, data = _axis(value, verb, dim), value._data
    name = value.dims[axis]
    if name is None:
        raise AxisError("an unnamed axis has no labels. Use argmin or argmax for a position.")
    position = extreme_position(data, axis, skipna, largest)
    remedy = (
        f"x.coords[{name!r}][x.{verb.replace('idx', 'arg')}({name!r})] gives them as an array, "
        f"and x.to_xarray().{verb}({name!r}) as a DataArray."
    )
    found = take(numeric_labels(value, name, remedy)[(None,) * position.ndim], [position])
    layout = value._layout.without((axis,))
    units = {key: unit for key, unit in required_labels(value, name).attrs.items() if key == "units"}
    result = wrap(type(value), found, layout, value._labels_on(layout), units)
    undefined = data.isnan().all(axis) if skipna else data.isnan().any(axis)
    if can_read(undefined) and not undefined.any():
        return result  # integer labels stay integers
    return result._with_data(inexact(result)._data.masked_fill(undefined, math.nan))
