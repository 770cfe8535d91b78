"""Errors and warnings that point at the user's own call."""

import dis
import inspect
import sys
import warnings
from collections.abc import Sequence
from types import FrameType, TracebackType
from typing import Any

from ._environment import IMPORT_NAME

_PACKAGE = __name__.partition(".")[0]


class OperationError(ValueError):
    """An error to which `entry_point` adds the operation's name and its operands."""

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


class UnitError(OperationError):
    """Raised when a unit cannot be read or converted, or does not suit an operation. It is a `ValueError`.

    Examples:
        >>> from neml2 import Scalar, UnitError
        >>> try:
        ...     Scalar(1).quantify("MPa") + Scalar(1).quantify("s")
        ... except UnitError as error:
        ...     print(error)
        add: 's' cannot be converted to 'MPa', since their dimensions differ. ...
    """

    __module__ = IMPORT_NAME


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package or in torch the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and _package_of(frame) in (_PACKAGE, "torch"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def shorten_tracebacks() -> None:
    """In IPython, end the tracebacks of our errors at the user's line, unless a handler is already set."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and not shell.custom_exceptions:
        shell.set_custom_exc((Exception,), _show_traceback)


def _show_traceback(shell: Any, kind: type, error: Exception, whole: TracebackType, **_: Any) -> None:
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain and shell.InteractiveTB.mode != "Verbose":
        chain.append(link)
        _shorten(link)
        link = link.__cause__ or link.__context__
    shell.showtraceback((kind, error, error.__traceback__), running_compiled_code=True)


def _shorten(error: BaseException) -> None:
    """Drop our frames from an error that we raised on purpose. Other errors keep them, for bug reports."""
    if not (steps := _steps(error)) or _package_of((last := steps[-1]).tb_frame) != _PACKAGE:
        return
    if dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        return
    short = None
    for step in reversed(steps):
        if _package_of(step.tb_frame) not in (_PACKAGE, "torch", "contextlib", "functools"):
            short = TracebackType(short, step.tb_frame, step.tb_lasti, step.tb_lineno)
    error.__traceback__ = short
    earlier = _steps(error.__cause__ or error.__context__)
    if not any([_package_of(step.tb_frame) == "__main__" for step in earlier]):
        error.__cause__ = None  # a cause that arose outside the user's code adds nothing to our message


def _steps(error: BaseException | None) -> list[TracebackType]:
    steps, step = [], None if error is None else error.__traceback__
    while step is not None:
        steps.append(step)
        step = step.tb_next
    return steps


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
