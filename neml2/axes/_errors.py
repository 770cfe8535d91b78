"""The error for every mistake in shapes, names, roles and labels, and the warning about Mandel storage."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from .._environment import IMPORT_NAME


class AxisError(ValueError):
    """Axes do not fit: a size, name, role or label is not what the operation needs.

    The message names the operation, the axis and the remedy, and then shows each operand as
    ``Type[batch | sub | base]``.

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
    _problem: str | None = None

    def _add_context(self, operation: str, operands: Sequence[str]) -> None:
        """Say where the problem arose, replacing what an inner call said."""
        if self._problem is None:
            self._problem = str(self)
        if len(operands) == 1:
            lines = [f"  operand: {operands[0]}"]
        else:
            lines = [f"  operand {number}: {text}" for number, text in enumerate(operands, 1)]
        self.args = ("\n".join([f"{operation}: {self._problem}", *lines]),)


class _AlsoBuiltin(AxisError):
    """An `AxisError` that is also the built-in error that xarray or torch would raise. It prints as ours."""

    __str__ = ValueError.__str__  # a KeyError would print its message in quotes

    def __init_subclass__(cls) -> None:
        cls.__module__, cls.__qualname__ = IMPORT_NAME, "AxisError"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self).__name__, self.args), self.__dict__


def _unpickled(name: str, args: tuple[Any, ...]) -> Any:
    return globals()[name](*args)


class BareArrayError(_AlsoBuiltin, TypeError):
    """An operand has axes but no roles."""


class LabelError(_AlsoBuiltin, KeyError):
    """A label is not there."""


class PositionError(_AlsoBuiltin, IndexError):
    """A position is not there."""


class AmbiguousTruthError(_AlsoBuiltin, RuntimeError):
    """A value of several entries stands where one truth belongs."""


def did_you_mean(wanted: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space; empty if none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


class MandelWarning(UserWarning):
    """An operation acted on Mandel storage, and would give another result on the physical components.

    Examples:
        >>> import neml2, warnings
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always", neml2.MandelWarning)
        ...     shifted = neml2.SR2.identity() + 1
        >>> print(caught[0].message)
        add acts on the stored numbers of this SR2, ...
    """

    __module__ = IMPORT_NAME


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package or in torch the cause was found."""
    frame, level, libraries = inspect.currentframe(), 1, (__name__.partition(".")[0], "torch")
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in libraries:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
