"""A text file as rows of cells."""

import codecs
import contextlib
import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

WHITESPACE = " "
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # `StringIO` would take four bytes for each character
# Fortran's fixed widths leave no space before a minus sign. An exponent tells that from a range.
_TOUCHING = re.compile(r"-(?:(?<=[ED][-+]\d\d-)|(?<=[ED][-+]\d{3}-)|(?<=[\d.]-)(?=\d*\.\d+[ED][-+]\d))", re.I)
_RULE = re.compile(r"[-=_]{3}[-=_+| ]*|```\w*")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0! or #N/A


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0][:1] == "#" and bool(_COMMENT.match(self.cells[0]))

    @property
    def is_rule(self) -> bool:
        return all(_RULE.fullmatch(cell) for cell in self.cells if cell)


def decode(raw: bytes, encoding: str | None = None, *, whole: bool = True) -> str | None:
    """The text of a file, or of its start; None if it is not text."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)), encoding)
    if encoding is None and raw[:4].count(0) == 2:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    for attempt in [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]:
        with contextlib.suppress(UnicodeError):
            text = codecs.getincrementaldecoder(attempt)().decode(raw, final=whole)
            text = text.replace("\ufeff", "").rstrip("\x1a")
            return None if _CONTROL_CHARACTER.search(text) else text
    return None


def lines(text: str, skip: int = 0) -> Iterator[str]:
    return map(re.Match.group, itertools.islice(_LINE.finditer(text), skip, None))


def rows(text: str, sep: str, skip: int) -> Iterator[Row]:
    """The rows that are not blank, after the first `skip` lines, with their cells trimmed."""
    source = lines(text, skip)
    if sep == WHITESPACE:
        source = (_spaced(line) for line in source)
    # A quote that is never closed would swallow the rest of the file, and this last blank line with it.
    reader = csv.reader(itertools.chain(source, ["\n"]), delimiter=sep, skipinitialspace=True)
    cells: list[str] = []
    start = end = skip
    for cells in reader:
        start, end = end + 1, skip + reader.line_num
        trimmed = list(map(str.strip, cells))
        if any(trimmed):
            yield Row(end, trimmed)
    if cells:
        raise csv.Error(f"a quote opened on line {start} is never closed")


def _spaced(line: str) -> str:
    line = line.replace("\t", " ").strip()
    return line if '"' in line else _TOUCHING.sub(" -", line)


@contextlib.contextmanager
def cells_up_to(length: int) -> Iterator[None]:
    """Lift the limit of the module `csv`, which is one for the whole process, for a while."""
    before = csv.field_size_limit()
    csv.field_size_limit(min(max(before, length), 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(before)
