"""Rotations as modified Rodrigues parameters r = n tan(θ/4), and their derivatives."""

import torch
from torch import Tensor

from . import components
from .basics import apply, cross, dot, magnitude, matmul, outer, polynomial, squared_length
from .blocks import component_form
from .constants import EYE
from .quaternions import parts_from_mrp, rotation_matrix
from .tensors import full_from_axial

# tan(t)/t as a series in t², which is exact to rounding in float64 below the bound.
_TAN_SERIES = (1, 1 / 3, 2 / 15, 17 / 315, 62 / 2835, 1382 / 155925)
_TAN_SERIES_SLOPE = tuple(power * term for power, term in enumerate(_TAN_SERIES))[1:]
_SERIES_BOUND = 1e-3


def to_matrix(r: Tensor) -> Tensor:
    return rotation_matrix(*parts_from_mrp(r))


@component_form(components.compose)
def compose(a: Tensor, b: Tensor) -> Tensor:
    """The rotation b and then a. Near a full turn, where the norm would pass 1000, it is the shadow MRP."""
    (aw, av), (bw, bv) = _half_quaternion(a), _half_quaternion(b)
    v = cross(av, bv).addcmul(av, bw).addcmul(bv, aw)
    # The product's (1 + w)/2, as a sum of squares so that it keeps its digits near a full turn.
    total, difference = aw + bw, av - bv
    divisor = squared_length(difference).addcmul(total, total)
    return (v + v) / divisor.add(divisor < 1e-6, alpha=-1)


def _half_quaternion(r: Tensor) -> tuple[Tensor, Tensor]:
    factor = (squared_length(r) + 1.0).reciprocal()
    return factor - 0.5, r * factor


def rate_by_spin(r: Tensor) -> Tensor:
    """The matrix that takes the angular velocity ω, where Ṙ Rᵀ = [ω×], to the rate of the parameters."""
    return (1 - dot(r, r))[..., None, None] / 4 * EYE.like(r) + (outer(r, r) - full_from_axial(r)) / 2


def spin_by_rate(r: Tensor) -> Tensor:
    """The inverse of `rate_by_spin`, which is a multiple of an orthogonal matrix."""
    return (4 / (1 + dot(r, r))).square()[..., None, None] * rate_by_spin(r).mT


def matrix_tangent(r: Tensor, dr: Tensor) -> Tensor:
    return matmul(full_from_axial(apply(spin_by_rate(r), dr)), to_matrix(r))


def compose_by_first(a: Tensor, b: Tensor) -> Tensor:
    """∂ compose(a, b)/∂a."""
    return matmul(rate_by_spin(compose(a, b)), spin_by_rate(a))


def compose_by_second(a: Tensor, b: Tensor) -> Tensor:
    """∂ compose(a, b)/∂b."""
    return matmul(rate_by_spin(compose(a, b)), matmul(to_matrix(a), spin_by_rate(b)))


def exponential(w: Tensor) -> Tensor:
    ratio, _ = _tan_ratio(dot(w, w) / 16)
    return w * (ratio / 4).unsqueeze(-1)


def exponential_derivative(w: Tensor) -> Tensor:
    ratio, slope = _tan_ratio(dot(w, w)[..., None, None] / 16)
    return ratio / 4 * EYE.like(w) + slope / 32 * outer(w, w)


def exponential_tangent(w: Tensor, dw: Tensor) -> Tensor:
    ratio, slope = _tan_ratio(dot(w, w) / 16)
    return (ratio / 4).unsqueeze(-1) * dw + (slope / 32 * dot(w, dw)).unsqueeze(-1) * w


def _tan_ratio(square: Tensor) -> tuple[Tensor, Tensor]:
    """tan(t)/t and its derivative by t², given t²."""
    small = square < _SERIES_BOUND
    # Each branch gets a harmless argument where it is not taken, or its gradient would spoil the other's.
    near, far = square.masked_fill(~small, 0), square.masked_fill(small, 1)
    tan = far.sqrt().tan()
    ratio = tan / far.sqrt()
    slope = (1 + tan * tan - ratio) / (2 * far)
    return (
        torch.where(small, polynomial(_TAN_SERIES, near), ratio),
        torch.where(small, polynomial(_TAN_SERIES_SLOPE, near), slope),
    )


def shadow(r: Tensor) -> Tensor:
    scale = magnitude(r)
    r = r / scale
    return -r / (squared_length(r) * scale)
