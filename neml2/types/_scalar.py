"""`Scalar`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, Self, overload

import torch

from .._compat import can_read
from .._core import REAL, Device, dtype_category, wrong_types
from ._fixed import PrimitiveTensor
from ._value import Value, ValueT


class _WithAnyType(Protocol):
    """Tells type checkers that `Scalar * x`, and the like, has the type of `x`."""

    @overload
    def __call__(self, other: ValueT, /) -> ValueT: ...
    @overload
    def __call__(self, other: complex | torch.Tensor, /) -> Scalar: ...


class Scalar(PrimitiveTensor, base=()):
    """One number per entry. A `Scalar` combines with a value of any type.

    Examples:
        >>> from neml2.types import SR2, Scalar
        >>> pressure = Scalar([10, 20], dims="time")
        >>> (-pressure * SR2.identity()).dims
        ('time', 'sr2')
    """

    __slots__ = ()

    @classmethod
    def from_value(cls, x: Any, *, like: Value) -> Self:
        """Make a `Scalar` from the number `x`, with the dtype and device of the value `like`.

        If that dtype cannot hold `x`, as an integer dtype cannot hold 0.5, the result keeps the dtype of `x`.

        Examples:
            >>> import torch
            >>> from neml2.types import Scalar, Vec
            >>> Scalar.from_value(2, like=Vec.zeros(dtype=torch.float32)).data
            tensor(2.)
        """
        if not isinstance(like, Value):
            raise wrong_types("Scalar.from_value", ["a value for like="], [like])
        data, wanted = cls(x)._data, like.dtype
        if dtype_category(wanted) >= REAL:
            holds = dtype_category(data.dtype) <= dtype_category(wanted)
        elif can_read(data):
            holds = not data.is_complex() and torch.equal(data.to(wanted).to(data), data)
        else:
            holds = isinstance(x, int)
        return cls(x, dtype=wanted if holds else None, device=like.device)

    @classmethod
    def arange(
        cls,
        start: float,
        end: float | None = None,
        step: float = 1,
        *,
        dtype: torch.dtype | None = None,
        device: Device | None = None,
    ) -> Self:
        """The numbers from `start` up to but not including `end`, `step` apart, as in `torch.arange`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.arange(3).data
            tensor([0., 1., 2.], dtype=torch.float64)
        """
        start, end = (0, start) if end is None else (start, end)
        return cls(torch.arange(start, end, step, dtype=dtype or torch.float64, device=device))

    if TYPE_CHECKING:
        __add__: _WithAnyType
        __sub__: _WithAnyType
        __mul__: _WithAnyType
        __truediv__: _WithAnyType
