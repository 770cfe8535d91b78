"""Operators. All but `@` act on each physical component."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

import torch

from .._core import (
    ADDED,
    COMPARED,
    DIMENSIONLESS,
    PRODUCT,
    QUOTIENT,
    SAME,
    SUBTRACTED,
    Core,
    Entrywise,
    Operation,
    as_number,
    entry_point,
    is_argonne_value,
    is_scalar,
    power,
)
from .._kernels.dtypes import is_inexact
from ..axes import AmbiguousTruthError, LabelError, did_you_mean, meanings_in, require_same_codes

if TYPE_CHECKING:
    from . import R2, SR2, SSR4, Scalar, Vec
    from ._matrices import SecondOrder

    Number = complex | torch.Tensor

matmul = Operation("matmul", PRODUCT)  # its formulas are in functions/_algebra.py
absolute = Entrywise("abs", SAME, torch.abs, widens=True, scaling="alike")

_operator = functools.partial(Entrywise, takes_numbers=True)
_negate = _operator("negate", SAME, operator.neg, widens=True, scaling="alike")
add = _operator("add", ADDED, operator.add, widens=True, scaling="sum")
subtract = _operator("subtract", SUBTRACTED, operator.sub, widens=True, scaling="sum")
_multiply = _operator("multiply", PRODUCT, operator.mul, widens=True, scaling="product")
_divide = _operator("divide", QUOTIENT, operator.truediv, floating=True, scaling="quotient")
_power = _operator("**", power(None), operator.pow, floating=True)
_equal = _operator("==", COMPARED, operator.eq, scaling="alike")
_unequal = _operator("!=", COMPARED, operator.ne, scaling="alike")
_less = _operator("<", COMPARED, operator.lt, real=True)
_at_most = _operator("<=", COMPARED, operator.le, real=True)
_greater = _operator(">", COMPARED, operator.gt, real=True)
_at_least = _operator(">=", COMPARED, operator.ge, real=True)


def _arithmetic(operation: Operation, a: Core, b: object) -> Any:
    """Apply the operation, unless `b` is a mapping: `Fields` have their own reflected operators."""
    return NotImplemented if not isinstance(b, Core) and isinstance(b, Mapping) else operation.apply((a, b))


def _ordering(operation: Operation, a: Core, b: object) -> Any:
    if not is_scalar(a) or (isinstance(b, Core) and not is_scalar(b)):
        raise TypeError(
            f"{operation.name} takes Scalars and numbers, not ({type(a).__name__}, {type(b).__name__}). "
            "Compare a measure or a component, such as norm(x) or x.component(...)."
        )
    return operation.apply((a, b))


def _equality(operation: Operation, a: Core, b: object) -> Any:
    if isinstance(b, str) and (codes := {text: code for code, text in meanings_in(a._attrs).items()}):
        if b not in codes:
            raise LabelError(f"no code stands for {b!r}.{did_you_mean(b, codes)}")
        b = codes[b]
    elif isinstance(b, Core):
        require_same_codes([a._attrs, b._attrs])
    is_meant = isinstance(b, Core) or as_number(b) is not None or is_argonne_value(b)
    return operation.apply((a, b)) if is_meant else NotImplemented


def _logical(name: str, function: Callable[..., torch.Tensor]) -> Operation:
    def on_booleans(*data: torch.Tensor) -> torch.Tensor:
        if is_inexact(data[0]):
            raise TypeError(
                f"{name} takes boolean or integer values, not {data[0].dtype}. "
                "Put each comparison in brackets: (a > 0) & (b > 0)."
            )
        return function(*data)

    return Entrywise(name, DIMENSIONLESS, on_booleans)


_and = _logical("&", operator.and_)
_or = _logical("|", operator.or_)
_xor = _logical("^", operator.xor)
_not = _logical("~", operator.invert)


class Operators(Core):
    """Arithmetic, comparisons and logic."""

    __slots__ = ()

    # numpy then leaves `array * value` to us, rather than looping over the array.
    __array_ufunc__ = None
    __hash__ = object.__hash__

    @entry_point()
    def __add__(self, other: Self | Scalar | Number) -> Self:
        return _arithmetic(add, self, other)

    @entry_point("add")
    def __radd__(self, other: Number) -> Self:
        return add.apply((other, self))

    @entry_point("subtract")
    def __sub__(self, other: Self | Scalar | Number) -> Self:
        return _arithmetic(subtract, self, other)

    @entry_point("subtract")
    def __rsub__(self, other: Number) -> Self:
        return subtract.apply((other, self))

    @entry_point("multiply")
    def __mul__(self, other: Self | Scalar | Number) -> Self:
        return _arithmetic(_multiply, self, other)

    @entry_point("multiply")
    def __rmul__(self, other: Number) -> Self:
        return _multiply.apply((other, self))

    @entry_point("divide")
    def __truediv__(self, other: Self | Scalar | Number) -> Self:
        return _arithmetic(_divide, self, other)

    @entry_point("divide")
    def __rtruediv__(self, other: Number) -> Self:
        return _divide.apply((other, self))

    @entry_point()
    def __pow__(self, other: Self | Scalar | Number) -> Self:
        return _power.apply((self, other))

    @entry_point("pow")
    def __rpow__(self, other: Number) -> Self:
        return _power.apply((other, self))

    @overload
    def __matmul__(self: SecondOrder, other: SecondOrder) -> R2: ...  # type: ignore[misc]
    @overload
    def __matmul__(self: Vec, other: SecondOrder) -> Vec: ...  # type: ignore[misc]
    @overload
    def __matmul__(self: SecondOrder, other: Vec) -> Vec: ...  # type: ignore[misc]
    @overload
    def __matmul__(self: SSR4, other: SR2) -> SR2: ...  # type: ignore[misc]
    @overload
    def __matmul__(self: SSR4, other: SSR4) -> SSR4: ...  # type: ignore[misc]
    @entry_point()
    def __matmul__(self: Any, other: Any) -> Any:
        return matmul.apply((self, other))

    @entry_point("matmul")
    def __rmatmul__(self, other: NoReturn) -> Self:  # exists only to raise a clear error
        return matmul.apply((other, self))

    @entry_point("negate")
    def __neg__(self) -> Self:
        return _negate(self)

    def __pos__(self) -> Self:
        return self

    @entry_point()
    def __abs__(self) -> Self:
        return absolute(self)

    @entry_point("==")
    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return _equality(_equal, self, other)

    @entry_point("!=")
    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return _equality(_unequal, self, other)

    @entry_point("<")
    def __lt__(self: Scalar, other: Scalar | Number) -> Scalar:  # type: ignore[misc]
        return _ordering(_less, self, other)

    @entry_point("<=")
    def __le__(self: Scalar, other: Scalar | Number) -> Scalar:  # type: ignore[misc]
        return _ordering(_at_most, self, other)

    @entry_point(">")
    def __gt__(self: Scalar, other: Scalar | Number) -> Scalar:  # type: ignore[misc]
        return _ordering(_greater, self, other)

    @entry_point(">=")
    def __ge__(self: Scalar, other: Scalar | Number) -> Scalar:  # type: ignore[misc]
        return _ordering(_at_least, self, other)

    @entry_point("&")
    def __and__(self, other: Self | Scalar | bool) -> Self:
        return _and.apply((self, other))

    @entry_point("|")
    def __or__(self, other: Self | Scalar | bool) -> Self:
        return _or.apply((self, other))

    @entry_point("^")
    def __xor__(self, other: Self | Scalar | bool) -> Self:
        return _xor.apply((self, other))

    @entry_point("~")
    def __invert__(self) -> Self:
        return _not(self)

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def __bool__(self) -> bool:
        if self._data.numel() != 1:
            raise AmbiguousTruthError(
                f"the truth of {self._describe()} is ambiguous, since it does not hold exactly one entry. "
                "Reduce it with .any() or .all(), or compare whole values with equal or allclose."
            )
        return bool(self._data)
