"""Second- and fourth-order tensors: full ones as 3×3 matrices, symmetric ones in Mandel form."""

from __future__ import annotations

import torch
from torch import Tensor

from .basics import (
    SQRT2,
    Constant,
    apply,
    cross,
    dot,
    entries,
    gathered,
    join,
    join_matrix,
    join_rows,
    magnitude,
    matmul,
    root,
    sum_of_products,
)
from .blocks import in_blocks, is_plain

IDENTITY = Constant((1, 1, 1, 0, 0, 0))
_WEIGHTS = Constant((1, 1, 1, SQRT2, SQRT2, SQRT2))


def full_from_symmetric(mandel: Tensor) -> Tensor:
    xx, yy, zz = mandel[..., :3].unbind(-1)
    yz, xz, xy = (mandel[..., 3:] / SQRT2).unbind(-1)
    return join_matrix(xx, xy, xz, xy, yy, yz, xz, yz, zz)


def full_from_axial(axial: Tensor) -> Tensor:
    x, y, z = axial.unbind(-1)
    zero = torch.zeros_like(x)
    return join_matrix(zero, -z, y, z, zero, -x, -y, x, zero)


def symmetric_part(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(full)
    return join(xx, yy, zz, (yz + zy) * (SQRT2 / 2), (xz + zx) * (SQRT2 / 2), (xy + yx) * (SQRT2 / 2))


def axial_part(full: Tensor) -> Tensor:
    _, xy, xz, yx, _, yz, zx, zy, _ = entries(full)
    return join(zy - yz, xz - zx, yx - xy) / 2


def trace(full: Tensor) -> Tensor:
    return full[..., 0, 0] + full[..., 1, 1] + full[..., 2, 2]


def symmetric_trace(mandel: Tensor) -> Tensor:
    return mandel[..., 0] + mandel[..., 1] + mandel[..., 2]


def deviator(mandel: Tensor) -> Tensor:
    xx, yy, zz = mandel[..., :1], mandel[..., 1:2], mandel[..., 2:3]
    return mandel.addcmul((xx + yy).add_(zz).div_(-3), IDENTITY.like(mandel))


def von_mises(mandel: Tensor) -> Tensor:
    # Differences of the normal components lose nothing to a large pressure.
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b = xx - yy, yy - zz
    return root(sum_of_products(a, a + b, (1, b, b), (1.5, yz, yz), (1.5, xz, xz), (1.5, xy, xy)))


def determinant(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(full)
    of_xx = sum_of_products(yy, zz, (-1, yz, zy))
    of_xy = sum_of_products(yz, zx, (-1, yx, zz))
    of_xz = sum_of_products(yx, zy, (-1, yy, zx))
    return sum_of_products(xx, of_xx, (1, xy, of_xy), (1, xz, of_xz))


def symmetric_determinant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    by_zz = sum_of_products(xx, yy, (-0.5, xy, xy))
    by_yz = sum_of_products(xx, yz, (-SQRT2, xz, xy))
    return sum_of_products(zz, by_zz, (-0.5, yz, by_yz), (-0.5, yy, xz * xz))


def second_invariant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return xx * yy + yy * zz + zz * xx - (yz * yz + xz * xz + xy * xy) / 2


def cofactors(full: Tensor) -> Tensor:
    if not in_blocks():
        return cross(full.roll(-1, -2), full.roll(1, -2))
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(gathered(full, 2))
    x, y, z = (xx, xy, xz), (yx, yy, yz), (zx, zy, zz)
    pairs = ((1, 2), (2, 0), (0, 1))
    return join_matrix(
        *[(a[i] * b[j]).sub_(a[j] * b[i]) for a, b in ((y, z), (z, x), (x, y)) for i, j in pairs]
    )


def symmetric_cofactors(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    minus_xx, minus_yy, minus_zz = (-mandel[..., :3]).unbind(-1)
    return join(
        sum_of_products(yy, zz, (-0.5, yz, yz)),
        sum_of_products(xx, zz, (-0.5, xz, xz)),
        sum_of_products(xx, yy, (-0.5, xy, xy)),
        sum_of_products(minus_xx, yz, (SQRT2 / 2, xz, xy)),
        sum_of_products(minus_yy, xz, (SQRT2 / 2, yz, xy)),
        sum_of_products(minus_zz, xy, (SQRT2 / 2, yz, xz)),
    )


def inverse(full: Tensor) -> Tensor:
    if in_blocks():
        given, full = full, gathered(full, 2)
        adjugate = cofactors(full.mT)
        det = dot(full[..., 0, :], adjugate[..., 0])
        if _needs_no_scaling(given, det):
            return adjugate.div_(det[..., None, None])
    # With rows of size about 1, the determinant stays in range whenever the inverse does.
    scale = magnitude(full)
    scaled = full / scale
    minors = cofactors(scaled)
    det = dot(scaled[..., :1, :], minors[..., :1, :]).unsqueeze(-1)
    return (minors / det / scale).mT.contiguous()


def symmetric_inverse(mandel: Tensor) -> Tensor:
    if is_plain(mandel):
        given, mandel = mandel, gathered(mandel)
        minors = symmetric_cofactors(mandel)
        (xx, _, _, _, xz, xy), (of_xx, _, _, _, of_xz, of_xy) = mandel.unbind(-1), minors.unbind(-1)
        det = sum_of_products(xx, of_xx, (0.5, xz, of_xz), (0.5, xy, of_xy))
        if _needs_no_scaling(given, det):
            return minors.div_(det.unsqueeze(-1))
    return symmetric_part(inverse(full_from_symmetric(mandel)))


def _needs_no_scaling(tensor: Tensor, det: Tensor) -> bool:
    if tensor.is_complex() or not tensor.numel():
        return False
    bound: float = torch.finfo(tensor.dtype).max ** 0.25
    least, greatest = map(float, tensor.aminmax())
    return -bound < least and greatest < bound and float(det.abs().amin()) > bound**-2


def mandel_product(a: Tensor, b: Tensor) -> Tensor:
    """The Mandel matrix of the map that takes a symmetric S to the upper triangle of a S bᵀ."""
    (ax, ay, az), (bx, by, bz) = gathered(a, 2).unbind(-2), gathered(b, 2).unbind(-2)
    left, right = join_rows(ax, ay, az, ay, ax, ax), join_rows(bx, by, bz, bz, bz, by)
    px, py, pz = (left * _WEIGHTS.like(a).unsqueeze(-1)).unbind(-1)
    qx, qy, qz = right.unbind(-1)
    shears = (py * qz + pz * qy) / SQRT2, (px * qz + pz * qx) / SQRT2, (px * qy + py * qx) / SQRT2
    return join_rows(px * qx, py * qy, pz * qz, *shears).mT


def rotate_full(full: Tensor, matrix: Tensor) -> Tensor:
    matrix = gathered(matrix, 2)
    return matmul(matmul(matrix, full), matrix.mT)


def rotate_symmetric(mandel: Tensor, matrix: Tensor) -> Tensor:
    if not in_blocks():
        return symmetric_part(rotate_full(full_from_symmetric(mandel), matrix))
    # The same, without the full tensors in between.
    matrix, weight = gathered(matrix, 2), SQRT2 / 2
    (xx, yy, zz, yz, xz, xy), (x, y, z) = gathered(mandel).unsqueeze(-2).unbind(-1), matrix.unbind(-1)
    columns = (
        sum_of_products(x, xx, (weight, y, xy), (weight, z, xz)).unbind(-1),
        sum_of_products(y, yy, (weight, x, xy), (weight, z, yz)).unbind(-1),
        sum_of_products(z, zz, (weight, x, xz), (weight, y, yz)).unbind(-1),
    )
    (u, v, w), r = columns, entries(matrix)
    physical = [
        sum_of_products(u[i], r[3 * j], (1, v[i], r[3 * j + 1]), (1, w[i], r[3 * j + 2]))
        for i, j in ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))
    ]
    return join(*physical[:3], *[shear.mul_(SQRT2) for shear in physical[3:]])


def rotate_axial(axial: Tensor, matrix: Tensor) -> Tensor:
    return apply(cofactors(matrix), axial)


def rotate_fourth_order(mandel: Tensor, matrix: Tensor) -> Tensor:
    matrix = gathered(matrix, 2)
    return rotate_full(mandel, mandel_product(matrix, matrix))
