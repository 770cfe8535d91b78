"""Finds the layout of a table: its separator, its header, and the line on which its rows start."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from ._headings import (
    abaqus_names,
    are_surely_units,
    bare_units,
    has_time,
    headings,
    is_unit,
    is_units_comment,
    is_units_row,
    split_units,
    without_digits,
)
from ._text import WHITESPACE, Row, TableError, is_missing, is_number, lines, rows, split_quantity

_EXCEL_HINT = re.compile(rb'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_SEPARATORS = (",", ";", "\t", "|", WHITESPACE)
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 200, 20_000, 30


class Table(NamedTuple):
    """The layout of a table, as found from the first lines of its file."""

    sep: str
    names: list[str]  # the header's cells, which may include units; "" for a column without a name
    units: list[str]  # from a separate row of units
    skip: int  # the number of lines to skip to get past the header
    heading: list[list[str]]  # the rows of names and units, which may be repeated on each page
    preamble: list[list[str]]  # the rows above the heading
    starts_with_number: bool  # whether the first column is numeric

    def fits(self, row: Row) -> bool:
        """Whether a row has a cell for each name, and any further cells are empty."""
        has_enough = len(row.cells) >= len(_trimmed(self.names) or self.names)
        return has_enough and not any(row.cells[len(self.names) :])

    def is_comment(self, row: Row) -> bool:
        """A leading `#` marks a comment, except in a column of text or in Excel's `####` for a number."""
        if not row.is_comment or len(row.cells) < len(self.names):
            return row.is_comment
        is_hidden = self.sep != WHITESPACE and row.cells[0] != "#" and not row.cells[0].strip("#")
        return self.starts_with_number and not (is_hidden and any(map(is_number, row.cells)))


class _Trial(NamedTuple):
    """The result of splitting the start of a file with one possible separator."""

    sep: str
    sample: list[Row]  # the first rows of the file
    headers: list[Row]  # the rows that could be the header
    typical: Row  # the first row that has numbers in the usual columns
    first: Row  # the first row of data: `typical`, or an earlier row with gaps
    score: tuple[int, float]  # the count of numeric cells, and their fraction of all cells

    @property
    def above(self) -> list[Row]:
        return [row for row in self.sample if row.line < self.first.line]

    @property
    def is_bare(self) -> bool:
        """Whether there are only numbers and comments. A row whose first cell is empty may be a header."""
        is_plain = _only_numbers(self.typical) and bool(self.first.cells[0])
        return is_plain and all(row.is_comment for row in self.above)


def looks_like_table(data: bytes) -> bool:
    """Whether the start of a file has columns of numbers, directly below a header or with nothing else."""
    for trial in _trials(data, None, None, is_named=False):
        width = len(trial.typical.cells)
        fits = width > 1 and any(len(headings(header, trial.sep)) == width for header in trial.headers)
        alike = [row for row in trial.sample if len(row.cells) == width and _only_numbers(row)]
        if (fits and (trial.score[1] > 0.5 or len(alike) > 1)) or _abaqus_header(data, trial):
            return True
        if trial.is_bare and len(alike) > 1 and trial.score[1] > 0.5:
            return True
    return False


