"""What a trace records, and how that is shown."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple, overload

from .._report import GAP, Cell, Row, element, html_page, html_section, html_table, text_table
from ._frames import show_place

MOST_ROWS = 40


class Step(NamedTuple):
    """One recorded operation. It holds text alone, and so keeps no tensor alive.

    Attributes:
        operation: its name, such as "multiply".
        operands: the type and axes of each value that went in.
        results: the same for those that came out.
        filename: the caller's file, or notebook cell.
        line: the caller's line number.
        code: the text of that line.
        warnings: the likely mistakes in it.

    Examples:
        >>> from neml2.debug import trace
        >>> from neml2.types import Vec
        >>> with trace() as log:
        ...     reaction = -Vec.zeros(8)
        >>> log[0].operation, log[0].operands
        ('negate', ('Vec[8 | vec=3]',))
    """

    operation: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    filename: str
    line: int
    code: str
    warnings: tuple[str, ...]


class Log(Sequence[Step]):
    """The steps of a `trace`, in order. Shown, it lists the warnings and counts repeated steps.

    Examples:
        >>> from neml2.debug import trace
        >>> from neml2.types import Vec
        >>> with trace() as log:
        ...     total = 2 * Vec.ones() + Vec.ones()
        >>> [step.operation for step in log]
        ['multiply', 'add']
    """

    def __init__(self) -> None:
        self._steps: list[Step] = []

    @property
    def flagged(self) -> list[Step]:
        """The steps that have warnings.

        Examples:
            >>> from neml2.debug import trace
            >>> from neml2.types import Scalar
            >>> with trace() as log:
            ...     total = 2 * Scalar.ones(12) + Scalar.ones(12)
            >>> [step.operation for step in log.flagged]
            ['add']
        """
        return [step for step in self._steps if step.warnings]

    def __len__(self) -> int:
        return len(self._steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __repr__(self) -> str:
        blocks = [[self._headline(), *(text_table(self._table(), "  ") if self else [])]]
        for step in self._distinct_flagged():
            warnings = [textwrap.indent(textwrap.fill(f"Warning: {w}", 100), "  ") for w in step.warnings]
            blocks.append([f"{_place(step)}: {step.code}", *warnings])
        return "\n\n".join(["\n".join(block) for block in blocks])

    def _repr_html_(self) -> str:
        parts = []
        for step in self._distinct_flagged():
            parts.append(element("p", Cell(f"{_place(step)}: {step.code}", "code")))
            parts += [element("p", Cell(f"Warning: {warning}", "alert")) for warning in step.warnings]
        if self:
            parts.append(html_section("Operations", "", html_table(self._table(), 1), is_open=True))
        return html_page("Trace", [Cell(self._headline(), "faint")], parts)

    def _headline(self) -> str:
        return f"{len(self):,} operation{'s' * (len(self) != 1)}, {len(self.flagged):,} flagged"

    def _distinct_flagged(self) -> list[Step]:
        return list(dict.fromkeys(self.flagged))[:MOST_ROWS]

    def _table(self) -> list[Row]:
        rows: list[Row] = [[Cell(title) for title in ("", "line", "operation", "operands", "result")]]
        gap = [Cell(""), Cell(GAP), Cell(""), Cell(""), Cell("")]
        flagged = self._distinct_flagged()
        for number, (step, count) in enumerate(Counter(self._steps).items()):
            if number < MOST_ROWS or step in flagged:
                rows += _rows(step, count)
            elif rows[-1] is not gap:
                rows.append(gap)
        return rows


def _rows(step: Step, count: int) -> list[Row]:
    """A step with its operands and results one below the other."""
    columns = [
        [Cell("!", "alert") if step.warnings else Cell("")],
        [Cell(_place(step), "faint")],
        [Cell(step.operation if count == 1 else f"{step.operation} (x{count:,})", "head")],
        *[
            [Cell(text, "code") for text in (texts if len(texts) <= 4 else (*texts[:3], GAP))]
            for texts in (step.operands, step.results)
        ],
    ]
    return list(zip_longest(*columns, fillvalue=Cell("")))


def _place(step: Step) -> str:
    return show_place(step.filename, step.line)
