"""Reductions that need more than the engine: with weights, and at several levels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch

from ...._compat import is_compiling
from ...._core import (
    BETWEEN,
    MOVED,
    PRODUCT,
    Core,
    CoreT,
    Rule,
    at_least_float32,
    line_up,
    moved,
    promote,
    with_labels,
)
from ...._engines import inexact, reduce, refuse_rotations, with_unit_base
from ...._kernels import statistics
from ...._kernels.dtypes import computable, is_inexact
from ....axes import AxisError, Labels, Layout, Positions
from .._arguments import Dim, axis_positions

if TYPE_CHECKING:
    from ... import Scalar

QuantileMethod = Literal["linear", "lower", "higher", "midpoint", "nearest"]


@at_least_float32
def reduce_weighted(
    value: CoreT,
    dim: Dim,
    weights: Scalar | None,
    kernel: Callable[..., torch.Tensor],
    rule: Rule,
    *options: Any,
) -> CoreT:
    """`reduce` with `kernel(data, axes, weights, *options)`, where the weights broadcast against the data."""
    if weights is None:
        axes = axis_positions(value._layout, dim)
        return reduce(value, axes, lambda data, axes: kernel(data, axes, None, *options), rule)
    if weights.dtype.is_complex:
        raise TypeError("weights must be real. Multiply by complex factors before reducing.")
    if is_inexact(weights._data):
        value = inexact(value)
    (data, factors), layout, labels = line_up(promote([value, weights]))
    layout = layout.with_base(value._layout.base).checked()
    positions = axis_positions(layout, dim)
    _check_weights_apply(value._layout, weights._layout, [layout.dims[axis] for axis in positions])
    factors = with_unit_base(computable(factors.real), len(layout.base))
    if "qp" in weights.dims and not value._ROTATION:  # the points that an element lacks weigh nothing
        data = torch.where(factors == 0, 0, data)

    def weighted(data: torch.Tensor, axes: Positions) -> torch.Tensor:
        return kernel(data, axes, factors if factors.ndim == data.ndim else factors[None], *options)

    factor = [weights] if rule is PRODUCT else []  # in a mean, their unit cancels
    return reduce(
        MOVED.result([value], data, layout, labels, also=[weights]), positions, weighted, rule, *factor
    )


def _check_weights_apply(value: Layout, weights: Layout, reduced: Sequence[str | None]) -> None:
    """Weights on a misspelt axis would broadcast, and leave a result that is not weighted at all."""
    foreign = [name for name in weights.batch + weights.sub if name is not None and name not in value.dims]
    if foreign and reduced and not any([name in reduced and name in value.dims for name in weights.dims]):
        raise AxisError(
            f"the weights lie along {foreign[0]!r}, which the value does not have, and along none of its "
            "reduced axes, so they would weigh nothing. Rename that axis to the one that is meant."
        )


def check_spread(value: Core, verb: str, weights: Scalar | None, ddof: float) -> None:
    refuse_rotations(value, verb)
    if weights is not None and ddof:
        raise ValueError(
            f"{verb} takes weights or ddof, not both: weights need not be counts. Leave ddof out."
        )


def quantiles_of(value: CoreT, q: Any, dim: Dim, weights: Scalar | None, method: str, skipna: bool) -> CoreT:
    q = q.tolist() if hasattr(q, "tolist") else q
    several = isinstance(q, Sequence)
    levels = list(q) if several else [q]
    if not all(
        [isinstance(level, int | float | np.floating | np.integer) and 0 <= level <= 1 for level in levels]
    ):
        raise ValueError(f"q must be a number from 0 to 1 or a flat sequence of them, not {q!r}.")
    levels = [float(level) for level in levels]
    at = torch.tensor(levels, dtype=torch.float64, device=value.device)
    if weights is None:
        kernel = functools.partial(statistics.quantiles, levels=at, method=method, skipna=skipna)
        result = reduce(value, axis_positions(value._layout, dim), kernel, BETWEEN)
    elif method == "linear":
        result = reduce_weighted(value, dim, weights, statistics.weighted_quantiles, BETWEEN, at, skipna)
    else:
        raise ValueError(f"a quantile with weights has the method 'linear' alone, not {method!r}.")
    if not several:
        return moved(result, result._data[..., 0])
    layout = result._layout.with_axes("batch", 0, ["quantile"]).checked()
    labels = result._labels if is_compiling() else with_labels(result._labels, "quantile", Labels(levels))
    return moved(result, result._data.movedim(-1, len(layout.k)), layout, labels)
