"""Derivatives and integrals along the first axis of values `f`, whose steps are `h`."""

import torch
from torch import Tensor


def trapezoids(f: Tensor, h: Tensor) -> Tensor:
    return (f[1:] + f[:-1]) * (h / 2)


def derivative(f: Tensor, h: Tensor, edge_order: int) -> Tensor:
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
