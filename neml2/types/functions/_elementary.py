"""Elementary functions of `Scalar`s, and of each entry of a `Tensor`."""

from collections.abc import Callable
from typing import TypeVar

import torch

from ..._core import DIMENSIONLESS, Entrywise, Operation, Rule, entry_point, power
from .._scalar import Scalar
from .._tensor import Tensor

__all__ = [
    "acos",
    "asin",
    "atan",
    "atan2",
    "cos",
    "cosh",
    "exp",
    "log",
    "log10",
    "reciprocal",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]

Entries = TypeVar("Entries", Scalar, Tensor)


def _elementary(function: Callable[[torch.Tensor], torch.Tensor], rule: Rule = DIMENSIONLESS) -> Operation:
    # The other types are refused: exp of a tensor could mean the matrix function, which is expm.
    return Entrywise(function.__name__, rule, function, floating=True, components=False)


_sqrt, _reciprocal = _elementary(torch.sqrt, power(0.5)), _elementary(torch.reciprocal, power(-1))
_exp, _log, _log10 = map(_elementary, (torch.exp, torch.log, torch.log10))
_sin, _cos, _tan = map(_elementary, (torch.sin, torch.cos, torch.tan))
_asin, _acos, _atan = map(_elementary, (torch.asin, torch.acos, torch.atan))
_atan2 = Entrywise("atan2", power(0), torch.atan2, floating=True, components=False, real=True)
_sinh, _cosh, _tanh = map(_elementary, (torch.sinh, torch.cosh, torch.tanh))


@entry_point()
def exp(s: Entries) -> Entries:
    """The exponential.

    Examples:
        >>> from neml2.types import Scalar, exp
        >>> exp(Scalar(1)).data.item()
        2.7182...
    """
    return _exp(s)


@entry_point()
def log(s: Entries) -> Entries:
    """The natural logarithm.

    Examples:
        >>> from neml2.types import Scalar, log
        >>> log(Scalar(2)).data.item()
        0.6931...
    """
    return _log(s)


@entry_point()
def log10(s: Entries) -> Entries:
    """The logarithm to base 10.

    Examples:
        >>> from neml2.types import Scalar, log10
        >>> log10(Scalar(1000)).data.item()
        3.0
    """
    return _log10(s)


@entry_point()
def sqrt(s: Entries) -> Entries:
    """The square root.

    Examples:
        >>> from neml2.types import Scalar, sqrt
        >>> sqrt(Scalar(9)).data.item()
        3.0
    """
    return _sqrt(s)


@entry_point()
def reciprocal(s: Entries) -> Entries:
    """1/s.

    Examples:
        >>> from neml2.types import Scalar, reciprocal
        >>> reciprocal(Scalar(4)).data.item()
        0.25
    """
    return _reciprocal(s)


@entry_point()
def sin(s: Entries) -> Entries:
    """The sine of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, sin
        >>> sin(Scalar(1)).data.item()
        0.8414...
    """
    return _sin(s)


@entry_point()
def cos(s: Entries) -> Entries:
    """The cosine of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, cos
        >>> cos(Scalar(1)).data.item()
        0.5403...
    """
    return _cos(s)


@entry_point()
def tan(s: Entries) -> Entries:
    """The tangent of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, tan
        >>> tan(Scalar(1)).data.item()
        1.5574...
    """
    return _tan(s)


@entry_point()
def asin(s: Entries) -> Entries:
    """The inverse sine, in radians.

    Examples:
        >>> from neml2.types import Scalar, asin
        >>> asin(Scalar(1)).data.item()
        1.5707...
    """
    return _asin(s)


@entry_point()
def acos(s: Entries) -> Entries:
    """The inverse cosine, in radians.

    Examples:
        >>> from neml2.types import Scalar, acos
        >>> acos(Scalar(-1)).data.item()
        3.1415...
    """
    return _acos(s)


@entry_point()
def atan(s: Entries) -> Entries:
    """The inverse tangent, in radians.

    Examples:
        >>> from neml2.types import Scalar, atan
        >>> atan(Scalar(1)).data.item()
        0.7853...
    """
    return _atan(s)


@entry_point()
def atan2(y: Entries | float, x: Entries | float) -> Entries:
    """The angle from the x axis to the point (x, y), in radians from −π to π.

    Examples:
        >>> from neml2.types import Scalar, atan2
        >>> atan2(Scalar(1), Scalar(-1)).data.item()
        2.3561...
    """
    return _atan2(y, x)


@entry_point()
def sinh(s: Entries) -> Entries:
    """The hyperbolic sine.

    Examples:
        >>> from neml2.types import Scalar, sinh
        >>> sinh(Scalar(1)).data.item()
        1.1752...
    """
    return _sinh(s)


@entry_point()
def cosh(s: Entries) -> Entries:
    """The hyperbolic cosine.

    Examples:
        >>> from neml2.types import Scalar, cosh
        >>> cosh(Scalar(1)).data.item()
        1.5430...
    """
    return _cosh(s)


@entry_point()
def tanh(s: Entries) -> Entries:
    """The hyperbolic tangent.

    Examples:
        >>> from neml2.types import Scalar, tanh
        >>> tanh(Scalar(1)).data.item()
        0.7615...
    """
    return _tanh(s)
