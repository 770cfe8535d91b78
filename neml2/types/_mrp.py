"""`MRP`."""

from __future__ import annotations

from typing import Self

import torch

from ..axes._components import XYZ, BaseAxis
from ._fixed import PrimitiveTensor
from ._inputs import Device


class MRP(PrimitiveTensor, base=[BaseAxis("mrp", "mrp", XYZ)]):
    """An active rotation by θ about n, as modified Rodrigues parameters n tan(θ/4).

    Examples:
        >>> from neml2.types import MRP
        >>> MRP.zeros(8).named("grain").dims
        ('grain', 'mrp')
    """

    __slots__ = ()
    _ROTATION = "mrp"

    @classmethod
    def identity(cls, *, dtype: torch.dtype | None = None, device: Device | None = None) -> Self:
        """No rotation.

        Examples:
            >>> from neml2.types import MRP
            >>> MRP.identity().data.tolist()
            [0.0, 0.0, 0.0]
        """
        return cls._constant([0, 0, 0], dtype, device)
