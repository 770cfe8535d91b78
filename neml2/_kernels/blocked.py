"""The forms that steps take within a block, where each component is contiguous and may be changed in place.

torch then vectorises over the points, rather than over a base of three or six numbers. Each form gives the
numbers of the plain step that declares it.
"""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .constants import SQRT2

_PAIRS = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))  # the row and column of each Mandel component


def gathered(vector: Tensor) -> Tensor:
    """The same numbers, with each component contiguous. It pays where they are read often."""
    return vector if vector.stride(-1) != 1 else join(*vector.unbind(-1))


def _gathered_matrix(matrix: Tensor) -> Tensor:
    return matrix if matrix.stride(-1) != 1 else _join_matrix(*_strided_entries(matrix))


def _strided_entries(matrix: Tensor) -> tuple[Tensor, ...]:
    return tuple([entry for row in matrix.unbind(-2) for entry in row.unbind(-1)])


def _join_matrix(*components: Tensor) -> Tensor:
    return torch.unflatten(join(*components), -1, (math.isqrt(len(components)), -1))


def _sum_of_products(a: Tensor, b: Tensor, *terms: tuple[float, Tensor, Tensor]) -> Tensor:
    """a b + Σ factor c d over the terms, all of one shape, with one pass over memory for each product."""
    total = a * b
    for factor, c, d in terms:
        total.addcmul_(c, d, value=factor)
    return total


def entries(matrix: Tensor) -> tuple[Tensor, ...]:
    return _strided_entries(_gathered_matrix(matrix))


def join(*components: Tensor) -> Tensor:
    return torch.stack(components).movedim(0, -1)


def join_rows(*rows: Tensor) -> Tensor:
    return torch.stack([row.movedim(-1, 0) for row in rows]).movedim((0, 1), (-2, -1))


def dot(a: Tensor, b: Tensor) -> Tensor:
    first, *rest = zip(a.unbind(-1), b.unbind(-1), strict=True)
    return _sum_of_products(*first, *[(1, x, y) for x, y in rest])


def cross(a: Tensor, b: Tensor) -> Tensor:
    return join(*_cross(a.unbind(-1), b.unbind(-1)))


def _cross(a: Sequence[Tensor], b: Sequence[Tensor]) -> list[Tensor]:
    return [(a[i] * b[j]).sub_(a[j] * b[i]) for i, j in ((1, 2), (2, 0), (0, 1))]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)  # a constant would leave torch in doubt about the strides
    return dot(_gathered_matrix(a).unsqueeze(-2), _gathered_matrix(b).mT.unsqueeze(-3))


def apply(matrix: Tensor, vector: Tensor) -> Tensor:
    return dot(_gathered_matrix(matrix), gathered(vector).unsqueeze(-2))


def length(vector: Tensor) -> Tensor | None:
    return None if vector.is_complex() else dot(vector, vector).sqrt()


def largest(vector: Tensor) -> Tensor:
    return functools.reduce(torch.maximum, vector.unbind(-1))


