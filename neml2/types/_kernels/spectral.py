"""Principal values and directions of symmetric tensors in Mandel form, in closed form.

With N the unit deviator and θ the Lode angle, √6 dev(N²) is a unit tensor whose part along N is cos 3θ and
whose remainder has the norm sin 3θ. Measuring that remainder, rather than taking arccos(cos 3θ), keeps every
digit where two principal values meet.
"""

from __future__ import annotations

import torch
from torch import Tensor

from .basics import (
    EYE,
    SQRT2,
    Constant,
    apply,
    cross,
    direction,
    dominant_row,
    dot,
    join,
    join_rows,
    length,
    magnitude,
    matmul,
    perpendicular,
    polar_angle,
)
from .blocks import in_blocks
from .tensors import deviator, full_from_symmetric, symmetric_cofactors, symmetric_trace

# Stands in for the direction of a deviator that is zero. Its principal directions are x, y and z.
_ANY_DEVIATOR = Constant((1, 0, -1, 0, 0, 0))


def principal_values(mandel: Tensor) -> Tensor:
    """Largest first. They are built from gaps that are never negative, so rounding cannot reorder them."""
    upper, lower = principal_gaps(mandel)
    middle = (symmetric_trace(mandel) + (lower - upper)) / 3
    return join(middle + upper, middle, middle - lower)


def principal_gaps(mandel: Tensor) -> tuple[Tensor, Tensor]:
    """σ1 − σ2 and σ2 − σ3."""
    size, unit = _polar_deviator(mandel)
    sin, cos = _lode(unit)
    size = SQRT2 * size
    return size * (torch.atan2(sin, -cos) / 3).sin(), size * (torch.atan2(sin, cos) / 3).sin()


def principal_directions(mandel: Tensor) -> Tensor:
    """The rows of a rotation matrix, in the order of `principal_values`."""
    _, unit = _polar_deviator(mandel)
    sin, cos = _lode(unit)
    # One of the outer values is well apart from the others. With this sign, it is the largest.
    flipped = (cos < 0).unsqueeze(-1)
    matrix = full_from_symmetric(torch.where(flipped, -unit, unit))
    angle = torch.atan2(sin, torch.where(cos < 0, -cos, cos)) / 3
    largest = (2 / 3) ** 0.5 * angle.cos()[..., None, None]
    projector = matmul(matrix, matrix) + largest * matrix + (largest * largest - 0.5) * EYE.like(matrix)
    apart = direction(dominant_row(projector))
    middle = _major_axis_across(apart, matrix)
    first, second = _oriented(torch.where(flipped, cross(apart, middle), apart)), _oriented(middle)
    return join_rows(first, second, cross(first, second))


def _polar_deviator(mandel: Tensor) -> tuple[Tensor, Tensor]:
    """The deviator's norm and its direction."""
    # Differences leave a trace that is small beside the deviator, however large the pressure is.
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b, c = (xx - yy) / 3, (yy - zz) / 3, (zz - xx) / 3
    tensor = join(a - c, b - a, c - b, yz, xz, xy)
    scale = magnitude(tensor)
    if not in_blocks():
        # Derivatives pass through 1/scale, so a deviator that is about to underflow has those of zero.
        tensor = torch.where(scale < 1024 * torch.finfo(scale.dtype).tiny, tensor.detach(), tensor)
    tensor = tensor / scale
    square = dot(tensor, tensor)
    zero = square == 0
    tensor = tensor.addcmul(zero.to(tensor.dtype).unsqueeze(-1), _ANY_DEVIATOR.like(tensor))
    size = square.masked_fill(zero, 2).sqrt()
    return size.masked_fill(zero, 0) * scale.squeeze(-1), tensor / size.unsqueeze(-1)


def _lode(unit: Tensor) -> tuple[Tensor, Tensor]:
    """sin 3θ and cos 3θ of a unit deviator, both over √6."""
    square = deviator(symmetric_cofactors(unit))  # those of a deviator differ from its square only in trace
    cos = dot(square, unit)
    remainder = square - cos.unsqueeze(-1) * unit
    return length(remainder), cos


def _major_axis_across(normal: Tensor, matrix: Tensor) -> Tensor:
    """The direction at right angles to `normal` in which a symmetric matrix is largest."""
    u = perpendicular(normal)
    v = cross(normal, u)
    mu, mv = apply(matrix, u), apply(matrix, v)
    angle = polar_angle(2 * dot(u, mv), dot(u, mu) - dot(v, mv)).unsqueeze(-1) / 2
    return angle.cos() * u + angle.sin() * v


def _oriented(vector: Tensor) -> Tensor:
    """The vector or its opposite, whichever has a positive largest component."""
    return torch.where(vector.amax(-1, keepdim=True) < -vector.amin(-1, keepdim=True), -vector, vector)
