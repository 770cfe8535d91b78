"""`SSR4`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Self, TypeVar

import torch

from .._compat import any_true
from .._core import SAME, SCALED, Device, Operation, entry_point
from .._kernels.components import join_matrix
from ..axes import MANDEL_WEIGHTS, SYMMETRIC, BaseAxis
from ._matrices import MandelTensor, Matrix
from ._scalar import Scalar

Entry = TypeVar("Entry")


class SSR4(
    MandelTensor,
    Matrix,
    base=[BaseAxis(name, "sr2", SYMMETRIC, MANDEL_WEIGHTS) for name in ("ssr4_i", "ssr4_j")],
):
    """A fourth-order tensor with both minor symmetries, stored as a 6×6 Mandel matrix.

    Examples:
        >>> from neml2.types import SSR4
        >>> SSR4.zeros(8).named("grain").dims
        ('grain', 'ssr4_i', 'ssr4_j')
    """

    __slots__ = ()

    @classmethod
    def _cubic_constant(
        cls, normal: float, coupling: float, shear: float, dtype: torch.dtype | None, device: Device | None
    ) -> Self:
        return cls._constant(_rows([normal] * 3, [coupling] * 3, [shear] * 3, 0), dtype, device)

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """I ⊗ I, which maps A to tr(A) I. The identity map is `identity_sym`.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity().data[0].tolist()
            [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(1, 1, 0, dtype, device)

    @classmethod
    def identity_sym(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The identity map on symmetric tensors: the 6×6 unit matrix.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_sym().data[0].tolist()
            [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(1, 0, 1, dtype, device)

    @classmethod
    def identity_vol(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """I ⊗ I/3, which maps A to its volumetric part.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_vol().data[0].tolist()
            [0.3333..., 0.3333..., 0.3333..., 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(1 / 3, 1 / 3, 0, dtype, device)

    @classmethod
    def identity_dev(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The map from A to its deviatoric part.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_dev().data[0].tolist()
            [0.6666..., -0.3333..., -0.3333..., 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(2 / 3, -1 / 3, 1, dtype, device)

    @classmethod
    def identity_C1(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The part of a cubic tensor that C11 multiplies.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_C1().data[0].tolist()
            [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(1, 0, 0, dtype, device)

    @classmethod
    def identity_C2(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The part of a cubic tensor that C12 multiplies.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_C2().data[0].tolist()
            [0.0, 1.0, 1.0, 0.0, 0.0, 0.0]
        """
        return cls._cubic_constant(0, 1, 0, dtype, device)

    @classmethod
    def identity_C3(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The part of a cubic tensor that 2 C44 multiplies.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.identity_C3().data[5].tolist()
            [0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
        """
        return cls._cubic_constant(0, 0, 1, dtype, device)

    @classmethod
    @entry_point()
    def isotropic(
        cls,
        E: Scalar | float,
        nu: Scalar | float,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> SSR4:
        """The isotropic stiffness for Young's modulus `E` and Poisson's ratio `nu`, which broadcast.

        Raises:
            ValueError: unless −1 < nu < ½. Compiled code gives NaN instead.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.isotropic(E=250, nu=0.25).to_voigt().diag().tolist()
            [300.0, 300.0, 300.0, 100.0, 100.0, 100.0]
        """
        return _isotropic(E, nu).to(dtype=dtype, device=device)

    @classmethod
    @entry_point()
    def cubic(
        cls,
        C11: Scalar | float,
        C12: Scalar | float,
        C44: Scalar | float,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> SSR4:
        """The stiffness of a cubic crystal in its own frame, from Voigt constants: C44 is C_yzyz.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.cubic(168, 121, 75).to_voigt().diag()
            tensor([168., 168., 168.,  75.,  75.,  75.], dtype=torch.float64)
        """
        return _cubic(C11, C12, C44).to(dtype=dtype, device=device)

    @classmethod
    @entry_point()
    def hexagonal(
        cls,
        C11: Scalar | float,
        C12: Scalar | float,
        C13: Scalar | float,
        C33: Scalar | float,
        C44: Scalar | float,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> SSR4:
        """The stiffness of a hexagonal crystal with c along z, from Voigt constants. C66 is (C11 − C12)/2.

        Examples:
            >>> from neml2.types import SSR4
            >>> SSR4.hexagonal(162, 92, 69, 181, 47).to_voigt().diag()
            tensor([162., 162., 181.,  47.,  47.,  35.], dtype=torch.float64)
        """
        return _hexagonal(C11, C12, C13, C33, C44).to(dtype=dtype, device=device)

    @classmethod
    @entry_point()
    def orthotropic(
        cls,
        C11: Scalar | float,
        C12: Scalar | float,
        C13: Scalar | float,
        C22: Scalar | float,
        C23: Scalar | float,
        C33: Scalar | float,
        C44: Scalar | float,
        C55: Scalar | float,
        C66: Scalar | float,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> SSR4:
        """The stiffness with planes of symmetry normal to x, y and z, from Voigt constants.

        C44 is C_yzyz, C55 is C_xzxz and C66 is C_xyxy. Other programs list the constants in other orders, so
        it is safest to pass them as keywords.

        Examples:
            >>> from neml2.types import SSR4
            >>> C = SSR4.orthotropic(C11=90, C22=70, C33=80, C12=20, C13=22, C23=24, C44=30, C55=32, C66=34)
            >>> C.to_voigt().diag()
            tensor([90., 70., 80., 30., 32., 34.], dtype=torch.float64)
        """
        return _orthotropic(C11, C12, C13, C22, C23, C33, C44, C55, C66).to(dtype=dtype, device=device)


def _rows(
    normal: Sequence[Entry], coupling: Sequence[Entry], shear: Sequence[Entry], zero: Entry
) -> list[list[Entry]]:
    """An orthotropic Mandel matrix. The couplings are in the order of the shears: 23, 13, 12."""
    return [
        [normal[0], coupling[2], coupling[1], zero, zero, zero],
        [coupling[2], normal[1], coupling[0], zero, zero, zero],
        [coupling[1], coupling[0], normal[2], zero, zero, zero],
        [zero, zero, zero, shear[0], zero, zero],
        [zero, zero, zero, zero, shear[1], zero],
        [zero, zero, zero, zero, zero, shear[2]],
    ]


_orthotropic = Operation("SSR4.orthotropic", SAME)
_hexagonal = Operation("SSR4.hexagonal", SAME)
_cubic = Operation("SSR4.cubic", SAME)
_isotropic = Operation("SSR4.isotropic", SCALED)


@_orthotropic.formula(*[Scalar] * 9, gives=SSR4, expand=True)
def _orthotropic_stiffness(*constants: torch.Tensor) -> torch.Tensor:
    c11, c12, c13, c22, c23, c33, *shears = constants
    rows = _rows((c11, c22, c33), (c23, c13, c12), [2 * shear for shear in shears], torch.zeros_like(c11))
    return join_matrix(*[entry for row in rows for entry in row])


@_hexagonal.formula(*[Scalar] * 5, gives=SSR4, expand=True)
def _hexagonal_stiffness(*constants: torch.Tensor) -> torch.Tensor:
    c11, c12, c13, c33, c44 = constants
    return _orthotropic_stiffness(c11, c12, c13, c11, c13, c33, c44, c44, (c11 - c12) / 2)


@_cubic.formula(Scalar, Scalar, Scalar, gives=SSR4, expand=True)
def _cubic_stiffness(c11: torch.Tensor, c12: torch.Tensor, c44: torch.Tensor) -> torch.Tensor:
    return _orthotropic_stiffness(c11, c12, c12, c11, c12, c11, c44, c44, c44)


@_isotropic.formula(Scalar, Scalar, gives=SSR4)
def _isotropic_stiffness(young: torch.Tensor, poisson: torch.Tensor) -> torch.Tensor:
    is_unstable = (poisson.real <= -1) | (poisson.real >= 0.5)
    if any_true(is_unstable):
        raise ValueError(
            "SSR4.isotropic takes a Poisson's ratio above -1 and below 0.5. "
            "Check the order of E and nu; for an incompressible solid, give a ratio such as 0.499."
        )
    shear = young / (2 * (1 + poisson.masked_fill(is_unstable, math.nan)))
    lame = 2 * shear * poisson / (1 - 2 * poisson)
    return _cubic_stiffness(lame + 2 * shear, lame, shear)
