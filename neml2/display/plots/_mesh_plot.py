"""`mesh.plot`: what each panel shows, and in which colours."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._fields import Fields
from ..._mesh import POINTS, FieldRows, as_direction, as_point, elements_of
from ...axes import AxisError, did_you_mean
from ...types import Scalar, Value, Vec
from ..scene import (
    Array,
    Skin,
    Surface,
    camera_for,
    coordinate_field,
    has_colours,
    is_id,
    swatches,
    visible_part,
)
from . import _mesh_artists as artists
from ._canvas import Canvas, quantity_title, value_title
from ._charts import colour_scale
from ._choices import Subject

_Plane = tuple[Array, Array]  # a point and a unit normal
_ROWS, _COLUMNS = 20, 3  # of the longest legend


def plot_mesh(
    mesh: Any,
    x: Any,
    col: str | None,
    hue: str | None,
    edges: bool | str | None,
    view: Sequence[float] | None,
    section: Any,
    ax: Any,
    style: dict[str, Any],
) -> Any:
    field, labels = _field(mesh, x, hue)
    table = FieldRows("plot", mesh, field)
    if table.inner == POINTS:
        table = FieldRows("plot", mesh, _extrapolated(mesh, field, style))
    channels = "vec" if isinstance(field, Vec) else "rgb" if has_colours(field) else None
    topology, position = mesh._topology, table.mesh._position
    states = position.to_numpy().astype(float).reshape(-1, *position.shape[-2:])
    patches, drawn = visible_part("plot", topology, table.covered(), states)
    array = _panels(table, col, channels := None if channels == col else channels)
    positions = np.broadcast_to(states, (1 if col is None else array.sizes[col], *states.shape[1:]))
    plane = None if section is None else _plane(mesh, section, drawn)
    camera = camera_for(drawn, view, None if plane is None else plane[1])
    turn = np.eye(3) if camera is None else camera.T
    width, height = _panel_size(drawn @ turn)
    if col is None and ax is None:
        style.setdefault("figsize", (1.6 * width + 1.4, 1.6 * height))
    with Canvas(array, col, ax, style, (width, height)) as canvas:
        numbers = array.values.reshape(len(positions), array.sizes[table.axis], table.width, -1)
        colouring = _Colouring(None if x is None else field, numbers, channels, labels, style)
        if style:
            raise TypeError(f"got an unexpected keyword argument {next(iter(style))!r}")
        values = np.full((len(positions), len(topology.ids(table.axis)), *colouring.values.shape[2:]), np.nan)
        values[:, slice(None) if table.rows is None else table.rows] = colouring.values
        for axes, nodes, own in zip(canvas.axes, positions, values, strict=True):
            skin = Skin(patches, nodes, own, table.inner or table.axis)
            surfaces = _surfaces(skin, table, plane, turn)
            raster = artists.faces(axes, surfaces, colouring.scale, camera is None, canvas.limits)
            artists.lines(axes, surfaces, raster, colouring.scale, x is None if edges is None else edges)
            if channels == "vec":
                artists.arrows(axes, surfaces, raster, turn, np.nanmax(values[..., 0], initial=0))
            axes.set(aspect="equal")
            axes.autoscale()
            if not np.ptp(drawn @ turn[:, 1]):  # a row of bars
                axes.set_yticks([])
        canvas.finish(*[quantity_title(mesh.position._attrs | {"long_name": name}, "") for name in "xy"])
        if camera is not None:
            artists.triad(canvas, camera)
        colouring.add_key(canvas)
    return canvas.result


def _field(mesh: Any, x: Any, hue: str | None) -> tuple[Value, Any]:
    """The field to draw, and any labels. If there are labels, the field holds indices into them."""
    if hue is None and isinstance(x, Fields | str | np.ndarray):
        raise TypeError(
            f"plot takes one field, such as run['stress'], not a {type(x).__name__}. For a coordinate of the "
            "elements, write mesh.plot(run, hue='phase')."
        )
    if hue is None:
        return Scalar(torch.zeros(len(mesh._topology.element_ids)), dims="element") if x is None else x, None
    labels = getattr(x, "_labels", {}).get("element")
    if labels is None or hue not in labels.auxiliary:
        raise AxisError(
            f"hue= names a coordinate of the field's elements, and it has no {hue!r}."
            f"{did_you_mean(hue, labels.auxiliary if labels else [])} Write mesh.plot(run, hue='phase') for "
            "a coordinate, and mesh.plot(run.block) for a field."
        )
    field, entries = coordinate_field("element", labels, labels.auxiliary[hue])
    return field.rename(hue), entries


def _extrapolated(mesh: Any, field: Value, style: dict[str, Any]) -> Value:
    """Extrapolate to each element's nodes. If only that overshoots zero, end the colour scale at zero."""
    nodal: Value = mesh.to_nodes(field, average=False)
    if isinstance(field, Scalar) and field.dtype.is_floating_point and "norm" not in style:
        for end, is_beyond in {"vmin": torch.lt, "vmax": torch.gt}.items():
            if is_beyond(nodal._data, 0).any() and not is_beyond(field._data, 0).any():
                style.setdefault(end, 0)
    return nodal


