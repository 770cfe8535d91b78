"""Separates the rows of a table from comments, repeated page headings and a footer."""

import itertools
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._header import Table
from ._headings import headings, split_units, without_digits
from ._text import WHITESPACE, Row, TableError, is_missing, is_number, lines, rows, spaced

_NEWLINE, _SPACE = b"\n "
_LEAD, _LONGEST_LEAD = ' "+-.', 40  # the characters that may come before a row's first letter or digit
_TOTAL = re.compile(r"(?i)(?:grand |sub)?(?:totals?|sum|summe|gesamt):?")
_MEAN = re.compile(r"(?i)(?:mean|average|avg|mittelwert)[.:]?")
_SUMMARY = re.compile(r"(?i)(?:m(?:in|ax)(?:imum)?|median|count|sd|std ?\w*|standard deviation)[.:]?")
# Times of day, dates, page numbers, ANSYS's processor time and MTS's stopwatch, in cells joined by tabs.
_CLOCK_OR_PAGE = re.compile(
    r"(?i)\b(?:\d\d?:\d\d[:.\d]*(?:\s[AP]M)?|\d{1,4}([-/.])\d\d?\1\d{1,4}|page:?\s?\d+(?:\s?(?:of|/)\s?\d+)?"
    r"|CP=\s?\S+)|(?<!step)\tTime:\t\S+"
)


class Body(NamedTuple):
    data: bytes  # the rows under a header c0, c1..., so that pandas accepts rows without trailing empty cells
    lines: NDArray[Any]  # the line number of each row
    pages: NDArray[Any]  # the indices of the rows that follow a repeated heading
    left_out: list[Row]  # totals and notes


def find_body(data: bytes, table: Table, *, has_footer: bool, is_named: bool) -> Body:
    """Find the rows below the header. For speed, only lines with an unusual width or start are parsed."""
    records = _Records(data, table)
    is_row, ends, misfits, left_out = np.ones(len(records.lines), bool), [], [], []
    for at in records.unusual.tolist():
        row = records[at]
        # Between rows, dashes in every column may be missing readings, and not a horizontal rule.
        is_rule = row.is_rule and (at == 0 or not is_row[at - 1] or not table.fits(row))
        if row.cells in table.heading:
            is_row[at] = False
            ends.append(at)
        elif is_rule or not any(row.cells) or table.is_comment(row):
            is_row[at] = False
            if row.is_comment and table.heading and is_row[:at].any():
                _refuse_other_names(row, table, is_named)
        elif not table.fits(row):
            misfits.append(at)
    for above, end in itertools.pairwise([-1, *ends] + [len(is_row)] * has_footer):
        tail = _tail(records, range(end - 1, above, -1), table)
        if end < len(is_row):
            footer = _page_totals(tail, table)
            is_row[list(tail)] = False
        else:
            footer = [at for at in _footer(records, tail, table) if is_row[at]]
            is_row[footer] = False
        left_out += [tail[at] for at in footer]
    if (misfit := next((at for at in misfits if is_row[at]), None)) is not None:
        raise _width_error(records[misfit], table)
    if not is_row.any():
        raise TableError(f"it has no rows below its header on line {table.skip}.")
    runs = records.starts[np.flatnonzero(np.diff(is_row, prepend=False, append=False))].reshape(-1, 2)
    kept = records.lines[is_row]
    pages = np.setdiff1d(kept.searchsorted(records.lines[ends]), [0, len(kept)])
    header = table.sep.join(f"c{at}" for at in range(len(table.names))).encode() + b"\n"
    parts = [memoryview(records.data)[start:stop] for start, stop in runs]
    return Body(b"".join([header, *parts]), kept.astype(np.uint32), pages, left_out)


class _Records:
    """The lines below the header. A line break inside quotes does not end a record."""

    def __init__(self, data: bytes, table: Table) -> None:
        self._sep, self._starts_with_quote = table.sep, data.startswith(b'"')
        data = data[sum(map(len, itertools.islice(lines(data), table.skip))) :]
        self.data = (spaced(data) if table.sep == WHITESPACE else data) + b"\n" * (data[-1:] != b"\n")
        text = np.frombuffer(_mask_quoted(self.data, table.sep), np.uint8)
        if table.sep == WHITESPACE:
            is_mark = (text > _SPACE) & np.r_[True, text[:-1] <= _SPACE]
        else:
            is_mark = text == ord(table.sep)
        is_mark |= text == _NEWLINE
        marks = np.flatnonzero(is_mark)
        ends = np.flatnonzero(text[marks] == _NEWLINE)
        self.starts = np.r_[0, marks[ends] + 1]
        widths = np.diff(ends, prepend=-1) - (table.sep == WHITESPACE)
        del is_mark, marks, ends
        self.lines: Any = np.arange(len(self.starts))
        if b'"' in data:
            breaks = np.flatnonzero(np.frombuffer(self.data, np.uint8) == _NEWLINE)
            self.lines = breaks.searchsorted(self.starts)
        if text[-1] != _NEWLINE:
            raise TableError(f"a quote opened on line {table.skip + 1 + self.lines[-1]} is never closed.")
        self.lines = self.lines[:-1] + table.skip + 1
        is_padded = (widths == len(table.names) + 1) & (text[self.starts[1:] - 2] == ord(table.sep))
        fits = (widths == len(table.names)) | (is_padded & (table.sep != WHITESPACE))
        self.unusual = np.flatnonzero(~(fits & _start_like_rows(text, self.starts[:-1], table)))

    def has_saved_label(self, at: int) -> bool:
        """Whether `save` wrote this label. It quotes labels but not names; spreadsheets do both or none."""
        return self.data[self.starts[at]] == ord('"') and not self._starts_with_quote

    def __getitem__(self, at: int) -> Row:
        found = next(rows(self.data[self.starts[at] : self.starts[at + 1]], self._sep), None)
        return Row(int(self.lines[at]), found.cells if found else [""])


