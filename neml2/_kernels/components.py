"""The forms of steps for large fields, which work on one component at a time.

In a block, torch then vectorises over the points instead of over three or six components. `torch.compile`
fuses such steps into one loop, which it cannot do across a matrix product, a sum over components or a `join`.
Each form gives the same numbers as the plain step that declares it.
"""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from .blocks import blocked_form, component_form, gathered
from .constants import SQRT2

Components = Sequence[Tensor]  # of a vector, or of a matrix row by row
_Term = tuple[float, Tensor, Tensor]

_PAIRS = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))  # the row and column of each Mandel component
_EXPONENT_BITS = {
    torch.float16: (torch.int16, 0x1F << 10),
    torch.bfloat16: (torch.int16, 0xFF << 7),
    torch.float32: (torch.int32, 0xFF << 23),
    torch.float64: (torch.int64, 0x7FF << 52),
}


def _by_component(*components: Tensor) -> Tensor:
    return torch.stack(components).movedim(0, -1)


@blocked_form(_by_component)
def join(*components: Tensor) -> Tensor:
    return torch.stack(components, -1)


@component_form(_by_component)
def join_midway(*components: Tensor) -> Tensor:
    """`join` for an intermediate result, laid out so that later compiled steps vectorise over the points."""
    return torch.stack(components, -1)


def join_matrix(*components: Tensor) -> Tensor:
    """A square matrix from components of one shape, row by row."""
    size = {9: 3, 16: 4, 36: 6}[len(components)]
    return torch.unflatten(join(*components), -1, (size, size))


def _summed_in_place(a: Tensor, b: Tensor, *terms: _Term) -> Tensor:
    total = a * b
    for factor, c, d in terms:
        total.addcmul_(c, d, value=factor)
    return total


@blocked_form(_summed_in_place)
def sum_of_products(a: Tensor, b: Tensor, *terms: _Term) -> Tensor:
    """a b + Σ factor c d over the terms, all of one shape, with one pass over memory for each product."""
    total = a * b
    for factor, c, d in terms:
        total = total.addcmul(c, d, value=factor)
    return total


def split(matrix: Tensor) -> tuple[Tensor, ...]:
    """A matrix's components as views. Unlike `entries` it never copies, which suits forms that read few."""
    return tuple([entry for row in matrix.unbind(-2) for entry in row.unbind(-1)])


def entries(matrix: Tensor) -> tuple[Tensor, ...]:
    return split(gathered(matrix, 2))


def symmetric_entries(mandel: Tensor) -> tuple[Tensor, ...]:
    xx, yy, zz, *shears = mandel.unbind(-1)
    yz, xz, xy = [shear / SQRT2 for shear in shears]
    return xx, xy, xz, xy, yy, yz, xz, yz, zz


def axial_entries(axial: Tensor) -> tuple[Tensor, ...]:
    x, y, z = axial.unbind(-1)
    zero = torch.zeros_like(x)
    return zero, -z, y, z, zero, -x, -y, x, zero


def inner(a: Components, b: Components) -> Tensor:
    return sum_of_products(a[0], b[0], *[(1, x, y) for x, y in zip(a[1:], b[1:], strict=True)])


def dot(a: Tensor, b: Tensor) -> Tensor:
    return inner(a.unbind(-1), b.unbind(-1))


def cross(a: Tensor, b: Tensor) -> Tensor:
    return join(*_cross(a.unbind(-1), b.unbind(-1)))


def _cross(a: Components, b: Components) -> list[Tensor]:
    # Each product is rounded alone, so that equal vectors give exactly zero.
    return [(a[i] * b[j]).sub_(a[j] * b[i]) for i, j in ((1, 2), (2, 0), (0, 1))]


def matmul(a: Tensor, b: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)  # a constant would leave torch in doubt about the strides
    return dot(gathered(a, 2).unsqueeze(-2), gathered(b, 2).mT.unsqueeze(-3))


def apply(matrix: Tensor, vector: Tensor) -> Tensor:
    return dot(gathered(matrix, 2), gathered(vector, 1).unsqueeze(-2))


def product(a: Components, b: Components) -> Tensor:
    """The product of two 3×3 matrices, or of one and a vector on either side."""
    columns = len(b) // 3
    parts = [inner(a[i : i + 3], b[j::columns]) for i in range(0, len(a), 3) for j in range(columns)]
    return join(*parts) if len(parts) == 3 else join_matrix(*parts)


def largest(vector: Tensor) -> Tensor:
    return functools.reduce(torch.maximum, vector.unbind(-1))


def _without_mantissa(size: Tensor) -> Tensor:
    integer, bits = _EXPONENT_BITS[size.dtype]
    return (size.view(integer) & bits).view(size.dtype)


