"""Finds the table in a text file: its encoding, separator, header and rows."""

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
from .._storage import is_missing, is_number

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
# Units that nobody would use as a column's name, unlike `s`, `N` or `K`.
_SURE_UNITS = re.compile(r"[kMG]?Pa|[kM]N|[mcµμ]m|[kp]si|lbf|%|°[CF]?|sec|mm/mm|N/mm[2²]|1/s")
_TIME_UNITS = re.compile(
    r"[mµμunpf]?s|\w*se[ck]\w*|min\w*|h|hrs?|hours?|d|days?|a|y|yrs?|years?", re.IGNORECASE
)
# Other brackets hold units after a space, a component or `time`: not in `max(stress)`, nor in `grain (2)`.
_NAME_AND_UNITS = re.compile(
    rf"(?P<name>[^(\[]*[^\s(\[])(?:\s+|(?<=[xyz_][xyz])|(?<=time)|(?=.(?:{_SURE_UNITS.pattern}).$))"
    rf"(?!.\d+.$){_BRACKETED.pattern}",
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
        len(_headings(header, reading.sep)) == len(reading.typical.cells) > 1 and reading.score[1] > 0.5
        for reading in _readings(text, None, None)
        for header in reading.headers
    )


def find_table(path: Path, text: str, sep: str | None, skiprows: int | None) -> Table:
    if sep is None and (hint := _EXCEL_HINT.match(text)):
        sep = hint[1]
    reading = _choose_reading(path, _readings(text, sep, skiprows))
    header = _choose_header(path, reading.headers)
    names, units = map(list, zip(*map(_split_units, _headings(header, reading.sep)), strict=True))
    # In a column of text, a leading `#` is part of a label.
    starts_with_number = is_number(reading.typical.cells[0])
    try:
        rows = [
            row
            for row in _rows(text, reading.sep, header.line)
            if not (_COMMENT.match(row.cells[0]) and (starts_with_number or len(row.cells) < len(names)))
        ]
    except csv.Error as error:
        raise FileFormatError(f"{path} cannot be split into cells: {error}.") from error

    headings = [header.cells]  # files that were joined end to end repeat them
    if rows and rows[0].cells != header.cells and _holds_units(rows[0].cells, reading.typical.cells):
        headings.append(rows[0].cells)
        for column, cell in enumerate(rows[0].cells[: len(names)]):
            if not is_missing(cell):
                units[column] = match["units"].strip() if (match := _BRACKETED.fullmatch(cell)) else cell
    rows = [row for row in rows if row.cells not in headings]
    if not rows:
        raise FileFormatError(f"{path} has no rows below its header on line {header.line}.")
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
    if skiprows is None:
        headers = [row for row in sample[:start] if _could_name(_headings(row, sep), numeric)]
    else:
        headers = sample[:1] if len(sample[0].cells) > numeric[-1] else []
    numbers = sum(map(len, patterns[start:]))
    cells = sum(len(row.cells) for row in sample[start:])
    return _Reading(sep, headers, sample[start], (numbers, numbers / cells))


def _could_name(cells: list[str], numeric: tuple[int, ...]) -> bool:
    if len(cells) <= numeric[-1]:
        return False
    above = [cells[column] for column in numeric]
    if _has_time(cells) and all(above[1:]) and not any(map(is_number, above[:1])):
        return True
    # A column of row numbers may have no name, and a title fills only the first cell.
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
    # Spaces also occur inside cells, so they separate only where nothing else does.
    headed = [r for r in headed if r.sep != WHITESPACE and len(r.typical.cells) > 1] or headed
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


def _choose_header(path: Path, candidates: list[Row]) -> Row:
    """The row of names, among titles above it and units below it."""
    if timed := [row for row in candidates if _has_time(row.cells)]:
        first = timed[-1]
        others = [row for row in candidates if row.line > first.line and not _COMMENT.match(row.cells[0])]
    else:
        first, *others = [row for row in candidates if not _COMMENT.match(row.cells[0])] or candidates[-1:]
        others = [row for row in others if row.cells != first.cells]
    if others and _surely_units(others[-1].cells, [first, *others][-2].cells):
        return [first, *others][-2]
    if others:
        raise FileFormatError(
            f"{path}: line {first.line} and line {others[-1].line} could both be the header. Give "
            f"skiprows={first.line - 1} for the first or skiprows={others[-1].line - 1} for the second."
        )
    return first


def _surely_units(cells: list[str], above: list[str]) -> bool:
    """Whether a row of words gives units for the row above, which is otherwise a title like `Time,12:30`."""
    return (
        all(_BRACKETED.fullmatch(cell) or is_missing(cell) for cell in cells)
        or any(map(_SURE_UNITS.fullmatch, cells))
        or any(
            _has_time([name]) and (_TIME_UNITS.fullmatch(cell.strip("()[]")) or is_missing(cell))
            for name, cell in zip(above, cells, strict=False)
        )
    )


def _holds_units(cells: list[str], typical: list[str]) -> bool:
    """Whether the row below the header has no numbers, and words above those of a typical row."""
    if any(map(is_number, cells)):
        return False
    above_numbers = [cell for cell, below in zip(cells, typical, strict=False) if is_number(below)]
    return not all(map(is_missing, above_numbers)) or set(cells) <= {"", "-"}


def _has_time(cells: list[str]) -> bool:
    return any(is_time(_split_units(cell.lstrip("# "))[0]) for cell in cells)


def _headings(row: Row, sep: str) -> list[str]:
    """A header's cells, without the `# ` that numpy and gnuplot put before it."""
    first, *rest = row.cells
    cells = rest if first == "#" and sep == WHITESPACE else [first.removeprefix("#").lstrip() or first, *rest]
    headings: list[str] = []
    for cell in cells:
        # A space also comes between a name and its units.
        if sep == WHITESPACE and headings and _BRACKETED.fullmatch(cell) and headings[-1][-1:] not in ")]":
            headings[-1] += f" {cell}"
        else:
            headings.append(cell)
    return headings


def _split_units(cell: str) -> tuple[str, str]:
    match = _NAME_AND_UNITS.fullmatch(cell)
    return (match["name"], match["units"].strip()) if match else (cell, "")