def find_table(data: bytes, sep: str | None, skiprows: int | None, is_named: bool) -> Table:
    """`is_named` says that the user gave `names=`, so that the file needs no header."""
    if sep is None and (hint := _EXCEL_HINT.match(data)):
        sep = hint[1].decode("ascii", "ignore")
    trials = _trials(data, sep, skiprows, is_named)
    for trial in trials:
        if names := _abaqus_header(data, trial):
            *preamble, upper, lower = [row.cells for row in trial.above if not row.is_rule]
            skip = trial.first.line - 1
            return Table(trial.sep, names, [""] * len(names), skip, [upper, lower], preamble, True)
    sep_hint = "" if sep else " If it has an unusual separator, give sep=."
    if not trials:
        raise TableError(f"it has no rows of numbers.{sep_hint}")
    trial = _choose_trial(trials, is_named, sep_hint)
    starts_with_number = is_number(trial.typical.cells[0])
    chosen = _choose_header(trial, is_named) if trial.headers else None
    if chosen is None:
        if skiprows is None:
            _check_first_row(trial, is_named)
        alike = [
            row.cells
            for row in trial.sample[len(trial.above) :]
            if len(row.cells) == len(trial.typical.cells) and (_only_numbers(row) or not starts_with_number)
        ]
        blank = [""] * max(len(_trimmed(cells)) for cells in [trial.typical.cells, *alike])
        return Table(trial.sep, blank, blank, trial.first.line - 1, [], [], starts_with_number)

    header = next(row for row in trial.sample if row.cells == chosen.cells)  # its first occurrence
    names = headings(header, trial.sep)
    preamble = [x.cells for x in itertools.takewhile(lambda x: x.line < header.line, rows(data, trial.sep))]
    units = [""] * len(names)
    table = Table(trial.sep, names, units, header.line, [header.cells], preamble, starts_with_number)
    if below := _row_of_units(table, header, trial):
        table.heading.append(below.cells)
        cells = headings(below, trial.sep) if below.is_comment and header.is_comment else below.cells
        if not all(map(is_missing, cells := cells[: len(names)])):  # a dash is the unit of a pure number
            table.units[: len(cells)] = ["" if is_missing(x) and x != "-" else bare_units(x) for x in cells]
    return table


def _check_first_row(trial: _Trial, is_named: bool) -> None:
    """In a table without a header, raise if it is unclear which line is the first row."""
    line, cells = trial.first
    for above in [row for row in trial.above if not row.is_comment][-1:]:
        if len(above.cells) == len(cells) and any(map(is_number, above.cells)):
            raise TableError(
                f"line {above.line}, which starts with {above.cells[0][:80]!r}, may be a title or a row. "
                f"Correct it if it is a row, or else give skiprows={line - 1}."
            )
    counted = cells[not cells[0] :]
    if len(counted) > 1 and counted == list(map(str, range(len(counted)))):
        raise TableError(
            f"line {line} counts the columns from 0, as the header of pandas does. Give skiprows="
            f"{line - 1 + is_named} if it is a header, or names= and skiprows={line - 1} if it is a row."
        )


def _row_of_units(table: Table, header: Row, trial: _Trial) -> Row | None:
    below = [row for row in trial.sample if row.line > header.line and not row.is_rule]
    if below and is_units_comment(below[0], header, trial.sep):
        return below[0]
    row = next((row for row in below if not table.is_comment(row)), header)
    return row if row.cells != header.cells and is_units_row(row.cells, trial.typical.cells) else None


def _abaqus_header(data: bytes, trial: _Trial) -> list[str] | None:
    """The column names, if the file is an Abaqus field report."""
    above = [row for row in trial.above if not row.is_rule]
    if trial.sep != WHITESPACE or len(above) < 2 or "@Loc" not in above[-1].cells:
        return None
    upper, lower = [next(lines(data, row.line - 1)).decode() for row in above[-2:]]
    return abaqus_names(upper, lower, len(trial.typical.cells))


def _choose_trial(trials: list[_Trial], is_named: bool, sep_hint: str) -> _Trial:
    bare = [trial for trial in trials if not trial.headers and (is_named or trial.is_bare)]
    most = max([trial.score for trial in bare], default=(0, 0))
    # A row that one separator takes for a header may be a title, or numbers with another separator. So the
    # trial must beat those without a header, unless its header is a comment.
    headed = [x for x in trials if x.headers]
    headed = [x for x in headed if x.score > most or (x.headers[-1].is_comment and x.score[1] >= 0.5)]
    # If the header has a comma, as in `T,20`, a row such as `1,5` is two numbers, and not one column of 1.5.
    by_comma = [row for x in trials if x.sep == "," for row in x.sample]
    split = {row.line for row in by_comma if len(row.cells) > 1 and not row.is_comment}
    headed = [x for x in headed if x.typical.cells[1:] or x.sep == "," or x.headers[-1].line not in split]
    # Spaces also occur inside cells, so they count as the separator only if nothing else does.
    headed = [x for x in headed if x.sep != WHITESPACE and len(x.typical.cells) > 1] or headed
    best = max(headed or bare or trials, key=lambda trial: trial.score)
    if not headed and not bare:
        raise TableError(
            f"it has no header that names the numbers on line {best.typical.line}. Give names=, or skiprows="
            f"{[best.first, *best.above][-1].line - 1} if the line after those is the header.{sep_hint}"
        )
    for other in headed or bare:
        if other.score == best.score and other.typical.cells != best.typical.cells:
            raise TableError(f"{best.sep!r} and {other.sep!r} could both be the separator. Give sep=.")
    return best


