"""`mesh.plot`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._mesh import POINTS, FieldRows, outside
from ..._mesh import is_plane as lies_in_plane
from ...axes import AxisError
from ...types import Scalar, Value
from ._canvas import Canvas, quantity_title
from ._charts import colour_scale
from ._choices import Subject
from ._plot import _title
from ._raster import Array, Raster
from ._surface import Surface

_OBLIQUE = (1.0, -1.6, 1.2)
_PIXELS_PER_INCH = 300
_MOST_PIXELS = 2400


def plot_mesh(
    mesh: Any,
    x: Value | None,
    col: str | None,
    edges: bool | str | None,
    view: Sequence[float] | None,
    ax: Any,
    style: dict[str, Any],
) -> Any:
    field = Scalar(torch.zeros(len(mesh._topology.element_ids)), dims="element") if x is None else x
    table = FieldRows("plot", mesh, field)
    if table.inner == POINTS:
        table = FieldRows("plot", mesh, mesh.to_nodes(field, average=False))
    if not (patches := outside(table)):
        raise ValueError("plot: there is no element to draw. Select some of a type that neml2 knows.")
    array, positions = _panels(table, col)
    values = np.full((len(positions), len(mesh._topology.ids(table.axis)), table.width), np.nan)
    values[:, slice(None) if table.rows is None else table.rows] = array.values.reshape(
        len(positions), -1, table.width
    )
    values, axis = (values, table.inner) if table.inner else (values[..., 0], table.axis)
    drawn = np.unique(np.concatenate([patch.nodes.ravel() for patch in patches]))
    if not np.isfinite(positions[:, drawn]).all():
        raise ValueError("plot: some nodes are not at finite positions. Check the displacement.")
    is_plane = view is None and lies_in_plane(torch.from_numpy(positions[:, drawn] - positions[:, drawn[:1]]))
    camera = np.eye(3) if is_plane else _camera(_OBLIQUE if view is None else view)
    positions = positions @ camera.T
    width, height = _panel_size(positions[:, drawn])
    if col is None and ax is None:
        style.setdefault("figsize", (1.6 * width + 1.4, 1.6 * height))
    with Canvas(array, col, ax, style, (width, height)) as canvas:
        colours, extend = colour_scale(array, style) if x is not None else _blank()
        if style:
            raise TypeError(f"got an unexpected keyword argument {next(iter(style))!r}")
        for axes, position, numbers in zip(canvas.axes, positions, values, strict=True):
            surface = Surface(patches, position, numbers, axis)
            raster = None if is_plane else _paint(axes, surface, colours, canvas.limits)
            if is_plane:
                _fill(axes, surface, colours, axis != "element")
            _draw_lines(axes, surface, raster, colours, x is None if edges is None else edges)
            axes.set(aspect="equal")
            axes.autoscale()
            if not np.ptp(position[drawn, 1]):  # a row of bars
                axes.set_yticks([])
        canvas.finish(*[quantity_title(mesh.position._attrs | {"long_name": name}, "") for name in "xy"])
        if not is_plane:
            _draw_axes(canvas, camera)
        if x is not None:
            _add_colour_bar(canvas, colours, x, extend)
    return canvas.result


def _panels(table: FieldRows[Any], col: str | None) -> tuple[Any, Array]:
    """The field on the axes `col` and `node` or `element`, and the nodes' positions in each panel."""
    field: Any = table.value
    position = table.mesh._position
    if table.mesh._states:
        field = field.broadcast_like(position.isel(node=0))
    subject = Subject(field, x=table.axis, y=table.inner, col=col)
    if subject.free:
        dim = subject.free[0]
        remedy = "one with .component(...)" if subject.components[:1] == [dim] else f"with .isel({dim}=-1)"
        where = " in the displacement too" if dim in table.mesh._states else ""
        raise AxisError(
            f"a picture has no place for {' and '.join(map(repr, subject.free))}. Select {remedy}{where}, or "
            f"pass col={dim!r} for a panel each."
        )
    array = subject.array().transpose(..., table.axis, *filter(None, [table.inner]))
    nodes = position.to_numpy().astype(float).reshape(-1, *position.shape[-2:])
    return array, np.broadcast_to(nodes, (1 if col is None else array.sizes[col], *nodes.shape[1:]))


def _camera(view: Any) -> Array:
    """The directions to the right, up, and towards the eye."""
    eye = np.array(view, dtype=float) if np.asarray(view).dtype.kind in "iuf" else np.zeros(0)
    if eye.shape != (3,) or not eye.any() or not np.isfinite(eye).all():
        raise ValueError(f"plot: view is the direction towards the eye, such as (1, -1, 1), not {view!r}.")
    right = np.cross([0, 0, 1] if eye[:2].any() else [0, 1, 0], eye)
    frame = np.array([right, np.cross(eye, right), eye])
    return np.asarray(frame / np.linalg.norm(frame, axis=1, keepdims=True))


