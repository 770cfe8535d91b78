"""Finds the table in a text file: its encoding, separator, header and rows."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .._errors import FileFormatError
from ._numbers import is_missing, is_number

WHITESPACE = " "
_SEPARATORS = (",", ";", "\t", "|", WHITESPACE)
_SAMPLE_ROWS = 200
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0! or #N/A
_BRACKETED = re.compile(r"[(\[](?P<units>[^\[\]]*)[)\]]")
# Brackets hold units after a space, a component or `time`: not in `max(stress)`, nor in `grain (2)`.
_NAME_AND_UNITS = re.compile(
    rf"(?P<name>[^(\[]*[^\s(\[])(?:\s+|(?<=[xyz_][xyz])|(?<=time))(?!.\d+.$){_BRACKETED.pattern}",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    """Each column's name and units ("" if none), and the rows below the header."""

    sep: str
    names: list[str]
    units: list[str]
    rows: list[Row]


class _Reading(NamedTuple):
    """What the start of a file looks like with one separator."""

    sep: str
    headers: list[Row]  # the rows above the numbers that could name them
    typical: Row  # the first row with the usual pattern of numbers
    score: tuple[int, float]  # how many cells are numbers, and what share


def decode(raw: bytes, *, whole: bool = True) -> str | None:
    """The text of a file, or of its start; None if it is not text."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)), None)
    if encoding is None and raw[:4].count(0) == 2:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    for attempt in [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]:
        with contextlib.suppress(UnicodeError):
            text = codecs.getincrementaldecoder(attempt)().decode(raw, final=whole)
            text = text.replace("\ufeff", "").rstrip("\x1a")
            return None if _CONTROL_CHARACTER.search(text) else text
    return None


def looks_like_table(text: str) -> bool:
    """Whether the start of a file has a header directly above several columns of numbers."""
    return any(
        len(header.cells) == len(reading.typical.cells) > 1 and reading.score[1] > 0.5
        for reading in _readings(text, None, None)
        for header in reading.headers
    )


def find_table(path: Path, text: str, sep: str | None, skiprows: int | None) -> Table:
    if sep is None and (hint := _EXCEL_HINT.match(text)):
        sep = hint[1]
    reading = _choose_reading(path, _readings(text, sep, skiprows))
    header, units_row = _choose_header(path, reading.headers, stated=skiprows is not None)
    try:
        rows = list(_rows(text, reading.sep, (units_row or header).line))
    except csv.Error as error:
        raise FileFormatError(f"{path} cannot be split into cells: {error}.") from error

    names, units = map(list, zip(*map(_split_units, _uncommented(header, reading.sep)), strict=True))
    if units_row is not None:
        for column, cell in enumerate(_uncommented(units_row, reading.sep)[: len(names)]):
            bracketed = _BRACKETED.fullmatch(cell)
            units[column] = bracketed["units"].strip() if bracketed else cell or units[column]

    # In a column of text, a leading `#` is part of a label.
    starts_with_number = is_number(reading.typical.cells[0])
    repeats = [row.cells for row in (header, units_row) if row]  # of files that were joined end to end
    rows = [
        row
        for row in rows
        if row.cells not in repeats
        and not (_COMMENT.match(row.cells[0]) and (starts_with_number or len(row.cells) < len(names)))
    ]
    return Table(reading.sep, names, units, rows)


def is_time(name: str) -> bool:
    return name.lower() == "time"


def _rows(text: str, sep: str, skip: int) -> Iterator[Row]:
    """The rows that are not blank, after the first `skip` lines, with their cells trimmed."""
    lines: Iterator[str] = itertools.islice(io.StringIO(text, newline=""), skip, None)
    if sep == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    # A quote that is never closed would swallow the rest of the file, and this last blank line with it.
    reader = csv.reader(itertools.chain(lines, ["\n"]), delimiter=sep, skipinitialspace=True)
    cells: list[str] = []
    start = end = skip
    for cells in reader:
        start, end = end + 1, skip + reader.line_num
        trimmed = [cell.strip() for cell in cells]
        if any(trimmed):
            yield Row(end, trimmed)
    if cells:
        raise csv.Error(f"a quote opened on line {start} is never closed")


def _readings(text: str, sep: str | None, skiprows: int | None) -> list[_Reading]:
    found = (_read_start(text, candidate, skiprows) for candidate in (sep or _SEPARATORS))
    return [reading for reading in found if reading]


def _read_start(text: str, sep: str, skiprows: int | None) -> _Reading | None:
    sample: list[Row] = []
    with contextlib.suppress(csv.Error):
        sample.extend(itertools.islice(_rows(text, sep, skiprows or 0), _SAMPLE_ROWS))
    patterns = [tuple(i for i, cell in enumerate(row.cells) if is_number(cell)) for row in sample]
    if skiprows is not None and sample:
        patterns[0] = ()  # the header, even if it is made of numbers
    counts = Counter(patterns)
    numeric = max(counts, key=lambda pattern: counts[pattern] * len(pattern), default=())
    if not numeric:
        return None
    start = patterns.index(numeric)
    headers = [row for row in sample[:start] if _could_name(_uncommented(row, sep), numeric)]
    if skiprows is not None:
        fits = len(sample[0].cells) > numeric[-1]
        headers = [sample[0], *(row for row in headers if row is not sample[0])] if fits else []
    numbers = sum(map(len, patterns[start:]))
    cells = sum(len(row.cells) for row in sample[start:])
    return _Reading(sep, headers, sample[start], (numbers, numbers / cells))


def _could_name(cells: list[str], numeric: tuple[int, ...]) -> bool:
    if len(cells) <= numeric[-1]:
        return False
    above = [cells[column] for column in numeric]
    if _has_time(cells) and all(above[1:]) and not any(map(is_number, above[:1])):
        return True
    # A column of row numbers may have no name, and a row of units may have gaps; a title fills one cell.
    words = [cell for cell in above if not is_missing(cell)]
    enough = len(words) >= min(2, len(above)) or (len(words) == 1 and not cells[0])
    return enough and not any(map(is_number, words))


def _choose_reading(path: Path, readings: list[_Reading]) -> _Reading:
    if not readings:
        raise FileFormatError(
            f"{path} has no rows of numbers. A CSV file needs a header and numbers below it; "
            "if it has an unusual separator, give sep=."
        )
    headed = [reading for reading in readings if reading.headers]
    best = max(headed or readings, key=lambda reading: reading.score)
    if not headed:
        raise FileFormatError(
            f"{path} has no header that names the numbers on line {best.typical.line}. Add one, or give "
            "skiprows= (the number of lines above the header) and sep= if it was missed."
        )
    for other in headed:
        if other.score == best.score and other.typical.cells != best.typical.cells:
            raise FileFormatError(
                f"{path} reads equally well with the separators {best.sep!r} and {other.sep!r}. "
                "Say which with sep=."
            )
    return best


def _choose_header(path: Path, candidates: list[Row], *, stated: bool) -> tuple[Row, Row | None]:
    """The row of names, and the row of units below it if there is one."""
    if not stated:
        timed = [row for row in candidates if _has_time(row.cells)]
        plain = [row for row in candidates if not _COMMENT.match(row.cells[0])]
        candidates = candidates[candidates.index(timed[-1]) :] if timed else plain or candidates[-1:]
        stated = bool(timed)
    header, *below = candidates
    below = [row for row in below if row.cells != header.cells and not _COMMENT.match(row.cells[0])]
    if not below:
        return header, None
    if stated:
        return header, below[0]
    if all(_BRACKETED.fullmatch(cell) for cell in below[-1].cells if not is_missing(cell)):
        return [header, *below][-2], below[-1]
    raise FileFormatError(
        f"{path}: line {header.line} and line {below[-1].line} could both be the header. Give "
        f"skiprows={header.line - 1} for the first or skiprows={below[-1].line - 1} for the second."
    )


def _has_time(cells: list[str]) -> bool:
    return any(is_time(_split_units(cell.lstrip("# "))[0]) for cell in cells)


def _uncommented(row: Row, sep: str) -> list[str]:
    """A header without the `# ` that numpy and gnuplot put before it."""
    first, *rest = row.cells
    if first == "#" and sep == WHITESPACE:
        return rest
    return [first.removeprefix("#").lstrip() or first, *rest]


def _split_units(cell: str) -> tuple[str, str]:
    match = _NAME_AND_UNITS.fullmatch(cell)
    return (match["name"], match["units"].strip()) if match else (cell, "")
