"""What the types that stand for matrices share."""

from __future__ import annotations

from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, overload

from .._core import ADDED, SAME, SUBTRACTED, Operation, entry_point, moved, with_name
from ._fixed import PrimitiveTensor
from ._operators import add, subtract

if TYPE_CHECKING:
    from . import R2, SR2, WR2, Scalar
    from ._operators import Number

# Their formulas lie with the other algebra.
add_unlike, subtract_unlike = Operation("add", ADDED), Operation("subtract", SUBTRACTED)


class Matrix(PrimitiveTensor):
    """`R2`, `SR2`, `WR2` and `SSR4`, which have a transpose."""

    __slots__ = ()

    @property
    @entry_point()
    def T(self) -> Self:
        """The transposed matrix; of an `SSR4`, C_klij. The other axes stay as they are.

        Examples:
            >>> from neml2.types import R2
            >>> R2.from_components(xy=5).T.component("yx").item()
            5.0
        """
        result = self._transposed()
        return with_name(SAME.result([result], result._data), self.name and f"{self.name}.T")

    def transpose(self, *dims: str | EllipsisType) -> Self:
        """Reorder axes within their roles, as for any value. It needs names, since `T` may be meant.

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
    """`R2`, `SR2` and `WR2`. The sum or difference of two kinds is an `R2`."""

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
