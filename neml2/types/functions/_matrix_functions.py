"""Roots, logarithms, exponentials and powers of symmetric tensors."""

import numpy as np

from ..._core import DIMENSIONLESS, Operation, entry_point, power
from ..._kernels import matrix_functions
from .._matrices import SR2
from .._scalar import Scalar

__all__ = ["expm", "logm", "powm", "sqrtm"]

_sqrtm = Operation("sqrtm", power(0.5), real=True)
_sqrtm.formula(SR2, gives=SR2, blocked=True)(lambda a: matrix_functions.power(a, 0.5))


@entry_point()
def sqrtm(A: SR2) -> SR2:
    """The matrix square root. A negative principal value gives NaN.

    Examples:
        >>> from neml2.types import SR2, sqrtm
        >>> sqrtm(SR2.fill(5, 5, 4, 0, 0, 4)).to_voigt().round(decimals=9).tolist()
        [2.0, 2.0, 2.0, 0.0, 0.0, 1.0]
    """
    return _sqrtm(A)


_logm = Operation("logm", DIMENSIONLESS, real=True)
_logm.formula(SR2, gives=SR2, blocked=True)(matrix_functions.logarithm)


@entry_point()
def logm(A: SR2) -> SR2:
    """The matrix logarithm. The result is not finite unless the tensor is positive definite.

    Examples:
        >>> from neml2.types import SR2, logm
        >>> logm(SR2.fill(2, 1, 1)).component("xx").item()
        0.6931...
    """
    return _logm(A)


_expm = Operation("expm", DIMENSIONLESS, real=True)
_expm.formula(SR2, gives=SR2, blocked=True)(matrix_functions.exponential)


@entry_point()
def expm(A: SR2) -> SR2:
    """The matrix exponential I + A + A²/2 + ..., which is the inverse of `logm`.

    Examples:
        >>> from neml2.types import SR2, expm
        >>> expm(SR2.from_components(xy=1)).component("xy").item()  # sinh 1
        1.1752...
    """
    return _expm(A)


_powm = Operation("powm", power(None), real=True)
_powm.formula(SR2, Scalar, gives=SR2, blocked=True)(matrix_functions.power)
_whole_powm = Operation("powm", power(None), real=True)
_whole_powm.formula(SR2, Scalar, gives=SR2)(lambda a, _, n: matrix_functions.whole_power(a, n))


@entry_point()
def powm(A: SR2, n: Scalar | float) -> SR2:
    """The matrix power Aⁿ. A negative principal value gives NaN, unless `n` is a whole number.

    Examples:
        >>> from neml2.types import SR2, powm
        >>> powm(SR2.fill(5, 5, 4, 0, 0, 4), 1.5).to_voigt().round(decimals=9).tolist()
        [14.0, 14.0, 8.0, 0.0, 0.0, 13.0]
    """
    if isinstance(n, int | float | np.integer) and n % 1 == 0:
        return _whole_powm(A, n, n=int(n))
    return _powm(A, n)
