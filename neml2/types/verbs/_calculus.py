"""Running sums, differences, derivatives and integrals along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import torch

from ..._core import Core, CoreT, entry_point, line_up, wrap
from ..._engines import along, refuse_rotations, with_unit_base
from ...axes import AxisError
from ._abscissa import with_abscissa
from ._arguments import Dim, as_tuple, axis_position, axis_positions, one_of
from ._indexing import pick

if TYPE_CHECKING:
    from .._scalar import Scalar


class Calculus(Core):
    __slots__ = ()

    @entry_point()
    def cumsum(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The running sum along an axis, or along several in turn. With `skipna`, NaN counts as 0.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 3], dims="time").cumsum("time").data.tolist()
            [1.0, 3.0, 6.0]
        """
        refuse_rotations(self, "cumsum")
        data = self._data.masked_fill(self._data.isnan(), 0) if skipna else self._data
        for axis in axis_positions(self._layout, dim):
            data = data.cumsum(axis)
        return wrap(type(self), data, self._layout, self._labels, self._units)

    @entry_point()
    def diff(self, dim: str, n: int = 1, *, label: Literal["upper", "lower"] = "upper") -> Self:
        """The `n`-th difference of neighbours. Each takes the label of the later one, or the earlier.

        Examples:
            >>> from neml2.types import Scalar
            >>> step = Scalar([1, 2, 4], dims="time", coords={"time": [0, 10, 20]}).diff("time")
            >>> step.data.tolist(), step.coords["time"].tolist()
            ([1.0, 2.0], [10, 20])
        """
        refuse_rotations(self, "diff")
        one_of(label, "label", ("upper", "lower"))
        axis = axis_position(self._layout, dim)
        if not isinstance(n, int | np.integer) or n < 0:
            raise ValueError(f"n counts differences, so give an integer from 0 up, not {n!r}.")
        kept = pick(self, {dim: slice(n, None) if label == "upper" else slice(None, -n or None)})
        data = self._data.diff(n, axis) if self.shape[axis] > n else kept._data
        return wrap(type(self), data, self._layout, kept._labels, self._units)

    @entry_point()
    def differentiate(
        self,
        coord: str,
        edge_order: Literal[1, 2] = 1,
        datetime_unit: str | None = None,
        *,
        over: Scalar | None = None,
    ) -> Self:
        """The derivative along an axis, by second-order central differences on even or uneven steps.

        Args:
            coord: the axis, whose labels are the abscissa.
            edge_order: the order of the one-sided differences at the ends.
            datetime_unit: the unit of time, such as "h", where the labels are dates or durations. By
                default their own resolution, but no coarser than seconds.
            over: an abscissa to use in place of the labels. It may differ from point to point.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, 1, 9], dims="time", coords={"time": [0, 1, 3]})
            >>> x.differentiate("time", edge_order=2).data.tolist()
            [0.0, 2.0, 6.0]
        """
        if not isinstance(edge_order, int | np.integer) or edge_order not in (1, 2):
            raise ValueError(f"edge_order must be 1 or 2, not {edge_order!r}. An abscissa goes in over=.")
        value, axis, f, h = _with_steps(self, "differentiate", coord, over, datetime_unit)
        if f.shape[0] <= edge_order:
            raise AxisError(
                f"axis {coord!r} has size {f.shape[0]}, and differences of order {edge_order} need "
                f"{edge_order + 1} entries. Select more of them."
            )
        return value._with_data(_derivative(f, h, edge_order).movedim(0, axis))

    @entry_point()
    def integrate(
        self, coord: str | Sequence[str], datetime_unit: str | None = None, *, over: Scalar | None = None
    ) -> Self:
        """The integral along an axis, or several, by the trapezoidal rule. See `differentiate`.

        Examples:
            >>> from neml2.types import Scalar
            >>> power = Scalar([2, 2, 2], dims="step")
            >>> time = Scalar([[0, 0], [1, 10], [3, 30]], dims=("step", "point"))
            >>> power.integrate("step", over=time).data.tolist()
            [6.0, 60.0]
        """
        names = as_tuple(coord)
        if over is not None and len(names) != 1:
            raise AxisError("over= is the abscissa of one axis. Integrate along one axis at a time.")
        result = self
        for name in names:
            value, axis, f, h = _with_steps(result, "integrate", name, over, datetime_unit)
            result = value._with_axes(_trapezoids(f, h).sum(0), value._layout.without((axis,)))
        return result

    @entry_point()
    def cumulative_integrate(
        self, coord: str, datetime_unit: str | None = None, *, over: Scalar | None = None
    ) -> Self:
        """The integral from the first entry, where it is 0, up to each entry. See `integrate`.

        Examples:
            >>> from neml2.types import Scalar
            >>> rate = Scalar([2, 2, 4], dims="time", coords={"time": [0, 1, 3]})
            >>> rate.cumulative_integrate("time").data.tolist()
            [0.0, 2.0, 8.0]
        """
        value, axis, f, h = _with_steps(self, "cumulative_integrate", coord, over, datetime_unit)
        running = _trapezoids(f, h).cumsum(0)
        start = running.new_zeros((min(f.shape[0], 1), *running.shape[1:]))
        return value._with_data(torch.cat([start, running]).movedim(0, axis))


def _with_steps(
    value: CoreT, verb: str, name: str, over: object, datetime_unit: str | None
) -> tuple[CoreT, int, torch.Tensor, torch.Tensor]:
    """The result's axes and labels, the position of `name`, and the data and steps with that axis first."""
    refuse_rotations(value, verb)
    value, abscissa = with_abscissa(value, name, over, datetime_unit)
    if over is None:
        data, layout, labels = value._data, value._layout, value._labels
        x = along(value, layout.position(name), abscissa._data)[(None,) * layout.position(name)]
    else:
        (data, x), layout, labels = line_up([value, abscissa])
        layout = layout.with_base(value._layout.base).checked()
    axis = layout.position(name)
    x = with_unit_base(x, len(layout.base)).movedim(axis, 0)
    steps = (x[1:] - x[:-1]).to(data.real.dtype)
    return wrap(type(value), data, layout, labels), axis, data.movedim(axis, 0), steps


def _trapezoids(f: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
    return (f[1:] + f[:-1]) * (h / 2)


def _derivative(f: torch.Tensor, h: torch.Tensor, edge_order: int) -> torch.Tensor:
    """The slope, at each entry, of the parabola through it and its neighbours."""
    slopes, spans = (f[1:] - f[:-1]) / h, h[1:] + h[:-1]
    curvature = (slopes[1:] - slopes[:-1]) / spans
    interior = slopes[:-1] + h[:-1] * curvature
    # On even steps an entry plays no part in its own derivative, even if it is missing.
    bridged = (h == h[:1]).all(0) & ~f[1:-1].isfinite()
    interior = torch.where(bridged, (f[2:] - f[:-2]) / spans, interior)
    first, last = slopes[:1], slopes[-1:]
    if edge_order == 2:
        first, last = first - h[:1] * curvature[:1], last + h[-1:] * curvature[-1:]
    return torch.cat([first, interior, last])
