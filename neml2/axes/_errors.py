"""The error for every mistake in shapes, names, roles and labels."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence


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


class BareArrayError(AxisError, TypeError):
    """An operand has axes but no roles, which is both a wrong type and an axis mistake."""


def did_you_mean(wanted: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space; empty if none is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
