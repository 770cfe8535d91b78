"""Elementary functions of `Scalar`s, and of each entry of a `Tensor`."""
# mypy: disable-error-code="empty-body"

from collections.abc import Callable
from typing import TypeVar

import torch

from ..._core import DIMENSIONLESS, Entrywise, Operation, Rule, power
from .._scalar import Scalar
from .._tensor import Tensor
from ._define import calls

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


@calls(_elementary(torch.exp))
def exp(s: Entries) -> Entries:
    """The exponential.

    Examples:
        >>> from neml2.types import Scalar, exp
        >>> exp(Scalar(1)).data.item()
        2.7182...
    """


@calls(_elementary(torch.log))
def log(s: Entries) -> Entries:
    """The natural logarithm.

    Examples:
        >>> from neml2.types import Scalar, log
        >>> log(Scalar(2)).data.item()
        0.6931...
    """


@calls(_elementary(torch.log10))
def log10(s: Entries) -> Entries:
    """The logarithm to base 10.

    Examples:
        >>> from neml2.types import Scalar, log10
        >>> log10(Scalar(1000)).data.item()
        3.0
    """


@calls(_elementary(torch.sqrt, power(0.5)))
def sqrt(s: Entries) -> Entries:
    """The square root.

    Examples:
        >>> from neml2.types import Scalar, sqrt
        >>> sqrt(Scalar(9)).data.item()
        3.0
    """


@calls(_elementary(torch.reciprocal, power(-1)))
def reciprocal(s: Entries) -> Entries:
    """1/s.

    Examples:
        >>> from neml2.types import Scalar, reciprocal
        >>> reciprocal(Scalar(4)).data.item()
        0.25
    """


@calls(_elementary(torch.sin))
def sin(s: Entries) -> Entries:
    """The sine of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, sin
        >>> sin(Scalar(1)).data.item()
        0.8414...
    """


@calls(_elementary(torch.cos))
def cos(s: Entries) -> Entries:
    """The cosine of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, cos
        >>> cos(Scalar(1)).data.item()
        0.5403...
    """


@calls(_elementary(torch.tan))
def tan(s: Entries) -> Entries:
    """The tangent of an angle in radians.

    Examples:
        >>> from neml2.types import Scalar, tan
        >>> tan(Scalar(1)).data.item()
        1.5574...
    """


@calls(_elementary(torch.asin))
def asin(s: Entries) -> Entries:
    """The inverse sine, in radians.

    Examples:
        >>> from neml2.types import Scalar, asin
        >>> asin(Scalar(1)).data.item()
        1.5707...
    """


@calls(_elementary(torch.acos))
def acos(s: Entries) -> Entries:
    """The inverse cosine, in radians.

    Examples:
        >>> from neml2.types import Scalar, acos
        >>> acos(Scalar(-1)).data.item()
        3.1415...
    """


@calls(_elementary(torch.atan))
def atan(s: Entries) -> Entries:
    """The inverse tangent, in radians.

    Examples:
        >>> from neml2.types import Scalar, atan
        >>> atan(Scalar(1)).data.item()
        0.7853...
    """


@calls(Entrywise("atan2", power(0), torch.atan2, floating=True, components=False, real=True))
def atan2(y: Entries | float, x: Entries | float) -> Entries:
    """The angle from the x axis to the point (x, y), in radians from −π to π.

    Examples:
        >>> from neml2.types import Scalar, atan2
        >>> atan2(Scalar(1), Scalar(-1)).data.item()
        2.3561...
    """


@calls(_elementary(torch.sinh))
def sinh(s: Entries) -> Entries:
    """The hyperbolic sine.

    Examples:
        >>> from neml2.types import Scalar, sinh
        >>> sinh(Scalar(1)).data.item()
        1.1752...
    """


@calls(_elementary(torch.cosh))
def cosh(s: Entries) -> Entries:
    """The hyperbolic cosine.

    Examples:
        >>> from neml2.types import Scalar, cosh
        >>> cosh(Scalar(1)).data.item()
        1.5430...
    """


@calls(_elementary(torch.tanh))
def tanh(s: Entries) -> Entries:
    """The hyperbolic tangent.

    Examples:
        >>> from neml2.types import Scalar, tanh
        >>> tanh(Scalar(1)).data.item()
        0.7615...
    """
