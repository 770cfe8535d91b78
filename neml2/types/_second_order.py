"""`R2`, `SR2` and `WR2`."""

from typing import Any, Self

import torch

from .._core import Device, entry_point
from ..axes import MANDEL_WEIGHTS, SYMMETRIC, XYZ, AxisError, BaseAxis
from ._matrix import SecondOrder
from ._voigt import MandelTensor


class R2(SecondOrder, base=[BaseAxis("r2_i", "vec", XYZ), BaseAxis("r2_j", "vec", XYZ)]):
    """A full second-order tensor, stored as a 3×3 matrix.

    Examples:
        >>> from neml2.types import R2
        >>> R2.zeros(8).named("grain").dims
        ('grain', 'r2_i', 'r2_j')
    """

    __slots__ = ()

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The unit matrix.

        Examples:
            >>> from neml2.types import R2
            >>> R2.identity().data.tolist()
            [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
        """
        return cls._constant([[1, 0, 0], [0, 1, 0], [0, 0, 1]], dtype, device)


class SR2(MandelTensor, SecondOrder, base=[BaseAxis("sr2", "sr2", SYMMETRIC, MANDEL_WEIGHTS)]):
    """A symmetric second-order tensor, stored in Mandel form: xx, yy, zz, √2 yz, √2 xz, √2 xy.

    Examples:
        >>> from neml2.types import SR2
        >>> SR2.zeros(8).named("grain").dims
        ('grain', 'sr2')
    """

    __slots__ = ()

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """The unit tensor.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.identity().data.tolist()
            [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]
        """
        return cls._constant([1, 1, 1, 0, 0, 0], dtype, device)

    @classmethod
    @entry_point()
    def fill(cls, *components: Any, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """A tensor from physical components: (a) is a·I, (xx, yy, zz) is diagonal, or xx, yy, zz, yz, xz, xy.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3).data
            tensor([1., 2., 3., 0., 0., 0.], dtype=torch.float64)
        """
        if len(components) not in (1, 3, 6):
            raise AxisError(f"SR2 takes 1, 3 or 6 components, but {len(components)} were given.")
        entries = components if len(components) == 6 else (*(components * 3)[:3], 0, 0, 0)
        return cls._from_entries("SR2.fill", entries, dtype, device)


class WR2(SecondOrder, base=[BaseAxis("wr2", "wr2", ("zy", "xz", "yx"))]):
    """A skew second-order tensor W, stored as its axial vector w = (W_zy, W_xz, W_yx), so that W v = w × v.

    Examples:
        >>> from neml2.types import WR2
        >>> WR2.zeros(8).named("grain").dims
        ('grain', 'wr2')
    """

    __slots__ = ()

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """Zero, the spin that generates no rotation.

        Examples:
            >>> from neml2.types import WR2
            >>> WR2.identity().data.tolist()
            [0.0, 0.0, 0.0]
        """
        return cls._constant([0, 0, 0], dtype, device)

    def _transposed(self) -> Self:
        return -self
