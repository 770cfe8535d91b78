"""Interpolation along named axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from ..._compat import can_read, is_compiling
from ..._core import FIXED_TYPES, Core, CoreT, as_array, as_data, check_units, entry_point, line_up, wrap
from ..._engines import as_table, fill_unless, holds_rotations, take, with_unit_base
from ..._kernels.averages import slerp
from ...axes import AxisError, Labels, Layout, show_label
from ._abscissa import as_numbers, with_abscissa
from ._arguments import as_key, by_name, one_of, scalar_argument
from ._lookup import in_kind_of, in_precision_of

if TYPE_CHECKING:
    from .._scalar import Scalar


class Interpolation(Core):
    __slots__ = ()

    @entry_point()
    def interp(
        self,
        /,
        coords: Mapping[str, Any] | None = None,
        *,
        method: Literal["linear", "nearest"] = "linear",
        fill_value: Any = None,
        over: Scalar | None = None,
        kwargs: Mapping[str, Any] | None = None,
        **points: Any,
    ) -> Self:
        """Interpolate onto new points along some axes. Rotations turn the shorter way at a steady rate.

        Args:
            coords: the same as `points`, for names that are not identifiers.
            method: straight lines between neighbours, or the nearest of the two.
            fill_value: what points out of range get: anything that `fillna` takes, or "extrapolate".
                By default they are an error, and NaN in compiled code, which cannot raise it.
            over: an abscissa to use in place of the labels. It may differ from point to point.
            kwargs: xarray's spelling, `{"fill_value": ...}`.
            points: for each axis a number, which removes it; a sequence, which becomes its labels; or a
                `Scalar`, which is read pointwise and whose axes take its place, with their labels.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, 10, 30], dims="time", coords={"time": [0, 1, 2]})
            >>> x.interp(time=[0.5, 1.5]).data.tolist()
            [5.0, 20.0]
        """
        one_of(method, "method", ("linear", "nearest"))
        for option, given in (kwargs or {}).items():
            one_of(option, "a key of kwargs", ("fill_value",))
            fill_value = given
        targets = by_name(coords, points)
        if over is not None and len(targets) != 1:
            raise AxisError("over= is the abscissa of one axis. Interpolate along one axis at a time.")
        result = self
        for name, target in targets.items():
            if isinstance(target, Core) and any([dim in targets and dim != name for dim in target.dims]):
                raise AxisError(
                    f"the points for {name!r} lie along another axis that is being interpolated. "
                    "Interpolate along one axis at a time, or rename the axes of the points."
                )
            result = _interpolate(result, name, target, over, method, fill_value)
        return result


_Blend = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class _Points(NamedTuple):
    """Where to interpolate: pointwise at a `Scalar`, or else at a vector that replaces the axis."""

    at: Core | torch.Tensor
    labels: Labels | None = None


def _interpolate(value: CoreT, name: str, target: Any, over: Any, method: str, fill_value: Any) -> CoreT:
    blend: _Blend = slerp if holds_rotations(value, "interp") else torch.lerp
    value, abscissa = with_abscissa(value, name, over)
    position = value._layout.position(name)
    points = _as_points(value, name, target, None if over is None else abscissa)
    tables = [as_table(value, [position]), as_table(abscissa, [abscissa._layout.position(name)])]
    size, knots = value.shape[position], tables[1].shape[-1]
    if over is not None:
        line_up([_axis_alone(value, name), _axis_alone(abscissa, name)])
    if isinstance(points.at, Core):
        (table, x, t), layout, labels = line_up([*tables, points.at])
    else:
        (table, x), layout, labels = line_up(tables)
        role = value.roles[position]
        place, region = position - value._layout.span(role).start, layout.region(role)
        layout = layout.with_region(role, (*region[:place], name, *region[place:]))
        axis = layout.position(name)
        table, x = table.unsqueeze(axis), x.unsqueeze(axis)
        t = points.at[(*[None] * axis, slice(None), *[None] * (len(layout.lead) - axis - 1))]
        labels = labels if points.labels is None else {**labels, name: points.labels}
    extrapolate = isinstance(fill_value, str) and fill_value == "extrapolate"
    if min(size, knots) < 1 + extrapolate:
        raise AxisError(
            f"axis {name!r} has size {size}, which is too few to interpolate. Select more entries."
        )

    dtype = torch.promote_types(x.dtype, t.dtype)
    x, order = x.to(dtype).sort(dim=-1, stable=True)
    t = t.to(x.device, dtype)
    outside = (t < x[..., 0]) | (t > x[..., -1])
    if can_read(x) and can_read(t):
        _check(value, name, over, x, t, outside if fill_value is None else None)
    if not extrapolate:  # so that what is filled in below leaves no trace in gradients
        t = torch.where(outside, x[..., 0].detach(), t)
    data = _between(table, x, order, t, None if method == "nearest" else blend)
    layout = layout.with_base(value._layout.base).checked()
    result = wrap(type(value), data, layout, labels, value._units)
    if extrapolate:
        return result
    return fill_unless("interp", result, ~outside, math.nan if fill_value is None else fill_value)


def _axis_alone(value: Core, name: str) -> Core:
    """A stand-in with just one axis of a value, by which its role, size and labels can be checked."""
    position = value._layout.position(name)
    layout = Layout().with_region(value.roles[position], (name,))
    return wrap(Core, value._data.new_empty(value.shape[position]), layout, value._labels_on(layout))


def _between(
    table: torch.Tensor, x: torch.Tensor, order: torch.Tensor, t: torch.Tensor, blend: _Blend | None
) -> torch.Tensor:
    """The table's entries at `t`, where `x` is its abscissa once sorted by `order`. No blend: nearest."""
    last = x.shape[-1] - 1
    lower = (_search(x.detach(), t.detach()) - 1).clamp(0, max(last - 1, 0))
    upper = (lower + 1).clamp(max=last)
    start, end = take(x, [lower]), take(x, [upper])
    fraction = (t - start) / (end - start).masked_fill(upper == lower, 1)
    fraction = with_unit_base(fraction, table.ndim - x.ndim)
    a, b = take(table, [take(order, [lower])]), take(table, [take(order, [upper])])
    if blend is None:
        return torch.where(fraction <= 0.5, a, b).masked_fill(fraction.isnan(), math.nan)
    result = blend(a, b, fraction.to(a.dtype))
    # An entry is itself at its own point, even beside a NaN.
    on_entry = (fraction == 0) | (fraction == 1)
    return torch.where(on_entry & result.isnan(), torch.where(fraction == 0, a, b), result)