def _panels(table: FieldRows[Any], col: str | None, channels: str | None) -> Any:
    """The field as a `DataArray` on the axes `col`, `node` or `element`, and `channels`."""
    field: Any = table.value
    if table.mesh._states:
        field = field.broadcast_like(table.mesh._position.isel(node=0, drop=True).component("x"))
    subject = Subject(field, x=table.axis, y=table.inner, col=col, hue=channels)
    if subject.free:
        dim = subject.free[0]
        remedy = "one with .component(...)" if subject.components[:1] == [dim] else f"with .isel({dim}=-1)"
        where = " in the displacement too" if dim in table.mesh._states else ""
        raise AxisError(
            f"a picture has no place for {' and '.join(map(repr, subject.free))}. Select {remedy}{where}, "
            f"pass col={dim!r} for a panel each, or look through them all with run.explore()."
        )
    return subject.array().transpose(..., table.axis, *filter(None, [table.inner, channels]))


def _plane(mesh: Any, section: Any, points: Array) -> _Plane:
    if not isinstance(section, tuple | list) or len(section) != 2:
        raise ValueError(f"plot: section is a point and a normal, such as ((0, 0, 1), 'z'), not {section!r}.")
    origin = as_point(mesh._on_scale(section[0]), "origin").double().numpy(force=True)
    normal = as_direction(section[1], "normal").double().numpy(force=True)
    depths = (origin - points) @ normal
    if not ((depths.max(1) > 0) & (depths.min(1) <= 1e-6 * np.ptp(depths))).all():
        raise ValueError("plot: the section's plane misses the field's elements, or has none behind it.")
    return origin, normal


def _surfaces(skin: Skin, table: FieldRows[Any], plane: _Plane | None, turn: Array) -> list[Surface]:
    """The outside and the section, in the frame of the camera."""
    if plane is None:
        return [Surface(skin._replace(position=skin.position @ turn))]
    topology, elements = table.mesh._topology, table.covered()
    solids = elements_of(topology, (), 3)
    caps = skin.cap(topology, solids if elements is None else np.intersect1d(solids, elements), *plane)
    outer, *others = [each._replace(position=each.position @ turn) for each in (skin, *caps)]
    return [Surface(outer, (plane[0] @ turn, plane[1] @ turn)), *map(Surface, others)]


def _panel_size(points: Array) -> tuple[float, float]:
    width, height = np.ptp(points[..., :2], axis=(0, 1))
    ratio = np.clip(height / width if width else np.inf, 0.3, 2.5)
    return 2.9 / max(ratio, 1), 2.9 * min(ratio, 1) + 0.3


class _Colouring:
    """The colours for a field's numbers, (..., channel). It removes the colour keywords from `style`.

    Attributes:
        values: the numbers that `scale` colours. For a `Vec` they are the magnitude, then the components.
        scale: matplotlib's `cmap` and `norm`.
    """

    def __init__(
        self, field: Value | None, numbers: Array, channels: str | None, labels: Any, style: dict[str, Any]
    ) -> None:
        self.field, self.values, self.legend = field, numbers, dict[str, str]()
        self.extend: str | None = None
        self.title = "" if field is None else value_title(field)
        if field is None:
            self._look_up(["lightsteelblue"], numbers)
        elif channels == "rgb":
            if "element" not in field.dims or numbers.shape[2] > 1:
                raise ValueError(
                    "plot: RGB colours need one colour per element. Use mesh.to_elements(colours)."
                )
            rows = numbers.reshape(-1, 3)
            codes = np.where(np.isnan(rows).any(1), np.nan, np.arange(len(rows)))
            self._look_up(np.nan_to_num(rows).clip(0, 1), codes.reshape(*numbers.shape[:-1], 1))
        elif labels is not None or (is_id(field) and numbers.shape[2] == 1 and not style):
            entries = (
                numbers.astype(field.to_numpy().dtype) if labels is None else labels[numbers.astype(int)]
            )
            codes, names, colours = swatches(field.name or "", entries, field._attrs)
            self._look_up(colours, codes)
            self.legend = dict(zip(names, colours, strict=True))
        else:
            if channels == "vec":
                self.values = np.concatenate([np.linalg.norm(numbers, axis=-1, keepdims=True), numbers], -1)
                name = field._attrs.get("long_name") or field.name
                words = {"long_name": f"magnitude of {name}" if name else "magnitude"}
                self.title = quantity_title(field._attrs | words, "")
            self.scale, self.extend = colour_scale(self.values[..., 0], field._unit, style)

    def _look_up(self, colours: Any, codes: Array) -> None:
        from matplotlib.colors import ListedColormap, Normalize

        cmap = ListedColormap(colours).with_extremes(bad="darkgray")
        self.scale, self.values = {"cmap": cmap, "norm": Normalize(-0.5, len(colours) - 0.5)}, codes

    def add_key(self, canvas: Canvas) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.patches import Patch

        if self.field is not None and self.extend is not None:
            bar = canvas.colour_bar(ScalarMappable(**self.scale), "", self.extend)
            # A long name or a unit may hold TeX, as in other plots, but a field's name is always plain text.
            is_typeset = "long_name" in self.field._attrs or "$" not in (self.field.name or "")
            bar.set_label(self.title, parse_math=is_typeset)
        elif 0 < len(self.legend) <= _ROWS * _COLUMNS:
            count, handles = len(self.legend), [Patch(color=colour) for colour in self.legend.values()]
            look: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
            look |= {"ncols": math.ceil(count / _ROWS), "fontsize": "x-small" if count > 12 else None}
            canvas.axes[canvas.columns - 1].legend(handles, list(self.legend), title=self.title, **look)
