"""The abscissa of a derivative, integral or interpolation: an axis's labels, or a `Scalar`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ...._core import (
    FIXED_TYPES,
    Core,
    CoreT,
    Rule,
    acting_along,
    as_difference,
    common_dtype,
    line_up,
    moved,
    with_unit,
    wrap,
)
from ...._engines import in_dtype, inexact, laid_along, with_unit_base
from ...._units import unit_in
from ....axes import AxisError, Labels
from .._arguments import axis_position, one_of, required_labels, scalar_argument
from .._lookup import as_index


class Curves(NamedTuple):
    """A value aligned with its abscissa. `f` and `x` are their data, with the abscissa's axis first."""

    value: Any
    abscissa: Core
    axis: int
    f: torch.Tensor
    x: torch.Tensor

    def steps(self) -> torch.Tensor:
        return (self.x[1:] - self.x[:-1]).to(self.f.real.dtype)

    def result(self, rule: Rule, f: torch.Tensor) -> Any:
        return rule.result([self.value, self.abscissa], f.movedim(0, self.axis))


def as_curves(value: Core, name: str, over: object, datetime_unit: str | None = None) -> Curves:
    value, abscissa = with_abscissa(value, name, over, datetime_unit)
    if abscissa._unit is not None:  # only differences of the abscissa are used
        abscissa = with_unit(abscissa, as_difference(abscissa._unit))
    if over is None:
        data, layout, labels = value._data, value._layout, value._labels
        x = laid_along(value, layout.position(name), abscissa._data)[(None,) * layout.position(name)]
    else:
        (data, x), layout, labels = line_up([value, abscissa])
        layout = layout.with_base(value._layout.base).checked()
    axis, x = layout.position(name), with_unit_base(x, len(layout.base))
    value = moved(value, data, layout, labels)
    return Curves(value, abscissa, axis, data.movedim(axis, 0), x.movedim(axis, 0))


def with_abscissa(
    value: CoreT, name: str, over: object, datetime_unit: str | None = None
) -> tuple[CoreT, Core]:
    """The value in the result's dtype, and the abscissa as a `Scalar` that has the axis `name`.

    Labels are converted to float64, but do not widen the value. Their differences are taken in float64 and
    then rounded to its dtype.
    """
    position = axis_position(value._layout, name)
    value = inexact(acting_along(value, (position,)))
    if datetime_unit is not None:
        _check_datetime_unit(value, name, over, datetime_unit)
    if over is not None:
        abscissa = scalar_argument(over, "over")
        if name not in abscissa.dims:
            raise AxisError(f"over= has no axis {name!r}. Give the abscissa of every entry along that axis.")
        value = in_dtype(value, common_dtype([value, abscissa]))
        return value, inexact(acting_along(abscissa, (abscissa.dims.index(name),)))
    labels = required_labels(value, name).values
    numbers = torch.tensor(as_numbers(name, labels, labels, datetime_unit), device=value.device)
    unit = _unit_of_labels(value._labels[name], datetime_unit)
    return value, wrap(FIXED_TYPES[()], numbers, value._layout.only([name]), unit=unit)


def _unit_of_labels(labels: Labels, datetime_unit: str | None) -> str | None:
    if labels.values.dtype.kind not in "mM":
        return unit_in(labels.attrs)
    unit: str = datetime_unit or as_index(labels.values).unit
    return {"W": "week", "D": "day", "m": "min"}.get(unit, unit)


def _check_datetime_unit(value: Core, name: str, over: object, unit: object) -> None:
    if isinstance(unit, Core):
        raise TypeError("an abscissa goes in over=, as in x.integrate('step', over=time).")
    one_of(unit, "datetime_unit", ("W", "D", "h", "m", "s", "ms", "us", "ns"))
    if over is not None or required_labels(value, name).values.dtype.kind not in "mM":
        raise AxisError(
            f"datetime_unit is for dates and durations, which the abscissa along {name!r} is not. "
            "Leave it out. To change the unit of numeric labels, use to_units."
        )


def as_numbers(
    name: str, points: NDArray[Any], labels: NDArray[Any], unit: str | None = None
) -> NDArray[Any]:
    """Convert points on an axis to float64. Dates and durations count from the first label, in `unit`."""
    if labels.dtype.kind in "mM" and points.dtype.kind == labels.dtype.kind:
        index = as_index(labels)
        labels = np.asarray(index)  # in seconds or finer, since months and years are no fixed steps
        step = np.array(1, dtype=f"timedelta64[{unit or index.unit}]")
        return np.asarray((points - labels[0]) / step) if len(labels) else np.full(points.shape, np.nan)
    if labels.dtype.kind not in "iufmM":
        raise AxisError(
            f"the labels of axis {name!r} are of dtype {labels.dtype}, so there are no distances between "
            "them. Give it numbers with assign_coords, or pass a Scalar as over=."
        )
    if labels.dtype.kind in "mM" or points.dtype.kind not in "iuf":
        raise AxisError(
            f"points of dtype {points.dtype} do not lie on axis {name!r}, whose abscissa is {labels.dtype}. "
            "Give points of the same kind."
        )
    return points.astype(np.float64)


def repeated_abscissa(name: str) -> AxisError:
    return AxisError(
        f"the abscissa along {name!r} has NaN or repeated entries, so the value at a point is ambiguous. "
        f"Leave those out with .drop_duplicates({name!r}) or isel, or merge repeated labels with groupby."
    )
