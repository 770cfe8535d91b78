"""Finds the table in a text: its separator, its header, and the line on which its rows start."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._errors import FileFormatError
from ._cells import is_missing, is_number
from ._headings import (
    bare_units,
    comments_units,
    has_time,
    headings,
    holds_units,
    is_time,
    is_unit,
    report_names,
    split_units,
    surely_units,
)
from ._start import Reading, find_readings, only_numbers, trimmed
from ._text import WHITESPACE, Row, lines

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)


class Table(NamedTuple):
    """What the start of a text says of its table."""

    sep: str
    names: list[str]  # "" for a column that has none
    units: list[str]  # those beside the names
    units_below: list[str]
    skip: int  # the number of lines above the rows
    heading: list[list[str]]  # the rows of names and units, which pages and joined files repeat
    preamble: list[list[str]]  # the rows above those
    starts_with_number: bool

    def is_comment(self, row: Row) -> bool:
        """In a column of text, a leading `#` is part of a label. `####` is a number too wide for Excel."""
        if not row.is_comment or len(row.cells) < len(self.names):
            return row.is_comment
        is_hidden = self.sep != WHITESPACE and row.cells[0] != "#" and not row.cells[0].strip("#")
        return self.starts_with_number and not (is_hidden and any(map(is_number, row.cells)))


class HeaderError(FileFormatError):
    """A fault that one of these values of `skiprows=` may get round."""

    def __init__(self, message: str, skips: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.skips = skips


def looks_like_table(text: str) -> bool:
    """Whether the start of a file has columns of numbers, directly below a header or with nothing else."""
    for reading in find_readings(text, None, None, is_named=False):
        width = len(reading.typical.cells)
        fits = width > 1 and any(len(headings(header, reading.sep)) == width for header in reading.headers)
        alike = [row for row in reading.sample if len(row.cells) == width and only_numbers(row)]
        if (fits and (reading.score[1] > 0.5 or len(alike) > 1)) or _report_header(text, reading):
            return True
        if reading.is_bare and len(alike) > 1 and reading.score[1] > 0.5:
            return True
    return False


def find_table(path: Path, text: str, sep: str | None, skiprows: int | None, is_named: bool) -> Table:
    """With `is_named`, the caller has names for the columns, so the file needs no header."""
    if sep is None and (hint := _EXCEL_HINT.match(text)):
        sep = hint[1]
    readings = find_readings(text, sep, skiprows, is_named)
    for reading in readings:
        if names := _report_header(text, reading):
            *preamble, upper, lower = [row.cells for row in reading.above if not row.is_rule]
            units, skip = [""] * len(names), reading.first.line - 1
            return Table(reading.sep, names, units, units, skip, [upper, lower], preamble, True)
    reading = _choose_reading(path, readings, is_named)
    starts_with_number = is_number(reading.typical.cells[0])
    if not reading.headers:
        alike = [
            row.cells
            for row in reading.sample[len(reading.above) :]
            if len(row.cells) == len(reading.typical.cells) and (only_numbers(row) or not starts_with_number)
        ]
        blank = [""] * max(len(trimmed(cells)) for cells in [reading.typical.cells, *alike])
        preamble, skip = [row.cells for row in reading.above], reading.first.line - 1
        return Table(reading.sep, blank, blank, blank, skip, [], preamble, starts_with_number)

    chosen = _choose_header(path, reading)
    header = next(row for row in reading.sample if row.cells == chosen.cells)  # and not a repeat of it
    names, units = map(list, zip(*map(split_units, headings(header, reading.sep)), strict=True))
    heading, preamble = [header.cells], [row.cells for row in reading.sample if row.line < header.line]
    blank = [""] * len(names)
    table = Table(reading.sep, names, units, blank, header.line, heading, preamble, starts_with_number)
    if below := _row_of_units(table, header, reading):
        heading.append(below.cells)
        cells = (headings(below, reading.sep) if table.is_comment(below) else below.cells)[: len(names)]
        has_units = not all(map(is_missing, cells))
        for column, cell in enumerate(cells):
            # Among units, a dash is that of a pure number, unless the column's name says otherwise.
            is_pure = has_units and cell == "-" and not units[column] and not is_time(names[column])
            table.units_below[column] = "" if is_missing(cell) and not is_pure else bare_units(cell)
    return table


def _row_of_units(table: Table, header: Row, reading: Reading) -> Row | None:
    below = [row for row in reading.sample if row.line > header.line and not row.is_rule]
    if below and comments_units(below[0], header, reading.sep):
        return below[0]
    row = next((row for row in below if not table.is_comment(row)), header)
    return row if row.cells != header.cells and holds_units(row.cells, reading.typical.cells) else None


def _report_header(text: str, reading: Reading) -> list[str] | None:
    """The names in an Abaqus field report."""
    above = [row for row in reading.above if not row.is_rule]
    if reading.sep != WHITESPACE or len(above) < 2 or "@Loc" not in above[-1].cells:
        return None
    upper, lower = [next(lines(text, row.line - 1)) for row in above[-2:]]
    return report_names(upper, lower, len(reading.typical.cells))


def _choose_reading(path: Path, readings: list[Reading], is_named: bool) -> Reading:
    if not readings:
        raise FileFormatError(
            f"{path} has no rows of numbers, which a table needs. If it has an unusual separator, give sep=."
        )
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
        raise HeaderError(
            f"{path} has no header that names the numbers on line {best.typical.line}. Add one, or give "
            "names=, or sep= if it has an unusual separator.",
            [row.line - 1 for row in best.above[-1:] or [best.first]],
        )
    for other in headed or bare:
        if other.score == best.score and other.typical.cells != best.typical.cells:
            raise FileFormatError(
                f"{path} reads equally well with the separators {best.sep!r} and {other.sep!r}. "
                "Say which with sep=."
            )
    return best


def _choose_header(path: Path, reading: Reading) -> Row:
    """The row of names, among titles above it and units below it."""
    candidates = reading.headers
    if len(candidates) > 1 and comments_units(candidates[-1], candidates[-2], reading.sep):
        candidates = candidates[:-1]
    if reading.sep == WHITESPACE:
        candidates = _without_prose(candidates, reading)
    if timed := [row for row in candidates if has_time(row.cells)]:
        first = timed[-1]
        others = [row for row in candidates if row.line > first.line and not row.is_comment]
    else:
        first, *others = [row for row in candidates if not row.is_comment] or candidates[-1:]
        others = [row for row in others if row.cells != first.cells]
    if others and surely_units(others[-1].cells, [first, *others][-2].cells):
        return [first, *others][-2]
    # Titles for groups of columns leave gaps, as merged cells do.
    are_titles = others and not timed and not any(all(row.cells[1:]) for row in [first, *others[:-1]])
    if are_titles and all(others[-1].cells) and not all(map(is_unit, others[-1].cells)):
        return others[-1]
    if others:
        raise HeaderError(
            f"{path}: line {first.line} and line {others[-1].line} could both be the header.",
            sorted({row.line - 1 for row in [first, *others[-2:]]}),
        )
    return first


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