# Before 2.13, vmap has no rule for reading the bits of a number.
@(component_form if torch.__version__ >= "2.13" else blocked_form)(_without_mantissa)
def power_of_two_below(size: Tensor) -> Tensor:
    return size.log2().floor().exp2()


def squared_von_mises(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    a, b = xx - yy, yy - zz
    return sum_of_products(a, a + b, (1, b, b), (1.5, yz, yz), (1.5, xz, xz), (1.5, xy, xy))


def determinant(full: Tensor) -> Tensor:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = split(full)
    of_xx = sum_of_products(yy, zz, (-1, yz, zy))
    of_xy = sum_of_products(yz, zx, (-1, yx, zz))
    of_xz = sum_of_products(yx, zy, (-1, yy, zx))
    return inner((xx, xy, xz), (of_xx, of_xy, of_xz))


def squared_stretch_less_one(full: Tensor) -> Tensor:
    h = [entry - 1 if number % 4 == 0 else entry for number, entry in enumerate(entries(full))]
    return _in_mandel_form([inner(h[i::3], h[j::3]).add_(h[3 * i + j]).add_(h[3 * j + i]) for i, j in _PAIRS])


def _in_mandel_form(physical: Components) -> Tensor:
    return join(*physical[:3], *[shear * SQRT2 for shear in physical[3:]])


def cofactors(full: Tensor) -> Tensor:
    return join_matrix(*_cofactors(entries(full)))


def _cofactors(parts: Components) -> list[Tensor]:
    x, y, z = parts[:3], parts[3:6], parts[6:]
    return [*_cross(y, z), *_cross(z, x), *_cross(x, y)]


def symmetric_cofactors(mandel: Tensor) -> Tensor:
    xx, yy, zz, yz, xz, xy = mandel.unbind(-1)
    minus_xx, minus_yy, minus_zz = (-mandel[..., :3]).unbind(-1)
    return join_midway(
        sum_of_products(yy, zz, (-0.5, yz, yz)),
        sum_of_products(xx, zz, (-0.5, xz, xz)),
        sum_of_products(xx, yy, (-0.5, xy, xy)),
        sum_of_products(minus_xx, yz, (SQRT2 / 2, xz, xy)),
        sum_of_products(minus_yy, xz, (SQRT2 / 2, yz, xy)),
        sum_of_products(minus_zz, xy, (SQRT2 / 2, yz, xz)),
    )


def inverse(full: Tensor) -> Tensor:
    return join_matrix(*_inverse(entries(full)))


def symmetric_inverse(mandel: Tensor) -> Tensor:
    parts = _inverse(symmetric_entries(mandel))
    return _in_mandel_form([parts[3 * i + j] for i, j in _PAIRS])


def _inverse(parts: Components) -> list[Tensor]:
    sizes = [part.detach().abs() for part in parts]
    rows = [functools.reduce(torch.maximum, sizes[start : start + 3]) for start in (0, 3, 6)]
    scales = [1 / power_of_two_below(row.clamp_min(torch.finfo(row.dtype).tiny)) for row in rows]
    scaled = [part * scales[number // 3] for number, part in enumerate(parts)]
    minors = _cofactors(scaled)
    det = inner(scaled[:3], minors[:3])
    return [minors[3 * j + i] / det * scales[j] for i in range(3) for j in range(3)]


def compose(a: Tensor, b: Tensor) -> Tensor:
    (aw, av), (bw, bv) = _half_quaternion(a.unbind(-1)), _half_quaternion(b.unbind(-1))
    gap = [aw + bw, *[x - y for x, y in zip(av, bv, strict=True)]]
    divisor = inner(gap, gap)
    half = divisor.add(divisor < 1e-6, alpha=-1) / 2
    parts = zip(_cross(av, bv), av, bv, strict=True)
    return join(*[across.addcmul(x, bw).addcmul(y, aw) / half for across, x, y in parts])


def _half_quaternion(mrp: Components) -> tuple[Tensor, Components]:
    factor = (inner(mrp, mrp) + 1.0).reciprocal()
    return factor - 0.5, [part * factor for part in mrp]


def rotate_symmetric(mandel: Tensor, matrix: Tensor) -> Tensor:
    (xx, yy, zz, yz, xz, xy), r, weight = gathered(mandel, 1).unbind(-1), entries(matrix), SQRT2 / 2
    rows = r[:3], r[3:6], r[6:]
    turned = [
        (
            sum_of_products(x, xx, (weight, y, xy), (weight, z, xz)),
            sum_of_products(y, yy, (weight, x, xy), (weight, z, yz)),
            sum_of_products(z, zz, (weight, x, xz), (weight, y, yz)),
        )
        for x, y, z in rows
    ]
    return _in_mandel_form([inner(turned[i], rows[j]) for i, j in _PAIRS])
