"""Draws surfaces with matplotlib. Their coordinates are those of the camera, with z towards the eye."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..scene import Array, Surface
from ._canvas import Canvas

_PIXELS_PER_INCH = 300
_MOST_PIXELS = 2400
_ARROWS_ACROSS = 22
_PIXELS_AT_ONCE = 2**20


class Raster:
    """A depth buffer, with the nearest triangle's value at each pixel. Depth grows towards the eye.

    matplotlib can only sort whole polygons by depth, which lets hidden ones show on a body with holes.
    """

    def __init__(self, low: Array, high: Array, pixels: int) -> None:
        self.pixel = float((high - low).max()) / pixels
        self.low = low - 2 * self.pixel
        self.width, self.height = np.ceil((high - low) / self.pixel).astype(int) + 4
        self.depth = np.full((self.height, self.width), -np.inf)
        self.values = np.full_like(self.depth, np.nan)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        left, bottom = self.low
        return left, left + self.pixel * self.width, bottom, bottom + self.pixel * self.height

    @property
    def is_rim(self) -> NDArray[np.bool_]:
        """Which pixels are painted and lie near one that is not."""
        is_empty = np.pad(np.isinf(self.depth), 2, "edge")
        shifts = [(0, 2), (4, 2), (2, 0), (2, 4)]
        is_near = np.any([is_empty[y : y + self.height, x : x + self.width] for y, x in shifts], 0)
        return np.asarray(is_near & np.isfinite(self.depth))

    def paint(self, corners: Array) -> None:
        """Add triangles, with x, y, depth and a value for each corner."""
        flat = (corners[..., :2] - self.low) / self.pixel - 0.5  # so that pixels' centres are whole numbers
        is_drawn = np.abs(np.linalg.det(flat[:, 1:] - flat[:, :1])) > 1e-9
        flat, carried = flat[is_drawn], corners[is_drawn, :, 2:]
        slopes = np.linalg.inv(flat[:, 1:] - flat[:, :1]) @ (carried[:, 1:] - carried[:, :1])
        at_origin = carried[:, 0] - (flat[:, :1] @ slopes)[:, 0]
        triangles, rows = _whole_numbers(flat[..., 1].min(1), flat[..., 1].max(1), self.height)
        lefts, rights = _crossings(flat[triangles], rows)
        cuts = np.flatnonzero(np.diff((rights - lefts + 1).cumsum() // _PIXELS_AT_ONCE)) + 1
        for spans in np.split(np.arange(len(rows)), cuts):
            span, x = _whole_numbers(lefts[spans], rights[spans], self.width)
            which, y = triangles[spans][span], rows[spans][span]
            own = slopes[which]
            depth, value = (at_origin[which] + x[:, None] * own[:, 0] + y[:, None] * own[:, 1]).T
            np.maximum.at(self.depth, (y, x), depth)
            shows = depth == self.depth[y, x]
            self.values[y[shows], x[shows]] = value[shows]

    def visible(self, segments: Array) -> tuple[Array, NDArray[np.intp]]:
        """The visible parts of segments (segment, end, 3), and the index of each one's segment."""
        along = segments[:, 1] - segments[:, 0]
        counts = np.clip(np.ceil(np.hypot(*along[:, :2].T) / self.pixel / 2), 1, self.width + self.height)
        which, steps = _whole_numbers(0 * counts, counts - 1, int(counts.max(initial=1)))

        def at(steps: NDArray[Any], which: NDArray[np.intp]) -> Array:
            return np.asarray(segments[which, 0] + along[which] * (steps / counts[which])[:, None])

        middles = at(steps + 0.5, which)
        x, y = ((middles[:, :2] - self.low) // self.pixel).astype(int).T
        # A line lies on its faces only to within a pixel, so it shows if it would at any pixel nearby.
        rows = [(y + step).clip(0, self.height - 1) for step in (-1, 1)]
        nearby = [self.depth[row, (x + step).clip(0, self.width - 1)] for row in rows for step in (-1, 1)]
        shows = middles[:, 2] >= np.min(nearby, 0) - self.pixel
        is_joined = shows[1:] & shows[:-1] & (which[1:] == which[:-1])
        starts, stops = shows & ~np.r_[False, is_joined], shows & ~np.r_[is_joined, False]
        ends = [at(steps[starts], which[starts]), at(steps[stops] + 1, which[stops])]
        return np.stack(ends, 1), which[starts]


def _whole_numbers(lows: Array, highs: Array, limit: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """List the integers in each interval, within range(limit). Returns the intervals and the integers."""
    first, last = np.ceil(lows - 1e-9).clip(0, limit), np.floor(highs + 1e-9).clip(-1, limit - 1)
    counts = (last - first + 1).clip(0).astype(int)
    which = np.arange(len(counts)).repeat(counts)
    return which, np.arange(len(which)) + (first.astype(int) - counts.cumsum() + counts)[which]


def _crossings(triangles: Array, rows: NDArray[np.intp]) -> tuple[Array, Array]:
    """Where a row enters and leaves each triangle."""
    (x, y), (dx, dy) = triangles.T, (np.roll(triangles, 1, 1) - triangles).T
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (rows - y) / dy
        crossings = np.where(np.abs(share - 0.5) <= 0.5 + 1e-6, x + share * dx, np.nan)
    lefts = np.fmin.reduce(crossings, initial=x.max(initial=0))
    return lefts, np.fmax.reduce(crossings, initial=x.min(initial=0))


def faces(
    axes: Any, surfaces: Sequence[Surface], colours: dict[str, Any], is_plane: bool, limits: dict[str, Any]
) -> Raster | None:
    """Draw the faces unlit, so that their colours match the bar. In 3-D, returns the depth buffer."""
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
    """Draw the edges, and the elements that are bars or points."""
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
    """Draw the longest visible vector in each cell of a grid."""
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
    """Draw the directions of x, y and z in place of the axes, whose ticks mean little in an oblique view."""
    for axes in canvas.axes:
        axes.set_axis_off()
    corner = canvas.axes[(len(canvas.axes) - 1) // canvas.columns * canvas.columns]
    arrow = {"arrowstyle": "<-", "shrinkA": 0, "shrinkB": 0, "linewidth": 0.7, "color": "0.3"}
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": "small"}
    for name, direction in zip("xyz", camera[:2].T, strict=True):
        if np.hypot(*direction) > 0.1:
            corner.annotate(name, (0, 0), 26 * direction, "axes fraction", "offset points", arrow, **look)
