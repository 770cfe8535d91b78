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
    magnitude,
    perpendicular,
    polar_angle,
    root,
)
from .tensors import deviator, full_from_symmetric, symmetric_trace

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
    projector = matrix @ matrix + largest * matrix + (largest * largest - 0.5) * EYE.like(matrix)
    apart = direction(dominant_row(projector))
    middle = _major_axis_across(apart, matrix)
    first, second = _oriented(torch.where(flipped, cross(apart, middle), apart)), _oriented(middle)
    return torch.stack([first, second, cross(first, second)], -2)


def _polar_deviator(mandel: Tensor) -> tuple[Tensor, Tensor]:
    """The deviator's norm and its direction."""
    # Differences leave a trace that is small beside the deviator, however large the pressure is.
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b, c = (xx - yy) / 3, (yy - zz) / 3, (zz - xx) / 3
    tensor = join(a - c, b - a, c - b, yz, xz, xy)
    scale = magnitude(tensor)
    tensor = tensor / scale
    zero = dot(tensor, tensor) == 0
    tensor = torch.where(zero.unsqueeze(-1), _ANY_DEVIATOR.like(tensor), tensor)
    size = dot(tensor, tensor).sqrt()
    return size.masked_fill(zero, 0) * scale.squeeze(-1), tensor / size.unsqueeze(-1)


def _lode(unit: Tensor) -> tuple[Tensor, Tensor]:
    """sin 3θ and cos 3θ of a unit deviator, both over √6."""
    xx, yy, zz, yz, xz, xy = unit.unbind(-1)
    # The cofactors of a deviator differ from its square only in their trace.
    cofactors = join(
        *(yy * zz - yz * yz / 2, xx * zz - xz * xz / 2, xx * yy - xy * xy / 2),
        *(xz * xy / SQRT2 - xx * yz, yz * xy / SQRT2 - yy * xz, yz * xz / SQRT2 - zz * xy),
    )
    square = deviator(cofactors)
    cos = dot(square, unit)
    remainder = square - cos.unsqueeze(-1) * unit
    return root(dot(remainder, remainder)), cos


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
