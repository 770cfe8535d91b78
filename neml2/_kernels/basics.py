"""The steps that formulas are built from, in forms that are safe to differentiate."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._compat import is_compiling
from . import components
from .blocks import blocked_form, component_form
from .components import join, power_of_two_below
from .dtypes import HALF, in_float32


@component_form(components.entries)
def entries(matrix: Tensor) -> tuple[Tensor, ...]:
    """The components of a matrix, row by row."""
    return matrix.flatten(-2).unbind(-1)


def _join_rows_in_block(*rows: Tensor) -> Tensor:
    return torch.stack([row.movedim(-1, 0) for row in rows]).movedim((0, 1), (-2, -1))


@blocked_form(_join_rows_in_block)
def join_rows(*rows: Tensor) -> Tensor:
    return torch.stack(rows, -2)


@component_form(components.dot)
def dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


@component_form(lambda vector: components.dot(vector, vector).unsqueeze(-1))
def squared_length(vector: Tensor) -> Tensor:
    """The squared norm, with the last axis kept at size 1."""
    return (vector * vector).sum(-1, True)


@component_form(components.cross)
def cross(a: Tensor, b: Tensor) -> Tensor:
    # In traced code, the derivative of `torch.linalg.cross` would fix the batch size.
    product: Tensor = components.cross(a, b) if is_compiling() else torch.linalg.cross(a, b)
    return product


def outer(a: Tensor, b: Tensor) -> Tensor:
    return a.unsqueeze(-1) * b.unsqueeze(-2)


@component_form(components.matmul)
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return _product(a, b)


@component_form(components.apply)
def apply(matrix: Tensor, vector: Tensor) -> Tensor:
    """The matrix-vector product, of operands with equally many axes before the base."""
    if not is_compiling() and matrix.shape[:-2].numel() == 1:
        return vector @ matrix.reshape(matrix.shape[-2:]).mT  # one large product, not many small ones
    return _product(vector.unsqueeze(-2), matrix.mT).squeeze(-2)


def _product(a: Tensor, b: Tensor) -> Tensor:
    # For a few points, the dispatch from `@` to bmm takes longer than the product itself.
    return a.bmm(b) if not is_compiling() and a.ndim == b.ndim == 3 and a.size(0) == b.size(0) else a @ b


@blocked_form(lambda vector: None if vector.is_complex() else components.dot(vector, vector).sqrt())
def length(vector: Tensor) -> Tensor:
    """The Euclidean norm. At zero, its derivatives of every order are zero."""
    # The second reverse-mode derivative of torch's norm is NaN at zero.
    if vector.requires_grad and not vector.is_complex():
        return root(dot(vector, vector))
    size: Tensor = torch.linalg.vector_norm(vector, 2, -1)
    return size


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


@blocked_form(torch.sqrt)
def root(square: Tensor) -> Tensor:
    """The square root, with slope zero at zero rather than infinity."""
    zero = square == 0
    return square.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def polynomial(coefficients: Sequence[Tensor | float], x: Tensor) -> Tensor:
    """Σ coefficients[k] xᵏ."""
    total = torch.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def polar_angle(y: Tensor, x: Tensor) -> Tensor:
    """`atan2`, with a finite slope at the origin."""
    return torch.atan2(y, x.masked_fill(x * x + y * y < torch.finfo(x.dtype).tiny, 1))


def magnitude(vector: Tensor) -> Tensor:
    """A power of two near the largest component, on an axis of size 1.

    Dividing by it rounds nothing, and keeps products of components from overflowing or vanishing.
    """
    size = largest(vector.detach().abs()).unsqueeze(-1)
    return power_of_two_below(size.clamp_min(torch.finfo(size.dtype).tiny))


@component_form(components.largest)
def largest(vector: Tensor) -> Tensor:
    return vector.amax(-1)


def dominant_row(matrix: Tensor) -> Tensor:
    """The row with the largest diagonal entry. For a matrix v vᵀ, it is the most accurate multiple of v."""
    rows, diagonal = matrix.unbind(-2), matrix.diagonal(dim1=-2, dim2=-1).unsqueeze(-1).unbind(-2)
    best, most = rows[0], diagonal[0]
    for row, entry in zip(rows[1:], diagonal[1:], strict=True):
        best, most = torch.where(entry > most, row, best), torch.maximum(entry, most)
    return best


def solve_matrices(matrix: Tensor, columns: Tensor) -> Tensor:
    """X with `matrix @ X == columns`. The axes before the last two broadcast."""
    if matrix.dtype in HALF:
        return in_float32(solve_matrices, matrix, columns)
    # In torch 2.13, linalg.solve and lu_solve give wrong numbers under nested vmap and jvp, and the inverse
    # does not. One step of refinement brings its residual down to theirs.
    inverse: Tensor = torch.linalg.inv(matrix)
    estimate = inverse @ columns
    return estimate + inverse @ (columns - matrix @ estimate)
