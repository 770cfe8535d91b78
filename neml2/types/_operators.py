"""Operators. All but `@` act entry by entry on the stored numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import torch

from .._compat import eager_cache, is_compiling
from .._core import (
    FIXED_TYPES,
    INTEGER,
    REAL,
    Core,
    CoreT,
    Operation,
    as_operands,
    category,
    checked_plan,
    common_dtype,
    entry_point,
    entrywise_type,
    is_scalar,
    line_up,
    place,
    promote,
    within_int64,
    wrap,
    wrong_types,
)
from .._kernels.basics import is_inexact
from ..axes import Layout, Plan, base_axis, merge_labels

if TYPE_CHECKING:
    from ._scalar import Scalar

    Number = complex | torch.Tensor

# Each type's file declares the products in which it stands on the left.
matmul = Operation("matmul")

_ENTRYWISE_TYPES = ["values of one type", "a value and a Scalar or number"]


def entrywise(
    name: str, function: Callable[..., torch.Tensor], operands: Sequence[object], floating: bool = False
) -> Any:
    """`function` of the entries of values of one type, `Scalar`s and numbers, promoted and lined up."""
    values = as_operands(operands)
    cls = None if values is None else entrywise_type(values)
    if values is None or cls is None:
        raise wrong_types(name, _ENTRYWISE_TYPES, operands)
    data, layout, labels = line_up(promote(values, floating), broadcast_base=True)
    return wrap(cls, function(*data), layout, labels)


def _binary(name: str, function: Callable[[Any, Any], Any], a: Any, b: Any, floating: bool = False) -> Any:
    """`entrywise` for two operands, with short cuts for the pairs that inner loops are made of."""
    left, right = type(a), type(b)
    if left is right:
        x, y = a._data, b._data
        dtype = x.dtype
        if (
            not is_compiling()
            and a._layout == b._layout
            and x.shape == y.shape
            and dtype is y.dtype
            and dtype.is_floating_point
            and x.is_cpu is y.is_cpu
        ):
            labels = a._stored_labels
            if labels is not b._stored_labels:
                labels = merge_labels((labels, b._stored_labels))
            return wrap(left, function(x, y), a._layout, labels)
    elif right is float or right is int:
        if a._data.dtype.is_floating_point:
            return wrap(
                left, function(a._data, b if right is float else within_int64(b)), a._layout, a._labels
            )
    elif (left is float or left is int) and b._data.dtype.is_floating_point and not floating:
        return wrap(right, function(a if left is float else within_int64(a), b._data), b._layout, b._labels)
    if isinstance(a, Core) and isinstance(b, Core):
        x, y = a._data, b._data
        if x.dtype is not y.dtype:
            if function is operator.mul or function is operator.truediv:
                a, b = _as_factor(a, b), _as_factor(b, a)
        elif not is_compiling() and x.dtype.is_floating_point and x.is_cpu is y.is_cpu:
            scaling = _scaling(left, right, (a._layout, b._layout), (x.shape, y.shape))
            if scaling is not None:
                cls, (layout, (first, second)) = scaling
                labels = merge_labels((a._stored_labels, b._stored_labels))
                return wrap(cls, function(place(x, first), place(y, second)), layout, labels)
    return entrywise(name, function, (a, b), floating)


@eager_cache
def _scaling(
    left: type[Core], right: type[Core], layouts: tuple[Layout, Layout], shapes: tuple[torch.Size, torch.Size]
) -> tuple[type[Core], Plan] | None:
    """The result's type and plan if a `Scalar` meets any type, or a fixed type meets itself."""
    scalar = FIXED_TYPES[()]
    if left is scalar or right is scalar or (left is right and hasattr(left, "BASE_DIMS")):
        return right if left is scalar else left, checked_plan(layouts, shapes, True)
    return None


def _as_factor(value: Core, other: Core) -> Core:
    """Counts that multiply or divide Mandel storage need no weights of their own, as in `total / count`."""
    if category(value.dtype) != INTEGER or category(other.dtype) < REAL:
        return value
    bases = zip(reversed(value._layout.base), reversed(other._layout.base), strict=False)
    if any([ours == theirs and base_axis(ours) is not None for ours, theirs in bases]):
        return value._with_data(value._data.to(common_dtype([value, other])))
    return value


def _power(a: object, b: object) -> Any:
    # A power of Mandel storage is neither a matrix power nor the power of each component.
    for operand in (a, b):
        if len(getattr(operand, "BASE_DIMS", ())) > 0:
            raise wrong_types("**", ["Scalars", "Tensors", "numbers"], (a, b))
    return _binary("pow", operator.pow, a, b, floating=True)


