"""`x.plot` and `Fields.plot`."""

from typing import Any

from ..._core import RegionOf, entry_point, wrong_types
from ..._engines import require_symmetry
from ..._fields import Fields, components
from ..._kernels.symmetry import Symmetry, laue_class
from ...axes import INPUT_SUFFIX, IS_UNION
from ...crystal import Direction, as_vector
from ...types import Scalar, Value
from . import _charts, _choices
from ._canvas import Canvas, axis_title, in_unit_of_scale, value_title
from ._choices import Subject
from ._poles import PoleFigure
from ._sectors import (
    Hemisphere,
    Pole,
    Projection,
    Sector,
    direction_title,
    in_crystals,
    plane_normals,
    plane_title,
)


class Plot(RegionOf):
    """Plots of a value's physical components, reached as `x.plot`. They need the extra `plot`.

    `x.plot()` picks a kind of plot from the value's type and axes, and each method draws one kind. All take
    `col=`, an axis whose entries each get a panel, and `ax=`, the matplotlib `Axes` to draw on (one per
    panel). `figsize`, `col_wrap`, `xscale`, `yscale`, `xlim` and `ylim` are as in xarray, and other keywords
    go to matplotlib. They return the `Axes`, or with `col=` a flat array of them.

    Examples:
        >>> from neml2.types import SR2, Scalar
        >>> load = Scalar([0, 80, 100], dims="time", coords={"time": ([0, 1, 2], {"units": "s"})})
        >>> (load * SR2.fill(1, 0, 0, 0, 0, 0.5)).plot().get_xlabel()
        'time [s]'
    """

    __slots__ = ()
    _value: Value

    def __init__(self, value: Value) -> None:
        self._value = value

    def __repr__(self) -> str:
        return f"{self._value._describe()}.plot"

    @entry_point("plot")
    def __call__(
        self,
        *,
        x: str | Value | None = None,
        y: str | None = None,
        hue: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """Draw the plot that suits the value: a `heatmap` if `y` is given, `line` if `x` is, or else:

        - Rotations give a `pole_figure`.
        - Two base axes, or the input and output axes of a Jacobian block, give a `matrix`.
        - A `Scalar` with two axes gives a `heatmap`, or curves if the second is `hue` or a short list.
        - A single base axis, sub axis or axis with text labels gives `bar`, and anything else gives `line`.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> stress = Scalar([0, 80, 100], dims="time") * SR2.fill(1, 0, 0)
            >>> [line.get_label() for line in stress.plot().lines]
            ['xx', 'yy', 'zz', 'yz', 'xz', 'xy']
        """
        if y is not None:
            if hue is not None or isinstance(x, Value):
                raise ValueError("plot: y= makes a heat map, which takes no hue= and only a name as x=.")
            return self.heatmap(x=x, y=y, col=col, ax=ax, **style)
        if self._value._ROTATION and x is None:
            return self.pole_figure(hue=hue, col=col, ax=ax, **style)
        if x is not None or hue is not None:
            return self.line(x=x, hue=hue, col=col, ax=ax, **style)
        subject = Subject(self._value, col=col)
        if subject.is_matrix():
            return self.matrix(col=col, ax=ax, **style)
        if _choices.has_few_series(subject):
            return self.line(hue=subject.free[1], col=col, ax=ax, **style)
        if len(subject.free) > 1 and not subject.components:
            return self.heatmap(col=col, ax=ax, **style)
        if len(subject.free) == 1 and _choices.is_discrete(subject, subject.free[0]):
            return self.bar(col=col, ax=ax, **style)
        return self.line(col=col, ax=ax, **style)

    @entry_point("plot")
    def line(
        self,
        *,
        x: str | Value | None = None,
        hue: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """Curves along one axis, in a colour for each component or for each entry along `hue`.

        If the value has components and `hue` is given too, each component gets a panel.

        Args:
            x: the axis to run along, or another value to plot against: a `Scalar`, or one of the same
                type, whose components are paired with these.
            hue: an axis or an auxiliary coordinate, each of whose entries gets a colour.
            col: an axis, each of whose entries gets a panel.
            ax: the `Axes` to draw on.
            style: keywords of matplotlib's `plot`, and `skipna=True` to join curves across NaN. That is
                the default along an axis that `concat` or `read` has just padded with NaN.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> strain = Scalar([0, 0.01, 0.02], dims="time") * SR2.fill(1, -0.5, -0.5)
            >>> stress = SR2(1000 * strain, attrs={"long_name": "stress", "units": "MPa"})
            >>> stress.plot.line(x=strain).get_ylabel()
            'stress [MPa]'
        """
        y = in_unit_of_scale(ax, "yaxis", self._value)
        against = in_unit_of_scale(ax, "xaxis", x) if isinstance(x, Value) else None
        value, abscissa = (y, None) if against is None else _choices.paired(y, against)
        along = _choices.only_axis(x, (hue, col)) if isinstance(x, Value) else x
        subject = Subject(value, x=along, hue=hue, col=col)
        along, hues, col = _choices.place_lines(subject, along, hue, col)
        if against is None:
            subject.value = in_unit_of_scale(ax, "xaxis", subject.value, along)
        array, labels = subject.array(), subject.value._labels.get(along)
        style.setdefault("skipna", labels is not None and IS_UNION in labels.origin)
        x_title = axis_title(array, along) if against is None else value_title(against)
        with Canvas(array, col, ax, style) as canvas:
            other = None if abscissa is None else subject.array(abscissa)
            _charts.lines(canvas, array, along, hues, other, style)
            canvas.finish(x_title, value_title(y))
        return canvas.result

    @entry_point("plot")
    def bar(self, *, col: str | None = None, ax: Any = None, **style: Any) -> Any:
        """A bar for each entry of the value's only axis, such as each component.

        Examples:
            >>> from neml2.types import SR2
            >>> float(SR2.fill(1, 2, 3, 0, 0, 6).plot.bar().patches[5].get_height())
            6.0
        """
        y = in_unit_of_scale(ax, "yaxis", self._value)
        subject = Subject(y, col=col)
        subject.check_free(1, "bars")
        array = subject.array()
        with Canvas(array, col, ax, style) as canvas:
            _charts.bars(canvas, array, subject.free[0], style)
            canvas.finish(axis_title(array, subject.free[0]), value_title(y))
        return canvas.result

    @entry_point("plot")
    def heatmap(
        self,
        *,
        x: str | None = None,
        y: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """A heat map over two axes. The first is horizontal, unless `x` or `y` names another.

        All panels share one colour scale, set by `cmap`, `norm`, `vmin`, `vmax` and `robust`. NaNs are grey.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([[1, 2, 3], [4, 5, 6]], dims=("time", "grain")).plot.heatmap().get_ylabel()
            'grain'
        """
        subject = Subject(self._value, x=x, y=y, col=col)
        x, y = _choices.place_cells(subject, x, y)
        array = subject.array()
        with Canvas(array, col, ax, style) as canvas:
            _charts.heat_map(canvas, array, x, y, value_title(self._value), style)
        return canvas.result

    @entry_point("plot")
    def matrix(self, *, col: str | None = None, ax: Any = None, **style: Any) -> Any:
        """Show two axes as a matrix. A Jacobian block's inputs are the columns. An `SSR4` shows C_ijkl.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_sym().plot.matrix().texts[-1].get_text()
            '0.5'
        """
        subject = Subject(self._value, col=col)
        subject.check_free(2, "a matrix")
        rows, columns = sorted(subject.free, key=lambda dim: dim.endswith(INPUT_SUFFIX))
        array = subject.array()
        with Canvas(array, col, ax, style, panel_size=(3.0, 3.0)) as canvas:
            _charts.matrix(canvas, array, rows, columns, value_title(self._value), style)
        return canvas.result

    @entry_point("plot")
    def hist(
        self,
        bins: Any = None,
        *,
        hue: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """A histogram of the finite entries along all other axes. Components are never pooled.

        `bins` is a count, or the edges of the bins. Each entry along the axis `hue` gets its own histogram.

        Examples:
            >>> from neml2.types import Scalar
            >>> [float(bar.get_height()) for bar in Scalar([[1, 1], [1, 2]]).plot.hist(bins=2).patches]
            [3.0, 1.0]
        """
        x = in_unit_of_scale(ax, "xaxis", self._value)
        subject = Subject(x, hue=hue, col=col)
        hues, col = _choices.place_components(subject, hue, col, "a histogram")
        array = subject.array()
        with Canvas(array, col, ax, style) as canvas:
            _charts.histogram(canvas, array, hues, bins, style)
            canvas.finish(value_title(x), "density" if style.get("density") else "count")
        return canvas.result

    @entry_point("plot")
    def pole_figure(
        self,
        pole: Pole = (0, 0, 1),
        symmetry: Symmetry | None = None,
        *,
        projection: Projection = "stereographic",
        c_over_a: float | None = None,
        color: Any = None,
        density: bool = False,
        weights: Scalar | None = None,
        halfwidth: float = 7.5,
        hue: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """A pole figure: the normals of a lattice plane, for rotations from crystal to sample axes.

        The upper hemisphere is seen from +z, with x to the right and y up. All other axes are pooled.

        Args:
            pole: the plane's Miller indices; for a hexagonal lattice (h, k, l) or (h, k, i, l), with a1
                along the crystal's x axis and c along z. Or its normal in the crystal's frame, as a `Vec`.
            symmetry: "cubic", "hexagonal" or a Laue class, whose equivalent planes are drawn too. It is
                required for orientations that have a lattice, such as DAMASK's.
            projection: "stereographic" or "equal-area".
            c_over_a: the axial ratio c/a. Pyramidal planes of hexagonal and tetragonal lattices need it.
            color: a `Scalar` with a number for each orientation, the result of `ipf_color`, or one colour.
            density: whether to draw the density of the poles, in multiples of random, in place of points.
            weights: a `Scalar` that weighs the orientations in a density, such as the grains' volumes.
            halfwidth: the smoothing of a density: the angle in degrees at which a pole's weight halves.
            hue: an axis, each of whose entries gets a colour.
            col: an axis, each of whose entries gets a panel.
            ax: the `Axes` to draw on.
            style: keywords of matplotlib's `scatter`, or for a density of `pcolormesh`.

        Examples:
            >>> from neml2.types import MRP
            >>> ax = MRP.identity().plot.pole_figure((1, 1, 1), symmetry="cubic")
            >>> sorted(ax.collections[0].get_offsets().round(3).tolist())
            [[-0.366, -0.366], [-0.366, 0.366], [0.366, -0.366], [0.366, 0.366]]
        """
        orientations = _rotations("pole_figure", self._value)
        require_symmetry("pole_figure", [orientations], symmetry)
        sector = Hemisphere(projection, plane_normals(pole, symmetry, c_over_a))
        figure = PoleFigure(orientations, sector, f"{plane_title(pole, symmetry)} poles", hue, col)
        return figure.draw(color, density, weights, halfwidth, ax, style)

    @entry_point("plot")
    def inverse_pole_figure(
        self,
        direction: Direction,
        symmetry: Symmetry,
        *,
        projection: Projection = "stereographic",
        color: Any = None,
        density: bool = False,
        weights: Scalar | None = None,
        halfwidth: float = 7.5,
        hue: str | None = None,
        col: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Any:
        """An inverse pole figure: a sample direction in each crystal's frame, in the standard sector.

        By default the points have the colours of `ipf_color`, with a key beside them. `direction` is the
        sample direction, as a `Vec` or three numbers. The other arguments are those of `pole_figure`.

        Examples:
            >>> from neml2.types import MRP
            >>> ax = MRP.identity().plot.inverse_pole_figure((1, 1, 1), "cubic")
            >>> ax.collections[0].get_offsets().round(3).tolist()
            [[0.366, 0.366]]
        """
        orientations = _rotations("inverse_pole_figure", self._value)
        sector = Sector(projection, laue_class("inverse_pole_figure", symmetry))
        along = as_vector("inverse_pole_figure", direction)
        figure = PoleFigure(in_crystals(along, orientations), sector, direction_title(along), hue, col)
        return figure.draw(color, density, weights, halfwidth, ax, style)


def _rotations(plot: str, value: Value) -> Value:
    if not value._ROTATION:
        raise wrong_types(plot, ["an MRP", "a Quaternion"], [value])
    return value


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
    """The axis to use as `hue`, if exactly one remains beside the axis that the curves run along."""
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
