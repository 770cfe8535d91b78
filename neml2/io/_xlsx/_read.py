"""Converts a sheet to tab-separated text, with one line per row, and reads that as a table.

It uses openpyxl directly, since `pandas.read_excel` turns errors and formulas without a result into NaN.
"""

import contextlib
import csv
import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from ..._environment import import_extra
from ...axes import did_you_mean
from .._errors import FileFormatError, explained
from .._files import require_memory
from .._table import Row, TableError, decode, find_decimal, is_number, is_total, read_table

_WORKBOOK = "xl/workbook.xml"
_MOST_ROWS, _MEMORY_PER_BYTE = 2**20, 5
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_ROW = re.compile(rb'<(?:\w+:)?row\b[^<>]*?\sr="([^"]*)"')
_RECALCULATES = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # literal text within a number format


class _Number(NamedTuple):
    digits: str
    units: str = ""


_Cells = list[list[str | _Number]]


def recognises(path: Path, head: bytes) -> bool:
    """A damaged zip file is recognised by its suffix, so that it gets a specific error."""
    if not head.startswith(b"PK\x03\x04"):
        return False
    with (
        contextlib.suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(path) as file,
    ):
        return _WORKBOOK in file.namelist()
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read(path: Path, *, sheet: str | None = None, decimal: str | None = None, **options: Any) -> xr.Dataset:
    """`decimal` applies only to numbers that are stored as text."""
    import_extra("openpyxl", f"Reading {path}", "excel")
    with explained(f"{path} is a damaged workbook"), zipfile.ZipFile(path) as archive:
        require_memory(path, _MEMORY_PER_BYTE * sum(x.file_size for x in archive.infolist()), "its cells")
        # A program that cannot calculate sets this flag for Excel, and may store 0 as every result.
        recalculates = bool(_RECALCULATES.search(archive.read(_WORKBOOK)))
        with _opened(path, data_only=True) as book:
            page = _choose_sheet(path, book, sheet)
            cells = [[_content(cell) for cell in row] for row in _rows(path, page)]
            with page._get_source() as source:
                xml = source.read()
        if any(a >= b for a, b in itertools.pairwise([0, *map(float, _ROW.findall(xml))])):
            raise ValueError("its rows are out of order")  # openpyxl would silently skip those
        _fill_merged(cells, xml)
        has_formulas = re.search(rb"<(?:\w+:)?f[ >/]", xml)
        unknown = _formulas_without_result(path, page.title, recalculates) if has_formulas else []
    while len(cells) > (unknown[-1].row if unknown else 0) and not any(cells[-1]):
        cells.pop()  # a formatted but empty row
    try:
        _refuse_formulas(unknown, cells, options.get("skiprows"), options.get("skipfooter"))
        texts = (Row(line, [x for x in row if isinstance(x, str)]) for line, row in enumerate(cells, 1))
        decimal = decimal or find_decimal(texts, points_may_group=True)
        return read_table(path, _as_text(path, cells, decimal), sep="\t", decimal=decimal, **options)
    except TableError as error:
        raise FileFormatError(f"{path}, sheet {page.title!r}: {error}") from None


@contextlib.contextmanager
def _opened(path: Path, *, data_only: bool) -> Iterator[Any]:
    """openpyxl gets a file object, since it checks the suffix of a path. Its warnings are about saving."""
    openpyxl = import_extra("openpyxl", f"Reading {path}", "excel")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        with contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=data_only)) as book:
            yield book


def _rows(path: Path, page: Any) -> Iterator[Any]:
    page.reset_dimensions()  # the size that a sheet declares is often wrong
    count = 0
    for number, row in enumerate(page.iter_rows()):
        if number == _MOST_ROWS:
            raise FileFormatError(f"{path} is damaged: sheet {page.title!r} has more rows than Excel allows.")
        require_memory(path, 8 * (count := count + len(row)), "its cells")
        yield row


def _choose_sheet(path: Path, book: Any, name: str | None) -> Any:
    """The sheet with this name, or by default the only visible sheet that has numbers."""
    pages = {page.title: page for page in book.worksheets}
    if name is not None:
        if name not in pages:
            hint = did_you_mean(str(name), list(pages))
            raise FileFormatError(f"{path} has no sheet {name!r}, only {', '.join(map(repr, pages))}.{hint}")
        return pages[name]
    visible = [page for page in pages.values() if page.sheet_state == "visible"]
    found = [page.title for page in visible if _has_numbers(path, page)]
    if len(found) != 1 and len(pages) > 1:
        cause = "has numbers on several sheets" if found else "shows no sheet with numbers"
        raise FileFormatError(f"{path} {cause}. Give sheet=, one of {', '.join(map(repr, found or pages))}.")
    return pages[(found or list(pages))[0]]


def _has_numbers(path: Path, page: Any) -> bool:
    contents = map(_content, itertools.chain.from_iterable(_rows(path, page)))
    return any(isinstance(x, _Number) or is_number(x) for x in contents)


def _content(cell: Any) -> str | _Number:
    """A number keeps all its digits, whatever its format shows. A percentage is in %, as in a CSV file."""
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if "%" in _LITERAL.sub("", cell.number_format):
            return _Number(f"{Decimal(repr(value)).scaleb(2):f}", "%")
        case int() | float():
            return _Number(repr(value))
        case datetime.timedelta():
            return _Number(repr(value.total_seconds()), " s")
        case datetime.date() | datetime.time():
            return value.isoformat().removesuffix("T00:00:00")
    return " ".join(str(value).splitlines()).strip()


def _fill_merged(cells: _Cells, xml: bytes) -> None:
    """Copy a cell that is merged downwards into each row of numbers that it spans."""
    for letters, top, bottom in _MERGED.findall(xml):
        column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1])) - 1
        block = cells[int(top) - 1 : int(bottom)]
        for row in block[1:]:
            if column < len(block[0]) and any(isinstance(x, _Number) for x in row):
                row += [""] * (column + 1 - len(row))
                row[column] = block[0][column]


def _formulas_without_result(path: Path, title: str, recalculates: bool) -> list[Any]:
    """The formula cells that have no stored result. Those whose result is empty text do not count."""
    with _opened(path, data_only=False) as formulas, _opened(path, data_only=True) as results:
        cells = [itertools.chain.from_iterable(_rows(path, book[title])) for book in (formulas, results)]
        absent = (None, 0) if recalculates else (None,)
        both = zip(*cells, strict=True)
        return [x for x, y in both if x.data_type == "f" and y.data_type == "n" and y.value in absent]


def _refuse_formulas(unknown: list[Any], cells: _Cells, skiprows: int | None, skipfooter: int | None) -> None:
    """Raise for a formula without a result, unless its row is left out anyway."""
    has_total = skipfooter is None and cells and is_total(str(next(filter(None, cells[-1]), "")))
    for cell in unknown:
        if (skiprows or 0) < cell.row <= len(cells) - (1 if has_total else skipfooter or 0):
            raise TableError(
                f"the formula in {cell.coordinate} has no stored result. Open the workbook in a spreadsheet "
                "program and save it again."
            )


def _as_text(path: Path, cells: _Cells, decimal: str) -> bytes:
    """The cells as tab-separated text, without the empty columns."""
    filled = sorted({at for row in cells for at, cell in enumerate(row) if cell})
    require_memory(path, 16 * len(cells) * len(filled), "its cells")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in cells:
        found = [row[at] if at < len(row) else "" for at in filled]
        writer.writerow(x if isinstance(x, str) else x.digits.replace(".", decimal) + x.units for x in found)
    return decode(text.getvalue().encode(), "utf-8")
