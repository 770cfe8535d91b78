"""What the formulas are built from: components, constants, and steps that are safe to differentiate."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import Tensor

from .._tracing import is_compiling
from .blocks import in_blocks

SQRT2 = 2**0.5


class Constant:
    """A table of numbers, for use beside a tensor of any dtype on any device."""

    def __init__(self, entries: Any) -> None:
        self.entries = entries
        with torch.inference_mode(False):
            self.on_cpu = {
                dtype: torch.tensor(entries, dtype=dtype, device="cpu")
                for dtype in (torch.float32, torch.float64)
            }

    def like(self, other: Tensor) -> Tensor:
        """The table as a tensor that may be shared, and so must never be a result by itself."""
        if not is_compiling() and type(other) is Tensor and other.is_cpu and other.dtype in self.on_cpu:
            return self.on_cpu[other.dtype]
        return torch.tensor(self.entries, dtype=other.dtype, device=other.device)


EYE = Constant(((1, 0, 0), (0, 1, 0), (0, 0, 1)))


def gathered(tensor: Tensor, rank: int = 1) -> Tensor:
    """The same numbers; in a block, with each component contiguous. It pays where they are read often."""
    if not in_blocks() or tensor.stride(-1) != 1:
        return tensor
    return join(*tensor.unbind(-1)) if rank == 1 else join_matrix(*entries(tensor))


def entries(matrix: Tensor) -> tuple[Tensor, ...]:
    """The components of a matrix, row by row."""
    if in_blocks():
        return tuple([entry for row in matrix.unbind(-2) for entry in row.unbind(-1)])
    return matrix.flatten(-2).unbind(-1)


def join(*components: Tensor) -> Tensor:
    """A vector from components of one shape."""
    return torch.stack(components).movedim(0, -1) if in_blocks() else torch.stack(components, -1)


def join_rows(*rows: Tensor) -> Tensor:
    """A matrix from vectors of one shape."""
    if in_blocks():
        return torch.stack([row.movedim(-1, 0) for row in rows]).movedim((0, 1), (-2, -1))
    return torch.stack(rows, -2)


def join_matrix(*components: Tensor) -> Tensor:
    """A square matrix from components of one shape, row by row."""
    size = {9: 3, 16: 4, 36: 6}[len(components)]
    return torch.unflatten(join(*components), -1, (size, size))


def sum_of_products(a: Tensor, b: Tensor, *terms: tuple[float, Tensor, Tensor]) -> Tensor:
    """a b + Σ factor c d over the terms, all of one shape, with one pass over memory for each product."""
    total, in_place = a * b, in_blocks()
    for factor, c, d in terms:
        total = total.addcmul_(c, d, value=factor) if in_place else total.addcmul(c, d, value=factor)
    return total


def dot(a: Tensor, b: Tensor) -> Tensor:
    if not in_blocks():
        return (a * b).sum(-1)
    first, *rest = zip(a.unbind(-1), b.unbind(-1), strict=True)
    return sum_of_products(*first, *[(1, x, y) for x, y in rest])


def cross(a: Tensor, b: Tensor) -> Tensor:
    # In traced code, a derivative of torch's own would fix the batch size.
    if not in_blocks() and not is_compiling():
        product: Tensor = torch.linalg.cross(a, b)
        return product
    (ax, ay, az), (bx, by, bz) = a.unbind(-1), b.unbind(-1)
    return join(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def outer(a: Tensor, b: Tensor) -> Tensor:
    return a.unsqueeze(-1) * b.unsqueeze(-2)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The product of square matrices."""
    if not in_blocks():
        return a @ b
    # A constant would leave torch in doubt about the strides.
    a, b = torch.broadcast_tensors(a, b)
    return dot(gathered(a, 2).unsqueeze(-2), gathered(b, 2).mT.unsqueeze(-3))


def apply(matrix: Tensor, vector: Tensor) -> Tensor:
    """The matrix-vector product, of operands with equally many axes before the base."""
    if in_blocks():
        return dot(gathered(matrix, 2), gathered(vector).unsqueeze(-2))
    if not is_compiling() and all([size == 1 for size in matrix.shape[:-2]]):
        return vector @ matrix.reshape(matrix.shape[-2:]).mT  # one large product, not many small ones
    return (vector.unsqueeze(-2) @ matrix.mT).squeeze(-2)


def length(vector: Tensor) -> Tensor:
    """The Euclidean norm, whose slopes of every order are zero at zero."""
    # Differentiated backwards twice, torch's norm is NaN at zero.
    if (vector.requires_grad or in_blocks()) and not vector.is_complex():
        return root(dot(vector, vector))
    size: Tensor = torch.linalg.vector_norm(vector, 2, -1)
    return size


def direction(vector: Tensor) -> Tensor:
    """The unit vector along a vector of any size; NaN for zero."""
    vector = gathered(vector)
    vector = vector / magnitude(vector)
    return vector / length(vector).unsqueeze(-1)


def perpendicular(unit: Tensor) -> Tensor:
    """Some unit vector at right angles to a unit vector."""
    x, y, z = unit.unbind(-1)
    zero = torch.zeros_like(x)
    normal = torch.where((x.abs() > z.abs()).unsqueeze(-1), join(-y, x, zero), join(zero, -z, y))
    return normal / length(normal).unsqueeze(-1)


def root(square: Tensor) -> Tensor:
    """The square root, with slope zero at zero rather than infinity."""
    if in_blocks():
        return square.sqrt()
    zero = square == 0
    return square.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def polar_angle(y: Tensor, x: Tensor) -> Tensor:
    """`atan2`, with a finite slope at the origin."""
    return torch.atan2(y, x.masked_fill(x * x + y * y < torch.finfo(x.dtype).tiny, 1))


def magnitude(vector: Tensor) -> Tensor:
    """A power of two near the largest component, on an axis of size 1.

    Dividing by it rounds nothing, and keeps products of components from overflowing or vanishing.
    """
    sizes = vector.detach().abs()
    largest = (
        functools.reduce(torch.maximum, sizes.unbind(-1)) if in_blocks() else sizes.amax(-1)
    ).unsqueeze(-1)
    return largest.clamp_min(torch.finfo(largest.dtype).tiny).log2().floor().exp2()


def dominant_row(matrix: Tensor) -> Tensor:
    """The row with the largest diagonal entry: of a matrix v vᵀ, the most accurate multiple of v."""
    rows, diagonal = matrix.unbind(-2), matrix.diagonal(dim1=-2, dim2=-1).unsqueeze(-1).unbind(-2)
    best, largest = rows[0], diagonal[0]
    for row, entry in zip(rows[1:], diagonal[1:], strict=True):
        best, largest = torch.where(entry > largest, row, best), torch.maximum(entry, largest)
    return best
