"""Rotations as quaternions (w, x, y, z), and conversions through them."""

import math

import torch
from torch import Tensor

from . import basics
from .basics import cross, direction, dot, entries, length, perpendicular, polar_angle, squared_length
from .blocks import blocked_form
from .components import join, join_matrix
from .constants import Constant

_CONJUGATION = Constant((1, -1, -1, -1))


def parts_from_mrp(mrp: Tensor) -> tuple[Tensor, Tensor]:
    """w = cos(θ/2), on an axis of size 1, and the vector sin(θ/2) n."""
    factor = 2 / (1 + squared_length(mrp))
    return factor - 1, mrp * factor


def from_mrp(mrp: Tensor) -> Tensor:
    w, vector = parts_from_mrp(mrp)
    return join(w.squeeze(-1), *vector.unbind(-1))


def to_mrp(quaternion: Tensor) -> Tensor:
    """The MRP of norm at most 1, from a quaternion of any sign and length."""
    unit = direction(quaternion)
    w = unit[..., :1]
    return unit[..., 1:] / torch.where(w < 0, w - 1, w + 1)


def to_matrix(quaternion: Tensor) -> Tensor:
    """The rotation matrix of a quaternion of any length."""
    unit = direction(quaternion)
    return rotation_matrix(unit[..., :1], unit[..., 1:])


def _rotation_matrix_in_block(w: Tensor, v: Tensor) -> Tensor:
    twice_v = v + v
    matrix = twice_v.unsqueeze(-1) * v.unsqueeze(-2)
    matrix.diagonal(0, -2, -1).add_((w * w).mul_(2).sub_(1))
    for spin, (i, j) in zip(twice_v.mul_(w).unbind(-1), ((2, 1), (0, 2), (1, 0)), strict=True):
        matrix[..., i, j].add_(spin)
        matrix[..., j, i].sub_(spin)
    return matrix


@blocked_form(_rotation_matrix_in_block)
def rotation_matrix(w: Tensor, v: Tensor) -> Tensor:
    """cos θ I + (1 − cos θ) n nᵀ + sin θ [n×], from w = cos(θ/2) and v = sin(θ/2) n."""
    w, (x, y, z) = w.squeeze(-1), v.unbind(-1)
    twice_w = w + w
    cos, (sx, sy, sz) = twice_w * w - 1, [twice_w * part for part in (x, y, z)]
    xx, yy, zz = [cos.addcmul(part, part, value=2) for part in (x, y, z)]
    zy, xz, yx = sx.addcmul(y, z, value=2), sy.addcmul(x, z, value=2), sz.addcmul(x, y, value=2)
    yz, zx, xy = zy.sub(sx, alpha=2), xz.sub(sy, alpha=2), yx.sub(sz, alpha=2)
    return join_matrix(xx, xy, xz, yx, yy, yz, zx, zy, zz)


def from_matrix(matrix: Tensor) -> Tensor:
    # Every entry of 4 q qᵀ is linear in the matrix, so no angle is special.
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(matrix)
    products = join_matrix(
        *(1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        *(zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        *(xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        *(yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    )
    return direction(basics.dominant_row(products))


def from_euler(angles: Tensor) -> Tensor:
    """From Bunge angles in radians: intrinsic turns about z, x and z."""
    first, tilt, last = (angles / 2).unbind(-1)
    total, difference, cos, sin = first + last, first - last, tilt.cos(), tilt.sin()
    return join(cos * total.cos(), sin * difference.cos(), sin * difference.sin(), cos * total.sin())


def to_euler(unit: Tensor) -> Tensor:
    """Bunge angles in [0, 2π), [0, π] and [0, 2π). Where the two z axes coincide, the last angle is 0."""
    w, x, y, z = unit.unbind(-1)
    noise = 4 * torch.finfo(unit.dtype).eps
    sin, cos = length(join(x, y)), length(join(w, z))
    from_wz, from_xy = polar_angle(z, w), polar_angle(y, x)
    total, difference = torch.where(cos < noise, from_xy, from_wz), torch.where(sin < noise, from_wz, from_xy)
    angles = join(total + difference, 2 * torch.atan2(sin, cos), total - difference)
    # A zero that rounding made negative must not come back as a full turn.
    turns = ((angles.detach() + 4 * noise) / math.tau).floor()
    angles = angles - math.tau * turns
    return angles - angles.detach().clamp_max(0)


def between(start: Tensor, end: Tensor) -> Tensor:
    """A quaternion, not of unit length, for the shortest rotation from one direction to another."""
    start = direction(start)
    bisector = start + direction(end)
    axis, w = cross(start, bisector), squared_length(bisector) / 2
    opposite = w < (4 * torch.finfo(w.dtype).eps) ** 2
    return torch.cat([w.masked_fill(opposite, 0), torch.where(opposite, perpendicular(start), axis)], -1)


def conjugate(quaternion: Tensor) -> Tensor:
    return quaternion * _CONJUGATION.like(quaternion)


def product(a: Tensor, b: Tensor) -> Tensor:
    (aw, ax, ay, az), (bw, bx, by, bz) = a.unbind(-1), b.unbind(-1)
    return join(
        aw * bw - ax * bx - ay * by - az * bz,
        (aw * bx + ax * bw) + (ay * bz - az * by),
        (aw * by + ay * bw) + (az * bx - ax * bz),
        (aw * bz + az * bw) + (ax * by - ay * bx),
    )


def arc(a: Tensor, b: Tensor) -> Tensor:
    """2 arccos(a·b) for unit quaternions, in a form that is accurate at both ends."""
    return 4 * torch.atan2(length(a - b), length(a + b))


def angle_between(a: Tensor, b: Tensor) -> Tensor:
    """The angle in [0, π] of the rotation from one unit quaternion to another."""
    return arc(a, torch.where(dot(a, b).unsqueeze(-1) < 0, -b, b))


def from_either(rotation: Tensor) -> Tensor:
    """The unit quaternion of an MRP, or of a quaternion of any length."""
    return from_mrp(rotation) if rotation.shape[-1] == 3 else direction(rotation)


def matrix_of_either(rotation: Tensor) -> Tensor:
    unit = from_either(rotation)
    return rotation_matrix(unit[..., :1], unit[..., 1:])


def to_crystal(vector: Tensor, orientation: Tensor) -> Tensor:
    """Express a direction of the sample's frame in the crystal's frame, as a unit vector."""
    return basics.apply(matrix_of_either(orientation).mT, direction(vector))


def in_form_of(rotation: Tensor, unit: Tensor) -> Tensor:
    """Convert a unit quaternion to an MRP of norm at most 1 if `rotation` is an MRP."""
    return to_mrp(unit) if rotation.shape[-1] == 3 else unit
