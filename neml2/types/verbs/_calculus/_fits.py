"""The implementations of `polyfit` and `interpolate_na`."""

import math
from typing import Any

import numpy as np
import torch

from ...._compat import any_true, is_compiling
from ...._core import (
    CHOSEN,
    FIXED_TYPES,
    MOVED,
    Core,
    CoreT,
    as_difference,
    conversion,
    is_dimensionless,
    labels_without,
    with_labels,
    wrap,
)
from ...._engines import holds_rotations, is_rotation, refuse_rotations
from ...._kernels import calculus
from ...._kernels.averages import slerp
from ...._units import LOST, ONE
from ....axes import AxisError, Labels
from .._arguments import axis_position, check_count, required_labels
from ._abscissa import as_curves, as_numbers


def fitted(value: CoreT, dim: str, degree: int, over: object, skipna: bool) -> CoreT:
    refuse_rotations(value, "polyfit")
    check_count(degree, "deg", 0)
    if over is None and required_labels(value, dim).values.dtype.kind in "mM":
        raise AxisError(
            f"the labels of axis {dim!r} are dates or durations, and coefficients depend on their origin and "
            "unit. Give the abscissa as numbers, in over=."
        )
    curves = as_curves(value, dim, over)
    if curves.f.shape[0] <= degree:
        raise AxisError(
            f"axis {dim!r} has size {curves.f.shape[0]}, and a polynomial of degree {degree} needs "
            f"{degree + 1} entries. Select more of them, or lower the degree."
        )
    x, unit = curves.x, curves.abscissa._unit
    is_pure = bool(unit) and is_dimensionless(unit or ONE)
    x = conversion(unit, ONE).of(x) if unit and is_pure else x
    coefficients = calculus.polynomial_fit(curves.f, x, int(degree), skipna)
    layout = curves.value._layout.without([curves.axis]).with_axes("batch", 0, ["degree"]).checked()
    powers = None if is_compiling() else Labels(np.arange(degree, -1, -1))
    labels = with_labels(labels_without(curves.value, [dim]), "degree", powers)
    # If the abscissa has a dimension, each coefficient has a different unit, so the result gets none. That
    # also holds for a value in °C, where the constant term is a temperature and the others are differences.
    has_one_unit = not degree or (is_pure and value._unit == as_difference(value._unit or ""))
    unit = value._unit if has_one_unit else value._unit and LOST
    data = coefficients.movedim(0, len(layout.k))
    return CHOSEN.result([curves.value], data, layout, labels, also=[curves.abscissa], unit=unit)


def with_gaps_filled(
    value: CoreT, dim: str, method: str, limit: int | None, use_coordinate: bool, max_gap: Any, over: object
) -> CoreT:
    if limit is not None:
        check_count(limit, "limit", 0)
    if not isinstance(use_coordinate, bool):
        raise TypeError("use_coordinate is True or False. Another abscissa goes in over=, as a Scalar.")
    has_rotations = holds_rotations(value, "interpolate_na") if method == "linear" else is_rotation(value)
    if over is None and not use_coordinate:
        positions = torch.arange(value.shape[axis_position(value._layout, dim)], device=value.device)
        over = wrap(FIXED_TYPES[()], positions, value._layout.only([dim]))
    curves = as_curves(value, dim, over)
    f, x = torch.broadcast_tensors(curves.f, curves.x)
    steps = curves.x.diff(dim=0)
    if any_true((steps <= 0).any(0) & (steps >= 0).any(0)):
        raise AxisError(
            f"the abscissa along {dim!r} neither ascends nor descends, so gaps cannot be interpolated. "
            "Use sortby or drop_duplicates first, or give use_coordinate=False."
        )
    if has_rotations:
        x = x[..., :1]
    present = ~f.isnan().any(-1, keepdim=True) if has_rotations else ~f.isnan()
    before, after = calculus.last_present(present), calculus.next_present(present)
    fills = ~present & (before >= 0) & (after < len(f))
    if limit is not None:
        fills &= calculus.positions(f) - before <= limit
    ends = [side.clamp(0, len(f) - 1) for side in (before, after)]
    start, end = [x.gather(0, side) for side in ends]
    if max_gap is not None:
        fills &= (end - start).abs() <= _as_distance(value, dim, max_gap, over)
    fills &= ~(x + start + end).isnan()

    # Keep the entries that are not filled out of the arithmetic, or their NaN would reach the gradients.
    a, b = [torch.where(fills, f.gather(0, side.expand_as(f)), 1) for side in ends]
    fraction = torch.where(fills, x - start, 0) / torch.where(fills, end - start, 1)
    if method == "nearest":
        filled = torch.where(torch.where(start < end, fraction <= 0.5, fraction < 0.5), a, b)
    else:
        filled = (slerp if has_rotations else torch.lerp)(a, b, fraction.to(a.dtype))
    data = torch.where(fills, filled, f).movedim(0, curves.axis)
    return MOVED.result([curves.value], data, also=[curves.abscissa])


def _as_distance(value: Core, dim: str, gap: Any, over: object) -> float:
    """Convert `max_gap` to a distance on the abscissa. For dates it is a duration such as "3h"."""
    if over is None and (labels := required_labels(value, dim).values).dtype.kind in "mM":
        import pandas as pd

        if isinstance(gap, int | float | np.number) and not isinstance(gap, np.timedelta64):
            raise TypeError(f"the labels of {dim!r} are dates or durations, so max_gap is one such as '3h'.")
        return float(as_numbers(dim, labels[:1] + pd.Timedelta(gap).to_numpy(), labels).sum())
    if not isinstance(gap, int | float | np.number) or math.isnan(gap):
        raise TypeError(f"max_gap is a distance along {dim!r}, so give a number, not {gap!r}.")
    return float(gap)
