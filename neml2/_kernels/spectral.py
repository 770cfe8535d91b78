"""Principal values and directions of symmetric tensors in Mandel form, in closed form.

With N the unit deviator and θ the Lode angle, √6 dev(N²) is a unit tensor whose part along N is cos 3θ and
whose remainder has the norm sin 3θ. One outer value is always well separated from the other two. This
"isolated" value is a smooth function of cos 3θ. The gap between the other two comes from sin 3θ, which keeps
every digit where they meet.
"""

import math

import torch
from torch import Tensor

from . import basics
from .basics import cross, direction, dominant_row, dot, join_rows, magnitude, perpendicular, root
from .blocks import blocked_form
from .components import join, join_midway, product, symmetric_cofactors, symmetric_entries
from .constants import IDENTITY, Constant
from .tensors import deviator, full_from_symmetric, symmetric_square, symmetric_trace

# Stands in for the direction of a deviator that is zero. Its principal directions are x, y and z.
_ANY_DEVIATOR = Constant((1, 0, -1, 0, 0, 0))
_COSINE_FIT = (0.86602981, 0.16642951, -0.04600662, 0.01764364, -0.00409973)  # cos θ by cos 3θ, to 5e-6


def principal_values(mandel: Tensor) -> Tensor:
    """In descending order."""
    size, unit = polar_deviator(mandel)
    mean = symmetric_trace(mandel) / 3
    return join(*[mean + size * value for value in _unit_values(unit)])


def principal_range(mandel: Tensor) -> Tensor:
    """σ1 − σ3."""
    size, unit = polar_deviator(mandel)
    largest, _, smallest = _unit_values(unit)
    return size * (largest - smallest)


def lode_parameter(mandel: Tensor) -> Tensor:
    """(2 σ2 − σ1 − σ3)/(σ1 − σ3); NaN where the deviator is zero to within rounding."""
    size, unit = polar_deviator(mandel)
    largest, middle, smallest = _unit_values(unit)
    is_noise = size <= 8 * torch.finfo(size.dtype).eps * symmetric_trace(mandel).abs()
    return (3 * middle / (largest - smallest)).clamp(-1, 1).masked_fill(is_noise, math.nan)


def principal_directions(mandel: Tensor) -> Tensor:
    """The rows of a rotation matrix, in the order of `principal_values`."""
    _, unit = polar_deviator(mandel)
    sign, largest, half_gap = _spectrum(unit)
    tensor, largest = sign.unsqueeze(-1) * unit, largest.unsqueeze(-1)
    projector = symmetric_square(tensor) + largest * tensor + (largest * largest - 0.5) * IDENTITY.like(unit)
    isolated = direction(dominant_row(full_from_symmetric(projector)))
    middle = _major_axis_across(isolated, tensor, repeated=half_gap == 0)
    isolated, middle = _sign_of_largest(isolated) * isolated, _sign_of_largest(middle) * middle
    # The isolated direction is never recomputed from the others, whose derivatives can be huge.
    other, is_first = cross(isolated, middle), (sign > 0).unsqueeze(-1)
    turn = _sign_of_largest(other)
    return join_rows(
        torch.where(is_first, isolated, turn * other), middle, torch.where(is_first, other, -turn * isolated)
    )


def polar_deviator(mandel: Tensor) -> tuple[Tensor, Tensor]:
    """The deviator's norm and its direction."""
    # Built from differences, the deviator has a negligible trace however large the pressure is.
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b, c = (xx - yy) / 3, (yy - zz) / 3, (zz - xx) / 3
    tensor = join_midway(a - c, b - a, c - b, yz, xz, xy)
    scale = magnitude(tensor)
    tensor = _constant_if_tiny(tensor, scale) * scale.reciprocal()
    square = dot(tensor, tensor)
    zero = square == 0
    tensor = tensor.addcmul(zero.to(tensor.dtype).unsqueeze(-1), _ANY_DEVIATOR.like(tensor))
    size = square.masked_fill(zero, 2).sqrt()
    return size.masked_fill(zero, 0) * scale.squeeze(-1), tensor / size.unsqueeze(-1)


@blocked_form(lambda tensor, _: tensor)
def _constant_if_tiny(tensor: Tensor, scale: Tensor) -> Tensor:
    """Detach a deviator that is about to underflow, since its derivatives would be divided by `scale`."""
    return torch.where(scale < 1024 * torch.finfo(scale.dtype).tiny, tensor.detach(), tensor)


def _unit_values(unit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The principal values of a unit deviator, in an order that rounding cannot upset."""
    sign, largest, half_gap = _spectrum(unit)
    centre = largest / -2
    isolated, middle, other = sign * largest, sign * (centre + half_gap), sign * (centre - half_gap)
    return torch.maximum(isolated, other), middle, torch.minimum(isolated, other)


def _spectrum(unit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The sign and the magnitude of the isolated value, and half the gap between the other two."""
    sign, cos, across = _lode_angle(unit)
    # A gap at the level of rounding counts as zero, or noise would decide the direction of the gradient.
    across = root(across.masked_fill(across < (8 * torch.finfo(unit.dtype).eps) ** 2, 0))
    return sign, (2 / 3) ** 0.5 * cos, 3**0.5 * across / (4 * cos * cos - 1)


def smooth_spectrum(unit: Tensor) -> tuple[Tensor, Tensor]:
    """The isolated value of a unit deviator, and the square of half the gap between the other two."""
    sign, cos, across = _lode_angle(unit)
    return (2 / 3) ** 0.5 * sign * cos, 3 * across / (4 * cos * cos - 1).square()


def _lode_angle(unit: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The sign of the isolated value, cos θ and (sin 3θ)²/6, with θ measured from that value."""
    square = deviator(symmetric_cofactors(unit))  # dev(cof N) = dev(N²) for a deviator N
    along = dot(square, unit)
    remainder = square - along.unsqueeze(-1) * unit
    sign = torch.ones_like(along).copysign(along.detach())
    return sign, _cosine_of_a_third(6**0.5 * sign * along), dot(remainder, remainder)


@blocked_form(lambda triple: (triple.clamp_max(1).acos() / 3).cos())
def _cosine_of_a_third(triple: Tensor) -> Tensor:
    """cos θ from cos 3θ in [0, 1]."""
    # The slope of acos is infinite at 1. A fit and two Newton steps are exact up to the third derivative.
    cos = basics.polynomial(_COSINE_FIT, triple)
    for _ in range(2):
        square = 4 * cos * cos
        cos = cos - (cos * (square - 3) - triple) / (3 * square - 3)
    return cos


def _major_axis_across(normal: Tensor, mandel: Tensor, repeated: Tensor) -> Tensor:
    """The direction at right angles to `normal` in which a symmetric tensor is largest; any if `repeated`."""
    u = perpendicular(normal)
    v = cross(normal, u)
    matrix = symmetric_entries(mandel)
    mu, mv = product(matrix, u.unbind(-1)), product(matrix, v.unbind(-1))
    twice = basics.polar_angle(2 * dot(u, mv), dot(u, mu) - dot(v, mv))
    angle = twice.masked_fill(repeated, 0).unsqueeze(-1) / 2
    return angle.cos() * u + angle.sin() * v


def _sign_of_largest(vector: Tensor) -> Tensor:
    vector = vector.detach()
    excess = (basics.largest(vector) - basics.largest(-vector)).unsqueeze(-1)
    return torch.ones_like(excess).copysign(excess)