def _choose_header(trial: _Trial, is_named: bool) -> Row | None:
    """Tell the row of names from the titles above and the units below. With `names=`, None if unclear."""
    candidates = trial.headers
    if len(candidates) > 1 and is_units_comment(candidates[-1], candidates[-2], trial.sep):
        candidates = candidates[:-1]
    if trial.sep == WHITESPACE:
        candidates = _without_prose(candidates, trial)
    if all(row.is_comment for row in candidates):
        return _choose_comment(candidates, trial.sep, is_named)
    if timed := [row for row in candidates if has_time(row.cells)]:
        first = timed[-1]
        others = [row for row in candidates if row.line > first.line and not row.is_comment]
    else:
        first, *others = [row for row in candidates if not row.is_comment]
        others = [row for row in others if row.cells != first.cells]
    if others and are_surely_units(others[-1].cells, [first, *others][-2].cells):
        return [first, *others][-2]
    # A row of titles for groups of columns has empty cells, as merged cells leave them.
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
    """Of several comments with a word per column, prefer one with units, then the last if it has `time`."""
    with_units = [row for row in comments if any(is_unit(split_units(x)[1]) for x in headings(row, sep))]
    *others, last = with_units or comments
    others = [x for x in others if x.cells != last.cells and has_time(x.cells) >= has_time(last.cells)]
    if others and not is_named:
        raise TableError(
            f"the comments on lines {others[-1].line} and {last.line} could both be the header. Give names=."
        )
    return None if others else last


def _without_prose(candidates: list[Row], trial: _Trial) -> list[Row]:
    """Drop sentences that spaces split into cells. A header has one word per column, and is near the rows."""
    width = len(trial.typical.cells)
    fitting = [row for row in candidates if len(headings(row, WHITESPACE)) == width]
    if len(fitting) < 2 or any(row.is_comment for row in fitting):
        return fitting if fitting and fitting[-1] is candidates[-1] else candidates
    *_, before, last = fitting
    may_be_units = are_surely_units(last.cells, before.cells) or all(map(is_unit, last.cells))
    is_prose = last.line - before.line > 1 and not may_be_units and not has_time(before.cells)
    return [last] if is_prose else fitting


def _trials(data: bytes, sep: str | None, skiprows: int | None, is_named: bool) -> list[_Trial]:
    return [trial for x in sep or _SEPARATORS if (trial := _try_separator(data, x, skiprows, is_named))]


def _sample(data: bytes, sep: str, skip: int) -> list[Row]:
    sample, cells = [], 0
    for row in itertools.islice(rows(data, sep, skip), _SAMPLE_ROWS):
        sample.append(row)
        if (cells := cells + len(row.cells)) > _SAMPLE_CELLS and len(sample) >= _FEWEST_ROWS:
            break
    return sample


