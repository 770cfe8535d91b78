"""The implementation of `interp` along one axis."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ...._compat import can_read, is_compiling
from ...._core import (
    BETWEEN,
    FIXED_TYPES,
    MOVED,
    Core,
    CoreT,
    as_array,
    as_data,
    labels_on,
    line_up,
    points_on_scale,
    with_labels,
    wrap,
)
from ...._engines import Segments, as_table, fill_unless, find_segments, holds_codes, holds_rotations, take
from ...._kernels.averages import slerp
from ...._units import unit_attrs
from ....axes import (
    AxisError,
    Labels,
    Layout,
    auxiliary_at,
    is_within_rounding,
    merge_labels,
    show_label,
    with_entry,
)
from .._arguments import as_key, scalar_argument
from .._lookup import as_dates_if_needed
from ._abscissa import as_numbers, repeated_abscissa, with_abscissa

_Blend = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class _Targets(NamedTuple):
    """The points to interpolate at: a `Scalar` (pointwise), or a vector that replaces the axis."""

    at: Core | torch.Tensor
    labels: Labels | None = None


def interpolated(value: CoreT, name: str, target: Any, over: Any, method: str, fill_value: Any) -> CoreT:
    blend: _Blend | None = None
    if method == "linear":
        blend = slerp if holds_rotations(value, "interp") else torch.lerp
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
        layout = layout.with_axes(role, position - value._layout.span(role).start, [name])
        axis = layout.position(name)
        table, x = table.unsqueeze(axis), x.unsqueeze(axis)
        t = points.at[(*[None] * axis, slice(None), *[None] * (len(layout.lead) - axis - 1))]
        labels = with_labels(labels, name, points.labels)
    extrapolate = isinstance(fill_value, str) and fill_value == "extrapolate"
    if min(size, knots) < 1 + extrapolate:
        raise AxisError(
            f"axis {name!r} has size {size}, which is too few to interpolate. Select more entries."
        )

    dtype = torch.promote_types(x.dtype, t.dtype)
    eps = max([torch.finfo(z.dtype).eps for z in (x, t) if z.is_floating_point()])
    x, t = x.to(dtype), t.to(x.device, dtype)
    ordered, order = x.detach().sort(dim=-1, stable=True)
    first, last = ordered[..., 0], ordered[..., -1]
    below, above = [
        (gap > 0) & ~is_within_rounding(gap, end, last - first, eps)
        for gap, end in ((first - t.detach(), first), (t.detach() - last, last))
    ]
    outside = below | above
    if can_read(x) and can_read(t):
        _check_knots_and_range(value, name, over, ordered, t, outside if fill_value is None else None)
    if not extrapolate:  # so that what is filled in below leaves no trace in gradients
        t = torch.where(outside, first, t)
    segments = find_segments(x, order, t, len(value._layout.base))
    data = _between(table, segments, blend)
    layout = layout.with_base(value._layout.base).checked()
    dims = points.at.dims if isinstance(points.at, Core) else (name,)
    own, onto, between = value._labels.get(name), dims[0] if len(dims) == 1 else None, None
    if own is not None and own.auxiliary and can_read(t):
        unknown = torch.zeros_like(outside) if extrapolate else outside
        count = 1 if onto is None else unknown.shape[layout.position(onto)]
        between = _auxiliary_between(own, segments, unknown, method) if unknown.numel() == count else None
    if onto is not None:
        labels = merge_labels([labels, with_labels({}, onto, between)])
    elif points.labels is not None:  # of a single point
        point = points.labels.with_auxiliary(between.auxiliary if between else {})
        labels = with_entry(labels, name, point, 0)
    result = (MOVED if holds_codes(value) else BETWEEN).result([value], data, layout, labels, also=[abscissa])
    if extrapolate:
        return result
    return fill_unless("interp", result, ~outside, math.nan if fill_value is None else fill_value)


def _auxiliary_between(axis: Labels, segments: Segments, unknown: torch.Tensor, method: str) -> Labels:
    """The auxiliary coordinates at the points. As in xarray, those that are not numeric take the nearest."""
    lower, upper, fraction = [as_array(x).ravel() for x in (*segments[:2], segments.fraction)]
    is_unknown = as_array(unknown).ravel() | np.isnan(fraction)
    found = auxiliary_at(axis, np.where(is_unknown, -1, np.where(fraction <= 0.5, lower, upper)))
    for name, entries in axis.auxiliary.items():
        if entries.values.dtype.kind in "iuf" and method == "linear":
            a, b = entries.values[lower].astype(float), entries.values[upper].astype(float)
            found[name] = Labels(np.where(is_unknown, np.nan, a + fraction * (b - a)), entries.attrs)
    return Labels.blank(len(fraction)).with_auxiliary(found)


def _axis_alone(value: Core, name: str) -> Core:
    """A dummy value with just one axis of `value`, for `line_up` to check its role, size and labels."""
    layout = value._layout.only([name])
    return wrap(Core, value._data.new_empty(value.sizes[name]), layout, labels_on(value, layout))


def _between(table: torch.Tensor, segments: Segments, blend: _Blend | None) -> torch.Tensor:
    """Interpolate within the segments with `blend`, or take the nearer knot if `blend` is None."""
    a, b, fraction = take(table, [segments.lower]), take(table, [segments.upper]), segments.fraction
    if blend is None:
        return torch.where(fraction <= 0.5, a, b).masked_fill(fraction.isnan(), math.nan)
    result = blend(a, b, fraction.to(a.dtype))
    # A point exactly on a knot gets that knot's entry, even if the neighbour is NaN.
    on_entry = (fraction == 0) | (fraction == 1)
    return torch.where(on_entry & result.isnan(), torch.where(fraction == 0, a, b), result)


def _as_points(value: Core, name: str, target: Any, over: Core | None) -> _Targets:
    attrs = value._labels[name].attrs if over is None else unit_attrs(over._unit)
    target = points_on_scale(attrs, target, f"the abscissa along {name!r} and the points")
    scalar = scalar_argument(target, f"the points for {name!r}") if isinstance(target, Core) else None
    at, given = _as_tensor(value, name, target if scalar is None else scalar._data, over)
    if scalar is not None and scalar.dims not in ((), (name,)):
        return _Targets(scalar)
    if scalar is not None and name in scalar._labelled:
        return _Targets(at, scalar._labels[name])
    if at.ndim > 1:
        raise AxisError(
            f"the points for {name!r} have {at.ndim} axes without names. "
            "Give a flat sequence, or wrap them as Scalar(points, dims=(...)) to interpolate pointwise."
        )
    labels = Labels(np.ravel(as_array(at) if given is None else given), attrs) if can_read(at) else None
    if at.ndim:
        return _Targets(at, labels)
    return _Targets(wrap(FIXED_TYPES[()], at, Layout()) if scalar is None else scalar, labels)


def _as_tensor(
    value: Core, name: str, target: Any, over: Core | None
) -> tuple[torch.Tensor, NDArray[Any] | None]:
    """The points as a tensor on the scale of the abscissa, and as given (None if they were a tensor).

    Points that are not tensors are rounded to the abscissa's dtype, so that 0.1 lies within a float32 range
    that ends at 0.1.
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
    given = as_dates_if_needed(labels, given)
    points = given.astype(labels.dtype) if labels.dtype.kind == given.dtype.kind == "f" else given
    return torch.tensor(as_numbers(name, points, labels)), given


def _check_knots_and_range(
    value: Core, name: str, over: object, x: torch.Tensor, t: torch.Tensor, outside: torch.Tensor | None
) -> None:
    if x.isnan().any() or (x[..., 1:] == x[..., :-1]).any():
        raise repeated_abscissa(name)
    if outside is None or not outside.any():
        return
    shown: list[Any] = [ends.expand(outside.shape)[outside][0].item() for ends in (t, x[..., 0], x[..., -1])]
    labels = value._labels[name].values if over is None else None
    point = f"the point {shown[0]!r}"
    if labels is not None and labels.dtype.kind in "mM":
        point, shown = "a point", [None, labels.min(), labels.max()]
    raise AxisError(
        f"{point} is outside the range {show_label(shown[1])} to {show_label(shown[2])} of axis {name!r}. "
        "To allow such points, give fill_value=float('nan'), another number, or 'extrapolate'."
    )
