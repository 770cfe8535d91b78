"""`Fields.plot`: which values to draw, and along which axis."""

from typing import Any

from ..._fields import Fields, components
from ...types import Value


def plot_fields(fields: Fields, x: str | Value | None, y: str | Value | None, options: dict[str, Any]) -> Any:
    if y is None:
        others = [name for name in fields if not (isinstance(x, str) and name == x)]
        if len(others) != 1:
            raise ValueError("plot: say which field to draw, as in run.plot(x='strain', y='stress').")
        y = others[0]
    ordinate = _value(fields, y)
    for place in ("hue", "col"):
        if isinstance(name := options.get(place), str) and name in fields and name not in fields.coords:
            ordinate = ordinate.assign_coords({name: fields[name]})
    if x is None:
        return ordinate.plot(**options)
    is_coordinate = isinstance(x, str) and (x in fields.sizes or x in fields.coords)
    against = x if is_coordinate else _value(fields, x)
    if "hue" not in options and (hue := _other_axis(fields, ordinate, against, options.get("col"))):
        options = {**options, "hue": hue}
    return ordinate.plot.line(x=against, **options)


def _other_axis(fields: Fields, y: Value, x: str | Value, col: str | None) -> str | None:
    """The one axis that is left once curves run along theirs."""
    values = [y, x] if isinstance(x, Value) else [y]
    sizes = {dim: value.sizes[dim] for value in values for dim in value._layout.lead if dim}
    free = [dim for dim in sizes if sizes[dim] > 1 and (col is None or dim not in fields._axes_of(col))]
    if len(free) != 2:
        return None
    if isinstance(x, str):
        along = fields._axes_of(x)[0]
    else:
        along = max(free, key=lambda dim: (dim in x.dims, dim == "time", sizes[dim]))
    return free[0] if free[1] == along else free[1]


def _value(fields: Fields, key: str | Value) -> Value:
    """A field or coordinate, or a component such as `stress_xx`."""
    if isinstance(key, Value):
        return key
    if isinstance(key, str) and key not in fields:
        for name in [name for name in fields if key.startswith(f"{name}_")]:
            if key in (parts := components(name, fields[name])):
                return parts[key]
    value: Value = fields[key]
    return value
