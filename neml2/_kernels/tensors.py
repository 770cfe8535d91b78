"""Second- and fourth-order tensors: full ones as 3×3 matrices, symmetric ones in Mandel form."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .._compat import any_true, is_compiling
from . import components
from .basics import apply, cross, dot, entries, join_rows, largest, magnitude, matmul, root
from .blocks import blocked_form, component_form, gathered
from .components import join, join_matrix, sum_of_products
from .constants import SQRT2, Constant

_TRACE_DIVISORS = Constant((-3, -3, -3, math.inf, math.inf, math.inf))  # inf leaves the shears alone
_WEIGHTS = Constant((1, 1, 1, SQRT2, SQRT2, SQRT2))
_SPREAD = Constant((0, 5, 4, 5, 1, 3, 4, 3, 2))  # the Mandel component of each entry of a matrix
_UPPER = Constant((0, 4, 8, 5, 2, 1))  # the entry of the matrix for each Mandel component

# The skew part allowed, relative to the largest component. A tensor printed with six digits passes.
_ASYMMETRY = 1e-5


def full_from_symmetric(mandel: Tensor) -> Tensor:
    return join_matrix(*components.symmetric_entries(mandel))


def full_from_axial(axial: Tensor) -> Tensor:
    return join_matrix(*components.axial_entries(axial))


def symmetric_part(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = entries(full)
    return join(xx, yy, zz, (yz + zy) * (SQRT2 / 2), (xz + zx) * (SQRT2 / 2), (xy + yx) * (SQRT2 / 2))


def axial_part(full: Tensor) -> Tensor:
    _, xy, xz, yx, _, yz, zx, zy, _ = entries(full)
    return join(zy - yz, xz - zx, yx - xy) / 2


def if_symmetric(formula: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    """Adapt a formula whose first operand is in Mandel form, so that it takes a full tensor there.

    A tensor that is not symmetric to within rounding raises, or gives NaN in traced code.
    """

    def of_full(full: Tensor, *others: Tensor) -> Tensor:
        numbers = full.detach()
        is_skewed = largest(axial_part(numbers).abs()) > _ASYMMETRY * largest(numbers.flatten(-2).abs())
        if any_true(is_skewed):
            raise ValueError(
                f"{name} takes a symmetric tensor, but this R2 is not one. If it is a first Piola stress, "
                "pass cauchy_stress(P, F). If its symmetric part is meant, or a point without stress holds "
                "noise, pass sym(x). norm(skew(x)).idxmax(...) finds the worst point."
            )
        return formula(symmetric_part(full).masked_fill(is_skewed.unsqueeze(-1), math.nan), *others)

    return of_full


def trace(full: Tensor) -> Tensor:
    return full[..., 0, 0] + full[..., 1, 1] + full[..., 2, 2]


def symmetric_trace(mandel: Tensor) -> Tensor:
    return mandel[..., 0] + mandel[..., 1] + mandel[..., 2]


def deviator(mandel: Tensor) -> Tensor:
    """A − tr(A) I/3, in one pass over the field."""
    xx, yy, zz, _ = mandel.split_with_sizes((1, 1, 1, 3), -1)
    return mandel.addcdiv((xx + yy).add_(zz), _TRACE_DIVISORS.like(mandel))


def von_mises(mandel: Tensor) -> Tensor:
    return root(_squared_von_mises(mandel))


@component_form(components.squared_von_mises)
def _squared_von_mises(mandel: Tensor) -> Tensor:
    # Differences of the normal components lose nothing to a large pressure.
    normal, shear = mandel[..., :3], mandel[..., 3:]
    differences = normal - normal.roll(1, -1)
    return 0.5 * dot(differences, differences) + 1.5 * dot(shear, shear)


@component_form(components.determinant)
def determinant(full: Tensor) -> Tensor:
    x, y, z = full.unbind(-2)
    return dot(x, cross(y, z))


def symmetric_determinant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    by_zz = sum_of_products(xx, yy, (-0.5, xy, xy))
    by_yz = sum_of_products(xx, yz, (-SQRT2, xz, xy))
    return sum_of_products(zz, by_zz, (-0.5, yz, by_yz), (-0.5, yy, xz * xz))


def second_invariant(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return xx * yy + yy * zz + zz * xx - (yz * yz + xz * xz + xy * xy) / 2


def symmetric_square(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    return join(
        sum_of_products(xx, xx, (0.5, xz, xz), (0.5, xy, xy)),
        sum_of_products(yy, yy, (0.5, yz, yz), (0.5, xy, xy)),
        sum_of_products(zz, zz, (0.5, yz, yz), (0.5, xz, xz)),
        sum_of_products(yy + zz, yz, (SQRT2 / 2, xz, xy)),
        sum_of_products(xx + zz, xz, (SQRT2 / 2, yz, xy)),
        sum_of_products(xx + yy, xy, (SQRT2 / 2, yz, xz)),
    )


@component_form(components.cofactors)
def cofactors(full: Tensor) -> Tensor:
    """Each row is the cross product of the two that follow it."""
    return cross(full.roll(-1, -2), full.roll(1, -2))


def _needs_no_scaling(tensor: Tensor, det: Tensor) -> bool:
    if tensor.is_complex() or not tensor.numel():
        return False
    bound: float = torch.finfo(tensor.dtype).max ** 0.25
    least, greatest = map(float, tensor.aminmax())
    return -bound < least and greatest < bound and float(det.abs().amin()) > bound**-2


def _inverse_in_block(full: Tensor) -> Tensor | None:
    matrix = gathered(full, 2)
    adjugate = components.cofactors(matrix.mT)
    det = components.dot(matrix[..., 0, :], adjugate[..., 0])
    return adjugate.div_(det[..., None, None]) if _needs_no_scaling(full, det) else None


@blocked_form(_inverse_in_block)
@component_form(components.inverse)
def inverse(full: Tensor) -> Tensor:
    return _inverse_transpose(full).mT.contiguous()


def _inverse_transpose(full: Tensor) -> Tensor:
    # With rows of size about 1, the determinant stays in range whenever the inverse does.
    scale = magnitude(full)
    scaled = full / scale
    minors = cofactors(scaled)
    return minors / (scaled * minors).narrow(-2, 0, 1).sum(-1, True) / scale


def _symmetric_inverse_in_block(mandel: Tensor) -> Tensor | None:
    tensor = gathered(mandel, 1)
    minors = components.symmetric_cofactors(tensor)
    (xx, _, _, _, xz, xy), (of_xx, _, _, _, of_xz, of_xy) = tensor.unbind(-1), minors.unbind(-1)
    det = sum_of_products(xx, of_xx, (0.5, xz, of_xz), (0.5, xy, of_xy))
    return minors.div_(det.unsqueeze(-1)) if _needs_no_scaling(mandel, det) else None


@blocked_form(_symmetric_inverse_in_block)
@component_form(components.symmetric_inverse)
def symmetric_inverse(mandel: Tensor) -> Tensor:
    if is_compiling():  # an exported derivative of `index_select` would fix the batch size
        return components.symmetric_inverse(mandel)
    weights = _WEIGHTS.like(mandel)
    full = torch.unflatten((mandel / weights).index_select(-1, _SPREAD.like(mandel, torch.int64)), -1, (3, 3))
    return _inverse_transpose(full).flatten(-2).index_select(-1, _UPPER.like(mandel, torch.int64)) * weights


def mandel_product(a: Tensor, b: Tensor) -> Tensor:
    """The Mandel matrix of the map that takes a symmetric S to the upper triangle of a S bᵀ."""
    (ax, ay, az), (bx, by, bz) = gathered(a, 2).unbind(-2), gathered(b, 2).unbind(-2)
    left, right = join_rows(ax, ay, az, ay, ax, ax), join_rows(bx, by, bz, bz, bz, by)
    px, py, pz = (left * _WEIGHTS.like(a).unsqueeze(-1)).unbind(-1)
    qx, qy, qz = right.unbind(-1)
    shears = (py * qz + pz * qy) / SQRT2, (px * qz + pz * qx) / SQRT2, (px * qy + py * qx) / SQRT2
    return join_rows(px * qx, py * qy, pz * qz, *shears).mT


def rotate_full(full: Tensor, matrix: Tensor) -> Tensor:
    return matmul(matmul(matrix, full), matrix.mT)


@component_form(components.rotate_symmetric)
def rotate_symmetric(mandel: Tensor, matrix: Tensor) -> Tensor:
    return symmetric_part(rotate_full(full_from_symmetric(mandel), matrix))


def rotate_axial(axial: Tensor, matrix: Tensor) -> Tensor:
    return apply(cofactors(matrix), axial)


def rotate_fourth_order(mandel: Tensor, matrix: Tensor) -> Tensor:
    return rotate_full(mandel, mandel_product(matrix, matrix))
