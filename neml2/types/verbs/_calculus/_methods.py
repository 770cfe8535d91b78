"""The methods that sum, differentiate, integrate, fit and interpolate along an axis."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch

from ...._compat import any_true, untraced
from ...._core import (
    DERIVATIVE,
    INTEGRAL,
    SAME,
    Core,
    acting_along,
    at_least_float32,
    entry_point,
    moved,
    named_after,
)
from ...._engines import difference, reduce, refuse_rotations
from ...._kernels import calculus
from ...._kernels.dtypes import computable
from ....axes import AxisError
from .._arguments import Dim, as_tuple, axis_position, axis_positions, by_name, check_count, one_of
from ._abscissa import Curves, as_curves, repeated_abscissa
from ._fits import fitted, with_gaps_filled
from ._interp import interpolated

if TYPE_CHECKING:
    from ... import Scalar


class Calculus(Core):
    """Treating the entries along an axis as a function of its labels."""

    __slots__ = ()

    @entry_point()
    @at_least_float32
    def cumsum(self, dim: Dim = None, *, skipna: bool = False) -> Self:
        """The running sum along `dim`: a name, several, or by default every batch and sub axis.

        With `skipna`, NaN counts as 0.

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
        return named_after("cumsum", [self], SAME.result([acting_along(self, axes)], data, also=[self]))

    @entry_point()
    def diff(self, dim: str, n: int = 1, *, label: Literal["upper", "lower"] = "upper") -> Self:
        """The `n`-th difference of neighbouring entries along the axis `dim`.

        Each difference has the label of the later entry, or of the earlier one if `label="lower"`.

        Examples:
            >>> from neml2.types import Scalar
            >>> step = Scalar([1, 2, 4], dims="time", coords={"time": [0, 10, 20]}).diff("time")
            >>> step.data.tolist(), step.coords["time"].tolist()
            ([1.0, 2.0], [10, 20])
        """
        refuse_rotations(self, "diff")
        one_of(label, "label", ("upper", "lower"))
        axis = axis_position(self._layout, dim)
        check_count(n, "n", 0)
        return named_after("diff", [self], difference(self, axis, n, upper=label == "upper"))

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
            edge_order: the order of the one-sided differences at the two ends.
            datetime_unit: the unit of time, such as "h", if the labels are dates or durations. The default is
                their own resolution, or seconds if that is coarser.
            over: a `Scalar` to use as the abscissa instead of the labels. It may vary along other axes too.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, 1, 9], dims="time", coords={"time": [0, 1, 3]})
            >>> x.differentiate("time", edge_order=2).data.tolist()
            [0.0, 2.0, 6.0]
        """
        if not isinstance(edge_order, int | np.integer) or edge_order not in (1, 2):
            raise ValueError(f"edge_order must be 1 or 2, not {edge_order!r}. An abscissa goes in over=.")
        refuse_rotations(self, "differentiate")
        curves = as_curves(self, coord, over, datetime_unit)
        f, h = curves.f, curves.steps()
        if f.shape[0] <= edge_order:
            raise AxisError(
                f"axis {coord!r} has size {f.shape[0]}, and differences of order {edge_order} need "
                f"{edge_order + 1} entries. Select more of them."
            )
        # If the abscissa varies along other axes, a zero step affects only its own curve, so do not raise.
        if (curves.abscissa.ndim == 1 and any_true(h == 0)) or (over is None and any_true(h[1:] == -h[:-1])):
            raise repeated_abscissa(coord)
        slopes = calculus.derivative(f, h, edge_order)
        return named_after("differentiate", [self], curves.result(DERIVATIVE, slopes))

    @entry_point()
    @untraced
    @at_least_float32
    def integrate(
        self,
        coord: str | Sequence[str],
        datetime_unit: str | None = None,
        *,
        over: Scalar | None = None,
        skipna: bool = False,
    ) -> Self:
        """The integral by the trapezoidal rule along the axis `coord`, or along several.

        The abscissa is the axis's labels, or the `Scalar` given as `over`. `datetime_unit` is as in
        `differentiate`. With `skipna`, each curve is integrated over the points where neither it nor `over`
        is NaN, and gives NaN if there are none.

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
            refuse_rotations(result, "integrate")
            curves = as_curves(result, name, over, datetime_unit)
            areas, present = _trapezoids(curves, skipna)
            steps = moved(curves.value, areas.movedim(0, curves.axis))
            result = reduce(steps, (curves.axis,), torch.sum, INTEGRAL, curves.abscissa)
            if present is not None:
                result = moved(result, result._data.masked_fill(~present.any(0), math.nan))
        return named_after("integrate", [self], result)

    @entry_point()
    @untraced
    @at_least_float32
    def cumulative_integrate(
        self,
        coord: str,
        datetime_unit: str | None = None,
        *,
        over: Scalar | None = None,
        skipna: bool = False,
    ) -> Self:
        """The integral along the axis `coord` from the first entry, where it is 0, to each entry.

        The arguments are those of `integrate`. The result is NaN at the entries that `skipna` skips.

        Examples:
            >>> from neml2.types import Scalar
            >>> rate = Scalar([2, 2, 4], dims="time", coords={"time": [0, 1, 3]})
            >>> rate.cumulative_integrate("time").data.tolist()
            [0.0, 2.0, 8.0]
        """
        refuse_rotations(self, "cumulative_integrate")
        curves = as_curves(self, coord, over, datetime_unit)
        areas, present = _trapezoids(curves, skipna)
        start = areas.new_zeros((min(curves.f.shape[0], 1), *areas.shape[1:]))
        running = torch.cat([start, areas.cumsum(0)])
        running = running if present is None else running.masked_fill(~present, math.nan)
        return named_after("cumulative_integrate", [self], curves.result(INTEGRAL, running))

    @entry_point()
    @untraced
    @at_least_float32
    def polyfit(self, dim: str, deg: int, *, over: Scalar | None = None, skipna: bool = False) -> Self:
        """Fit a polynomial of degree `deg` along the axis `dim` by least squares.

        Each component, and each entry of the other axes, is fitted separately. The coefficients lie on a new
        first batch axis `degree`, labelled from `deg` down to 0. They are NaN where there are too few
        distinct points. The abscissa is the labels or `over`, and `skipna` leaves out the points that are
        NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> strain, stress = Scalar([0, 0.001, 0.002], dims="step"), Scalar([1, 199, 401], dims="step")
            >>> round(stress.polyfit("step", 1, over=strain).sel(degree=1).item())
            200000
        """
        return named_after("polyfit", [self], fitted(self, dim, deg, over, skipna))

    @entry_point()
    @untraced
    @at_least_float32
    def interpolate_na(
        self,
        dim: str,
        method: Literal["linear", "nearest"] = "linear",
        limit: int | None = None,
        use_coordinate: bool = True,
        max_gap: Any = None,
        *,
        over: Scalar | None = None,
    ) -> Self:
        """Fill gaps of NaN along an axis by interpolation. NaN at the two ends is not filled.

        Args:
            dim: the axis, whose labels are the abscissa. They must ascend or descend.
            method: "linear", or "nearest" to take the nearer neighbour.
            limit: the largest number of entries to fill in each gap, counted from its start.
            use_coordinate: False to ignore the labels, and treat the entries as evenly spaced.
            max_gap: fill a gap only if the entries on its two sides are at most this far apart on the
                abscissa.
            over: a `Scalar` to use as the abscissa instead of the labels.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, float("nan"), 30], dims="time", coords={"time": [0, 1, 3]})
            >>> x.interpolate_na("time").data.tolist()
            [0.0, 10.0, 30.0]
        """
        one_of(method, "method", ("linear", "nearest"))
        return with_gaps_filled(self, dim, method, limit, use_coordinate, max_gap, over)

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
        """Interpolate at new points along axes. Rotations are interpolated spherically (slerp).

        Args:
            coords: the same as `points`, as a mapping, for names that are not identifiers.
            method: "linear", or "nearest" to take the nearer neighbour.
            fill_value: the result for points out of range: anything that `fillna` takes, or "extrapolate". By
                default such points raise, or give NaN in compiled code.
            over: a `Scalar` to use as the abscissa instead of the labels. It may vary along other axes too.
            kwargs: `{"fill_value": ...}`, which is how xarray takes that argument.
            points: for each axis, a number, which removes the axis; a sequence, which becomes its labels; or
                a `Scalar`, which interpolates pointwise and whose axes and labels replace the axis.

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


def _trapezoids(curves: Curves, skipna: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The area between each pair of neighbours. With `skipna`, also a mask of the entries that are used."""
    if skipna:
        return calculus.trapezoids_over_gaps(curves.f, curves.x)
    return calculus.trapezoids(curves.f, curves.steps()), None
