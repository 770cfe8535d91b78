"""Statistics of plain tensors, with numpy's numerics. Skipped entries get no gradient."""

import math

import torch
from torch import Tensor

from .._compat import is_compiling, is_plain, refuse_if_any
from ..axes import AxisError, Positions
from .basics import root
from .dtypes import widened

_LARGE = 2**17
QUANTILE_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def total(
    data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool, min_count: int | None
) -> Tensor:
    present, factors = _weighted(widened(data), weights, skipna)
    result = present.sum(axes) if weights is None else _sum_of_products(present, factors, axes).squeeze(axes)
    return result.masked_fill(count(data, axes) < min_count, math.nan) if min_count else result


def count(data: Tensor, axes: Positions) -> Tensor:
    return (~data.isnan()).sum(axes)


def mean(data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool) -> Tensor:
    if weights is None and not skipna:
        return data.mean(axes)
    data, weights = _weighted(data, weights, skipna)
    return _average(data, axes, weights).squeeze(axes)


def variance(data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool, ddof: float) -> Tensor:
    data, weights = _weighted(data, weights, skipna)
    # Entries of weight 0 are masked before squaring, or an undefined mean would make the gradients NaN.
    offset = torch.where((weights == 0) & data.isfinite(), 0, data - _average(data, axes, weights))
    squares = (offset * offset.conj()).real if data.is_complex() else offset * offset
    return _average(squares, axes, weights, ddof).squeeze(axes)


def deviation(data: Tensor, axes: Positions, weights: Tensor | None, skipna: bool, ddof: float) -> Tensor:
    return root(variance(data, axes, weights, skipna, ddof))


def _weighted(data: Tensor, weights: Tensor | None, skipna: bool) -> tuple[Tensor, Tensor]:
    """The data and its weights, both set to 0 at the entries that are skipped."""
    if weights is None:
        weights = data.real.new_ones((1,) * data.ndim)
    if not skipna:
        return data, weights
    missing = data.isnan()
    return data.masked_fill(missing, 0), torch.where(missing, 0, weights)


def _sum_of_products(data: Tensor, weights: Tensor, axes: Positions) -> Tensor:
    """The weighted sum, with `axes` kept. On a large field, a matrix product avoids a temporary copy."""
    is_large = not is_compiling() and len(axes) == 1 and data.numel() > _LARGE
    if is_large and is_plain(data) and is_plain(weights):
        shape, (axis,) = data.shape, axes
        is_vector = weights.numel() == weights.shape[axis] == shape[axis] and axis >= data.ndim - 2
        # BLAS adds in sequence, which is accurate enough only in float64, and may skip a NaN of weight 0.
        if is_vector and data.dtype == weights.dtype == torch.float64 and weights.all():
            row = weights.reshape(1, -1)
            return data @ row.mT if axis == data.ndim - 1 else row.expand(*shape[:-2], 1, -1) @ data
    return (data * weights).sum(axes, keepdim=True)


def _average(data: Tensor, axes: Positions, weights: Tensor, ddof: float = 0) -> Tensor:
    """The weighted mean, with `axes` kept; NaN where there is nothing to average."""
    sizes = [
        (data if weights.shape[axis] == 1 else weights).shape[axis] if axis in axes else -1
        for axis in range(data.ndim)
    ]
    divisor = weights.expand(sizes).sum(axes, keepdim=True) - ddof
    undefined = divisor <= 0 if ddof else divisor == 0
    result = _sum_of_products(data, weights, axes) / divisor.masked_fill(undefined, 1)
    return result.masked_fill(undefined, math.nan)


def extreme(data: Tensor, axes: Positions, skipna: bool, largest: bool) -> Tensor:
    _check_orderable(data, axes)
    reduce = torch.amax if largest else torch.amin
    if not (skipna and data.is_floating_point()):
        return reduce(data, axes)
    missing = data.isnan()
    result = reduce(data.masked_fill(missing, -math.inf if largest else math.inf), axes)
    return result.masked_fill(missing.all(axes), math.nan)