def _panel_size(points: Array) -> tuple[float, float]:
    width, height = np.ptp(points[..., :2], axis=(0, 1))
    ratio = np.clip(height / width if width else np.inf, 0.3, 2.5)
    return 2.9 / max(ratio, 1), 2.9 * min(ratio, 1) + 0.3


def _blank() -> tuple[dict[str, Any], str]:
    from matplotlib.colors import ListedColormap, Normalize

    return {"cmap": ListedColormap(["lightsteelblue"]), "norm": Normalize(0, 1)}, ""


def _fill(axes: Any, surface: Surface, colours: dict[str, Any], is_nodal: bool) -> None:
    """The faces of a plane mesh."""
    corners, values = surface.triangles[..., :2], surface.triangle_values
    is_smooth = np.isfinite(values).all(1) & is_nodal
    for chosen, numbers, shading in [
        (is_smooth, values[is_smooth].ravel(), "gouraud"),
        (~is_smooth, values[~is_smooth].mean(1), "flat"),
    ]:
        if chosen.any():
            x, y = corners[chosen].reshape(-1, 2).T
            triangles = np.arange(len(x)).reshape(-1, 3)
            axes.tripcolor(x, y, triangles, numbers, shading=shading, rasterized=True, **colours)


def _paint(axes: Any, surface: Surface, colours: dict[str, Any], limits: dict[str, Any]) -> Raster:
    """The faces of a mesh in 3-D, as an image. They are not lit, so that colours are those of the bar."""
    points = np.concatenate([surface.triangles.reshape(-1, 3), surface.bars.reshape(-1, 3)])[:, :2]
    low, high = points.min(0), points.max(0)
    for number, key in enumerate(["xlim", "ylim"]):
        if limits[key] is not None and None not in limits[key]:
            low[number], high[number] = sorted(limits[key])
    pixels = max(axes.bbox.size) / axes.figure.dpi * _PIXELS_PER_INCH
    raster = Raster(low, high + (low == high).all(), min(int(pixels), _MOST_PIXELS))
    raster.paint(surface.triangles, surface.triangle_values)
    image = colours["cmap"](colours["norm"](np.ma.masked_invalid(raster.values)), bytes=True)
    image[np.isinf(raster.depth), 3] = 0
    image[raster.is_rim] = 38, 38, 38, 255  # where a curved face turns away, there is no edge to draw
    axes.imshow(image, origin="lower", extent=raster.extent)
    axes.use_sticky_edges = False
    return raster


def _draw_lines(
    axes: Any, surface: Surface, raster: Raster | None, colours: dict[str, Any], edges: bool | str
) -> None:
    from matplotlib.collections import LineCollection

    def add(segments: Array, values: Array | None = None, **look: Any) -> None:
        if raster is not None and len(segments):
            segments, which = raster.visible(segments)
            values = None if values is None else values[which]
        if len(segments):
            look |= {"array": values, "capstyle": "round", "rasterized": len(segments) > 20_000}
            axes.add_collection(LineCollection(list(segments[..., :2]), **look))

    segments, is_outline = surface.edges()
    colour = edges if isinstance(edges, str) else "0.15"
    if edges:
        width = np.clip(12 / np.sqrt(len(segments) / surface.divisions + 1), 0.08, 0.4)
        add(segments[~is_outline], color=colour, linewidth=width)
    add(segments[is_outline], color=colour, linewidth=0.7)
    is_point = (surface.bars[:, 0] == surface.bars[:, 1]).all(1)
    add(surface.bars[~is_point], surface.bar_values[~is_point], linewidth=2, **colours)
    if is_point.any():
        points, values = surface.bars[is_point], surface.bar_values[is_point]
        points, which = (points, slice(None)) if raster is None else raster.visible(points)
        axes.scatter(*points[:, 0, :2].T, c=values[which], s=16, plotnonfinite=True, zorder=3, **colours)


def _draw_axes(canvas: Canvas, camera: Array) -> None:
    """In place of scales, which mean little in an oblique view, the directions of x, y and z."""
    for axes in canvas.axes:
        axes.set_axis_off()
    corner = canvas.axes[(len(canvas.axes) - 1) // canvas.columns * canvas.columns]
    for name, direction in zip("xyz", camera[:2].T, strict=True):
        if np.hypot(*direction) > 0.1:
            corner.annotate(
                name,
                (0, 0),
                26 * direction,
                "axes fraction",
                "offset points",
                {"arrowstyle": "<-", "shrinkA": 0, "shrinkB": 0, "linewidth": 0.7, "color": "0.3"},
                ha="center",
                va="center",
                size="small",
            )


def _add_colour_bar(canvas: Canvas, colours: dict[str, Any], x: Value, extend: str) -> None:
    from matplotlib.cm import ScalarMappable

    bar = canvas.figure.colorbar(ScalarMappable(**colours), ax=canvas.axes, aspect=30, extend=extend)
    # A long name or a unit may be typeset, as in other plots, but a name is only ever text.
    bar.set_label(_title(x), parse_math="long_name" in x._attrs or "$" not in (x.name or ""))
