"""What the formulas are built from: components, constants, and steps that are safe to differentiate."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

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


def entries(matrix: Tensor) -> list[Tensor]:
    """The components of a matrix, row by row."""
    return [entry for row in matrix.unbind(-2) for entry in row.unbind(-1)]


def join(*components: Tensor) -> Tensor:
    """A vector from components of one shape."""
    return torch.stack(components, -1)


def join_matrix(*components: Tensor) -> Tensor:
    """A 3×3 matrix from nine components of one shape, row by row."""
    return join(*components).unflatten(-1, (3, 3))


def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


def cross(a: Tensor, b: Tensor) -> Tensor:
    (ax, ay, az), (bx, by, bz) = a.unbind(-1), b.unbind(-1)
    return join(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)


def outer(a: Tensor, b: Tensor) -> Tensor:
    return a.unsqueeze(-1) * b.unsqueeze(-2)


def apply(matrix: Tensor, vector: Tensor) -> Tensor:
    """The matrix-vector product."""
    return (vector.unsqueeze(-2) @ matrix.mT).squeeze(-2)


def length(vector: Tensor) -> Tensor:
    """The Euclidean norm, whose slope at zero is zero."""
    norm: Tensor = torch.linalg.vector_norm(vector, dim=-1)
    return norm


def direction(vector: Tensor) -> Tensor:
    """The unit vector along a vector of any size; NaN for zero."""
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
    zero = square == 0
    return square.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def polar_angle(y: Tensor, x: Tensor) -> Tensor:
    """`atan2`, with a finite slope at the origin."""
    return torch.atan2(y, x.masked_fill(x * x + y * y < torch.finfo(x.dtype).tiny, 1))


def magnitude(vector: Tensor) -> Tensor:
    """A power of two near the largest component, on an axis of size 1.

    Dividing by it rounds nothing, and keeps products of components from overflowing or vanishing.
    """
    largest = vector.detach().abs().amax(-1, keepdim=True)
    return largest.clamp_min(torch.finfo(largest.dtype).tiny).log2().floor().exp2()


def dominant_row(matrix: Tensor) -> Tensor:
    """The row with the largest diagonal entry: of a matrix v vᵀ, the most accurate multiple of v."""
    rows, diagonal = matrix.unbind(-2), matrix.diagonal(dim1=-2, dim2=-1).unsqueeze(-1).unbind(-2)
    best, largest = rows[0], diagonal[0]
    for row, entry in zip(rows[1:], diagonal[1:], strict=True):
        best, largest = torch.where(entry > largest, row, best), torch.maximum(entry, largest)
    return best
