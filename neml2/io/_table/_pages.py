"""What stands between two rows of a table: the top of another page, or of another table."""

import re
from collections import deque
from pathlib import Path

from ...axes import warn
from .._errors import FileFormatError
from ._cells import is_missing, is_number
from ._header import Table
from ._headings import headings, shape_of, split_units
from ._text import Row

_LONGEST_BREAK = 1000  # rows
# Times of day, dates, page numbers, ANSYS's processor time and MTS's stopwatch, in cells joined by tabs.
_CLOCK_OR_PAGE = re.compile(
    r"\b(?:\d\d?:\d\d[:.\d]*(?:\s[AP]M)?|\d{1,4}([-/.])\d\d?\1\d{1,4}|page:?\s?\d+(?:\s?(?:of|/)\s?\d+)?"
    r"|CP=\s?\S+)|(?<!step)\tTime:\t\S+",
    re.IGNORECASE,
)


class PageBreak:
    """The rows since the last one of the table."""

    def __init__(self, path: Path, table: Table) -> None:
        self._path, self._table = path, table
        self._heading = [Row(0, cells) for cells in table.heading]
        self._shapes = {(shape_of(cells[0]), len(cells)) for cells in table.preamble}
        self._titles = {"", *map(_title, table.preamble)}
        self._has_warned = False
        self.rows = deque[Row](maxlen=_LONGEST_BREAK)

    @property
    def has_heading(self) -> bool:
        return any(row.cells in self._table.heading for row in self.rows)

    def is_like_preamble(self, row: Row) -> bool:
        return (shape_of(row.cells[0]), len(row.cells)) in self._shapes

    def append(self, row: Row) -> None:
        if len(self._heading) == 2:
            self._refuse_half_a_heading(row)
        self.rows.append(row)

    def forget(self, rows: list[Row]) -> None:
        lines = {row.line for row in rows}
        self.rows = deque([row for row in self.rows if row.line not in lines], _LONGEST_BREAK)

    def check(self, row: Row, repeats_first: bool) -> None:
        """Whether the table goes on with this row, whose first cell may be that of its first row again."""
        ends = [at for at, above in enumerate(self.rows) if above.cells in self._table.heading]
        if not ends:
            self._check_comments()
            return
        titles = [above for above in list(self.rows)[: ends[-1]] if above.cells not in self._table.heading]
        if (titles and repeats_first) or any(_title(x.cells) not in self._titles for x in titles):
            self._warn_once(f"the table starts again on line {row.line}, perhaps for another step or part")

    def _refuse_half_a_heading(self, row: Row) -> None:
        names, units = self._heading
        above = next((x for x in reversed(self.rows) if names.is_comment or not x.is_comment), None)
        if above is None or above.cells == units.cells:
            return
        are_gaps = above.is_comment and all(map(is_missing, row.cells))
        if row.cells == units.cells and above.cells != names.cells and not are_gaps:
            raise self._other_table(above)
        is_in_place_of_units = above.cells == names.cells and row.is_comment == units.is_comment
        if is_in_place_of_units and row.cells not in self._table.heading and self._could_head(row):
            raise self._other_table(row)

    def _check_comments(self) -> None:
        """A comment with a word for each column is a header if it has their names, and else may be one."""
        if not self._heading:
            return
        header, sep, ours = self._heading[0], self._table.sep, set(self._table.names)
        for row in self.rows:
            if row.is_comment and self._could_head(row) and headings(row, sep) != headings(header, sep):
                names = {split_units(cell)[0] for cell in headings(row, sep)} - {""}
                if names & ours and (header.is_comment or names <= ours):
                    raise self._other_table(row)
                if names & ours or header.is_comment:
                    self._warn_once(f"the comment on line {row.line} may name other columns")

    def _could_head(self, row: Row) -> bool:
        cells = headings(row, self._table.sep)
        return len(cells) == len(self._table.names) and not any(map(is_number, cells))

    def _warn_once(self, what: str) -> None:
        if not self._has_warned:
            warn(f"{self._path}: {what}. All rows are read as one table; split the file to keep them apart.")
        self._has_warned = True

    def _other_table(self, row: Row) -> FileFormatError:
        return FileFormatError(
            f"{self._path}: line {row.line} heads other columns or units than those above it. A file holds "
            "one table, so split it there."
        )


def _title(cells: list[str]) -> str:
    """What a line above a heading says, but for what changes from page to page."""
    return " ".join(_CLOCK_OR_PAGE.sub("", "\t".join(cells)).split())
