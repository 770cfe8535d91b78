"""`WR2`."""

from typing import Self

import torch

from .._core import Device
from ..axes import BaseAxis
from ._matrix import SecondOrder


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
