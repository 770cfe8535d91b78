"""`R2`."""

from typing import Self

import torch

from .._core import Device
from ..axes import XYZ, BaseAxis
from ._matrix import SecondOrder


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
