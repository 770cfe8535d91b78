"""`SR2`."""

from typing import Any, Self

import torch

from .._core import Device, entry_point
from ..axes import MANDEL_WEIGHTS, SYMMETRIC, AxisError, BaseAxis
from ._matrix import SecondOrder
from ._voigt import MandelTensor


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
