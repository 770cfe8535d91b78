"""The columns of a table as arrays of numbers or of text."""

import contextlib
import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...axes import text_dtype, warn
from .._errors import FileFormatError
from ._body import Body, is_designation
from ._cells import is_missing, is_number, parse_numbers, unescape_text
from ._header import HeaderError
from ._headings import is_time, is_unit

_EXACT_INTEGERS = 2**53
_EXPONENT = re.compile(r"[\d.][ed][-+]?\d|\d[-+]\d", re.IGNORECASE)
_RANGE_OR_EXPONENT = re.compile(r"^([-+]?\d?[.,]\d+)(-[1-3]\d\d)$")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")


class Column(NamedTuple):
    name: str
    units: str
    values: NDArray[Any]

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind in "UO"

    @property
    def attrs(self) -> dict[str, str]:
        return {"units": self.units} if self.units else {}


def find_decimal(path: Path, body: Body, width: int, sep: str) -> str:
    """The decimal mark, from the first number that can have only one of them."""
    sure, doubtful = list[tuple[int, str]](), []
    for column in range(width):
        is_doubted = False
        for line, cell in body.marked(column):
            if sure and line >= sure[-1][0]:
                break
            marks = [mark for mark in ".," if is_number(cell, mark)]
            if len(marks) == 1:
                sure.append((line, marks[0]))
            # Points group thousands only where commas are decimal marks, and such files use semicolons.
            elif marks and not is_doubted and ("," in cell or sep == ";"):
                doubtful.append((line, column, cell))
                is_doubted = True
    if doubtful and not sure:
        line, _, cell = min(doubtful)
        raise FileFormatError(
            f"{path}: in {cell!r} on line {line}, the mark could be decimal or could group "
            "thousands, and no other number settles it. Give decimal='.' or decimal=','."
        )
    return sure[-1][1] if sure else "."


def parse_column(path: Path, body: Body, column: int, name: str, decimal: str, is_axis: bool) -> NDArray[Any]:
    """Numbers, or else text. The labels of an axis are integers if they are written so."""
    values, start, words = np.empty(len(body.lines)), 0, 0
    first_word: tuple[int, str] | None = None
    other_mark: tuple[int, str] | None = None
    is_fortran = functools.cache(lambda: _is_fortran(path, body, column, name))
    for cells in body.blocks(column):
        values[start : start + len(cells)], found = parse_numbers(cells, decimal)
        if any(_RANGE_OR_EXPONENT.match(cells[row]) for row in found) and is_fortran():
            mended = [_RANGE_OR_EXPONENT.sub(r"\1e\2", cell) for cell in cells]
            values[start : start + len(cells)], found = parse_numbers(mended, decimal)
        in_words = [(start + row, cells[row]) for row in found]
        first_word = first_word or next(iter(in_words), None)
        other_mark = other_mark or next((word for word in in_words if is_number(word[1])), None)
        start, words = start + len(cells), words + len(found)
    if first_word is None:
        # An axis without a single number has labels such as `NA` and `none`.
        if is_axis and np.isnan(values).all() and all(map(is_missing, body.cells(column))):
            return _as_text(body, column)
        return _as_integers(body, column, values, is_axis and not is_time(name))
    # A few words among numbers are a mistake, and so is a number with the other decimal mark.
    is_text = words > np.count_nonzero(~np.isnan(values)) or _are_designations(body, column, name)
    del values
    if wrong := other_mark if is_text else first_word:
        remedy = "Mend or empty it. If the column is text, put an apostrophe before each number in it"
        row = body.row(wrong[0])
        may_be_header = len(row) > 1 and not any(map(is_number, row))  # below a table of results, say
        raise HeaderError(
            f"{path}: {wrong[1][:80]!r} on line {body.lines[wrong[0]]}, in column {name!r}, is not a "
            f"number with the decimal mark {decimal!r}. "
            f"{'Use one mark throughout, or give decimal=' if is_number(wrong[1]) else remedy}.",
            [body.lines[wrong[0]] - 1] if may_be_header else [],
        )
    return _as_text(body, column)


def _is_fortran(path: Path, body: Body, column: int, name: str) -> bool:
    """Whether `2.5-101` in this column is a number that has lost its E, and not a range."""
    if any(map(is_number, filter(_EXPONENT.search, body.cells(column)))):
        return True
    lead = sum(1 if is_number(cell) else -1 for cell in body.cells(column) if not is_missing(cell))
    if lead >= 0:
        cell = next(filter(_RANGE_OR_EXPONENT.match, body.cells(column)))
        warn(f"{path}: {cell!r} in column {name!r} is read as Fortran's exponent, and not as a range.")
    return lead >= 0


def with_units_of_cells(path: Path, text: Column, blocks: Iterable[list[str]], decimal: str) -> Column:
    """Percentages as numbers, since spreadsheets save them so. `5 kN` may be a label, and only warns."""
    if text.units in ("", "%") and (numbers := _percentages(blocks, decimal)) is not None:
        return Column(text.name, "%", numbers)
    number, _, unit = (first := str(text.values[0])).partition(" ")
    if is_number(number) and is_unit(unit):
        warn(
            f"{path}: column {text.name!r} is read as text, since it has cells such as {first!r}. For "
            f"numbers, take the unit out of the cells and head the column '{text.name} ({unit})'."
        )
    return text


def _percentages(blocks: Iterable[list[str]], decimal: str) -> NDArray[Any] | None:
    """The numbers of a column whose cells all end in %, unless one has a mark that is not the decimal one."""
    parts, other_mark = [], "," if decimal == "." else "."
    for cells in blocks:
        if not all(is_missing(cell) or (cell[-1] == "%" and other_mark not in cell) for cell in cells):
            return None
        values, words = parse_numbers([cell.removesuffix("%").rstrip() for cell in cells], decimal)
        if words:
            return None
        parts.append(values)
    return np.concatenate(parts)


def _as_text(body: Body, column: int) -> NDArray[Any]:
    unescape = functools.lru_cache(2**10)(unescape_text)  # so that a text that repeats is held once
    dtype = text_dtype(map(unescape, body.cells(column)))
    return np.fromiter(map(unescape, body.cells(column)), dtype, len(body.lines))


def _are_designations(body: Body, column: int, name: str) -> bool:
    """Whether a column is like `304`, `316L`, `Inconel`: plain whole numbers, and names, some with digits."""
    has_one = False
    for cell in body.cells(column):
        if not cell.isdecimal() and not is_missing(cell):
            if is_number(cell) or not (is_designation(cell) or cell[0].isalpha()):
                return False
            has_one = has_one or is_designation(cell)
    return has_one and not is_time(name)


def _as_integers(body: Body, column: int, values: NDArray[Any], are_wanted: bool) -> NDArray[Any]:
    """The cells as integers if they are wanted so, or are long ids that float64 has rounded."""
    largest = max(values.max(), -values.min())
    if are_wanted or largest >= _EXACT_INTEGERS:
        for dtype in (np.int64, np.uint64):
            with contextlib.suppress(ValueError, OverflowError):
                integers = np.fromiter(map(int, body.cells(column)), dtype, len(values))
                if are_wanted or any(int(a) != int(b) for a, b in zip(integers, values, strict=True)):
                    return integers
    return values


def as_dates(labels: NDArray[Any]) -> NDArray[Any]:
    """ISO dates as dates. Other text stays text, since 01/02/2024 can be read in two ways."""
    if labels.dtype.kind == "U" and all(map(_ISO_DATE.fullmatch, labels)):
        with contextlib.suppress(ValueError):
            return labels.astype("datetime64")
    return labels
