"""What the start of a text looks like with each separator."""

import itertools
from collections import Counter
from typing import NamedTuple

from ._cells import is_missing, is_number, split_quantity
from ._headings import has_time, headings, shape_of
from ._text import WHITESPACE, Row, rows

_SEPARATORS = (",", ";", "\t", "|", WHITESPACE)
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 200, 20_000, 30


class Reading(NamedTuple):
    """What the start of a file looks like with one separator."""

    sep: str
    sample: list[Row]
    headers: list[Row]  # the rows above the numbers that could name them
    typical: Row  # the first row with the usual pattern of numbers
    first: Row  # the first of the rows of numbers and gaps that lead up to it
    score: tuple[int, float]  # how many cells are numbers, and what share

    @property
    def above(self) -> list[Row]:
        return [row for row in self.sample if row.line < self.first.line]

    @property
    def is_bare(self) -> bool:
        """Whether there is nothing but numbers and comments. An empty corner is a header's."""
        is_plain = only_numbers(self.typical) and bool(self.first.cells[0])
        return is_plain and all(row.is_comment for row in self.above)


def find_readings(data: bytes, sep: str | None, skiprows: int | None, is_named: bool) -> list[Reading]:
    found = (_read_start(data, candidate, skiprows, is_named) for candidate in (sep or _SEPARATORS))
    return [reading for reading in found if reading]


def _sample(data: bytes, sep: str, skip: int) -> list[Row]:
    sample, cells = [], 0
    for row in itertools.islice(rows(data, sep, skip), _SAMPLE_ROWS):
        sample.append(row)
        if (cells := cells + len(row.cells)) > _SAMPLE_CELLS and len(sample) >= _FEWEST_ROWS:
            break
    return sample


def _read_start(data: bytes, sep: str, skiprows: int | None, is_named: bool) -> Reading | None:
    sample = _sample(data, sep, skiprows or 0)
    patterns = [_numbers_in(row) for row in sample]
    if not any(patterns):  # every cell may have its unit
        patterns = [_numbers_in(Row(0, [split_quantity(cell)[0] for cell in row.cells])) for row in sample]
    starts_with_header = skiprows is not None and not is_named
    if starts_with_header and sample:
        patterns[0] = ()  # even if it is made of numbers
    weights = Counter[tuple[int, ...]]()
    for row, pattern in zip(sample, patterns, strict=True):
        # Spaces also split a listing's prose, which has numbers among its words.
        weights[pattern] += len(pattern) * (2 if sep != WHITESPACE or only_numbers(row) else 1)
    numeric = max(weights, key=weights.__getitem__, default=())
    if not numeric:
        return None
    start = first = patterns.index(numeric)
    typical = sample[start]
    while first > starts_with_header and _leads_up(sample[first - 1], typical, numeric, is_named):
        first -= 1
    first = next(at for at in range(first, start + 1) if at == start or not sample[at].is_comment)
    if starts_with_header:
        headers = sample[:1] if len(sample[0].cells) > numeric[-1] else []
    else:
        headers = [row for row in sample[:start] if _could_name(row, sep, typical, numeric)]
    if is_named:
        # Names with spaces in them cannot be counted, and need not be.
        headers = [x for x in headers if sep != WHITESPACE or len(headings(x, sep)) == len(typical.cells)]
        headers = [row for row in headers if not _has_like_label(row, typical)]
    if not headers and first and not is_named and _is_short_header(sample[first - 1], sep, typical):
        headers = [sample[first - 1]]
    numbers = sum(map(len, patterns[start:]))
    cells = sum(len(row.cells) for row in sample[start:])
    return Reading(sep, sample, headers, typical, sample[first], (numbers, numbers / cells))


def _leads_up(row: Row, typical: Row, numeric: tuple[int, ...], is_named: bool) -> bool:
    """Whether a row above a typical one is the table's. With names given, there need be no header to say."""
    if only_numbers(row) or row.is_comment:
        return True
    if not is_named or len(row.cells) != len(typical.cells):
        return False
    has_numbers = any(map(is_number, row.cells))
    if 0 in numeric:
        return has_numbers and (is_number(row.cells[0]) or is_missing(row.cells[0]))
    return has_numbers or _has_like_label(row, typical) or all(is_missing(row.cells[x]) for x in numeric)


def _has_like_label(row: Row, typical: Row) -> bool:
    """Whether both start with a date, a time of day or a name with a number."""
    shape = shape_of(typical.cells[0])
    return shape != typical.cells[0] and shape == shape_of(row.cells[0])


def _numbers_in(row: Row) -> tuple[int, ...]:
    is_remark = row.cells[0][:2] in ("#", "# ")
    return () if is_remark else tuple(column for column, cell in enumerate(row.cells) if is_number(cell))


def only_numbers(row: Row) -> bool:
    return all(is_number(cell) or is_missing(cell) for cell in row.cells) and any(map(is_number, row.cells))


def trimmed(cells: list[str]) -> list[str]:
    return cells[: max([column + 1 for column, cell in enumerate(cells) if cell], default=0)]


def _could_name(row: Row, sep: str, typical: Row, numeric: tuple[int, ...]) -> bool:
    cells = headings(row, sep)
    if len(cells) <= numeric[-1] or row.is_rule:
        return False
    # Prose, such as MTest's `# first column: time`.
    if row.is_comment and (len(trimmed(cells)) > len(typical.cells) or " ".join(cells).count("column: ")):
        return False
    above = [cells[column] for column in numeric]
    if has_time(cells) and all(above[1:]) and not any(map(is_number, above[:1])):
        return True
    # A column of row numbers may have no name, and a title fills only the first cell.
    words = [cell for cell in above if not is_missing(cell)]
    enough = len(words) >= min(2, len(above)) or (len(words) == 1 and not cells[0])
    return enough and not any(map(is_number, words))


def _is_short_header(row: Row, sep: str, typical: Row) -> bool:
    """Whether a row would be the header if the numbers below it had fewer separators, as in `1,250`."""
    is_words = all(row.cells) and not any(map(is_number, row.cells)) and not row.is_comment
    return sep != WHITESPACE and len(row.cells) > 1 and is_words and only_numbers(typical)