def _search(x: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
    """How many of the sorted `x` are at most `t`. The axes that only `t` has are searched as one row."""
    t = t.expand(torch.broadcast_shapes(x.shape[:-1], t.shape))
    own = [axis for axis in range(t.ndim) if x.shape[axis] != 1]
    shared = [axis for axis in range(t.ndim) if axis not in own]
    rows = t.permute(own + shared)
    found = torch.searchsorted(
        x.squeeze(tuple(shared)).contiguous(), rows[..., None].flatten(len(own)).contiguous(), right=True
    )
    return found.reshape(rows.shape).permute([(own + shared).index(axis) for axis in range(t.ndim)])


def _as_points(value: Core, name: str, target: Any, over: Core | None) -> _Points:
    attrs = value._labels[name].attrs if over is None else over._units
    if isinstance(target, Core):
        check_units(f"the abscissa along {name!r} and the points", [attrs, target._attrs])
        scalar = scalar_argument(target, f"the points for {name!r}")
        at, given = _as_tensor(value, name, scalar._data, over)
        if scalar.dims != (name,):
            return _Points(scalar)
        if name in scalar._labels:
            return _Points(at, scalar._labels[name])
    else:
        at, given = _as_tensor(value, name, target, over)
    if at.ndim == 0:
        return _Points(wrap(FIXED_TYPES[()], at, Layout()))
    if at.ndim > 1:
        raise AxisError(
            f"the points for {name!r} have {at.ndim} axes without names. "
            "Give a flat sequence, or wrap them as Scalar(points, dims=(...)) to interpolate pointwise."
        )
    if not can_read(at):
        return _Points(at)
    return _Points(at, Labels(as_array(at) if given is None else given, attrs))


def _as_tensor(
    value: Core, name: str, target: Any, over: Core | None
) -> tuple[torch.Tensor, NDArray[Any] | None]:
    """Points on the scale of the abscissa, and as they were given unless that was a tensor.

    Those that are not tensors take the abscissa's precision, so that 0.1 is within a float32 range up to 0.1.
    """
    if isinstance(target, torch.Tensor):
        if over is None:
            as_numbers(name, np.zeros(0), value.coords[name])  # raises if the labels are dates
        return target, None
    if over is not None and is_compiling():
        return as_data(target, over.dtype), None
    given = as_key(value, name, target)
    if over is not None:
        return as_data(given.copy(), over.dtype), given
    labels = value.coords[name]
    given = in_kind_of(labels, given)
    return torch.tensor(as_numbers(name, in_precision_of(labels, given), labels)), given


def _check(
    value: Core, name: str, over: object, x: torch.Tensor, t: torch.Tensor, outside: torch.Tensor | None
) -> None:
    if x.isnan().any() or (x[..., 1:] == x[..., :-1]).any():
        raise AxisError(
            f"the abscissa along {name!r} has NaN or repeated entries, so it gives no one value at a point. "
            "Leave those entries out with isel, or merge repeated labels with groupby."
        )
    if outside is None or not outside.any():
        return
    shown: list[Any] = [ends.expand(outside.shape)[outside][0].item() for ends in (t, x[..., 0], x[..., -1])]
    labels = value._labels[name].values if over is None else None
    point = f"the point {shown[0]!r}"
    if labels is not None and labels.dtype.kind in "mM":
        point, shown = "a point", [None, labels.min(), labels.max()]
    raise AxisError(
        f"{point} is outside the range {show_label(shown[1])} to {show_label(shown[2])} of axis {name!r}. "
        "Nothing is extrapolated unasked: give fill_value=float('nan'), another number, or 'extrapolate'."
    )
