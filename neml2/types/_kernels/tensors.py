"""Second- and fourth-order tensors: full ones as 3×3 matrices, symmetric ones in Mandel form."""

from __future__ import annotations

import torch
from torch import Tensor

from .basics import SQRT2, Constant, apply, cross, entries, join, join_matrix, magnitude, root

IDENTITY = Constant((1, 1, 1, 0, 0, 0))

# The row and column of each Mandel component.
_PAIRS = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))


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
    return mandel - (symmetric_trace(mandel) / 3).unsqueeze(-1) * IDENTITY.like(mandel)


def von_mises(mandel: Tensor) -> Tensor:
    # Differences of the normal components lose nothing to a large pressure.
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    normal = (xx - yy).square() + (yy - zz).square() + (zz - xx).square()
    return root(0.5 * normal + 1.5 * (yz * yz + xz * xz + xy * xy))


def determinant(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(full)
    return xx * (yy * zz - yz * zy) + xy * (yz * zx - yx * zz) + xz * (yx * zy - yy * zx)


def symmetric_determinant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return xx * yy * zz + yz * xz * xy / SQRT2 - (xx * yz * yz + yy * xz * xz + zz * xy * xy) / 2


def second_invariant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return xx * yy + yy * zz + zz * xx - (yz * yz + xz * xz + xy * xy) / 2


def cofactors(full: Tensor) -> Tensor:
    x, y, z = full.unbind(-2)
    return torch.stack([cross(y, z), cross(z, x), cross(x, y)], -2)


def inverse(full: Tensor) -> Tensor:
    # With rows of size about 1, the determinant stays in range whenever the inverse does.
    scale = magnitude(full)
    scaled = full / scale
    minors = cofactors(scaled)
    det = (scaled[..., :1, :] * minors[..., :1, :]).sum(-1, keepdim=True)
    return (minors / (det * scale)).mT


def symmetric_inverse(mandel: Tensor) -> Tensor:
    return symmetric_part(inverse(full_from_symmetric(mandel)))


def mandel_product(a: Tensor, b: Tensor) -> Tensor:
    """The Mandel matrix of the map from a symmetric S to the symmetric part of a S bᵀ."""
    p, q = entries(a), entries(b)
    products = []
    for i, j in _PAIRS:
        for k, m in _PAIRS:
            rows = [(i, j)] if i == j else [(i, j), (j, i)]
            columns = [(k, m)] if k == m else [(k, m), (m, k)]
            terms = [p[3 * r + c] * q[3 * s + d] for r, s in rows for c, d in columns]
            products.append(sum(terms[1:], terms[0]) / len(terms) ** 0.5)
    return join(*products).unflatten(-1, (6, 6))


def rotate_full(full: Tensor, matrix: Tensor) -> Tensor:
    return matrix @ full @ matrix.mT


def rotate_symmetric(mandel: Tensor, matrix: Tensor) -> Tensor:
    return symmetric_part(rotate_full(full_from_symmetric(mandel), matrix))


def rotate_axial(axial: Tensor, matrix: Tensor) -> Tensor:
    return apply(cofactors(matrix), axial)


def rotate_fourth_order(mandel: Tensor, matrix: Tensor) -> Tensor:
    return rotate_full(mandel, mandel_product(matrix, matrix))
