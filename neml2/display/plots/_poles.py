"""Pole figures and inverse ones: as points in colours, or as a density."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._core import line_up, moved, wrong_types
from ...axes import AxisError
from ...types import Scalar, Value
from ._canvas import Canvas, HueSeries, styled, value_title
from ._charts import colour_scale
from ._choices import Subject
from ._sectors import Sector, equivalents

if TYPE_CHECKING:
    import xarray as xr

# Poles this close to the equator count as on it, even in single precision, and are drawn on both sides.
EQUATOR = 1e-6
_CELLS = 128  # across the equal-area disc, so that one is about 1.3° wide
_HALFWIDTHS = (3, 45)  # in degrees. A narrower bell would show the cells.


class PoleFigure:
    """Draws each entry of a value as poles in a sector. Axes other than `hue` and `col` are pooled."""

    def __init__(self, value: Value, sector: Sector, title: str, hue: str | None, col: str | None) -> None:
        self.subject = Subject(value, hue=hue, col=col)
        if not self.subject.components:
            raise AxisError("a pole figure needs whole rotations. Give hue= and col= batch or sub axes.")
        self.sector, self.title, self.hue, self.col = sector, f"{title}, {sector.projection}", hue, col
        self.value, self.array = value, self.subject.array()

    def draw(
        self, color: Any, density: bool, weights: Any, halfwidth: float, ax: Any, style: dict[str, Any]
    ) -> Any:
        if weights is not None and not density:
            raise ValueError("plot: weights= weighs the poles in a density. Give density=True too.")
        has_colours = isinstance(color, Value) or (density and color is not None)
        if (self.hue is not None) + has_colours + bool(density) > 1:
            raise ValueError("plot: hue=, color= and density=True each set the colours. Give one of them.")
        with Canvas(self.array, self.col, ax, style, panel_size=(3.0, 3.0)) as canvas:
            if density:
                self._density(canvas, Scalar(1) if weights is None else weights, halfwidth, style)
            elif isinstance(color, Value):
                self._points_in_colours(canvas, color, style)
            else:
                self._points(canvas, style if color is None else {"color": color, **style})
            for axes in canvas.axes:
                self.sector.draw_frame(axes)
            canvas.finish(self.title, "")
        return canvas.result

    def _points(self, canvas: Canvas, style: dict[str, Any]) -> None:
        series = HueSeries(self.array, [self.hue] if self.hue else [])
        has_key = not (self.hue or {"c", "color"} & set(style))
        for axes, panel in canvas.panels(self.array):
            handles = []
            parts = series.split(panel, str(panel.dims[-1]))
            for part, colour, name in zip(parts, series.colours, series.names, strict=True):
                rows = part.reshape(-1, part.shape[-1])
                own = self.sector.colours(rows) if has_key else None
                handles.append(self._scatter(axes, rows, own, styled(colour, name, style)))
        if own is not None:
            self.sector.draw_key(canvas)
        size = handles[0].get_sizes()[0]
        series.add_key(canvas, handles, outside=True, markerscale=1 if "s" in style else math.sqrt(30 / size))

    def _points_in_colours(self, canvas: Canvas, color: Value, style: dict[str, Any]) -> None:
        is_rgb = color.sizes.get("rgb") == 3
        parts = [color.isel(rgb=number) for number in range(3)] if is_rgb else [color]
        channels = [self._per_entry(part, "color") for part in parts]
        scale, extend = ({}, "") if is_rgb else colour_scale(channels[0], color._unit, style)
        for number, (axes, rows) in enumerate(self._rows(canvas)):
            colours = np.stack([canvas.panels(each)[number][1].values.ravel() for each in channels], -1)
            colours = colours if is_rgb else colours[:, 0]
            points = self._scatter(axes, rows, colours, {"plotnonfinite": not is_rgb, **scale, **style})
        if not is_rgb:
            canvas.colour_bar(points, value_title(color), extend)

    def _scatter(self, axes: Any, rows: NDArray[Any], colours: Any, style: dict[str, Any]) -> Any:
        """Draw the poles of some rows. `colours` may give a colour or a number for each row."""
        poles = self.sector.poles(rows)
        shown = poles[..., 2] > -EQUATOR
        panels = 1 if self.col is None else self.array.sizes[self.col]
        count = self.array.size / rows.shape[-1] / panels * max(1, poles.shape[1] / 2)
        look = {"s": np.clip(6000 / count, 1.5, 30), "linewidth": 0, "clip_on": False, "zorder": 3}
        if colours is None:
            look["alpha"] = 1 if count < 2000 else 0.5
        else:
            look["c"] = colours[shown.nonzero()[0]]
            if colours.ndim == 2 and count < 2000:  # or white points would not show
                look |= {"linewidth": 0.3, "edgecolor": "dimgray"}
        return axes.scatter(*self.sector.projected(poles[shown]), **styled(None, "", style, **look))

    def _density(self, canvas: Canvas, weights: Any, halfwidth: float, style: dict[str, Any]) -> None:
        least, most = _HALFWIDTHS
        if not least <= halfwidth <= most:
            raise ValueError(f"plot: halfwidth is in degrees, from {least} to {most}, not {halfwidth!r}.")
        grid, densities = self.sector.grid(min(halfwidth / 3, 2.5)), []
        panels = canvas.panels(self._per_entry(weights, "weights"))
        for (_, rows), (_, panel) in zip(self._rows(canvas), panels, strict=True):
            poles, shares = self.sector.poles(rows), panel.values.ravel()
            known = np.isfinite(poles).all((1, 2)) & ~np.isnan(shares)
            if (shares < 0).any() or not 0 < shares[known].sum() < math.inf:
                raise ValueError("plot: a density needs finite weights of 0 or more, and not all 0.")
            poles, shares = _pooled(poles[known].reshape(-1, 3), shares[known].repeat(poles.shape[1]))
            images = equivalents(poles, self.sector.laue)
            densities.append(_smoothed(grid, images, np.resize(shares, len(images)), halfwidth))
        if "norm" not in style:
            style.setdefault("vmin", 0)
        scale, extend = colour_scale(densities, None, style)
        for axes, density in zip(canvas.axes, densities, strict=True):
            options = {"shading": "gouraud", "rasterized": True, **scale, **style}
            mesh = axes.pcolormesh(*self.sector.projected(grid), density, **options)
        canvas.colour_bar(mesh, "multiples of random", extend)

    def _rows(self, canvas: Canvas) -> list[tuple[Any, NDArray[Any]]]:
        return [(axes, x.values.reshape(-1, x.shape[-1])) for axes, x in canvas.panels(self.array)]

    def _per_entry(self, scalar: Any, argument: str) -> xr.DataArray:
        """Broadcast a `Scalar` to the axes of the orientations."""
        if not isinstance(scalar, Scalar):
            raise wrong_types("a pole figure", [f"a Scalar as {argument}="], [scalar])
        value = self.value
        (_, numbers), layout, labels = line_up([value, scalar])
        shape = value.shape[:-1]
        if layout.lead != value._layout.lead or np.broadcast_shapes(numbers.shape, shape) != shape:
            raise AxisError(
                f"{argument}= is a {scalar._describe()}, with an axis that the orientations lack. "
                "Select or reduce along it, or rename it to the one that is meant."
            )
        return self.subject.array(moved(scalar, numbers.expand(shape), layout, labels))


def _pooled(poles: NDArray[Any], weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Merge the poles in each small cell of the disc into one, at their mean, and add up their weights."""
    poles = np.where(poles[:, 2:] < 0, -poles, poles)
    x, y = ((poles[:, :2] / np.sqrt(1 + poles[:, 2:]) + 1) * (_CELLS / 2)).astype(int).T
    cells = x * (_CELLS + 1) + y
    totals = np.bincount(cells, weights)
    centres = np.stack([np.bincount(cells, weights * component) for component in poles.T], -1)[totals > 0]
    return centres / np.linalg.norm(centres, axis=-1, keepdims=True), totals[totals > 0]


def _smoothed(at: NDArray[Any], poles: NDArray[Any], weights: NDArray[Any], halfwidth: float) -> NDArray[Any]:
    """The density on a grid. Each pole spreads as exp(κ |cos θ|), which falls to half at `halfwidth`."""
    kappa = math.log(2) / (1 - math.cos(math.radians(halfwidth)))
    shares = weights / weights.sum() * kappa / -math.expm1(-kappa)
    return np.stack([np.exp(kappa * (np.abs(row @ poles.T) - 1)) @ shares for row in at])
