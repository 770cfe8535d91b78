"""Derivatives, integrals and fits along the first axis of values `f` at points `x`, whose steps are `h`."""

import math

import torch
from torch import Tensor


def trapezoids(f: Tensor, h: Tensor) -> Tensor:
    return (f[1:] + f[:-1]) * (h / 2)


def trapezoids_over_gaps(f: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The area from each entry back to the previous one that is not NaN, and a mask of those not NaN."""
    present = ~(f.isnan() | x.isnan())
    before = last_present(present)[:-1]
    f, x = torch.where(present, f, 0), torch.where(present, x, 0)
    start = before.clamp(min=0)
    areas = (f[1:] + f.gather(0, start)) * ((x[1:] - x.gather(0, start)) / 2).to(f.real.dtype)
    return torch.where(present[1:] & (before >= 0), areas, 0), present


def last_present(present: Tensor) -> Tensor:
    """For each entry, the position of the last present entry at or before it; -1 if there is none."""
    return torch.where(present, positions(present), -1).cummax(0).values


def next_present(present: Tensor) -> Tensor:
    """For each entry, the position of the next present entry at or after it; the axis's length if none."""
    return present.shape[0] - 1 - last_present(present.flip(0)).flip(0)


def positions(f: Tensor) -> Tensor:
    return torch.arange(f.shape[0], device=f.device).reshape(-1, *[1] * (f.ndim - 1))


def derivative(f: Tensor, h: Tensor, edge_order: int) -> Tensor:
    """The slope, at each entry, of the parabola through it and its neighbours."""
    slopes, spans = (f[1:] - f[:-1]) / h, h[1:] + h[:-1]
    curvature = (slopes[1:] - slopes[:-1]) / spans
    interior = slopes[:-1] + h[:-1] * curvature
    # With equal steps, a central difference does not use the entry itself, so it may be NaN.
    bridged = (h == h[:1]).all(0) & ~f[1:-1].isfinite()
    interior = torch.where(bridged, (f[2:] - f[:-2]) / spans, interior)
    first, last = slopes[:1], slopes[-1:]
    if edge_order == 2:
        first, last = first - h[:1] * curvature[:1], last + h[-1:] * curvature[-1:]
    return torch.cat([first, interior, last])


def polynomial_fit(f: Tensor, x: Tensor, degree: int, skipna: bool) -> Tensor:
    """The least-squares coefficients, highest power first; NaN where the points do not determine them."""
    used = ~(f.isnan() | x.isnan()) if skipna else torch.ones_like(x, dtype=torch.bool)
    f, x, used = [torch.where(used, each, False).movedim(0, -1) for each in (f, x, used)]
    # Powers of points far from 0 are nearly parallel, so the fit is made on (x - centre) / scale.
    centre = x.detach().sum(-1, keepdim=True) / used.sum(-1, keepdim=True).clamp(min=1)
    offsets = torch.where(used, x - centre, 0)
    scale = offsets.detach().abs().amax(-1, keepdim=True)
    scale = scale.masked_fill(scale == 0, 1)
    columns = [used.to(x.dtype)]
    for _ in range(degree):
        columns.append(columns[-1] * (offsets / scale))
    powers = torch.stack(columns, -1)

    pivots = torch.linalg.qr(powers.detach()).R.diagonal(dim1=-2, dim2=-1).abs()
    is_determined = (pivots > 100 * torch.finfo(x.dtype).eps * pivots[..., :1]).all(-1, keepdim=True)
    stand_in = torch.eye(*powers.shape[-2:], dtype=x.dtype, device=x.device)  # keeps gradients finite
    q, r = torch.linalg.qr(torch.where(is_determined[..., None], powers, stand_in))
    dtype = torch.promote_types(f.dtype, x.dtype)
    projected = q.mT.to(dtype) @ f.to(dtype)[..., None]
    fitted = torch.linalg.solve_triangular(r.to(dtype), projected, upper=True)[..., 0]

    coefficients = fitted[..., -1:]  # Horner's rule, on polynomials in x
    for power in reversed(range(degree)):
        lower = fitted[..., power : power + 1] - coefficients[..., -1:] * (centre / scale)
        shifted = torch.nn.functional.pad(coefficients[..., :-1], (1, 0))
        upper = coefficients / scale - shifted * (centre / scale)
        coefficients = torch.cat([upper, lower], -1)
    return torch.where(is_determined, coefficients, math.nan).to(f.dtype).movedim(-1, 0)
