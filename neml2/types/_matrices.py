"""`R2`, `SR2` and `WR2`, and the base classes that they share with `SSR4`."""

from __future__ import annotations

from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import torch

from .._core import ADDED, SAME, SUBTRACTED, Device, Operation, component_data, entry_point, moved, with_name
from .._kernels.constants import shared_constant
from .._kernels.dtypes import computable
from ..axes import MANDEL_WEIGHTS, SYMMETRIC, VOIGT_ORDERS, XYZ, AxisError, BaseAxis
from ._fixed import PrimitiveTensor
from ._operators import add, subtract

if TYPE_CHECKING:
    from . import Scalar
    from ._operators import Number

# For operands of two different types. The formulas are in functions/_algebra.py.
add_unlike, subtract_unlike = Operation("add", ADDED), Operation("subtract", SUBTRACTED)


class Matrix(PrimitiveTensor):
    """`R2`, `SR2`, `WR2` and `SSR4`, which have a transpose."""

    __slots__ = ()

    @property
    @entry_point()
    def T(self) -> Self:
        """The transposed matrix, or C_klij for an `SSR4`. The axes before the base do not change.

        Examples:
            >>> from neml2.types import R2
            >>> R2.from_components(xy=5).T.component("yx").item()
            5.0
        """
        result = self._transposed()
        return with_name(SAME.result([result], result._data), self.name and f"{self.name}.T")

    def transpose(self, *dims: str | EllipsisType) -> Self:
        """Reorder the axes named in `dims`, as `Value.transpose` does. For the transposed matrix, use `T`.

        Examples:
            >>> from neml2.types import R2
            >>> R2.zeros(41, 8).named("time", "grain").transpose("grain", ...).dims
            ('grain', 'time', 'r2_i', 'r2_j')
        """
        if not dims:
            raise TypeError(
                "transpose() without names could mean the matrix or the batch axes of this "
                f"{type(self).__name__}. For the transposed matrix use .T; to reorder axes, give their names."
            )
        return super().transpose(*dims)

    def _transposed(self) -> Self:
        return moved(self, self._data.mT) if self.BASE_NDIM == 2 else self


class SecondOrder(Matrix):
    """The base class of `R2`, `SR2` and `WR2`. Adding or subtracting two different ones gives an `R2`."""

    __slots__ = ()

    def _is_unlike(self, other: object) -> bool:
        return isinstance(other, SecondOrder) and other.BASE_DIMS != self.BASE_DIMS

    @overload
    def __add__(self, other: Self | Scalar | Number) -> Self: ...
    @overload
    def __add__(self, other: R2 | SR2 | WR2) -> R2: ...  # type: ignore[overload-cannot-match]
    @entry_point()
    def __add__(self, other: Any) -> Any:
        return (add_unlike if self._is_unlike(other) else add).apply((self, other))

    @overload
    def __sub__(self, other: Self | Scalar | Number) -> Self: ...
    @overload
    def __sub__(self, other: R2 | SR2 | WR2) -> R2: ...  # type: ignore[overload-cannot-match]
    @entry_point("subtract")
    def __sub__(self, other: Any) -> Any:
        return (subtract_unlike if self._is_unlike(other) else subtract).apply((self, other))


Order = Literal["voigt", "abaqus", "vumat", "ansys", "vtk", "sfepy", "lsdyna", "nastran"]
Shear = Literal["tensor", "engineering"]


class MandelTensor(PrimitiveTensor):
    """The base class of the types that store Mandel components, with their Voigt conversions."""

    __slots__ = ()

    @entry_point()
    def to_voigt(self, order: Order = "voigt", shear: Shear = "tensor") -> torch.Tensor:
        """The physical components as a plain torch tensor, in the order that another program uses.

        Args:
            order: the order of the shears, which follow xx yy zz. "voigt" has yz xz xy; "abaqus" and "sfepy"
                have xy xz yz; "vumat", "ansys", "vtk", "lsdyna" and "nastran" have xy yz xz.
            shear: "tensor" for stresses and stiffnesses. "engineering" applies a factor of 2 for each shear
                index, as strains and compliances need. `order` never implies it.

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
        """Build a value from components in Voigt form. This is the inverse of `to_voigt`.

        Args:
            data: a tensor, array or list whose last axes hold the components.
            order: the program whose order of components `data` has, as in `to_voigt`.
            shear: "engineering" if `data` has a factor of 2 for each shear index, as engineering strains do.
            **options: keyword arguments of the constructor, such as `dims`, `coords` and `attrs`.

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
        """Build a tensor from 1, 3 or 6 physical components, which are numbers or `Scalar`s.

        One component a gives a·I, three give the diagonal, and six are xx, yy, zz, yz, xz, xy.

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
