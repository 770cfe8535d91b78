"""Draws lines, bars, histograms, heat maps and matrices, once each axis has been assigned its place.

xarray draws the heat maps. Its lines and histograms cannot pair two arrays by component, key hundreds of
curves with a colour bar, keep components apart or use given axes, so those use matplotlib directly.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._units import unit_in
from ..scene import centred_limit, plain_limit
from ._canvas import Canvas, HueSeries, abscissa, axis_title, name_ticks, styled, tick_texts

if TYPE_CHECKING:
    import xarray as xr


def lines(
    canvas: Canvas,
    array: xr.DataArray,
    along: str,
    hue: Sequence[str],
    against: xr.DataArray | None,
    style: dict[str, Any],
) -> None:
    """Curves that run along an axis, against its labels or against another array of the same shape."""
    series, skipna = HueSeries(array, hue), style.pop("skipna")
    for number, (axes, panel) in enumerate(canvas.panels(array)):
        ys = series.split(panel, along)
        if against is None:
            places = abscissa(array, along, axes.xaxis)
            xs = [np.broadcast_to(places, y.shape) for y in ys]
        else:
            xs = series.split(canvas.panels(against)[number][1], along)
            if axes.get_xscale() == "linear":
                axes.locator_params(axis="x", nbins=6)  # the ticks of small strains are long
        marker = {"marker": "o"} if array.sizes[along] == 1 else {}
        handles = []
        for x_rows, y_rows, colour, name in zip(xs, ys, series.colours, series.names, strict=True):
            for x, y in zip(x_rows, y_rows, strict=True):
                shown = ~np.isnan(y) if skipna else slice(None)
                (line,) = axes.plot(x[shown], y[shown], **styled(colour, name, style, **marker))
            handles.append(line)
    series.add_key(canvas, handles)


def bars(canvas: Canvas, array: xr.DataArray, along: str, style: dict[str, Any]) -> None:
    for axes, panel in canvas.panels(array):
        axes.bar(np.arange(panel.size), panel.values.ravel(), **style)
        axes.axhline(0, color="gray", linewidth=0.8)
        name_ticks(axes.xaxis, tick_texts(array, along))


def histogram(
    canvas: Canvas, array: xr.DataArray, hue: Sequence[str], bins: Any, style: dict[str, Any]
) -> None:
    series = HueSeries(array, hue)
    finite = _finite(array)
    if bins is None:
        bins = int(np.clip(np.sqrt(finite.size / len(series.names) / len(canvas.axes)), 5, 60))
    limits = style.pop("range", None)
    if canvas.scales.get("xscale") == "log" and np.ndim(bins) == 0:  # bins that look equally wide
        logs = np.log10(finite[finite > 0])
        edges = 10 ** np.histogram_bin_edges(logs, bins, None if limits is None else tuple(np.log10(limits)))
        edges[[0, -1]] *= [1 - 1e-12, 1 + 1e-12]  # so that round-off loses neither extreme
    else:
        edges = np.histogram_bin_edges(finite, bins, limits)
    look = {"histtype": "step", "linewidth": 1.5} if hue else {"edgecolor": "white", "linewidth": 0.5}
    for axes, panel in canvas.panels(array):
        handles = []
        for row, colour, name in zip(series.split(panel), series.colours, series.names, strict=True):
            patches: Any = axes.hist(_finite(row), edges.tolist(), **styled(colour, name, style, **look))[2]
            handles.append(patches[0])
    series.add_key(canvas, handles)


def heat_map(canvas: Canvas, array: xr.DataArray, x: str, y: str, title: str, style: dict[str, Any]) -> None:
    for dim in (x, y):
        if dim in array.coords and array[dim].dtype.kind in "iufMm":
            array = array.sortby(dim)
    colours, extend = colour_scale(array, unit_in(array.attrs), style)
    options = {"rasterized": True, "add_colorbar": False, "add_labels": False, **colours, **canvas.scales}
    for axes, panel in canvas.panels(array):
        xs, ys = abscissa(array, x, axes.xaxis, as_cells=True), abscissa(array, y, axes.yaxis, as_cells=True)
        # xarray finds the edges of the cells, on logarithmic and date axes too.
        mesh = panel.assign_coords({x: xs, y: ys}).plot.pcolormesh(x=x, y=y, ax=axes, **options)
        mesh.set(**style)  # xarray would accept keywords that the shared scale then overrules
    canvas.colour_bar(mesh, title, extend)
    canvas.finish(axis_title(array, x), axis_title(array, y))


def matrix(
    canvas: Canvas, array: xr.DataArray, rows: str, columns: str, title: str, style: dict[str, Any]
) -> None:
    """A matrix as it is written, with the first row on top, and with its numbers if they fit."""
    colours, extend = colour_scale(array, unit_in(array.attrs), style, diverging=True)
    options = {**colours, **style}
    for axes, panel in canvas.panels(array):
        entries = panel.transpose(rows, columns).values
        height, width = entries.shape
        image = axes.imshow(entries, **{"aspect": "equal" if height == width else "auto", **options})
        name_ticks(axes.xaxis, tick_texts(array, columns))
        name_ticks(axes.yaxis, tick_texts(array, rows))
        axes.tick_params(length=0)
        if width <= 6 and height <= 12:
            _write_entries(axes, image, entries, "small" if canvas.col is None else "xx-small")
    canvas.colour_bar(image, title, extend)
    canvas.finish(axis_title(array, columns), axis_title(array, rows))


def _write_entries(axes: Any, image: Any, entries: NDArray[Any], size: str) -> None:
    noise = 1e-12 * np.abs(_finite(entries)).max(initial=0)
    brightness = image.to_rgba(entries)[..., :3] @ [0.3, 0.59, 0.11]
    for (row, column), entry in np.ndenumerate(entries):
        # Round-off is marked as such, since its digits would crowd out those that matter.
        text = "0" if entry == 0 else "≈0" if abs(entry) < noise else _three_digits(entry)
        colour = "white" if np.isfinite(entry) and brightness[row, column] < 0.5 else "black"
        axes.text(column, row, text, ha="center", va="center", size=size, color=colour)


def _three_digits(number: float) -> str:
    text = format(number, ".0f" if 100 <= abs(number) < 1e4 else ".3g")
    return text.replace("e+0", "e").replace("e-0", "e-")


def colour_scale(
    numbers: Any, unit: str | None, style: dict[str, Any], diverging: bool = False
) -> tuple[dict[str, Any], str]:
    """One colour scale for all panels. Returns matplotlib's `norm` and `cmap`, and the bar's `extend`.

    It removes the colour keywords from `style`. Without limits, it is centred on zero if both signs occur.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm, LogNorm

    finite = _finite(numbers)
    finite = finite if finite.size else np.zeros(1)
    usual = np.percentile(finite, [2, 98]) if style.pop("robust", False) else finite
    norm = style.pop("norm", None)
    vmin, vmax = [plain_limit(style.pop(end, None), unit) for end in ("vmin", "vmax")]
    both_signs = centred_limit(usual.min(), usual.max()) is not None
    diverging = (diverging or both_signs) and norm is None and vmin is None and vmax is None
    if diverging:
        vmax = np.abs(usual).max() or 1.0
        vmin = -vmax
    is_centred = vmin is not None and vmax is not None and vmin == -vmax
    scale = ScalarMappable(norm, style.pop("cmap", "RdBu_r" if is_centred else None))
    scale.set_clim(vmin, vmax)
    scale.norm.autoscale_None(usual)
    low, high = scale.get_clim()
    if low > high or (isinstance(scale.norm, LogNorm) and low <= 0):
        raise ValueError(
            f"plot: the colour scale cannot run from {low:g} to {high:g}. The numbers lie between "
            f"{finite.min():g} and {finite.max():g}: change norm, vmin or vmax."
        )
    if (levels := style.pop("levels", None)) is not None:
        low, *_, high = levels = _levels(plain_limit(levels, unit), scale, is_centred)
    below, above = finite.min() < low, finite.max() > high
    extend: Any = "both" if below and above else "min" if below else "max" if above else "neither"
    if levels is not None:
        scale.norm = BoundaryNorm(levels, scale.cmap.N, extend=extend)
    # Left blank, a NaN would look like the white of zero.
    cmap = scale.cmap if scale.cmap.get_bad()[3] else scale.cmap.with_extremes(bad="darkgray")
    return {"norm": scale.norm, "cmap": cmap}, extend


def _levels(levels: Any, scale: Any, is_centred: bool) -> Any:
    """The boundaries of the colour bands. An integer gives about that many round numbers."""
    from matplotlib.colors import LogNorm
    from matplotlib.ticker import MaxNLocator

    low, high = scale.get_clim()
    if isinstance(levels, int | np.integer) and levels > 1:
        rounded = MaxNLocator(levels - 1, symmetric=is_centred).tick_values(low, high)
        levels = np.geomspace(low, high, levels) if isinstance(scale.norm, LogNorm) else rounded
    if np.ndim(levels) != 1 or not 1 < len(levels) < scale.cmap.N or not (np.diff(levels) > 0).all():
        raise ValueError(f"plot: levels is a number of levels, or two or more that rise, not {levels!r}.")
    return levels


def _finite(numbers: Any) -> NDArray[np.float64]:
    flat = np.asarray(numbers, dtype=np.float64).ravel()
    return flat[np.isfinite(flat)]
