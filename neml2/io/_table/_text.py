"""A text file as rows of cells. Once decoded it is held as UTF-8, which numpy and pandas work on."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

WHITESPACE = " "
# Fortran's fixed widths leave no space before a minus sign. An exponent tells that from a range.
_TOUCHING = re.compile(rb"(?i)-(?:(?<=[ED][-+]\d\d-)|(?<=[ED][-+]\d{3}-)|(?<=[\d.]-)(?=\d*\.\d+[ED][-+]\d))")
_RULE = re.compile(r"[-=_]{3}[-=_+| ]*|```\w*")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #DIV/0! or #N/A


class TableError(ValueError):
    """What is wrong with a table. The reader adds the name of the file."""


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
    """ftfy makes a set of all bytes, in four times as long as pandas parses them. Numbers tell it nothing."""

    def __iter__(self) -> Iterator[int]:
        return iter(self.translate(None, b"0123456789+-.,;eE \t"))


def decode(raw: bytes, encoding: str | None = None) -> bytes:
    """The text of a file, in UTF-8 and with plain line ends and one spelling of each accent."""
    import ftfy

    if encoding or not raw.isascii():  # ASCII is UTF-8, and the copies would cost as much as parsing
        try:
            text = raw.decode(encoding) if encoding else ftfy.guess_bytes(_Bytes(raw))[0]
        except UnicodeDecodeError as error:
            raise TableError(f"it is not text in {error.encoding!r}. Give another encoding=.") from None
        raw = unicodedata.normalize("NFC", text.replace("\ufeff", "")).encode(errors="replace")
    if b"\0" in (data := raw.rstrip(b"\x1a")):
        raise TableError(
            "it holds NULs, so it is not text, unless it needs encoding='utf-16-le' or the like."
        )
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def lines(data: bytes, skip: int = 0) -> Iterator[bytes]:
    return itertools.islice(io.BytesIO(data), skip, None)


def spaced(data: bytes) -> bytes:
    """Lines whose cells stand apart by white space, with spaces between all of them."""
    data = data.replace(b"\t", b" ").replace(b"\f", b" ")
    return data if b'"' in data else _TOUCHING.sub(b" -", data)


def rows(data: bytes, sep: str, skip: int = 0) -> Iterator[Row]:
    """The rows that are not blank, after the first `skip` lines, with their cells trimmed."""
    source = ((spaced(x) if sep == WHITESPACE else x).decode() for x in lines(data, skip))
    reader = csv.reader(source, delimiter=sep, skipinitialspace=True)
    for cells in reader:
        if any(trimmed := [cell.strip() for cell in cells]):
            yield Row(
                skip + reader.line_num, trimmed[:-1] if sep == WHITESPACE and not cells[-1] else trimmed
            )


@contextlib.contextmanager
def cells_up_to(length: int) -> Iterator[None]:
    """Lift the limit of the module `csv`, which is one for the whole process, for a while."""
    before = csv.field_size_limit(min(max(csv.field_size_limit(), length), 2**31 - 1))
    try:
        yield
    finally:
        csv.field_size_limit(before)
