"""What `check_axes` found, and how that is shown."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from ..._report import Cell, Row, counted, element, html_page, html_section, html_table, shortened, text_table
from ...axes import printable
from .._frames import show_place


class Remark(NamedTuple):
    """A `message` about the line of the user's code that has this `filename`, `line` number and `code`.

    Examples:
        >>> from neml2.debug import check_axes
        >>> from neml2.types import Vec
        >>> (remark,) = check_axes(lambda force: force.sum(0), Vec.ones(3).named("node")).lines
        >>> remark.line, remark.message
        (1, '[vec]')
    """

    filename: str
    line: int
    code: str
    message: str


@dataclass(frozen=True, repr=False)
class AxisReport:
    """What `check_axes` found. It is true if it has no problems and nothing is unchecked.

    Attributes:
        problems: the mistakes.
        unchecked: the places where a mistake could have gone unseen.
        lines: each line that ran, with the axes of its result.

    Examples:
        >>> from neml2.debug import check_axes
        >>> from neml2.types import Vec
        >>> report = check_axes(lambda force: force.numpy().sum(0), Vec.ones(3).named("node"))
        >>> bool(report), len(report.problems), len(report.unchecked)
        (False, 0, 1)
    """

    problems: tuple[Remark, ...]
    unchecked: tuple[Remark, ...]
    lines: tuple[Remark, ...]

    def __bool__(self) -> bool:
        return not (self.problems or self.unchecked)

    def __repr__(self) -> str:
        blocks = [[self._headline()]]
        for place, text in self._findings():
            wrapped = textwrap.fill(printable(text.text), 100, initial_indent="  ", subsequent_indent="    ")
            blocks.append([printable(place.text), wrapped])
        blocks.append(text_table(self._table()) if self.lines else [])
        return "\n\n".join(["\n".join(block) for block in blocks if block])

    def _repr_html_(self) -> str:
        parts = [element("p", cell) for finding in self._findings() for cell in finding]
        if self.lines:
            parts.append(html_section("Lines", "", html_table(self._table(), 1), is_open=True))
        return html_page("Axes", [Cell(self._headline(), "faint")], parts)

    def _headline(self) -> str:
        return f"{counted(len(self.problems), 'problem')}, {len(self.unchecked):,} unchecked"

    def _findings(self) -> list[tuple[Cell, Cell]]:
        return [
            (Cell(f"{show_place(filename, line)}: {code}", "code"), Cell(f"{title}: {message}", style))
            for title, style, remarks in (
                ("Problem", "alert", self.problems),
                ("Unchecked", "", self.unchecked),
            )
            for filename, line, code, message in remarks
        ]

    def _table(self) -> list[Row]:
        marks = {remark[:2]: Cell("?", "head") for remark in self.unchecked}
        marks |= {remark[:2]: Cell("!", "alert") for remark in self.problems}
        rows: list[Row] = [[Cell(title) for title in ("", "line", "code", "result")]]
        for filename, line, code, axes in self.lines:
            mark, place = marks.get((filename, line), Cell("")), Cell(show_place(filename, line), "faint")
            rows.append([mark, place, Cell(shortened(code, 72), "code"), Cell(axes, "code head")])
        return rows