def extreme_position(data: Tensor, axes: Positions, skipna: bool, largest: bool) -> Tensor:
    """The flat position of the first extreme. Without `skipna`, a NaN counts as the extreme, as in numpy."""
    _check_orderable(data, axes)
    rows = _as_rows(data.detach(), axes)
    if skipna and rows.is_floating_point():
        rows, largest = rows == extreme(rows, (-1,), skipna, largest).unsqueeze(-1), True
    if rows.dtype == torch.bool:
        rows = rows.to(torch.uint8)
    return rows.argmax(-1) if largest else rows.argmin(-1)


def _as_rows(data: Tensor, axes: Positions) -> Tensor:
    return data.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes))


def _check_orderable(data: Tensor, axes: Positions) -> None:
    _check_real(data)
    if any([data.shape[axis] == 0 for axis in axes]):
        raise AxisError("an empty axis has no smallest or largest entry. Select at least one entry.")


def _check_real(data: Tensor) -> None:
    if data.is_complex():
        raise TypeError("complex numbers have no order. Take abs(x) first.")


def quantiles(data: Tensor, axes: Positions, levels: Tensor, method: str, skipna: bool) -> Tensor:
    """The quantiles at float64 `levels`, along a new last axis. (torch's own refuse large tensors.)"""
    _check_real(data)
    rows = _as_rows(data, axes)
    if rows.shape[-1] == 0:
        return rows.sum(-1, keepdim=True).expand(*rows.shape[:-1], len(levels)) + math.nan
    present = (~rows.isnan()).sum(-1, keepdim=True)
    rank = levels * (present - 1).clamp(min=0)
    if method != "linear":
        low, high = rank.floor(), rank.ceil()
        rank = {"lower": low, "higher": high, "midpoint": (low + high) / 2, "nearest": rank.round()}[method]
    ordered = rows.sort(-1).values  # NaN goes last
    below, above = ordered.gather(-1, rank.floor().long()), ordered.gather(-1, rank.ceil().long())
    fraction = (rank - rank.floor()).to(data.dtype)
    between = (1 - fraction) * below + fraction * above
    result = torch.where(below == above, below, between)  # exact on an entry, even an infinite one
    return result if skipna else result.masked_fill(present < rows.shape[-1], math.nan)


def weighted_quantiles(
    data: Tensor, axes: Positions, weights: Tensor, levels: Tensor, skipna: bool
) -> Tensor:
    """The quantiles at `levels`, along a new last axis. With equal weights they are the linear ones.

    As in xarray, each is the mean over a window of the cumulative weights, as wide as one entry of Kish's
    effective sample size (Akinshin, "Weighted quantile estimators", 2023).
    """
    _check_real(data)
    refuse_if_any(weights < 0, ValueError, "the weights of a quantile cannot be negative.")
    rows, shares = [_as_rows(x, axes) for x in torch.broadcast_tensors(data, weights.double())]
    rows, order = rows.sort(-1)
    shares = shares.gather(-1, order)
    is_spoilt = (rows.isnan() & (shares != 0)).any(-1, keepdim=True) & (not skipna)
    shares = shares.masked_fill(rows.isnan(), 0)
    shares = shares / shares.sum(-1, keepdim=True)
    size, ends = 1 / (shares**2).sum(-1, keepdim=True), torch.nn.functional.pad(shares.cumsum(-1), (1, 0))
    results = []
    for level in levels:
        parts = (ends * size - (size - 1) * level).clamp(0, 1).diff(dim=-1)
        results.append((rows.masked_fill(parts == 0, 0) * parts).sum(-1, keepdim=True))
    stacked = torch.cat([size[..., :0], *results], -1)
    return stacked.masked_fill(is_spoilt | ~size.isfinite(), math.nan).to(data.dtype)
