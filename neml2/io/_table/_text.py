"""Decodes a text file to UTF-8, splits it into rows of cells, and tells numbers from text."""

import contextlib
import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

WHITESPACE = " "
# Fortran's fixed widths may leave no space before a minus sign. An exponent shows that it is not a range.
_TOUCHING = re.compile(rb"(?i)-(?:(?<=[ED][-+]\d\d-)|(?<=[ED][-+]\d{3}-)|(?<=[\d.]-)(?=\d*\.\d+[ED][-+]\d))")
_RULE = re.compile(r"[-=_]{3}[-=_+| ]*|```\w*")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0! or #N/A
MISSING = frozenset(["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none", "novalue", "-nan(ind)"])
# Spreadsheets evaluate a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r\n]")
_SPACES = " '’\u00a0\u2009\u202f"
# Units that nobody would use as a column's name, unlike `s`, `N` or `K`.
SURE_UNITS = re.compile(r"[kMG]?Pa|[kM]N|[mcµμ]m|[kp]si|lbf|%|°[CF]?|sec|mm/mm|N/mm[2²]|1/s")
_SYMBOL = (
    r"(?:[kMGmcnuµμ]?(?:Pa|Nm?|m|s|g|J|W|V|A|K|Hz|ε)|min|h|in|kips?|lbs?|[kp]si|lbf|deg[CF]?|rad|°?C|°F|%)"
)
_FACTOR = rf"{_SYMBOL}(?:\^?-?[1-4]|[²³])?"
UNITS = re.compile(rf"-|(?:1/)?{_FACTOR}(?:[/*·. ]{_FACTOR})*")
_QUANTITY = re.compile(rf"(.*?[\d.])(?:\s*({SURE_UNITS.pattern})|\s+(?!-)({UNITS.pattern}))")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    point = re.escape(decimal)
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    # Fortran writes numbers such as `1.`, but in `1,` the comma is punctuation.
    fraction = rf"{point}[0-9]{'*' if decimal == '.' else '+'}"
    finite = rf"(?:{whole}(?:{fraction})?|{point}[0-9]+)(?:[ed][-+−]?[0-9]+)?"
    # Fortran omits the E before three digits, but `0.5-100` may be a range. Windows writes `1.#INF`.
    fortran = rf"[0-9]?{point}(?:[0-9]+\+|[0-9]{{4,}}-)[1-3][0-9][0-9]"
    odd = rf"{fortran}|1{point}#(?:ind|inf|[qs]nan)0*(?:e\+0+)?"
    return re.compile(rf"[-+−]?(?:{finite}|inf|infinity|nan|{odd})", re.IGNORECASE)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans({decimal: ".", "−": "-", "d": "e", "D": "e"} | dict.fromkeys(thousands + _SPACES))
    for decimal, thousands in (".,", ",.")
}


class TableError(ValueError):
    """A fault in a table. The reader catches it and adds the name of the file."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.cells[0]))

    @property
    def is_rule(self) -> bool:
        return all(_RULE.fullmatch(cell) for cell in self.cells if cell)


class _Bytes(bytes):
    """Hides the characters of numbers from ftfy, which builds a set of all the bytes in a file.

    That would take four times as long as parsing the file, and numbers say nothing about the encoding.
    """

    def __iter__(self) -> Iterator[int]:
        return iter(self.translate(None, b"0123456789+-.,;eE \t"))


def decode(raw: bytes, encoding: str | None = None) -> bytes:
    """Convert text to UTF-8, with LF line ends and composed (NFC) accents."""
    import ftfy

    if encoding or not raw.isascii():  # ASCII is already UTF-8, and converting it would be slow
        try:
            text = raw.decode(encoding) if encoding else ftfy.guess_bytes(_Bytes(raw))[0]
        except UnicodeDecodeError as error:
            raise TableError(f"it is not text in {error.encoding!r}. Give another encoding=.") from None
        raw = unicodedata.normalize("NFC", text.replace("\ufeff", "")).encode(errors="replace")
    if b"\0" in (data := raw.rstrip(b"\x1a")):
        raise TableError("it is not text, as it has NUL bytes. If it is UTF-16, give encoding='utf-16-le'.")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def lines(data: bytes, skip: int = 0) -> Iterator[bytes]:
    return itertools.islice(io.BytesIO(data), skip, None)


def spaced(data: bytes) -> bytes:
    """Prepare text that is separated by white space: turn tabs into spaces, and part numbers that touch."""
    data = data.replace(b"\t", b" ").replace(b"\f", b" ")
    return data if b'"' in data else _TOUCHING.sub(b" -", data)


def rows(data: bytes, sep: str, skip: int = 0) -> Iterator[Row]:
    """The non-blank rows after the first `skip` lines, with the spaces stripped from their cells."""
    source = ((spaced(x) if sep == WHITESPACE else x).decode() for x in lines(data, skip))
    reader = csv.reader(source, delimiter=sep, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            ends_in_space = sep == WHITESPACE and not cells[-1]
            yield Row(skip + reader.line_num, stripped[:-1] if ends_in_space else stripped)


@contextlib.contextmanager
def cell_length_limit(length: int) -> Iterator[None]:
    """Temporarily raise the `csv` module's process-wide limit on the length of a cell."""
    before = csv.field_size_limit(min(max(csv.field_size_limit(), length), 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str, decimal: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either mark if none is given."""
    if decimal is not None:
        return bool(_NUMBER[decimal].fullmatch(cell))
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def as_number(cell: str, decimal: str) -> float:
    """The cell's number, or NaN if it is not a number."""
    if not is_number(cell, decimal):
        return math.nan
    number = cell.translate(_TO_PYTHON[decimal])
    try:
        return float(number)
    except ValueError:
        mantissa, mark, word = number.lower().partition("#")
        if mark:
            return float(mantissa) * (math.inf if word.startswith("inf") else math.nan)
        return float(f"{number[:-4]}e{number[-4:]}")


def split_quantity(cell: str) -> tuple[str, str]:
    """Split a cell such as `1.5 kN` or `2%` into number and unit. Any other cell gives `(cell, "")`."""
    match = _QUANTITY.fullmatch(cell) if len(cell) < 80 else None
    return (match[1], match[2] or match[3]) if match and is_number(match[1]) else (cell, "")


def escape_text(text: str) -> str:
    """Put an apostrophe before text that would otherwise be taken for a formula or a number."""
    return "'" + text if _needs_apostrophe(text) else text


def unescape_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_apostrophe(cell) else cell


def _needs_apostrophe(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(_FORMULA.match(bare)) or is_number(split_quantity(bare.strip())[0])
