"""The result of `check_axes`, and its display as text and HTML."""

import textwrap
from dataclasses import dataclass
from typing import NamedTuple

from ..._report import Cell, Row, counted, element, html_page, html_section, html_table, shortened, text_table
from ...axes import printable
from .._frames import show_place


class Remark(NamedTuple):
    """A `message` about one line of your code, with that line's `filename`, `line` number and `code`.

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
    """The result of `check_axes`. It is true if there are no problems and nothing is unchecked.

    Attributes:
        problems: a `Remark` for each mistake.
        unchecked: one for each place where a mistake could have gone unseen.
        lines: one for each line that ran, with the axes of its result.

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
        for place, cells in self._findings().items():
            texts = [textwrap.fill(printable(cell.text), 100, subsequent_indent="  ") for cell in cells]
            blocks.append([printable(place), *[textwrap.indent(text, "  ") for text in texts]])
        blocks.append(text_table(self._table()) if self.lines else [])
        return "\n\n".join(["\n".join(block) for block in blocks if block])

    def _repr_html_(self) -> str:
        parts = []
        for place, cells in self._findings().items():
            parts += [element("p", cell) for cell in (Cell(place, "code"), *cells)]
        if self.lines:
            parts.append(html_section("Lines", "", html_table(self._table(), 1), is_open=True))
        return html_page("Axes", [Cell(self._headline(), "faint")], parts)

    def _headline(self) -> str:
        return f"{counted(len(self.problems), 'problem')}, {len(self.unchecked):,} unchecked"

    def _findings(self) -> dict[str, list[Cell]]:
        found: dict[str, list[Cell]] = {}
        titled = [("Problem", "alert", self.problems), ("Unchecked", "", self.unchecked)]
        for title, style, remarks in titled:
            for filename, line, code, message in remarks:
                place = f"{show_place(filename, line)}: {code}"
                found.setdefault(place, []).append(Cell(f"{title}: {message}", style))
        return found

    def _table(self) -> list[Row]:
        marks = {remark[:2]: Cell("?", "head") for remark in self.unchecked}
        marks |= {remark[:2]: Cell("!", "alert") for remark in self.problems}
        rows: list[Row] = [[Cell(title) for title in ("", "line", "code", "result")]]
        for filename, line, code, axes in self.lines:
            mark, place = marks.get((filename, line), Cell("")), Cell(show_place(filename, line), "faint")
            rows.append([mark, place, Cell(shortened(code, 72), "code"), Cell(axes, "code head")])
        return rows
