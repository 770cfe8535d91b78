"""The region views that every value has. `batch` and `base` differ between fixed types and `Tensor`."""

from __future__ import annotations

from typing import Self

from .._core import Core
from ._views import DynamicBatchView, KView, SubBatchView


class Regions(Core):
    __slots__ = ()

    @property
    def k(self) -> KView[Self]:
        """A view of the k axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4).k.ndim
            0
        """
        return KView(self)

    @property
    def dynamic_batch(self) -> DynamicBatchView[Self]:
        """A view of the axes whose role is batch.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 8).dynamic_batch[0].shape
            torch.Size([8, 3])
        """
        return DynamicBatchView(self)

    @property
    def sub_batch(self) -> SubBatchView[Self]:
        """A view of the sub axes.

        Examples:
            >>> from neml2.types import Vec
            >>> Vec.zeros(4, 8).sub_batch.retag(1).sub_batch.shape
            torch.Size([8])
        """
        return SubBatchView(self)
