"""Finite strain: what follows from a deformation gradient F. Symmetric tensors are in Mandel form."""

import math
from collections.abc import Callable

from torch import Tensor

from . import components
from .basics import dot, magnitude, matmul
from .blocks import blocked_form, component_form
from .components import inner, join_matrix, split, sum_of_products
from .constants import EYE
from .matrix_functions import logarithm_of_one_plus
from .tensors import cofactors, determinant, full_from_symmetric, rotate_symmetric, symmetric_part

# Two steps bring any three stretches within a factor of 2, and each later one doubles the digits.
_POLAR_STEPS = 6


def _nan_if_inverted(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Decorate a formula whose last operand is F, so that it gives NaN where det F is not positive."""

    def guarded(*operands: Tensor) -> Tensor:
        *others, gradient = operands
        valid = (determinant(gradient.detach()) > 0)[..., None, None]
        # The formula gets the identity there, or NaN would reach the gradients of shared parameters.
        result = formula(*others, gradient.where(valid, EYE.like(gradient)))
        return result.where(valid if result.ndim == valid.ndim else valid.squeeze(-1), math.nan)

    return guarded


@_nan_if_inverted
def rotation(gradient: Tensor) -> Tensor:
    """R in F = R U, by Newton's iteration, which averages a matrix and its scaled inverse transpose."""
    return _orthogonalised(gradient / magnitude(gradient.flatten(-2)).unsqueeze(-1), _POLAR_STEPS)


def _orthogonalised_in_place(full: Tensor, steps: int) -> Tensor:
    matrix = join_matrix(*split(full))
    parts = split(matrix)
    x, y, z = parts[:3], parts[3:6], parts[6:]
    for _ in range(steps):
        minors = [
            sum_of_products(a[i], b[j], (-1, a[j], b[i]))
            for a, b in ((y, z), (z, x), (x, y))
            for i, j in ((1, 2), (2, 0), (0, 1))
        ]
        ratio = inner(parts, parts).div_(inner(minors, minors)).sqrt_()
        for part, minor in zip(parts, minors, strict=True):
            part.addcmul_(minor, ratio)
    return matrix.mul_((3 / inner(parts, parts)).sqrt_()[..., None, None])


@blocked_form(_orthogonalised_in_place)
def _orthogonalised(matrix: Tensor, steps: int) -> Tensor:
    for _ in range(steps):
        minors = cofactors(matrix)
        matrix = matrix.addcmul(minors, (_squared_norm(matrix) / _squared_norm(minors)).sqrt())
    return matrix * (3 / _squared_norm(matrix)).sqrt()


def _squared_norm(matrix: Tensor) -> Tensor:
    entries = matrix.flatten(-2)
    return dot(entries, entries)[..., None, None]


def right_stretch(gradient: Tensor, rotation_part: Tensor) -> Tensor:
    return symmetric_part(matmul(rotation_part.mT, _zero_where_nan(gradient, rotation_part)))


def left_stretch(gradient: Tensor, rotation_part: Tensor) -> Tensor:
    return symmetric_part(matmul(_zero_where_nan(gradient, rotation_part), rotation_part.mT))


def _zero_where_nan(gradient: Tensor, rotation_part: Tensor) -> Tensor:
    """F, set to zero where the rotation is NaN, so that the NaN does not reach the gradient of F."""
    return gradient.masked_fill(rotation_part[..., :1, :1].isnan(), 0)


@component_form(components.squared_stretch_less_one)
def _squared_stretch_less_one(gradient: Tensor) -> Tensor:
    """FᵀF − I, from the displacement gradient, so that a small strain keeps its digits."""
    displacement = gradient - EYE.like(gradient)
    return symmetric_part(2 * displacement + matmul(displacement.mT, displacement))


@_nan_if_inverted
def green_strain(gradient: Tensor) -> Tensor:
    return _squared_stretch_less_one(gradient) / 2


@_nan_if_inverted
def almansi_strain(gradient: Tensor) -> Tensor:
    inverse_transpose = cofactors(gradient) / determinant(gradient)[..., None, None]
    return rotate_symmetric(_squared_stretch_less_one(gradient), inverse_transpose) / 2


@_nan_if_inverted
def material_log_strain(gradient: Tensor) -> Tensor:
    return logarithm_of_one_plus(_squared_stretch_less_one(gradient)) / 2


def spatial_log_strain(gradient: Tensor) -> Tensor:
    return material_log_strain(gradient.mT)


@_nan_if_inverted
def cauchy_stress(piola: Tensor, gradient: Tensor) -> Tensor:
    return symmetric_part(matmul(piola, gradient.mT)) / determinant(gradient).unsqueeze(-1)


@_nan_if_inverted
def first_piola(cauchy: Tensor, gradient: Tensor) -> Tensor:
    return matmul(full_from_symmetric(cauchy), cofactors(gradient))


@_nan_if_inverted
def second_piola(cauchy: Tensor, gradient: Tensor) -> Tensor:
    return rotate_symmetric(cauchy, cofactors(gradient).mT) / determinant(gradient).unsqueeze(-1)