def von_mises(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b = xx - yy, yy - zz
    return _sum_of_products(a, a + b, (1, b, b), (1.5, yz, yz), (1.5, xz, xz), (1.5, xy, xy)).sqrt()


def determinant(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = _strided_entries(full)
    of_xx = _sum_of_products(yy, zz, (-1, yz, zy))
    of_xy = _sum_of_products(yz, zx, (-1, yx, zz))
    of_xz = _sum_of_products(yx, zy, (-1, yy, zx))
    return _sum_of_products(xx, of_xx, (1, xy, of_xy), (1, xz, of_xz))


def symmetric_determinant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    by_zz = _sum_of_products(xx, yy, (-0.5, xy, xy))
    by_yz = _sum_of_products(xx, yz, (-SQRT2, xz, xy))
    return _sum_of_products(zz, by_zz, (-0.5, yz, by_yz), (-0.5, yy, xz * xz))


def symmetric_square(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return join(
        _sum_of_products(xx, xx, (0.5, xz, xz), (0.5, xy, xy)),
        _sum_of_products(yy, yy, (0.5, yz, yz), (0.5, xy, xy)),
        _sum_of_products(zz, zz, (0.5, yz, yz), (0.5, xz, xz)),
        _sum_of_products(yy + zz, yz, (SQRT2 / 2, xz, xy)),
        _sum_of_products(xx + zz, xz, (SQRT2 / 2, yz, xy)),
        _sum_of_products(xx + yy, xy, (SQRT2 / 2, yz, xz)),
    )


def squared_stretch_less_one(full: Tensor) -> Tensor:
    h = [entry - 1 if number % 4 == 0 else entry for number, entry in enumerate(entries(full))]
    physical = [
        _sum_of_products(h[i], h[j], (1, h[3 + i], h[3 + j]), (1, h[6 + i], h[6 + j]))
        .add_(h[3 * i + j])
        .add_(h[3 * j + i])
        for i, j in _PAIRS
    ]
    return join(*physical[:3], *[shear.mul_(SQRT2) for shear in physical[3:]])


def cofactors(full: Tensor) -> Tensor:
    x, y, z = [row.unbind(-1) for row in _gathered_matrix(full).unbind(-2)]
    return _join_matrix(*_cross(y, z), *_cross(z, x), *_cross(x, y))


def symmetric_cofactors(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    minus_xx, minus_yy, minus_zz = (-mandel[..., :3]).unbind(-1)
    return join(
        _sum_of_products(yy, zz, (-0.5, yz, yz)),
        _sum_of_products(xx, zz, (-0.5, xz, xz)),
        _sum_of_products(xx, yy, (-0.5, xy, xy)),
        _sum_of_products(minus_xx, yz, (SQRT2 / 2, xz, xy)),
        _sum_of_products(minus_yy, xz, (SQRT2 / 2, yz, xy)),
        _sum_of_products(minus_zz, xy, (SQRT2 / 2, yz, xz)),
    )


def inverse(full: Tensor) -> Tensor | None:
    matrix = _gathered_matrix(full)
    adjugate = cofactors(matrix.mT)
    det = dot(matrix[..., 0, :], adjugate[..., 0])
    return adjugate.div_(det[..., None, None]) if _needs_no_scaling(full, det) else None


def symmetric_inverse(mandel: Tensor) -> Tensor | None:
    tensor = gathered(mandel)
    minors = symmetric_cofactors(tensor)
    (xx, _, _, _, xz, xy), (of_xx, _, _, _, of_xz, of_xy) = tensor.unbind(-1), minors.unbind(-1)
    det = _sum_of_products(xx, of_xx, (0.5, xz, of_xz), (0.5, xy, of_xy))
    return minors.div_(det.unsqueeze(-1)) if _needs_no_scaling(mandel, det) else None


def _needs_no_scaling(tensor: Tensor, det: Tensor) -> bool:
    if tensor.is_complex() or not tensor.numel():
        return False
    bound: float = torch.finfo(tensor.dtype).max ** 0.25
    least, greatest = map(float, tensor.aminmax())
    return -bound < least and greatest < bound and float(det.abs().amin()) > bound**-2


def orthogonalised(full: Tensor, steps: int) -> Tensor:
    def squared_norm(parts: Sequence[Tensor]) -> Tensor:
        return _sum_of_products(parts[0], parts[0], *[(1, part, part) for part in parts[1:]])

    matrix = _join_matrix(*_strided_entries(full))
    parts = _strided_entries(matrix)
    x, y, z = parts[:3], parts[3:6], parts[6:]
    for _ in range(steps):
        minors = [
            _sum_of_products(a[i], b[j], (-1, a[j], b[i]))
            for a, b in ((y, z), (z, x), (x, y))
            for i, j in ((1, 2), (2, 0), (0, 1))
        ]
        ratio = squared_norm(parts).div_(squared_norm(minors)).sqrt_()
        for part, minor in zip(parts, minors, strict=True):
            part.addcmul_(minor, ratio)
    return matrix.mul_((3 / squared_norm(parts)).sqrt_()[..., None, None])


def rotate_symmetric(mandel: Tensor, matrix: Tensor) -> Tensor:
    matrix, weight = _gathered_matrix(matrix), SQRT2 / 2
    (xx, yy, zz, yz, xz, xy), (x, y, z) = gathered(mandel).unsqueeze(-2).unbind(-1), matrix.unbind(-1)
    columns = (
        _sum_of_products(x, xx, (weight, y, xy), (weight, z, xz)).unbind(-1),
        _sum_of_products(y, yy, (weight, x, xy), (weight, z, yz)).unbind(-1),
        _sum_of_products(z, zz, (weight, x, xz), (weight, y, yz)).unbind(-1),
    )
    (u, v, w), r = columns, entries(matrix)
    physical = [
        _sum_of_products(u[i], r[3 * j], (1, v[i], r[3 * j + 1]), (1, w[i], r[3 * j + 2])) for i, j in _PAIRS
    ]
    return join(*physical[:3], *[shear.mul_(SQRT2) for shear in physical[3:]])


def rotation_matrix(w: Tensor, v: Tensor) -> Tensor:
    twice_w = w + w
    cos = (twice_w * w - 1).squeeze(-1)
    (x, y, z), (sx, sy, sz) = v.unbind(-1), (v * twice_w).unbind(-1)
    xy, xz, yz = (-sz).addcmul(x, y, value=2), sy.addcmul(x, z, value=2), (-sx).addcmul(y, z, value=2)
    yx, zx, zy = xy.add(sz, alpha=2), xz.sub(sy, alpha=2), yz.add(sx, alpha=2)
    xx, yy, zz = [cos.addcmul(component, component, value=2) for component in (x, y, z)]
    return _join_matrix(xx, xy, xz, yx, yy, yz, zx, zy, zz)


def cosine_of_a_third(triple: Tensor) -> Tensor:
    return (triple.clamp_max(1).acos() / 3).cos()
