"""What all plots share: panels, axis titles, ticks, and colours with their key.

matplotlib is imported inside functions, since the reprs must work without it.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..._core import is_scalar
from ..._engines import LATTICE
from ..._environment import import_extra
from ..._units import ONE, unit_attrs, unit_in
from ...axes import AxisError, base_axis
from ...types import Value
from ..reprs import short_labels
from ..scene import colour_numbers, label_colour, plain_limit

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

MOST_PANELS = 36
MOST_LEGEND_ENTRIES = 20
MOST_TICKS = 24
CLASSES = "<classes>"  # an attr that marks labels such as phases, where equal labels make one series
_FORMULA = re.compile(r"\$\S(?:[^$]*[^\s$])?\$(?!\d)")
_STRAY_DOLLARS = re.compile(r"\$[^$]*(\s\$|\$\d)|\$\s[^$]*\$")


class Canvas:
    """The axes to draw on in a `with` block: one, or one for each entry along `col`.

    It removes xarray's keywords for the figure and the axes, such as `figsize`, from `style`.
    """

    def __init__(
        self,
        array: xr.DataArray,
        col: str | None,
        ax: Any,
        style: dict[str, Any],
        panel_size: tuple[float, float] = (3.2, 2.6),
    ) -> None:
        self.col, self.is_ours = col, ax is None
        count = 1 if col is None else array.sizes[col]
        if count > MOST_PANELS:
            raise AxisError(
                f"axis {col!r} would make {count} panels. Select at most {MOST_PANELS} with sel or isel."
            )
        size, wrap = style.pop("figsize", None), style.pop("col_wrap", None)
        self.scales: dict[str, Any] = {key: style.pop(key) for key in ("xscale", "yscale") if key in style}
        self.limits = {key: style.pop(key, None) for key in ("xlim", "ylim")}
        if wrap is not None and not (isinstance(wrap, int | np.integer) and wrap > 0):
            raise ValueError(f"plot: col_wrap is the number of panels in a row, not {wrap!r}.")
        self.columns = min(count, wrap or (3 if count in (5, 6, 9) else 4))
        if ax is not None and (size is not None or wrap is not None):
            raise ValueError("plot: figsize and col_wrap apply to a new figure, so they cannot go with ax.")
        self.axes: list[Axes] = self._new_axes(count, size, panel_size) if ax is None else list(np.ravel(ax))
        if len(self.axes) != count or not all([isinstance(axes, _pyplot().Axes) for axes in self.axes]):
            raise ValueError(f"plot: ax must hold one matplotlib Axes for each panel, which makes {count}.")
        self.figure: Any = self.axes[0].figure
        if col is not None:
            for axes, text in zip(self.axes, tick_texts(array, col), strict=True):
                axes.set_title(text if base_axis(col) else _equation(array[col], text), size="medium")
        self._title_with_scalars(array)

    def _title_with_scalars(self, array: xr.DataArray) -> None:
        """Write a title such as "time = 4 s". Overlaid plots keep what they share. A user's title stays."""
        scalars = {str(name): x for name, x in array.coords.items() if not x.ndim and name != LATTICE}
        texts = [_equation(x, tick_texts(x.expand_dims(name), name)[0]) for name, x in scalars.items()]
        if self.col is not None:
            if self.is_ours and texts:
                self.figure.suptitle(", ".join(texts), size="medium")
            return
        axes = self.axes[0]
        earlier = _titles.get(axes, []) if axes.has_data() else texts
        if axes.get_title() == ", ".join(_titles.get(axes, [])) or not axes.get_title():
            _titles[axes] = [text for text in texts if text in earlier]
            axes.set_title(", ".join(_titles[axes]), size="medium")

    def _new_axes(self, count: int, size: Any, panel_size: tuple[float, float]) -> list[Axes]:
        rows = math.ceil(count / self.columns)
        if size is None and self.col is not None:
            size = (panel_size[0] * self.columns + 1, panel_size[1] * rows + 0.3)
        figure = _pyplot().figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(rows, self.columns, 1)]
        for number in range(1, count):
            axes.append(figure.add_subplot(rows, self.columns, number + 1, sharex=axes[0], sharey=axes[0]))
        return axes

    def __enter__(self) -> Canvas:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            _disable_accidental_tex(self.figure)
            return
        if self.is_ours:  # or a notebook would show it, half drawn
            _pyplot().close(self.figure)
        _, is_unknown, keyword = str(error).partition("got an unexpected keyword argument ")
        if is_unknown:
            raise TypeError(
                f"plot: this kind of plot has no keyword {keyword}. Set titles and the like on the Axes "
                "that it returns, or use .to_xarray().plot for all of xarray's keywords."
            ) from None

    def panels(self, array: xr.DataArray) -> list[tuple[Axes, xr.DataArray]]:
        if self.col is None:
            return [(self.axes[0], array)]
        return [(axes, array.isel({self.col: number})) for number, axes in enumerate(self.axes)]

    def finish(self, x_title: str, y_title: str) -> None:
        """Set the axes' scales, limits and titles. In our own grid, only the outer panels get titles."""
        for number, axes in enumerate(self.axes):
            at_left = not self.is_ours or number % self.columns == 0
            at_bottom = not self.is_ours or number + self.columns >= len(self.axes)
            settings = dict(self.scales)
            for x, axis, title, shown in (
                ("x", axes.xaxis, x_title, at_bottom),
                ("y", axes.yaxis, y_title, at_left),
            ):
                earlier, unit = axis.get_label_text(), getattr(title, "unit", None)
                _units[axis] = unit or (_units.get(axis) if earlier else None)
                # A curve without a name keeps the title of the curves that it is drawn over.
                if not earlier or title != quantity_title(unit_attrs(unit), ""):
                    settings[f"{x}label"] = title if shown else ""
                if (limits := self.limits[f"{x}lim"]) is not None:
                    settings[f"{x}lim"] = plain_limit(limits, _units[axis])
            axes.set(**settings)
            if self.is_ours:
                axes.tick_params(labelleft=at_left, labelbottom=at_bottom)

    def colour_bar(self, mappable: Any, title: str, extend: str | None = None) -> Any:
        return self.figure.colorbar(mappable, ax=self.axes, label=title, aspect=30, extend=extend)

    @property
    def result(self) -> Any:
        return self.axes[0] if self.col is None else np.array(self.axes, dtype=object)


