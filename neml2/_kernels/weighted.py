"""Quantiles with weights."""

import math

import torch
from torch import Tensor

from .._compat import refuse_if_any
from ..axes import Positions
from .statistics import _as_rows, _check_real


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
