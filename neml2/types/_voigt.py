"""Physical components in the Voigt order of another program."""

from typing import Any, Literal, Self

import torch

from .._core import component_data, entry_point
from .._kernels.constants import shared_constant
from .._kernels.dtypes import computable
from ..axes import MANDEL_WEIGHTS, SYMMETRIC, VOIGT_ORDERS, BaseAxis
from ._fixed import PrimitiveTensor

Order = Literal["voigt", "abaqus", "vumat", "ansys", "vtk", "sfepy", "lsdyna", "nastran"]
Shear = Literal["tensor", "engineering"]


class MandelTensor(PrimitiveTensor):
    """The types that are stored in Mandel form, and their Voigt forms."""

    __slots__ = ()

    @entry_point()
    def to_voigt(self, order: Order = "voigt", shear: Shear = "tensor") -> torch.Tensor:
        """The physical components as a bare tensor, in another program's order.

        Args:
            order: after xx yy zz, "voigt" has yz xz xy; "abaqus" and "sfepy" have xy xz yz; "vumat",
                "ansys", "vtk", "lsdyna" and "nastran" have xy yz xz.
            shear: "engineering" doubles each shear index, as strains and compliances need. It is never
                implied by the order. Stresses and stiffnesses take "tensor".

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_voigt("abaqus", shear="engineering")
            tensor([ 1.,  2.,  3., 12., 10.,  8.], dtype=torch.float64)
        """
        labels = _labels_in_order("to_voigt", order, shear)
        data = self._physical()
        if shear == "engineering":
            data = computable(data) * _doubling(data, len(self._layout.base))
        return _reordered(data, [SYMMETRIC.index(label) for label in labels], len(self._layout.base))

    @classmethod
    @entry_point()
    def from_voigt(cls, data: Any, order: Order = "voigt", shear: Shear = "tensor", **options: Any) -> Self:
        """A value from the components that `to_voigt` gives for the same `order` and `shear`.

        Args:
            data: a tensor, array or list whose last axes hold the components.
            order: a program's, as in `to_voigt`.
            shear: "engineering" if each shear index is doubled, as in strains and compliances.
            **options: the constructor's keywords, such as `dims`, `coords` and `attrs`.

        Examples:
            >>> from neml2.types import SR2
            >>> strain = SR2.from_voigt([[1, 2, 3, 8, 0, 0]], "abaqus", "engineering", dims="point")
            >>> strain.to_voigt().tolist()
            [[1.0, 2.0, 3.0, 0.0, 0.0, 4.0]]
        """
        labels = _labels_in_order("from_voigt", order, shear)
        data = component_data(
            f"{cls.__name__}.from_voigt",
            data,
            [BaseAxis("voigt", "sr2", labels, MANDEL_WEIGHTS)] * cls.BASE_NDIM,
            options,
        )
        data = _reordered(data, [labels.index(label) for label in SYMMETRIC], cls.BASE_NDIM)
        if shear == "engineering":
            data = data / _doubling(data, cls.BASE_NDIM)
        return cls(data, packing="physical", **options)


def _labels_in_order(function: str, order: str, shear: str) -> tuple[str, ...]:
    if not isinstance(order, str) or order not in VOIGT_ORDERS:
        raise ValueError(f"{function} knows no order {order!r}. Give one of {', '.join(VOIGT_ORDERS)}.")
    if shear not in ("tensor", "engineering"):
        raise ValueError(f"{function} knows no shear {shear!r}. Give 'tensor' or 'engineering'.")
    return VOIGT_ORDERS[order]


def _doubling(like: torch.Tensor, rank: int) -> torch.Tensor:
    factors = shared_constant((1, 1, 1, 2, 2, 2)).like(like, torch.int64)
    return factors.outer(factors) if rank == 2 else factors


def _reordered(data: torch.Tensor, positions: list[int], rank: int) -> torch.Tensor:
    index = shared_constant(tuple(positions)).like(data, torch.int64)
    data = data[..., index]
    return data[..., index, :] if rank == 2 else data
