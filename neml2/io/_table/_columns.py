"""Converts the columns of a table to arrays. pandas splits the rows and parses the ordinary numbers."""

import contextlib
import io
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._units import same_unit
from ...axes import text_dtype
from ._body import Body
from ._headings import is_time
from ._text import (
    MISSING,
    SURE_UNITS,
    WHITESPACE,
    Row,
    TableError,
    as_number,
    is_missing,
    is_number,
    rows,
    split_quantity,
    unescape_text,
)

_EXACT_INTEGERS = 2**53
# Before 3.1, pandas is wrong in the last digits unless it is told otherwise.
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}
_EXPONENT = re.compile(r"[\d.][ed][-+]?\d|\d[-+]\d", re.IGNORECASE)
_RANGE_OR_EXPONENT = re.compile(r"^([-+]?\d?[.,]\d+)(-[1-3]\d\d)$")
# A material such as `316L` or `Ti-6Al-4V`, but not a mistyped number or a number with a unit.
_DESIGNATION = re.compile(
    rf"(?!\d+(?:[.,]\d.*| .*|E|{SURE_UNITS.pattern})$)(?:(?=.*\d)(?=.*[A-Z])[\w./+ -]+|\d+[a-d])"
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|##+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")


class Column(NamedTuple):
    name: str
    units: str
    values: NDArray[Any]
    is_blank: bool = False

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind in "UO"

    @property
    def attrs(self) -> dict[str, str]:
        return {"units": self.units} if self.units else {}


def find_decimal(rows: Iterable[Row], *, points_may_group: bool) -> str:
    """The decimal mark, taken from the first number that is valid with only one of the two marks."""
    doubt = None
    for line, cells in rows:
        for cell in [split_quantity(x)[0] for x in cells if "." in x or "," in x]:
            marks = [mark for mark in ".," if is_number(cell, mark)]
            if len(marks) == 1:
                return marks[0]
            if marks and ("," in cell or points_may_group):
                doubt = doubt or f"{cell!r} on line {line}"
    if doubt:
        raise TableError(
            f"in {doubt}, the mark could be a decimal mark or a thousands separator, and no other number "
            "shows which. Give decimal='.' or decimal=','."
        )
    return "."


def decimal_of(body: Body, sep: str) -> str:
    """A point can group thousands only if the decimal mark is a comma, and such files use semicolons."""
    has_commas = b"," in body.data and (sep != "," or b'"' in body.data)
    if not (has_commas or (sep == ";" and b"." in body.data)):
        return "."
    found = (Row(line, row.cells) for row, line in zip(rows(body.data, sep, 1), body.lines, strict=False))
    return find_decimal(found, points_may_group=sep == ";")


def parse_columns(
    body: Body, sep: str, decimal: str, heads: Sequence[tuple[str, str]], axes: Collection[int]
) -> Iterator[Column]:
    """`heads` has the names and units. Integers stay integers only in the `axes` columns or if too long."""

    def parse(columns: list[int] | range, **options: Any) -> Any:
        options |= {"sep": r"\s+" if sep == WHITESPACE else sep, "skipinitialspace": True, "index_col": False}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(io.BytesIO(body.data), usecols=columns, keep_default_na=False, **options)
        if len(frame) != len(body.lines):
            raise TableError("its quotes make it unclear where the rows end. Put quotes around whole cells.")
        return {at: frame[f"c{at}"].to_numpy() for at in columns}

    gaps = [*MISSING, "NA", "N/A", "nan", "NaN"]
    found = parse(range(len(heads)), na_values=gaps, decimal=decimal, **_EXACT)
    found = {at: values for at, values in found.items() if _is_usable(values)}
    if unsettled := [at for at in range(len(heads)) if at not in found]:
        found |= parse(unsettled, dtype=object, na_filter=False)
    for at, (name, units) in enumerate(heads):
        column = Column(name, units, found.pop(at))
        if column.is_text:
            column = _convert_strings(column, body.lines, decimal, at in axes)
        if column.values.dtype.kind in "iu" and (at not in axes or is_time(name)):
            large = column.values[(column.values > _EXACT_INTEGERS) | (column.values < -_EXACT_INTEGERS)]
            if all(float(x) == x for x in large.tolist()):
                column = column._replace(values=column.values.astype(float))
        yield column._replace(values=np.require(column.values, requirements="W"))


def _is_usable(values: NDArray[Any]) -> bool:
    """Whether pandas's result can be used: numbers, with no long id rounded and no `NA` label made NaN."""
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
    return not (_EXACT_INTEGERS <= largest <= 2**64 or np.isnan(largest))


def _convert_strings(column: Column, lines: NDArray[Any], decimal: str, is_axis: bool) -> Column:
    """Convert a column of strings to numbers, perhaps with a unit, or to text. Parses each string once."""
    codes, distinct = pd.factorize(column.values)
    cells = [cell.strip() for cell in distinct]
    with contextlib.suppress(ValueError, OverflowError):
        if all(is_number(cell, decimal) for cell in cells):
            integers = list(map(int, cells))
            return column._replace(values=np.array(integers, "u8" if max(integers) >= 2**63 else "i8")[codes])

    def fault(cell: str, cause: str) -> TableError:
        line = lines[np.argmax(codes == cells.index(cell))]
        return TableError(f"{cell[:80]!r} on line {line}, in column {column.name!r}, {cause}")

    filled = [cell for cell in cells if not is_missing(cell)]
    if filled and not is_axis and all(split_quantity(cell)[1] for cell in filled):
        units = column.units or split_quantity(filled[0])[1]
        if other := next((x for x in filled if not same_unit(split_quantity(x)[1], units)), None):
            raise fault(other, f"is not in {units!r}. Use one unit for a column's cells and name.")
        column, cells = column._replace(units=units), [split_quantity(cell)[0] for cell in cells]
    # If other cells have exponents, `2.5-101` is Fortran's 2.5E-101, and not a range.
    if any(map(is_number, filter(_EXPONENT.search, cells))):
        cells = [_RANGE_OR_EXPONENT.sub(r"\1e\2", cell) for cell in cells]
    is_numeric = np.array([is_number(cell, decimal) for cell in cells])
    words = [cell for cell in itertools.compress(cells, ~is_numeric) if not is_missing(cell)]
    if not words and (filled or not is_axis):
        values = np.array([as_number(cell, decimal) for cell in cells])[codes]
        return column._replace(values=values, is_blank=not any(cells))
    if word := next(filter(is_number, words), None):
        raise fault(word, f"is not a number with the decimal mark {decimal!r}. Fix it or give decimal=.")
    if words and all(map(_SPREADSHEET_ERROR.fullmatch, words)):
        raise fault(words[0], "is a spreadsheet's error value. Correct or empty the cell.")
    if is_numeric.any():  # a few words among numbers are a mistake
        is_mostly_text = 2 * is_numeric[codes].sum() < (~np.array(list(map(is_missing, cells))))[codes].sum()
        if is_time(column.name) or not (is_mostly_text or _are_grades(filled)):
            raise fault(
                words[0],
                "is not a number. Correct or empty it, or put an apostrophe before each number if the column "
                "is text. If the table starts or ends there, give skiprows= or skipfooter=.",
            )
    texts = np.array([unescape_text(cell.strip()) for cell in distinct], object)[codes]
    return column._replace(values=texts.astype(text_dtype(texts)))


def _are_grades(cells: list[str]) -> bool:
    """Whether a column is like `304`, `316L`, `Inconel`: whole numbers, and names, some with digits."""
    names = [cell for cell in cells if not cell.isdecimal()]
    are_names = all(not is_number(x) and (x[0].isalpha() or _DESIGNATION.fullmatch(x)) for x in names)
    return are_names and any(map(_DESIGNATION.fullmatch, names))


def as_dates(labels: NDArray[Any]) -> NDArray[Any]:
    """Convert ISO dates. Other text stays text, since 01/02/2024 can be read in two ways."""
    if labels.dtype.kind == "U" and all(map(_ISO_DATE.fullmatch, labels)):
        with contextlib.suppress(ValueError):
            return labels.astype("datetime64")
    return labels
