"""Finds the table in a text: its separator, its header, and the line on which its rows start."""

import itertools
import re
from typing import NamedTuple

from ._cells import is_missing, is_number
from ._headings import (
    bare_units,
    comments_units,
    has_time,
    headings,
    holds_units,
    is_unit,
    report_names,
    split_units,
    surely_units,
)
from ._start import Reading, find_readings, only_numbers, trimmed
from ._text import WHITESPACE, Row, TableError, lines, rows

_EXCEL_HINT = re.compile(rb'"?sep=(.)"?[\r\n]', re.IGNORECASE)


class Table(NamedTuple):
    """What the start of a text says of its table."""

    sep: str
    names: list[str]  # with any units in them, and "" for a column that has none
    units: list[str]  # those in a row of their own
    skip: int  # the number of lines above the rows
    heading: list[list[str]]  # the rows of names and units, which pages and joined files repeat
    preamble: list[list[str]]  # the rows above those
    starts_with_number: bool

    def fits(self, row: Row) -> bool:
        """Whether a row has a cell for each name, and beyond them only empty ones."""
        return len(row.cells) >= len(trimmed(self.names) or self.names) and not any(
            row.cells[len(self.names) :]
        )

    def is_comment(self, row: Row) -> bool:
        """In a column of text, a leading `#` is part of a label. `####` is a number too wide for Excel."""
        if not row.is_comment or len(row.cells) < len(self.names):
            return row.is_comment
        is_hidden = self.sep != WHITESPACE and row.cells[0] != "#" and not row.cells[0].strip("#")
        return self.starts_with_number and not (is_hidden and any(map(is_number, row.cells)))


def looks_like_table(data: bytes) -> bool:
    """Whether the start of a file has columns of numbers, directly below a header or with nothing else."""
    for reading in find_readings(data, None, None, is_named=False):
        width = len(reading.typical.cells)
        fits = width > 1 and any(len(headings(header, reading.sep)) == width for header in reading.headers)
        alike = [row for row in reading.sample if len(row.cells) == width and only_numbers(row)]
        if (fits and (reading.score[1] > 0.5 or len(alike) > 1)) or _report_header(data, reading):
            return True
        if reading.is_bare and len(alike) > 1 and reading.score[1] > 0.5:
            return True
    return False


def find_table(data: bytes, sep: str | None, skiprows: int | None, is_named: bool) -> Table:
    """With `is_named`, the caller has names for the columns, so the file needs no header."""
    if sep is None and (hint := _EXCEL_HINT.match(data)):
        sep = hint[1].decode("ascii", "ignore")
    readings = find_readings(data, sep, skiprows, is_named)
    for reading in readings:
        if names := _report_header(data, reading):
            *preamble, upper, lower = [row.cells for row in reading.above if not row.is_rule]
            return Table(
                reading.sep, names, [""] * len(names), reading.first.line - 1, [upper, lower], preamble, True
            )
    other_sep = "" if sep else " If it has an unusual separator, give sep=."
    if not readings:
        raise TableError(f"it has no rows of numbers.{other_sep}")
    reading = _choose_reading(readings, is_named, other_sep)
    starts_with_number = is_number(reading.typical.cells[0])
    chosen = _choose_header(reading, is_named) if reading.headers else None
    if chosen is None:
        if skiprows is None:
            _doubt_first_row(reading, is_named)
        alike = [
            row.cells
            for row in reading.sample[len(reading.above) :]
            if len(row.cells) == len(reading.typical.cells) and (only_numbers(row) or not starts_with_number)
        ]
        blank = [""] * max(len(trimmed(cells)) for cells in [reading.typical.cells, *alike])
        return Table(reading.sep, blank, blank, reading.first.line - 1, [], [], starts_with_number)

    header = next(row for row in reading.sample if row.cells == chosen.cells)  # and not a repeat of it
    names = headings(header, reading.sep)
    preamble = [x.cells for x in itertools.takewhile(lambda x: x.line < header.line, rows(data, reading.sep))]
    table = Table(
        reading.sep, names, [""] * len(names), header.line, [header.cells], preamble, starts_with_number
    )
    if below := _row_of_units(table, header, reading):
        table.heading.append(below.cells)
        cells = (headings(below, reading.sep) if below.is_comment and header.is_comment else below.cells)[
            : len(names)
        ]
        if not all(map(is_missing, cells)):  # among units, a dash is that of a pure number
            table.units[: len(cells)] = ["" if is_missing(x) and x != "-" else bare_units(x) for x in cells]
    return table


def _doubt_first_row(reading: Reading, is_named: bool) -> None:
    """Without a header, nothing marks where the rows start."""
    line, cells = reading.first
    for above in [row for row in reading.above if not row.is_comment][-1:]:
        if len(above.cells) == len(cells) and any(map(is_number, above.cells)):
            raise TableError(
                f"line {above.line}, which starts with {above.cells[0][:80]!r}, may be a title or a row. "
                f"Mend it if it is a row, or else give skiprows={line - 1}."
            )
    counted = cells[not cells[0] :]
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):
        raise TableError(
            f"line {line} counts the columns from 0, as the header of pandas does. Give skiprows="
            f"{line - 1 + is_named} if it is a header, or names= and skiprows={line - 1} if it is a row."
        )


