"""Triangles as pixels, of which the nearest shows.

matplotlib can only sort whole polygons by depth, which lets hidden ones through on a body with holes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..scene import Array

_PIXELS_AT_ONCE = 2**20


class Raster:
    """At each pixel of a rectangle, the nearest depth and its value. Rows go up, and depth to the eye."""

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
            depth, value = (
                at_origin[which] + x[:, None] * slopes[which, 0] + y[:, None] * slopes[which, 1]
            ).T
            np.maximum.at(self.depth, (y, x), depth)
            shows = depth == self.depth[y, x]
            self.values[y[shows], x[shows]] = value[shows]

    def visible(self, segments: Array) -> tuple[Array, NDArray[np.intp]]:
        """The parts that show of some segments, (segment, end, 3), and the segment that each is from."""
        along = segments[:, 1] - segments[:, 0]
        counts = np.clip(np.ceil(np.hypot(*along[:, :2].T) / self.pixel / 2), 1, self.width + self.height)
        which, steps = _whole_numbers(0 * counts, counts - 1, int(counts.max(initial=1)))

        def at(steps: NDArray[Any], which: NDArray[np.intp]) -> Array:
            return np.asarray(segments[which, 0] + along[which] * (steps / counts[which])[:, None])

        middles = at(steps + 0.5, which)
        x, y = ((middles[:, :2] - self.low) // self.pixel).astype(int).T
        # A line lies on its faces only to within a pixel, so it shows if it would at any pixel nearby.
        nearby = [
            self.depth[(y + dy).clip(0, self.height - 1), (x + dx).clip(0, self.width - 1)]
            for dx in (-1, 1)
            for dy in (-1, 1)
        ]
        shows = middles[:, 2] >= np.min(nearby, 0) - self.pixel
        is_joined = shows[1:] & shows[:-1] & (which[1:] == which[:-1])
        starts, stops = shows & ~np.r_[False, is_joined], shows & ~np.r_[is_joined, False]
        ends = [at(steps[starts], which[starts]), at(steps[stops] + 1, which[stops])]
        return np.stack(ends, 1), which[starts]


def _whole_numbers(lows: Array, highs: Array, limit: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Those from 0 and below `limit` in each of some intervals: which interval, and the number."""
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
    return np.fmin.reduce(crossings, initial=x.max(initial=0)), np.fmax.reduce(
        crossings, initial=x.min(initial=0)
    )