class HueSeries:
    """The entries along the `hue` axes, each with a colour. A few get a legend, and many a colour bar."""

    def __init__(self, array: xr.DataArray, hue: Sequence[str]) -> None:
        self.members: list[Any] = [[row] for row in range(math.prod([array.sizes[dim] for dim in hue]))]
        if len(hue) == 1 and CLASSES in array[hue[0]].attrs:
            codes, _ = array.indexes[hue[0]].factorize(use_na_sentinel=False)
            self.members = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
            array = array.isel({hue[0]: [rows[0] for rows in self.members]})
        self.array, self.hue = array, hue
        texts = itertools.product(*[tick_texts(array, dim) for dim in hue])
        self.names = [("" if all(map(base_axis, hue)) else ", ").join(parts) for parts in texts]
        self.scale: Any = None
        plt = _pyplot()
        count = len(self.names)
        if not hue:
            self.colours: list[Any] = [None]  # the next of the axes' cycle
        elif count <= 10 or (count <= MOST_LEGEND_ENTRIES and array[hue[0]].dtype.kind != "f"):
            is_labelled = all([dim in array.coords and not base_axis(dim) for dim in hue])
            numbers = colour_numbers(", ".join(hue), self.names) if is_labelled else range(count)
            self.colours = [_cycle_colour(number) for number in numbers]
        else:
            labels = array[hue[0]].values
            self.is_numeric = len(hue) == 1 and labels.dtype.kind in "iuf"
            levels = labels if self.is_numeric else np.arange(count)
            self.scale = plt.cm.ScalarMappable(plt.Normalize(np.nanmin(levels), np.nanmax(levels)), "viridis")
            self.colours = list(self.scale.to_rgba(levels))

    def split(self, panel: xr.DataArray, *last: str) -> list[NDArray[Any]]:
        """A panel's numbers for each series, with a row for each member and the axes `last` at the end."""
        ordered = panel.transpose(*self.hue, ..., *last).values
        rows = ordered.reshape(-1, *ordered.shape[len(self.hue) :])
        return [rows[members] for members in self.members]

    def add_key(self, canvas: Canvas, handles: Sequence[Artist], outside: bool = False, **look: Any) -> None:
        if not self.hue:
            return
        title = ", ".join([axis_title(self.array, dim) for dim in self.hue if not base_axis(dim)])
        if self.scale is not None:
            bar = canvas.colour_bar(self.scale, title)
            if not self.is_numeric:
                name_ticks(bar.ax.yaxis, self.names, most=10)
            elif self.array[self.hue[0]].dtype.kind != "f":
                bar.locator = _pyplot().MaxNLocator(integer=True)
        elif canvas.is_ours and canvas.col is not None:
            look["loc"] = "outside right upper"
            canvas.figure.legend(handles, self.names, title=title, frameon=False, **look)
        elif canvas.is_ours or outside:
            look |= {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
            canvas.axes[-1].legend(handles, self.names, title=title, frameon=False, **look)
        else:
            canvas.axes[-1].legend(handles, self.names, title=title, ncols=math.ceil(len(handles) / 4))


def _cycle_colour(number: int) -> str:
    """The colour that a mesh plot gives the same label, unless the user has set their own colour cycle."""
    plt = _pyplot()
    is_default = plt.rcParams["axes.prop_cycle"] == plt.rcParamsDefault["axes.prop_cycle"]
    return label_colour(number) if is_default or number >= 10 else f"C{number}"


def _disable_accidental_tex(figure: Any) -> None:
    """Turn off TeX for text whose dollar signs are not a formula, such as "cost $5 to $6"."""
    from matplotlib.mathtext import MathTextParser

    for text in figure.findobj(_pyplot().Text):
        try:
            for line in filter(lambda line: "$" in line, text.get_text().splitlines()):
                MathTextParser("path").parse(line)
                if _STRAY_DOLLARS.search(_FORMULA.sub("", line)):
                    text.set_parse_math(False)
        except ValueError:
            text.set_parse_math(False)


class Title(str):
    """The title of an axis or a colour bar. It records the unit, even if the text omits it."""

    unit: str | None = None


_titles: WeakKeyDictionary[Axes, list[str]] = WeakKeyDictionary()  # the scalar coordinates in each title
_units: WeakKeyDictionary[Axis, str | None] = WeakKeyDictionary()  # the unit of each axis that we titled


def quantity_title(attrs: Any, fallback: str) -> str:
    """`long_name [units]`, leaving out whatever the attrs lack."""
    name, unit = attrs.get("long_name") or attrs.get("standard_name") or fallback, unit_in(attrs)
    if unit is not None and not (unit == ONE and name):
        name = f"{name} [{'–' if unit == ONE else unit_attrs(unit)['units']}]".lstrip()
    title = Title(name)
    title.unit = unit
    return title


def value_title(value: Value) -> str:
    """The title for a value's numbers. If the value has no name, it is just the unit."""
    kind = "" if is_scalar(value) else f"{type(value).__name__} component"
    return quantity_title(value._attrs, value.name or kind)


def in_unit_of_scale(ax: Any, scale: str, value: Value, coordinate: str | None = None) -> Value:
    """Convert the value, or its labels, to the unit already shown on the "xaxis" or "yaxis" of `ax`."""
    given = [axes for axes in np.ravel(ax) if hasattr(axes, scale)]
    shared = [x for axes in given for x in getattr(axes, f"get_shared_{scale[0]}_axes")().get_siblings(axes)]
    units = [_units.get(getattr(axes, scale)) for axes in shared if getattr(axes, scale).get_label_text()]
    unit = next(filter(None, units), None)
    if coordinate is None:
        return value.to_units(unit) if unit and value._unit else value
    has_unit = coordinate in value._labels and unit_in(value._labels[coordinate].attrs)
    return value.to_units({coordinate: unit}) if unit and has_unit else value


def axis_title(array: xr.DataArray, dim: str) -> str:
    if base_axis(dim):
        return "component" if array.ndim == 1 else dim
    return f"{dim} [s]" if array[dim].dtype.kind == "m" else quantity_title(array[dim].attrs, dim)


def _equation(labels: xr.DataArray, text: str) -> str:
    """Format one label with its name and unit, as in "time = 4 s"."""
    unit = "s" if labels.dtype.kind == "m" else labels.attrs.get("units", "")
    return f"{labels.name} = {text} {unit}".strip()


def tick_texts(array: xr.DataArray, dim: str) -> list[str]:
    return short_labels(_labels(array, dim))


def abscissa(array: xr.DataArray, dim: str, axis: Axis, *, as_cells: bool = False) -> NDArray[Any]:
    """The positions of an axis's entries: their labels if those are numbers or dates, else 0, 1, 2...

    The cells of a heat map also go at 0, 1, 2... if labels repeat or are not finite, which would hide some.
    """
    labels = _labels(array, dim)
    if labels.dtype.kind not in "iufM" or (as_cells and len(set(labels[np.isfinite(labels)])) < len(labels)):
        name_ticks(axis, tick_texts(array, dim))
        return np.arange(len(labels))
    if labels.dtype.kind in "iu" and axis.get_scale() == "linear":
        locator = _pyplot().MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        axis.set_major_locator(locator)
    return labels


def _labels(array: xr.DataArray, dim: str) -> NDArray[Any]:
    labels: NDArray[Any] = array[dim].values
    return labels / np.timedelta64(1, "s") if labels.dtype.kind == "m" else labels


def name_ticks(axis: Axis, names: Sequence[str], most: int = MOST_TICKS) -> None:
    """Write names at the positions 0, 1, 2..., or at some of them."""
    shown = range(0, len(names), math.ceil(len(names) / most))
    axis.set_ticks(shown, [names[position] for position in shown])
    if axis is axis.axes.xaxis and sum([len(names[position]) + 1 for position in shown]) > 48:
        axis.set_tick_params(labelrotation=90)


def styled(colour: Any, name: str, style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """The keywords for drawing one series. The caller's override ours, even if given under an alias."""
    ours = {**defaults, "color": colour, "label": name} if name else defaults
    aliases = {"c": "color", "lw": "linewidth", "linewidths": "linewidth", "ec": "edgecolor"}
    chosen = [aliases.get(keyword) for keyword in style]
    return {**{keyword: value for keyword, value in ours.items() if keyword not in chosen}, **style}


def _pyplot() -> Any:
    return import_extra("matplotlib.pyplot", "a plot", "plot")