def _ordering(name: str, function: Callable[[Any, Any], Any], a: Core, b: object) -> Any:
    if not is_scalar(a) or (isinstance(b, Core) and not is_scalar(b)):
        raise TypeError(
            f"{name} takes Scalars and numbers, not ({type(a).__name__}, {type(b).__name__}). "
            "Compare a measure or a component, such as norm(x) or x.component(...)."
        )
    return _binary(name, function, a, b)


def _equality(name: str, function: Callable[[Any, Any], Any], a: Core, b: object) -> Any:
    if not isinstance(b, Core) and as_operands((a, b)) is None:
        return NotImplemented
    return _binary(name, function, a, b)


def _logical(name: str, function: Callable[..., torch.Tensor], *operands: object) -> Any:
    def on_booleans(*data: torch.Tensor) -> torch.Tensor:
        if is_inexact(data[0]):
            raise TypeError(
                f"{name} takes boolean or integer values, not {data[0].dtype}. "
                "Put each comparison in brackets: (a > 0) & (b > 0)."
            )
        return function(*data)

    return entrywise(name, on_booleans, operands)


class Arithmetic(Core):
    __slots__ = ()

    # numpy then leaves `array * value` to us, rather than looping over the array.
    __array_ufunc__ = None
    __hash__ = object.__hash__

    @entry_point()
    def __add__(self, other: Self | Scalar | Number) -> Self:
        return _binary("add", operator.add, self, other)

    @entry_point("add")
    def __radd__(self, other: Number) -> Self:
        return _binary("add", operator.add, other, self)

    @entry_point("subtract")
    def __sub__(self, other: Self | Scalar | Number) -> Self:
        return _binary("subtract", operator.sub, self, other)

    @entry_point("subtract")
    def __rsub__(self, other: Number) -> Self:
        return _binary("subtract", operator.sub, other, self)

    @entry_point("multiply")
    def __mul__(self, other: Self | Scalar | Number) -> Self:
        return _binary("multiply", operator.mul, self, other)

    @entry_point("multiply")
    def __rmul__(self, other: Number) -> Self:
        return _binary("multiply", operator.mul, other, self)

    @entry_point("divide")
    def __truediv__(self, other: Self | Scalar | Number) -> Self:
        return _binary("divide", operator.truediv, self, other, True)

    @entry_point("divide")
    def __rtruediv__(self, other: Number) -> Self:
        return _binary("divide", operator.truediv, other, self, True)

    @entry_point()
    def __pow__(self, other: Self | Scalar | Number) -> Self:
        return _power(self, other)

    @entry_point("pow")
    def __rpow__(self, other: Number) -> Self:
        return _power(other, self)

    @entry_point()
    def __matmul__(self, other: CoreT) -> CoreT:
        return matmul(self, other)

    @entry_point("matmul")
    def __rmatmul__(self, other: Any) -> Self:
        return matmul(other, self)

    @entry_point("negate")
    def __neg__(self) -> Self:
        return wrap(type(self), -self._data, self._layout, self._labels, self._units)

    def __pos__(self) -> Self:
        return self

    @entry_point()
    def __abs__(self) -> Self:
        return wrap(type(self), self._data.abs(), self._layout, self._labels, self._units)

    @entry_point("==")
    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return _equality("==", operator.eq, self, other)

    @entry_point("!=")
    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return _equality("!=", operator.ne, self, other)

    @entry_point("<")
    def __lt__(self, other: Scalar | Number) -> Self:
        return _ordering("<", operator.lt, self, other)

    @entry_point("<=")
    def __le__(self, other: Scalar | Number) -> Self:
        return _ordering("<=", operator.le, self, other)

    @entry_point(">")
    def __gt__(self, other: Scalar | Number) -> Self:
        return _ordering(">", operator.gt, self, other)

    @entry_point(">=")
    def __ge__(self, other: Scalar | Number) -> Self:
        return _ordering(">=", operator.ge, self, other)

    @entry_point("&")
    def __and__(self, other: Self | Scalar | bool) -> Self:
        return _logical("&", operator.and_, self, other)

    @entry_point("|")
    def __or__(self, other: Self | Scalar | bool) -> Self:
        return _logical("|", operator.or_, self, other)

    @entry_point("^")
    def __xor__(self, other: Self | Scalar | bool) -> Self:
        return _logical("^", operator.xor, self, other)

    @entry_point("~")
    def __invert__(self) -> Self:
        return _logical("~", operator.invert, self)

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


class AmbiguousTruthError(RuntimeError, ValueError):
    """torch raises the first of these and numpy the second."""
