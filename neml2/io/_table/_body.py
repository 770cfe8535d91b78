"""The rows of a table, without the pages' headings between them and the totals after them."""

import csv
import itertools
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

from ...axes import warn
from .._errors import FileFormatError
from ._cells import is_missing, is_number
from ._header import Table
from ._headings import SURE_UNITS, is_time
from ._pages import PageBreak
from ._text import WHITESPACE, Row, rows

_CELLS_AT_A_TIME, _FEWEST_ROWS = 2**12, 16
_LONGEST_ASIDE = 1000  # rows
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|mean|average):?", re.IGNORECASE)
_EXTREMES = ("minimum", "maximum")  # with which Abaqus and ANSYS end every listing
_NAME_WITH_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Z])[\w./+ -]+|\d+[a-d]")
_LIKE_A_NUMBER = re.compile(rf"\d+(?:[.,]\d.*| .*|E|{SURE_UNITS.pattern})")


def is_designation(cell: str) -> bool:
    """Whether a cell is a name such as `316L` or `Ti-6Al-4V`, and no number with a slip or a unit."""
    return bool(_NAME_WITH_DIGITS.fullmatch(cell)) and not _LIKE_A_NUMBER.fullmatch(cell)


class Body:
    """The cells, by column. Blocks of them are held as one string, since a string for each takes 50 bytes."""

    def __init__(self, width: int) -> None:
        self.lines = array("I")
        self._blocks: list[list[str]] = [[] for _ in range(width)]
        self._waiting: list[list[str]] = []
        self._block_rows = max(_FEWEST_ROWS, _CELLS_AT_A_TIME // width)

    def append(self, row: Row) -> None:
        self.lines.append(row.line)
        self._waiting.append(row.cells)
        if len(self._waiting) == self._block_rows:
            self.pack()

    def pack(self) -> None:
        for blocks, cells in zip(self._blocks, zip(*self._waiting, strict=False), strict=False):
            blocks.append("\0".join(cells))
        self._waiting = []

    def blocks(self, column: int) -> Iterator[list[str]]:
        return (block.split("\0") for block in self._blocks[column])

    def cells(self, column: int) -> Iterator[str]:
        return itertools.chain.from_iterable(self.blocks(column))

    def row(self, number: int) -> list[str]:
        """Its cells in the columns that are not forgotten."""
        block, place = divmod(number, self._block_rows)
        return [blocks[block].split("\0")[place] for blocks in self._blocks if blocks]

    def marked(self, column: int) -> Iterator[tuple[int, str]]:
        """The cells that have a point or a comma, with their lines."""
        for number, block in enumerate(self._blocks[column]):
            if "." in block or "," in block:
                for row, cell in enumerate(block.split("\0"), number * self._block_rows):
                    if "." in cell or "," in cell:
                        yield self.lines[row], cell

    def last_cells(self, count: int) -> list[str]:
        """Those at the end of the last rows."""
        return "\0".join(self._blocks[-1][-2:]).split("\0")[-count:]

    def forget(self, column: int) -> None:
        self._blocks[column] = []


def read_body(path: Path, text: str, table: Table) -> Body:
    collector = _Collector(path, table)
    try:
        for row in rows(text, table.sep, table.skip):
            collector.take(row)
    except csv.Error as error:
        raise FileFormatError(f"{path} cannot be split into cells: {error}.") from error
    body = collector.finished()
    # People leave out the last line end but type short numbers. Programs leave it out when cut short.
    if text[-1] not in "\r\n" and not collector.aside:
        *above, last = body.last_cells(10)
        if min(map(len, filter(is_number, above)), default=0) > max(7, len(last)):
            warn(
                f"{path}: the last line has no line end, so {last!r} may be cut short. End it if it is whole."
            )
    return body


class _Collector:
    """Sets aside the rows that are unlike the table's, until what follows them shows what they are."""

    def __init__(self, path: Path, table: Table) -> None:
        self.path, self.table, self.width = path, table, len(table.names)
        self.named = max([column + 1 for column, name in enumerate(table.names) if name], default=self.width)
        self.body, self.aside, self.between = Body(self.width), list[Row](), PageBreak(path, table)
        self.first = self.last = Row(0, [""])
        self.numbers_lead = False

    def take(self, row: Row) -> None:
        cells = row.cells
        if cells in self.table.heading:
            self.between.append(row)
            self._turn_page(row)
        elif cells[0][:1] == "#" and self.table.is_comment(row):
            self.between.append(row)
        elif cells[0][:1] in "-=_`" and self._is_rule(row):
            pass
        elif not self._fits(cells) or (self.numbers_lead and _starts_with_word(cells)):
            self.between.append(row)
            self.aside.append(row)
            if len(self.aside) > _LONGEST_ASIDE:
                self._take_back()
        else:
            if self.between.rows:
                if self.body.lines:
                    self.between.check(row, cells[0] == self.first.cells[0])
                self._take_back()
            self._add(row)

    def finished(self) -> Body:
        if self.aside and (not self.numbers_lead or self._is_text_aside()):
            self._take_back()
        self._refuse_numbers_aside()
        if not self.body.lines:
            raise FileFormatError(f"{self.path} has no rows below its header on line {self.table.skip}.")
        if self.aside and not self._are_extremes():
            warn(
                f"{self.path}: the table ends before line {self.aside[0].line}, which starts with "
                f"{next(filter(None, self.aside[0].cells))[:80]!r}. That line and any after it are left out."
            )
        elif _SUMMARY.fullmatch(label := self.last.cells[0]):
            warn(
                f"{self.path}: line {self.last.line} starts with {label!r}, but is read as a row like "
                "any other."
            )
        self.body.pack()
        return self.body

    def _is_rule(self, row: Row) -> bool:
        """Among the rows, dashes in every column may stand for readings."""
        return row.is_rule and (not self.body.lines or self.between.has_heading or not self._fits(row.cells))

    def _is_text_aside(self) -> bool:
        """Whether the last rows are no footer, but have labels in a column that starts with a number."""
        if is_time(self.table.names[0]) or not all(self._fits(row.cells) for row in self.aside):
            return False
        are_names = self.last.cells[0].isdecimal() and is_designation(self.aside[0].cells[0])
        return are_names or len(self.aside) > len(self.body.lines)

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) == self.width or (len(cells) >= self.named and not any(cells[self.width :]))

    def _add(self, row: Row) -> None:
        if not self.body.lines:
            self.first, self.numbers_lead = row, is_number(row.cells[0])
        if len(row.cells) < self.width:
            row.cells.extend([""] * (self.width - len(row.cells)))
        self.last = row
        self.body.append(row)

    def _take_back(self) -> None:
        """Any rows aside were the table's after all, so its first column has words."""
        for row in self.aside:
            if not self._fits(row.cells):
                raise self._misfit(row)
            self._add(row)
            self.numbers_lead = self.numbers_lead and is_time(self.table.names[0])
        self.aside = []
        self.between.rows.clear()

    def _turn_page(self, heading: Row) -> None:
        """Drop what stands before a repeated heading, if the first had the like before it."""
        self.aside = [row for row in self.aside if not self.between.is_like_preamble(row)]
        if self.aside and self._is_text_aside():
            self._take_back()
            self.between.append(heading)
        self._refuse_numbers_aside()
        if self.aside and not self._are_extremes() and (lost := list(filter(self._has_numbers, self.aside))):
            line, cells = lost[0]
            self.between.forget(lost)
            warn(f"{self.path}: line {line}, which starts with {cells[0]!r}, is no row and is left out.")
        self.aside = []

    def _has_numbers(self, row: Row) -> bool:
        return any(map(is_number, row.cells[1:]))

    def _refuse_numbers_aside(self) -> None:
        for row in self.aside:
            if not _starts_with_word(row.cells):
                raise self._misfit(row)

    def _are_extremes(self) -> bool:
        return self.table.sep == WHITESPACE and self.aside[0].cells[0].lower() in _EXTREMES

    def _misfit(self, row: Row) -> FileFormatError:
        has = "the header has" if self.table.heading else "the table has"
        thousands = " (a comma within a number needs quotes)" * (
            self.table.sep == "," and len(row.cells) > self.width
        )
        spaces = ", or names= if names have spaces" * (
            self.table.sep == WHITESPACE and bool(self.table.heading) and not self.body.lines
        )
        return FileFormatError(
            f"{self.path}: line {row.line} has {len(row.cells)} cells where {has} {self.width}. Mend the "
            f"line{thousands}, or give sep= if the separator is not {self.table.sep!r}{spaces}."
        )


def _starts_with_word(cells: list[str]) -> bool:
    first = cells[0] or next(filter(None, cells))
    return not (first.isdecimal() or is_number(first) or is_missing(first))