def _try_separator(data: bytes, sep: str, skiprows: int | None, is_named: bool) -> _Trial | None:
    sample = _sample(data, sep, skiprows or 0)
    patterns = [_numeric_columns(row) for row in sample]
    if not any(patterns):  # each cell may have a unit after its number
        patterns = [_numeric_columns(Row(0, [split_quantity(x)[0] for x in row.cells])) for row in sample]
    starts_with_header = skiprows is not None and not is_named
    if starts_with_header and sample:
        patterns[0] = ()  # it is the header even if it is made of numbers
    weights = Counter[tuple[int, ...]]()
    for row, pattern in zip(sample, patterns, strict=True):
        # Spaces also split the prose in a listing, so rows that mix numbers and words count for less.
        weights[pattern] += len(pattern) * (2 if sep != WHITESPACE or _only_numbers(row) else 1)
    numeric = max(weights, key=weights.__getitem__, default=())
    if not numeric:
        return None
    start = first = patterns.index(numeric)
    typical = sample[start]
    while first > starts_with_header and _is_earlier_row(sample[first - 1], typical, numeric, is_named):
        first -= 1
    first = next(at for at in range(first, start + 1) if at == start or not sample[at].is_comment)
    if starts_with_header:
        headers = sample[:1] if len(sample[0].cells) > numeric[-1] else []
    else:
        headers = [row for row in sample[:start] if _could_name(row, sep, typical, numeric)]
    if is_named:
        # With names=, a header whose names contain spaces can simply be skipped as a title.
        headers = [x for x in headers if sep != WHITESPACE or len(headings(x, sep)) == len(typical.cells)]
        headers = [row for row in headers if not _starts_alike(row, typical)]
    if not headers and first and not is_named and _is_short_header(sample[first - 1], sep, typical):
        headers = [sample[first - 1]]
    numbers = sum(map(len, patterns[start:]))
    cells = sum(len(row.cells) for row in sample[start:])
    return _Trial(sep, sample, headers, typical, sample[first], (numbers, numbers / cells))


def _is_earlier_row(row: Row, typical: Row, numeric: tuple[int, ...], is_named: bool) -> bool:
    """Whether a row above the typical one is data too. With `names=`, it may also have words in it."""
    if _only_numbers(row) or row.is_comment:
        return True
    if not is_named or len(row.cells) != len(typical.cells):
        return False
    has_numbers = any(map(is_number, row.cells))
    if 0 in numeric:
        return has_numbers and (is_number(row.cells[0]) or is_missing(row.cells[0]))
    return has_numbers or _starts_alike(row, typical) or all(is_missing(row.cells[x]) for x in numeric)


def _starts_alike(row: Row, typical: Row) -> bool:
    """Whether both rows start with the same kind of date, time of day or numbered name."""
    shape = without_digits(typical.cells[0])
    return shape != typical.cells[0] and shape == without_digits(row.cells[0])


def _numeric_columns(row: Row) -> tuple[int, ...]:
    is_remark = row.cells[0][:2] in ("#", "# ")
    return () if is_remark else tuple(column for column, cell in enumerate(row.cells) if is_number(cell))


def _only_numbers(row: Row) -> bool:
    return all(is_number(cell) or is_missing(cell) for cell in row.cells) and any(map(is_number, row.cells))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max([column + 1 for column, cell in enumerate(cells) if cell], default=0)]


def _could_name(row: Row, sep: str, typical: Row, numeric: tuple[int, ...]) -> bool:
    cells = headings(row, sep)
    if len(cells) <= numeric[-1] or row.is_rule:
        return False
    # Rule out prose, such as MTest's `# first column: time`.
    if row.is_comment and (len(_trimmed(cells)) > len(typical.cells) or " ".join(cells).count("column: ")):
        return False
    above = [cells[column] for column in numeric]
    if has_time(cells) and all(above[1:]) and not any(map(is_number, above[:1])):
        return True
    # A column of row numbers may have no name, and a title fills only the first cell.
    words = [cell for cell in above if not is_missing(cell)]
    enough = len(words) >= min(2, len(above)) or (len(words) == 1 and not cells[0])
    return enough and not any(map(is_number, words))


def _is_short_header(row: Row, sep: str, typical: Row) -> bool:
    """Whether a row is a header that seems too short because the numbers contain commas, as `1,250` does."""
    is_words = all(row.cells) and not any(map(is_number, row.cells)) and not row.is_comment
    return sep != WHITESPACE and len(row.cells) > 1 and is_words and _only_numbers(typical)
