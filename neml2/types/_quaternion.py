"""`Quaternion`."""

from typing import Self

import torch

from .._core import Device
from ..axes import XYZ, BaseAxis
from ._fixed import PrimitiveTensor


class Quaternion(PrimitiveTensor, base=[BaseAxis("quaternion", "quaternion", ("w", *XYZ))]):
    """An active rotation as a quaternion w, x, y, z.

    Examples:
        >>> from neml2.types import Quaternion
        >>> Quaternion.zeros(8).named("grain").dims
        ('grain', 'quaternion')
    """

    __slots__ = ()
    _ROTATION = "quaternion"

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """No rotation.

        Examples:
            >>> from neml2.types import Quaternion
            >>> Quaternion.identity().data.tolist()
            [1.0, 0.0, 0.0, 0.0]
        """
        return cls._constant([1, 0, 0, 0], dtype, device)
