"""Surfaces as matplotlib's artists. They are in the frame of the camera, with z towards the eye."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..scene import Array, Surface
from ._canvas import Canvas
from ._raster import Raster

_PIXELS_PER_INCH = 300
_MOST_PIXELS = 2400
_ARROWS_ACROSS = 22


def faces(
    axes: Any, surfaces: Sequence[Surface], colours: dict[str, Any], is_plane: bool, limits: dict[str, Any]
) -> Raster | None:
    """They are not lit, so that colours are those of the bar. In 3-D, the result says what hides what."""
    from matplotlib.colors import BoundaryNorm

    triangles = np.concatenate([surface.triangles for surface in surfaces])
    is_nodal = surfaces[0].skin.axis != "element"
    # matplotlib blends the corners' colours, which would blur the bands of contours.
    if is_plane and not (is_nodal and isinstance(colours["norm"], BoundaryNorm)):
        _fill(axes, triangles, colours, is_nodal)
        return None
    points = np.concatenate([x.reshape(-1, 4) for x in (triangles, surfaces[0].bars)])[:, :2]
    low, high = points.min(0), points.max(0)
    for number, key in enumerate(["xlim", "ylim"]):
        if limits[key] is not None and None not in limits[key]:
            low[number], high[number] = sorted(limits[key])
    pixels = max(axes.bbox.size) / axes.figure.dpi * _PIXELS_PER_INCH
    raster = Raster(low, high + (low == high).all(), min(int(pixels), _MOST_PIXELS))
    raster.paint(triangles)
    image = colours["cmap"](colours["norm"](np.ma.masked_invalid(raster.values)), bytes=True)
    image[np.isinf(raster.depth), 3] = 0
    image[raster.is_rim] = 38, 38, 38, 255  # where a curved face turns away, there is no edge to draw
    axes.imshow(image, origin="lower", extent=raster.extent)
    axes.use_sticky_edges = False
    return None if is_plane else raster


def _fill(axes: Any, triangles: Array, colours: dict[str, Any], is_nodal: bool) -> None:
    corners, values = triangles[..., :2], triangles[..., 3]
    is_smooth = np.isfinite(values).all(1) & is_nodal
    for chosen, numbers, shading in [
        (is_smooth, values[is_smooth].ravel(), "gouraud"),
        (~is_smooth, values[~is_smooth].mean(1), "flat"),
    ]:
        if chosen.any():
            x, y = corners[chosen].reshape(-1, 2).T
            order = np.arange(len(x)).reshape(-1, 3)
            axes.tripcolor(x, y, order, numbers, shading=shading, rasterized=True, **colours)


def lines(
    axes: Any, surfaces: Sequence[Surface], raster: Raster | None, colours: dict[str, Any], edges: bool | str
) -> None:
    """The edges, and the elements that are bars or points."""
    from matplotlib.collections import LineCollection

    def add(segments: Array, values: Array | None = None, **look: Any) -> None:
        if raster is not None and len(segments):
            segments, which = raster.visible(segments)
            values = None if values is None else values[which]
        if len(segments):
            look |= {"array": values, "capstyle": "round", "rasterized": len(segments) > 20_000}
            axes.add_collection(LineCollection(list(segments[..., :2]), **look))

    outline, others = map(np.concatenate, zip(*[surface.lines() for surface in surfaces], strict=True))
    colour = edges if isinstance(edges, str) else "0.15"
    if edges:
        width = np.clip(12 / np.sqrt((len(outline) + len(others)) / surfaces[0].divisions + 1), 0.08, 0.4)
        add(others, color=colour, linewidth=width)
    add(outline, color=colour, linewidth=0.7)
    bars, values = surfaces[0].bars[..., :3], surfaces[0].bars[..., 3].mean(1)
    is_point = (bars[:, 0] == bars[:, 1]).all(1)
    add(bars[~is_point], values[~is_point], linewidth=2, **colours)
    if is_point.any():
        points, which = (bars[is_point], slice(None)) if raster is None else raster.visible(bars[is_point])
        numbers = values[is_point][which]
        axes.scatter(*points[:, 0, :2].T, c=numbers, s=16, plotnonfinite=True, zorder=3, **colours)


def arrows(
    axes: Any, surfaces: Sequence[Surface], raster: Raster | None, turn: Array, longest: float
) -> None:
    """Of the vectors that can be seen, the longest in each cell of a grid."""
    rows = np.concatenate([surface.samples() for surface in surfaces])
    cell = np.ptp(rows[:, :2], axis=0).max() / _ARROWS_ACROSS or 1
    if raster is not None:
        rows = rows[raster.visible(rows[:, None, :3].repeat(2, 1))[1]]
    rows = rows[rows[:, 3] > 0]
    rows = rows[np.argsort(-rows[:, 3], kind="stable")]
    rows = rows[np.unique(rows[:, :2] // cell, return_index=True, axis=0)[1]]
    if len(rows):
        reach = cell * np.clip(_ARROWS_ACROSS / np.sqrt(len(rows)), 1.2, 3)
        along = rows[:, 4:] @ turn[:, :2] * (reach / longest)
        look = {"width": 0.005, "color": "0.1", "edgecolor": "white", "linewidth": 0.35, "zorder": 4}
        axes.quiver(*rows[:, :2].T, *along.T, angles="xy", scale_units="xy", scale=1, **look)
        axes.update_datalim(rows[:, :2] + along)


def triad(canvas: Canvas, camera: Array) -> None:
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
