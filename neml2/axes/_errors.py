"""The error for every mistake in shapes, names, roles and labels."""

import difflib
from collections.abc import Iterable
from typing import Any

from .._environment import IMPORT_NAME
from .._errors import OperationError


class AxisError(OperationError):
    """Raised when the size, name, role or labels of an axis are not what an operation needs.

    The message names the operation, the axis and the remedy, and then shows each operand as ``Type[batch |
    sub | base]``. It is a `ValueError`.

    Examples:
        >>> from neml2 import AxisError, Scalar
        >>> try:
        ...     Scalar([1, 2], dims="grain") + Scalar([1, 2, 3], dims="grain")
        ... except AxisError as error:
        ...     print(error)
        add: axis 'grain' has size 2 in operand 1 and size 3 in operand 2. ...
          operand 1: Scalar[grain=2]
          operand 2: Scalar[grain=3]
    """

    __module__ = IMPORT_NAME  # so that tracebacks show the name to catch


class _AlsoBuiltin(AxisError):
    """An `AxisError` that is also the built-in error that xarray or torch would raise in its place."""

    __str__ = ValueError.__str__  # a KeyError would print its message in quotes

    def __init_subclass__(cls) -> None:
        cls.__module__, cls.__qualname__ = IMPORT_NAME, "AxisError"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self).__name__, self.args), self.__dict__


def _unpickled(name: str, args: tuple[Any, ...]) -> Any:
    return globals()[name](*args)


class BareArrayError(_AlsoBuiltin, TypeError):
    """An operand is an array or a list, not a value."""


class LabelError(_AlsoBuiltin, KeyError):
    """A label or a name was not found."""


class PositionError(_AlsoBuiltin, IndexError):
    """An index is out of range."""


class AmbiguousTruthError(_AlsoBuiltin, RuntimeError):
    """A value with several entries was used as a condition."""


def did_you_mean(wanted: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space; empty if none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