def _row_of_units(table: Table, header: Row, reading: Reading) -> Row | None:
    below = [row for row in reading.sample if row.line > header.line and not row.is_rule]
    if below and comments_units(below[0], header, reading.sep):
        return below[0]
    row = next((row for row in below if not table.is_comment(row)), header)
    return row if row.cells != header.cells and holds_units(row.cells, reading.typical.cells) else None


def _report_header(data: bytes, reading: Reading) -> list[str] | None:
    """The names in an Abaqus field report."""
    above = [row for row in reading.above if not row.is_rule]
    if reading.sep != WHITESPACE or len(above) < 2 or "@Loc" not in above[-1].cells:
        return None
    upper, lower = [next(lines(data, row.line - 1)).decode() for row in above[-2:]]
    return report_names(upper, lower, len(reading.typical.cells))


def _choose_reading(readings: list[Reading], is_named: bool, other_sep: str) -> Reading:
    bare = [reading for reading in readings if not reading.headers and (is_named or reading.is_bare)]
    most = max([reading.score for reading in bare], default=(0, 0))
    # What one separator makes a header of may be a title, or numbers to another. A comment is neither.
    headed = [
        r
        for r in readings
        if r.headers and (r.score > most or (r.headers[-1].is_comment and r.score[1] >= 0.5))
    ]
    # Below `T,20`, `1,5` is two numbers.
    split = {
        row.line
        for r in readings
        if r.sep == ","
        for row in r.sample
        if len(row.cells) > 1 and not row.is_comment
    }
    headed = [
        r for r in headed if len(r.typical.cells) > 1 or r.sep == "," or r.headers[-1].line not in split
    ]
    # Spaces also occur inside cells, so they separate only where nothing else does.
    headed = [r for r in headed if r.sep != WHITESPACE and len(r.typical.cells) > 1] or headed
    best = max(headed or bare or readings, key=lambda reading: reading.score)
    if not headed and not bare:
        raise TableError(
            f"it has no header that names the numbers on line {best.typical.line}. Give names=, or skiprows="
            f"{[best.first, *best.above][-1].line - 1} if the next line is one.{other_sep}"
        )
    for other in headed or bare:
        if other.score == best.score and other.typical.cells != best.typical.cells:
            raise TableError(f"{best.sep!r} and {other.sep!r} could both be the separator. Give sep=.")
    return best


def _choose_header(reading: Reading, is_named: bool) -> Row | None:
    """The row of names, among titles above it and units below it. With `names=`, none if in doubt."""
    candidates = reading.headers
    if len(candidates) > 1 and comments_units(candidates[-1], candidates[-2], reading.sep):
        candidates = candidates[:-1]
    if reading.sep == WHITESPACE:
        candidates = _without_prose(candidates, reading)
    if all(row.is_comment for row in candidates):
        return _choose_comment(candidates, reading.sep, is_named)
    if timed := [row for row in candidates if has_time(row.cells)]:
        first = timed[-1]
        others = [row for row in candidates if row.line > first.line and not row.is_comment]
    else:
        first, *others = [row for row in candidates if not row.is_comment]
        others = [row for row in others if row.cells != first.cells]
    if others and surely_units(others[-1].cells, [first, *others][-2].cells):
        return [first, *others][-2]
    # Titles for groups of columns leave gaps, as merged cells do.
    are_titles = others and not timed and not any(all(row.cells[1:]) for row in [first, *others[:-1]])
    if are_titles and all(others[-1].cells) and not all(map(is_unit, others[-1].cells)):
        return others[-1]
    if others:
        raise TableError(
            f"line {first.line} and line {others[-1].line} could both be the header. Give skiprows="
            f"{first.line - 1} for the one, or skiprows={others[-1].line - 1} for the other."
        )
    return first


def _choose_comment(comments: list[Row], sep: str, is_named: bool) -> Row | None:
    """Any remark may have a word for each column. Units tell a header, and so does `time` in the last."""
    with_units = [row for row in comments if any(is_unit(split_units(x)[1]) for x in headings(row, sep))]
    *others, last = with_units or comments
    others = [x for x in others if x.cells != last.cells and has_time(x.cells) >= has_time(last.cells)]
    if others and not is_named:
        raise TableError(
            f"the comments on lines {others[-1].line} and {last.line} could both be the header. Give names=."
        )
    return None if others else last


def _without_prose(candidates: list[Row], reading: Reading) -> list[Row]:
    """Split at its spaces, any sentence could name the columns. A header has as many words, and is close."""
    width = len(reading.typical.cells)
    fitting = [row for row in candidates if len(headings(row, WHITESPACE)) == width]
    if len(fitting) < 2 or any(row.is_comment for row in fitting):
        return fitting if fitting and fitting[-1] is candidates[-1] else candidates
    *_, before, last = fitting
    may_be_units = surely_units(last.cells, before.cells) or all(map(is_unit, last.cells))
    return (
        [last] if last.line - before.line > 1 and not may_be_units and not has_time(before.cells) else fitting
    )
