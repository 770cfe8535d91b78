"""Rotations as modified Rodrigues parameters r = n tan(θ/4), and their derivatives."""

from __future__ import annotations

import torch
from torch import Tensor

from . import quaternions
from .basics import EYE, apply, cross, dot, outer
from .tensors import full_from_axial

# tan(t)/t as a series in t², which is exact to rounding in float64 below the bound.
_TAN_SERIES = (1, 1 / 3, 2 / 15, 17 / 315, 62 / 2835, 1382 / 155925)
_TAN_SERIES_SLOPE = tuple(power * term for power, term in enumerate(_TAN_SERIES))[1:]
_SERIES_BOUND = 1e-3


def to_matrix(r: Tensor) -> Tensor:
    return quaternions.to_matrix(quaternions.from_mrp(r))


def compose(a: Tensor, b: Tensor) -> Tensor:
    """The rotation b and then a. Where the parameters would pass 1000, near a full turn, their shadow."""
    aa, bb, normal = dot(a, a).unsqueeze(-1), dot(b, b).unsqueeze(-1), cross(a, b)
    numerator = (1 - bb) * a + (1 - aa) * b + 2 * normal
    denominator = (1 - dot(a, b)).square() + dot(normal, normal)
    of_shadow = dot(a + b, a + b)
    return numerator / torch.where(denominator < 1e-6 * of_shadow, -of_shadow, denominator).unsqueeze(-1)


def rate_by_spin(r: Tensor) -> Tensor:
    """The matrix that takes the angular velocity ω, where Ṙ Rᵀ = [ω×], to the rate of the parameters."""
    return (1 - dot(r, r))[..., None, None] / 4 * EYE.like(r) + (full_from_axial(r) + outer(r, r)) / 2


def spin_by_rate(r: Tensor) -> Tensor:
    """The inverse of `rate_by_spin`, which is a multiple of an orthogonal matrix."""
    return (4 / (1 + dot(r, r))).square()[..., None, None] * rate_by_spin(r).mT


def matrix_tangent(r: Tensor, dr: Tensor) -> Tensor:
    return full_from_axial(apply(spin_by_rate(r), dr)) @ to_matrix(r)


def compose_by_first(a: Tensor, b: Tensor) -> Tensor:
    """∂ compose(a, b)/∂a."""
    return rate_by_spin(compose(a, b)) @ spin_by_rate(a)


def compose_by_second(a: Tensor, b: Tensor) -> Tensor:
    """∂ compose(a, b)/∂b."""
    return rate_by_spin(compose(a, b)) @ to_matrix(a) @ spin_by_rate(b)


def exponential(w: Tensor) -> Tensor:
    ratio, _ = _tan_ratio(dot(w, w) / 16)
    return w * (ratio / 4).unsqueeze(-1)


def exponential_derivative(w: Tensor) -> Tensor:
    ratio, slope = _tan_ratio(dot(w, w)[..., None, None] / 16)
    return ratio / 4 * EYE.like(w) + slope / 32 * outer(w, w)


def _tan_ratio(square: Tensor) -> tuple[Tensor, Tensor]:
    """tan(t)/t and its derivative by t², given t²."""
    small = square < _SERIES_BOUND
    # Each branch gets a harmless argument where it is not taken, or its gradient would spoil the other's.
    near, far = square.masked_fill(~small, 0), square.masked_fill(small, 1)
    tan = far.sqrt().tan()
    ratio = tan / far.sqrt()
    slope = (1 + tan * tan - ratio) / (2 * far)
    return (
        torch.where(small, _polynomial(_TAN_SERIES, near), ratio),
        torch.where(small, _polynomial(_TAN_SERIES_SLOPE, near), slope),
    )


def _polynomial(coefficients: tuple[float, ...], x: Tensor) -> Tensor:
    total = torch.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total