def _mask_quoted(data: bytes, sep: str) -> bytes:
    """Replace the separators and line breaks inside quotes with `+`."""
    marks = b"\n" + sep.encode()
    quoted = rb'(?<![^%b]) *+("(?:[^"]++|"")*+)' % re.escape(marks)
    hide = bytes.maketrans(marks, b"++")
    return re.sub(quoted, lambda x: x[0][: -len(x[1])] + x[1].translate(hide), data) if b'"' in data else data


def _start_like_rows(text: NDArray[Any], starts: NDArray[Any], table: Table) -> NDArray[Any]:
    """Whether each record starts with a letter or digit other than the one that starts the heading."""
    of_heading = [cells[0].lstrip(_LEAD)[:1] for cells in table.heading]
    is_usual = np.array([x.isascii() and x.isalnum() and x not in of_heading for x in map(chr, range(256))])
    is_lead = np.array([x in _LEAD for x in map(chr, range(256))])
    first, moving = text[starts], np.arange(len(starts))
    for offset in range(1, _LONGEST_LEAD):
        moving = moving[is_lead[first[moving]]]
        first[moving] = text[starts[moving] + offset]
    return np.asarray(is_usual[first])


def _tail(records: _Records, upwards: range, table: Table) -> dict[int, Row]:
    """The records at the end of a page, after the last one that is surely a row."""
    tail, titles = {}, [without_digits(cells[0]) for cells in table.preamble]
    for at in upwards:
        row = records[at]
        label = _label(row)
        is_named_row = _has_numbers(row) and not _is_summary(row) and without_digits(label) not in titles
        is_sure = is_number(label) or (is_named_row and (label[0].isdigit() or not table.starts_with_number))
        if label and table.fits(row) and not table.is_comment(row) and (is_sure or is_missing(label)):
            break
        tail[at] = row
    return dict(reversed(tail.items()))


def _page_totals(tail: dict[int, Row], table: Table) -> list[int]:
    """The totals above a repeated heading. Raises for any other line but the first page's titles."""
    titles = {"", *map(_title, table.preamble)}
    others = {at: row for at, row in tail.items() if _title(row.cells) not in titles and not row.is_rule}
    for row in reversed(others.values()):
        if is_number(row.cells[0]):
            raise _width_error(row, table)
        if not _is_summary(row):
            raise second_table_error(row.line, "has another title, other columns or other units")
    return list(others)


def _footer(records: _Records, tail: dict[int, Row], table: Table) -> list[int]:
    """The totals and notes at the end. A line that may be a row is kept, and its cells are checked later."""
    gap = min([at for at, row in tail.items() if not any(row.cells)], default=len(records.lines))
    tail = {at: row for at, row in tail.items() if any(row.cells) and not table.is_comment(row)}
    like_rows = [at for at, x in tail.items() if table.fits(x) and _has_numbers(x) and not _is_summary(x)]
    last_row = max([at for at in like_rows if at < gap or all(tail[at].cells)], default=-1)
    last_number = max([at for at, row in tail.items() if is_number(row.cells[0])], default=-1)
    for at, row in tail.items():
        if table.starts_with_number:
            is_end = at > last_row or _is_summary(row)
        elif at == 0 or records.has_saved_label(at):
            return []
        elif _MEAN.fullmatch(_label(row)):
            raise TableError(
                f"line {row.line}, {_label(row)!r}, may be a row or a summary of the rows. Give skipfooter=, "
                "the number of lines to leave out at the end, which may be 0."
            )
        else:
            is_end = at > last_row and (at > gap or is_total(_label(row)))
        if is_end and at > last_number:
            return [x for x in tail if x >= at]
    return []


def _refuse_other_names(row: Row, table: Table, is_named: bool) -> None:
    """Raise if a comment among the rows looks like the header of a second table."""
    cells = headings(row, table.sep)
    names, ours = [{split_units(cell)[0] for cell in some if cell} for some in (cells, table.names)]
    could_head = len(cells) == len(table.names) and cells != table.names and not any(map(is_number, cells))
    is_like_header = Row(0, table.heading[0]).is_comment and not is_named and " " not in "".join(names)
    if could_head and (is_like_header or names & ours) and row.cells not in table.preamble:
        raise second_table_error(row.line, "is a comment that may name other columns (if not, give names=)")


def second_table_error(line: int, cause: str) -> TableError:
    return TableError(
        f"line {line} {cause}, so a second table seems to start there. Split the file, or pick one table "
        "with skiprows= and skipfooter=."
    )


def _width_error(row: Row, table: Table) -> TableError:
    has_extra_commas = table.sep == "," and len(row.cells) > len(table.names)
    hint = " (a comma within a number needs quotes)" * has_extra_commas
    return TableError(
        f"line {row.line} has {len(row.cells)} cells where the {'header' if table.heading else 'table'} has "
        f"{len(table.names)}. Correct the line{hint}, or give sep= if the separator is not {table.sep!r}, "
        f"{'names= if names have spaces, ' * (table.sep == WHITESPACE)}or skipfooter= for notes at the end."
    )


def _title(cells: list[str]) -> str:
    """A title line without the parts that change from page to page."""
    return " ".join(_CLOCK_OR_PAGE.sub("", "\t".join(cells)).split())


def _label(row: Row) -> str:
    return next(filter(None, row.cells), "")


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def _is_summary(row: Row) -> bool:
    return any(words.fullmatch(_label(row)) for words in (_TOTAL, _MEAN, _SUMMARY))


def _has_numbers(row: Row) -> bool:
    return any(map(is_number, row.cells[1:]))
