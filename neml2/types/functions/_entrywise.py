"""Functions of each physical component of a value of any type."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

from ..._core import (
    BETWEEN,
    CHOSEN,
    COMPARED,
    SAME,
    Core,
    Entrywise,
    as_number,
    as_operands,
    convert_operands,
    entry_point,
    entrywise_type,
    line_up,
    power,
    promote,
    weighted_alike,
    wrong_types,
)
from ..._kernels.constants import sent_to
from .._operators import absolute
from .._scalar import Scalar
from .._value import Value, ValueT

__all__ = ["abs", "clamp", "gt", "heaviside", "lt", "macaulay", "opaque_pow", "pow", "sign", "where"]


def _sign_or_nan(data: torch.Tensor) -> torch.Tensor:
    return torch.where(data.isnan(), data, data.sign())  # torch's sign of NaN is 0


def _positive_part(data: torch.Tensor) -> torch.Tensor:
    return torch.maximum(data, data.new_zeros(()))


def _limited(data: torch.Tensor, *bounds: torch.Tensor, below: bool, above: bool) -> torch.Tensor:
    return data.clamp(bounds[0] if below else None, bounds[-1] if above else None)


_sign = Entrywise("sign", COMPARED, _sign_or_nan, real=True)
_heaviside = Entrywise("heaviside", COMPARED, lambda x: (_sign_or_nan(x) + 1) / 2, floating=True, real=True)
_macaulay = Entrywise("macaulay", SAME, _positive_part, real=True, scaling="alike")
_pow = Entrywise("pow", power(None), operator.pow, floating=True, takes_numbers=True)
_clamp = Entrywise("clamp", BETWEEN, _limited, real=True, scaling="alike")
_gt = Entrywise("gt", COMPARED, operator.gt, real=True, scaling="alike")
_lt = Entrywise("lt", COMPARED, operator.lt, real=True, scaling="alike")


@entry_point()
def abs(a: ValueT) -> ValueT:
    """The absolute value of each entry. Its slope at zero is 0.

    Examples:
        >>> from neml2.types import Vec, abs
        >>> abs(Vec.fill(-1, 0, 2)).data.tolist()
        [1.0, 0.0, 2.0]
    """
    return absolute(a)


@entry_point()
def sign(a: ValueT) -> ValueT:
    """−1, 0 or 1 for each negative, zero or positive entry, and NaN for NaN.

    Examples:
        >>> from neml2.types import Scalar, sign
        >>> sign(Scalar([-3, 0, 2])).data.tolist()
        [-1.0, 0.0, 1.0]
    """
    return _sign(a)


@entry_point()
def heaviside(a: ValueT) -> ValueT:
    """0, ½ or 1 for each negative, zero or positive entry, and NaN for NaN.

    Examples:
        >>> from neml2.types import Scalar, heaviside
        >>> heaviside(Scalar([-3, 0, 2])).data.tolist()
        [0.0, 0.5, 1.0]
    """
    return _heaviside(a)


@entry_point()
def macaulay(a: ValueT) -> ValueT:
    """The positive part max(a, 0) of each entry. Its slope at zero is ½.

    Examples:
        >>> from neml2.types import Scalar, macaulay
        >>> macaulay(Scalar([-3, 0, 2])).data.tolist()
        [0.0, 0.0, 2.0]
    """
    return _macaulay(a)


def _power(name: str, a: object, n: object) -> Any:
    if not all([isinstance(x, cls) or as_number(x) is not None for x, cls in ((a, Value), (n, Scalar))]):
        raise wrong_types(name, ["a value and a Scalar or number"], [a, n])
    return _pow(a, n)


@entry_point()
def pow(a: ValueT, n: Scalar | float) -> ValueT:
    """Each component of `a` to the power `n`. For the matrix power, use `powm`.

    Examples:
        >>> from neml2.types import Scalar, pow
        >>> pow(Scalar([4, 9]), 0.5).data.tolist()
        [2.0, 3.0]
    """
    return _power("pow", a, n)


@entry_point()
def opaque_pow(a: ValueT, n: Scalar | float) -> ValueT:
    """The same as `pow`, for programs written for NEML2.

    Examples:
        >>> from neml2.types import Scalar, opaque_pow
        >>> opaque_pow(Scalar(3), 2).data.item()
        9.0
    """
    return _power("opaque_pow", a, n)


@entry_point()
def clamp(
    a: ValueT, lo: ValueT | Scalar | float | None = None, hi: ValueT | Scalar | float | None = None
) -> ValueT:
    """Limit each component of `a` to [lo, hi]. One bound may be None. Where lo > hi, the result is `hi`.

    Examples:
        >>> from neml2.types import Scalar, clamp
        >>> clamp(Scalar([-1, 0.5, 2]), 0, 1).data.tolist()
        [0.0, 0.5, 1.0]
    """
    if lo is None and hi is None:
        raise ValueError("clamp needs a bound. Give lo, hi or both.")
    bounds = [bound for bound in (lo, hi) if bound is not None]
    return _clamp(a, *bounds, below=lo is not None, above=hi is not None)


@entry_point()
def gt(a: ValueT, b: ValueT | Scalar | float) -> ValueT:
    """Whether each component of `a` is greater than that of `b`, as booleans in the type of `a`.

    Examples:
        >>> from neml2.types import Vec, gt
        >>> gt(Vec.fill(1, 2, 3), 2).data.tolist()
        [False, False, True]
    """
    return _gt(a, b)


@entry_point()
def lt(a: ValueT, b: ValueT | Scalar | float) -> ValueT:
    """Whether each component of `a` is less than that of `b`, as booleans in the type of `a`.

    Examples:
        >>> from neml2.types import Vec, lt
        >>> lt(Vec.fill(1, 2, 3), 2).data.tolist()
        [True, False, False]
    """
    return _lt(a, b)


@entry_point()
def where(c: Value, a: ValueT | float, b: ValueT | float) -> ValueT:
    """Take `a` where the condition `c` is true, and `b` elsewhere.

    Args:
        c: a boolean `Scalar`, or a boolean value of the same type as the result.
        a: a value, or a number that is used for every physical component.
        b: a value of the same type as `a`, or a number.

    Examples:
        >>> from neml2.types import Scalar, where
        >>> x = Scalar([1, 2, 3])
        >>> where(x > 1, x, 0).data.tolist()
        [0.0, 2.0, 3.0]
    """
    condition, branches = as_operands([c]), as_operands(convert_operands(CHOSEN, [a, b]))
    cls = None if condition is None or branches is None else _chosen_type(condition[0], [a, b])
    if condition is None or branches is None or cls is None:
        accepted = "two values of one type (or numbers) after a condition that is a Scalar or of that type"
        raise wrong_types("where", [accepted], [c, a, b])
    if condition[0].dtype != torch.bool:
        raise TypeError(f"where takes a boolean condition, not {condition[0].dtype}. Compare first: x > 0.")
    first, second = promote(branches, floating=not isinstance(a, Core) and not isinstance(b, Core))
    (mask, x, y), layout, labels = line_up([condition[0], first, second], broadcast_base=True)
    (x, y), _ = weighted_alike([first, second], [x, y], also=condition)
    device = x.device if mask.is_cpu else mask.device
    mask, x, y = [
        data if value._layout.lead else sent_to(data, device)
        for value, data in ((condition[0], mask), (first, x), (second, y))
    ]
    return CHOSEN.result([first, second], torch.where(mask, x, y), layout, labels, cls)


def _chosen_type(condition: Core, branches: Sequence[object]) -> type[Any] | None:
    values = [branch for branch in branches if isinstance(branch, Core)]
    if not values:
        return Scalar if isinstance(condition, Scalar) else None
    scalars = [isinstance(value, Scalar) for value in values]
    if any(scalars) and not (all(scalars) and isinstance(condition, Scalar)):
        return None
    return entrywise_type([type(value) for value in (*values, condition)])
