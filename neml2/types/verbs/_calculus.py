"""The methods that sum, differentiate, integrate and interpolate along an axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch

from ..._compat import any_true, untraced
from ..._core import (
    PRODUCT,
    QUOTIENT,
    SAME,
    Core,
    CoreT,
    acting_along,
    at_least_float32,
    entry_point,
    line_up,
    moved,
)
from ..._engines import along, difference, reduce, refuse_rotations, with_unit_base
from ..._kernels import calculus
from ..._kernels.dtypes import computable
from ...axes import AxisError
from ._abscissa import repeated_abscissa, with_abscissa
from ._arguments import Dim, as_tuple, axis_position, axis_positions, by_name, one_of
from ._interp import interpolated

if TYPE_CHECKING:
    from .. import Scalar


class Calculus(Core):
    """Treating the entries along an axis as a function of its labels."""

    __slots__ = ()

    @entry_point()
    @at_least_float32
    def cumsum(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The running sum along an axis, or along several in turn. With `skipna`, NaN counts as 0.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 3], dims="time").cumsum("time").data.tolist()
            [1.0, 3.0, 6.0]
        """
        refuse_rotations(self, "cumsum")
        data = computable(self._data)
        data = data.masked_fill(data.isnan(), 0) if skipna else data
        axes = axis_positions(self._layout, dim)
        for axis in axes:
            data = data.cumsum(axis)
        return SAME.result([acting_along(self, axes)], data)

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
        return difference(self, axis, n, upper=label == "upper")

    @entry_point()
    @untraced
    @at_least_float32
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
        value, x, axis, f, h = _with_steps(self, "differentiate", coord, over, datetime_unit)
        if f.shape[0] <= edge_order:
            raise AxisError(
                f"axis {coord!r} has size {f.shape[0]}, and differences of order {edge_order} need "
                f"{edge_order + 1} entries. Select more of them."
            )
        # Where the abscissa differs from point to point, a point that stands still spoils only itself.
        if (x.ndim == 1 and any_true(h == 0)) or (over is None and any_true(h[1:] == -h[:-1])):
            raise repeated_abscissa(coord)
        return QUOTIENT.result([value, x], calculus.derivative(f, h, edge_order).movedim(0, axis))

    @entry_point()
    @untraced
    @at_least_float32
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
            value, x, axis, f, h = _with_steps(result, "integrate", name, over, datetime_unit)
            result = reduce(
                moved(value, calculus.trapezoids(f, h).movedim(0, axis)), (axis,), torch.sum, PRODUCT, x
            )
        return result

    @entry_point()
    @untraced
    @at_least_float32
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
        value, x, axis, f, h = _with_steps(self, "cumulative_integrate", coord, over, datetime_unit)
        running = calculus.trapezoids(f, h).cumsum(0)
        start = running.new_zeros((min(f.shape[0], 1), *running.shape[1:]))
        return PRODUCT.result([value, x], torch.cat([start, running]).movedim(0, axis))

    @entry_point()
    @untraced
    @at_least_float32
    def interp(
        self,
        /,
        coords: Mapping[str, Any] | None = None,
        *,
        method: Literal["linear", "nearest"] = "linear",
        fill_value: Any = None,
        over: Scalar | None = None,
        kwargs: Mapping[str, Any] | None = None,
        **points: Any,
    ) -> Self:
        """Interpolate onto new points along some axes. Rotations turn the shorter way at a steady rate.

        Args:
            coords: the same as `points`, for names that are not identifiers.
            method: straight lines between neighbours, or the nearest of the two.
            fill_value: what points out of range get: anything that `fillna` takes, or "extrapolate".
                By default they are an error, and NaN in compiled code, which cannot raise it.
            over: an abscissa to use in place of the labels. It may differ from point to point.
            kwargs: xarray's spelling, `{"fill_value": ...}`.
            points: for each axis a number, which removes it; a sequence, which becomes its labels; or a
                `Scalar`, which is read pointwise and whose axes take its place, with their labels.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, 10, 30], dims="time", coords={"time": [0, 1, 2]})
            >>> x.interp(time=[0.5, 1.5]).data.tolist()
            [5.0, 20.0]
        """
        one_of(method, "method", ("linear", "nearest"))
        for option, given in (kwargs or {}).items():
            one_of(option, "a key of kwargs", ("fill_value",))
            fill_value = given
        targets = by_name(coords, points)
        if over is not None and len(targets) != 1:
            raise AxisError("over= is the abscissa of one axis. Interpolate along one axis at a time.")
        result = self
        for name, target in targets.items():
            if isinstance(target, Core) and any([dim in targets and dim != name for dim in target.dims]):
                raise AxisError(
                    f"the points for {name!r} lie along another axis that is being interpolated. "
                    "Interpolate along one axis at a time, or rename the axes of the points."
                )
            result = interpolated(result, name, target, over, method, fill_value)
        return result


def _with_steps(
    value: CoreT, verb: str, name: str, over: object, datetime_unit: str | None
) -> tuple[CoreT, Core, int, torch.Tensor, torch.Tensor]:
    """The lined-up value, its abscissa, the axis's position, and the data and steps with that axis first."""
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
    return moved(value, data, layout, labels), abscissa, axis, data.movedim(axis, 0), steps
