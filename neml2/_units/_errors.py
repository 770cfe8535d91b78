"""The error about units."""

from .._environment import IMPORT_NAME
from .._errors import OperationError


class UnitError(OperationError):
    """A unit cannot be read or converted, or units do not fit an operation.

    Examples:
        >>> from neml2 import Scalar, UnitError
        >>> try:
        ...     Scalar(1).quantify("MPa") + Scalar(1).quantify("s")
        ... except UnitError as error:
        ...     print(error)
        add: 's' cannot be converted to 'MPa', since their dimensions differ. ...
    """

    __module__ = IMPORT_NAME
