"""Table look-up. Outside a table, its end segment or cell is extended."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch

from ..._compat import any_true
from ..._core import (
    BETWEEN,
    CHOSEN,
    SLOPE,
    Core,
    acting_along,
    as_operands,
    at_least_float32,
    convert_operands,
    entry_point,
    line_up,
    promote,
    wrong_types,
)
from ..._engines import as_table, find_segments, take
from ...axes import AxisError, merge_labels
from .._fixed import TensorWrapper
from .._scalar import Scalar

__all__ = [
    "bilinear_interpolation",
    "bilinear_interpolation_slopes",
    "jvp_linear_interpolation",
    "linear_interpolation",
]

TypedT = TypeVar("TypedT", bound=TensorWrapper)


@entry_point()
@at_least_float32
def linear_interpolation(argument: Scalar, abscissa: Scalar, ordinate: TypedT) -> TypedT:
    """Interpolate linearly in the table (`abscissa`, `ordinate`) at the points `argument`.

    The knots lie along the last axis of `abscissa`, in ascending or descending order. In `ordinate` they lie
    along the axis of the same name, or else along the last axis before the base. All other axes broadcast.
    Outside the table, the first or last segment is extended.

    Examples:
        >>> from neml2.types import Scalar, linear_interpolation
        >>> linear_interpolation(Scalar([0.5, 3]), Scalar([0, 1, 2], 1), Scalar([0, 1, 4], 1)).data
        tensor([0.5000, 7.0000], dtype=torch.float64)
    """
    table = _Lookup("linear_interpolation", [argument], [abscissa], ordinate)
    (x,) = table.segments
    data = torch.lerp(table.at(x.lower), table.at(x.upper), x.fraction)
    return table.result(data)


@entry_point()
@at_least_float32
def jvp_linear_interpolation(
    argument: Scalar, abscissa: Scalar, ordinate: TypedT, dargument: Scalar
) -> TypedT:
    """The directional derivative of `linear_interpolation` for a change `dargument` of `argument`.

    At a knot, it uses the slope of the segment on the right.

    Examples:
        >>> from neml2.types import Scalar, jvp_linear_interpolation
        >>> jvp_linear_interpolation(Scalar(1), Scalar([0, 1, 2], 1), Scalar([0, 1, 4], 1), Scalar(2)).data
        tensor(6., dtype=torch.float64)
    """
    if not isinstance(dargument, Scalar | int | float):
        raise wrong_types("jvp_linear_interpolation", ["a Scalar as dargument"], [dargument])
    table = _Lookup("jvp_linear_interpolation", [argument], [abscissa], ordinate)
    (x,) = table.segments
    slope = (table.at(x.upper) - table.at(x.lower)) / x.width
    slope = torch.where(x.fraction.isnan(), x.fraction, slope)
    return table.result(slope, 0) * dargument


@entry_point()
@at_least_float32
def bilinear_interpolation(
    arg1: Scalar, arg2: Scalar, abscissa1: Scalar, abscissa2: Scalar, ordinate: TypedT
) -> TypedT:
    """Interpolate `ordinate`, given on the grid `abscissa1` × `abscissa2`, at (`arg1`, `arg2`).

    The grid's axes are found in `ordinate` by name, or else are its last two before the base. Outside the
    grid, the nearest cell is extended.

    Examples:
        >>> from neml2.types import Scalar, bilinear_interpolation
        >>> grid, heights = Scalar([0, 1], 1), Scalar([[0, 1], [2, 3]], 2)
        >>> bilinear_interpolation(Scalar(0.5), Scalar(1), grid, grid, heights).data
        tensor(2., dtype=torch.float64)
    """
    table = _Lookup("bilinear_interpolation", [arg1, arg2], [abscissa1, abscissa2], ordinate)
    x, y = table.segments
    left, right = [
        torch.lerp(table.at(i, y.lower), table.at(i, y.upper), y.fraction) for i in (x.lower, x.upper)
    ]
    return table.result(torch.lerp(left, right, x.fraction))


@entry_point()
def bilinear_interpolation_slopes(
    arg1: Scalar, arg2: Scalar, abscissa1: Scalar, abscissa2: Scalar, ordinate: TypedT
) -> tuple[TypedT, TypedT]:
    """The derivatives of `bilinear_interpolation` with respect to `arg1` and to `arg2`.

    Examples:
        >>> from neml2.types import Scalar, bilinear_interpolation_slopes
        >>> grid, heights = Scalar([0, 1], 1), Scalar([[0, 1], [2, 3]], 2)
        >>> slopes = bilinear_interpolation_slopes(Scalar(0.5), Scalar(1), grid, grid, heights)
        >>> [slope.item() for slope in slopes]
        [2.0, 1.0]
    """
    table = _Lookup("bilinear_interpolation_slopes", [arg1, arg2], [abscissa1, abscissa2], ordinate)
    x, y = table.segments
    ll, lr, rl, rr = [table.at(i, j) for i in (x.lower, x.upper) for j in (y.lower, y.upper)]
    undefined = x.fraction.isnan() | y.fraction.isnan()
    along_x = (torch.lerp(rl - ll, rr - lr, y.fraction) / x.width).masked_fill(undefined, torch.nan)
    along_y = (torch.lerp(lr - ll, rr - rl, x.fraction) / y.width).masked_fill(undefined, torch.nan)
    return table.result(along_x, 0), table.result(along_y, 1)


class _Lookup:
    """A table aligned with the points to look up. In `table`, the knot axes come just before the base."""

    def __init__(
        self, function: str, arguments: list[Scalar], abscissae: list[Scalar], ordinate: Core
    ) -> None:
        given = [*arguments, *abscissae, ordinate]
        values = as_operands(given)
        if (
            values is None
            or not all([isinstance(value, Scalar) for value in values[:-1]])
            or not isinstance(ordinate, TensorWrapper)
        ):
            raise wrong_types(function, ["Scalars, and an ordinate of any fixed type"], given)
        count = len(arguments)
        for number in range(count):  # use the abscissa's unit, so that slopes are per that unit
            abscissa, argument = convert_operands(CHOSEN, [abscissae[number], arguments[number]])
            values[count + number] = abscissa if isinstance(abscissa, Core) else values[count + number]
            values[number] = argument if isinstance(argument, Core) else values[number]
        *scalars, ordinate = promote(values, floating=True)
        if ordinate.dtype.is_complex:
            raise TypeError(f"{function} takes real numbers, not {ordinate.dtype}.")
        positions = _knot_axes(scalars[count:], ordinate)
        knots = [as_table(abscissa, [abscissa.ndim - 1]) for abscissa in scalars[count:]]
        data, layout, labels = line_up([*scalars[:count], *knots, as_table(ordinate, positions)])
        base = ordinate._layout.base
        self.table, self.layout, self.labels = data[-1], layout.with_base(base), labels
        self.ordinate = acting_along(ordinate, positions)
        self.abscissae = [acting_along(x, (x.ndim - 1,)) for x in scalars[count:]]
        pairs = zip(data[:count], data[count:-1], strict=True)
        self.segments = [find_segments(x, _order(x), argument, len(base)) for argument, x in pairs]

    def result(self, data: torch.Tensor, slope_along: int | None = None) -> Any:
        """Wrap interpolated data, or its slope along the abscissa with the number `slope_along`."""
        if slope_along is None:
            return BETWEEN.result([self.ordinate], data, self.layout, self.labels, also=self.abscissae)
        operands = [self.ordinate, self.abscissae[slope_along]]
        return SLOPE.result(operands, data, self.layout, self.labels, also=self.abscissae)

    def at(self, *indices: torch.Tensor) -> torch.Tensor:
        return take(self.table, indices)


def _knot_axes(abscissae: Sequence[Core], ordinate: Core) -> list[int]:
    """The ordinate's axis for each abscissa."""
    layout = ordinate._layout
    candidates = range(len(layout.k), len(layout.lead))
    if len(candidates) < len(abscissae) or any([len(a._layout.k) == a.ndim for a in abscissae]):
        raise AxisError(
            "the table has no axis of knots. Give the abscissa and the ordinate one per argument."
        )
    names = [abscissa._layout.dims[-1] for abscissa in abscissae]
    found = [layout.dims.index(name) if name is not None and name in layout.lead else None for name in names]
    unclaimed = [axis for axis in candidates if axis not in found]
    unclaimed = unclaimed[len(unclaimed) - found.count(None) :]
    positions = []
    for abscissa, name, known in zip(abscissae, names, found, strict=True):
        position = unclaimed.pop(0) if known is None else known
        if position in positions or (name is not None and layout.dims[position] not in (name, None)):
            raise AxisError(
                f"the ordinate has no axis of its own for the knots on {name!r}. "
                "Name each abscissa's last axis as the ordinate does."
            )
        size = abscissa.shape[-1]
        if size != ordinate.shape[position] or size < 2:
            raise AxisError(
                f"the abscissa has {size} knots{'' if name is None else f' on axis {name!r}'} and the "
                f"ordinate has {ordinate.shape[position]}. Give both the same number, at least 2."
            )
        merge_labels([abscissa._labels, ordinate._labels])
        positions.append(position)
    return positions


def _order(knots: torch.Tensor) -> torch.Tensor:
    """The positions that sort the knots. Raises unless they strictly ascend or descend."""
    steps = knots.detach().diff()
    if any_true(~(((steps > 0).all(-1) | (steps < 0).all(-1)) & knots.isfinite().all(-1))):
        raise AxisError(
            "the knots on the abscissa's last axis are repeated, unordered or not finite. "
            "Sort the table and remove repeated knots."
        )
    forward = torch.arange(knots.shape[-1], device=knots.device)
    return torch.where(knots[..., :1] > knots[..., -1:], forward.flip(0), forward)
