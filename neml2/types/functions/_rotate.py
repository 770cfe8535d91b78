"""Rotating vectors and tensors."""

from collections.abc import Callable
from typing import TypeVar

import torch

from ..._core import PRODUCT, SCALED, Operation, entry_point
from ..._kernels import basics, quaternions, rodrigues, tensors
from .._fixed import TensorWrapper
from .._matrices import R2, SR2, WR2
from .._rotations import MRP, Quaternion
from .._ssr4 import SSR4
from .._vectors import Vec

__all__ = ["jvp_rotate", "rotate"]

Rotatable = TypeVar("Rotatable", Vec, R2, SR2, WR2, SSR4)

_rotate = Operation("rotate", SCALED)


def _declare(cls: type[TensorWrapper], turn: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> None:
    _rotate.formula(cls, R2, gives=cls, blocked=True)(turn)
    _rotate.formula(cls, MRP, gives=cls, blocked=True)(lambda x, r: turn(x, rodrigues.to_matrix(r)))
    _rotate.formula(cls, Quaternion, gives=cls, blocked=True)(lambda x, q: turn(x, quaternions.to_matrix(q)))


_declare(Vec, lambda v, matrix: basics.apply(matrix, v))
_declare(R2, tensors.rotate_full)
_declare(SR2, tensors.rotate_symmetric)
_declare(WR2, tensors.rotate_axial)
_declare(SSR4, tensors.rotate_fourth_order)


@entry_point()
def rotate(x: Rotatable, R: R2 | MRP | Quaternion) -> Rotatable:
    """Rotate `x` actively by `R`: R v for a vector, R A Rᵀ for a tensor, and R on each index of an `SSR4`.

    If `R` is an `R2`, it is not checked to be orthogonal.

    Examples:
        >>> from neml2.types import R2, SR2, rotate
        >>> quarter_turn_about_z = R2.fill(0, -1, 0, 1, 0, 0, 0, 0, 1)
        >>> rotate(SR2.fill(1, 2, 3), quarter_turn_about_z).data[:3].tolist()
        [2.0, 1.0, 3.0]
    """
    return _rotate(x, R)


_jvp_rotate = Operation("jvp_rotate", PRODUCT.where(pure=[1]))
_jvp_rotate.formula(Vec, R2, R2, gives=Vec, expand=True)(lambda v, _, change: basics.apply(change, v))


def _sandwich(left: torch.Tensor, middle: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    return basics.matmul(basics.matmul(left, middle), right.mT)


@_jvp_rotate.formula(R2, R2, R2, gives=R2, blocked=True)
def _of_full(full: torch.Tensor, matrix: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    return _sandwich(change, full, matrix) + _sandwich(matrix, full, change)


@_jvp_rotate.formula(SR2, R2, R2, gives=SR2, blocked=True)
def _of_symmetric(mandel: torch.Tensor, matrix: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    return 2 * tensors.symmetric_part(_sandwich(change, tensors.full_from_symmetric(mandel), matrix))


@_jvp_rotate.formula(WR2, R2, R2, gives=WR2, blocked=True)
def _of_axial(axial: torch.Tensor, matrix: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    return 2 * tensors.axial_part(_sandwich(change, tensors.full_from_axial(axial), matrix))


@_jvp_rotate.formula(SSR4, R2, R2, gives=SSR4, blocked=True)
def _of_fourth_order(mandel: torch.Tensor, matrix: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    mandel_change = tensors.mandel_product(change, matrix) + tensors.mandel_product(matrix, change)
    return _of_full(mandel, tensors.mandel_product(matrix, matrix), mandel_change)


@entry_point()
def jvp_rotate(x: Rotatable, R: R2, dR: R2) -> Rotatable:
    """The directional derivative of `rotate(x, R)` for a change `dR` of `R`. `dR` may be any matrix.

    Examples:
        >>> from neml2.types import R2, SR2, jvp_rotate
        >>> jvp_rotate(SR2.fill(1, 2, 3), R2.identity(), R2.identity()).data[:3].tolist()
        [2.0, 4.0, 6.0]
    """
    return _jvp_rotate(x, R, dR)
