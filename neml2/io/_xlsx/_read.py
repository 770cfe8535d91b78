"""A sheet as the text of a table, with a line for each of its rows.

The cells come from openpyxl, since `pandas.read_excel` makes gaps of errors and of formulas without a result.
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
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format


class _Number(NamedTuple):
    digits: str
    units: str = ""


_Cells = list[list[str | _Number]]


def recognises(path: Path, head: bytes) -> bool:
    """A damaged workbook comes here by its name, to be told so."""
    if not head.startswith(b"PK\x03\x04"):
        return False
    with (
        contextlib.suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(path) as file,
    ):
        return _WORKBOOK in file.namelist()
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read(path: Path, *, sheet: str | None = None, decimal: str | None = None, **options: Any) -> xr.Dataset:
    """`decimal` is the mark of the numbers that are stored as text."""
    import_extra("openpyxl", f"Reading {path}", "excel")
    with explained(f"{path} is a damaged workbook"), zipfile.ZipFile(path) as archive:
        require_memory(path, _MEMORY_PER_BYTE * sum(x.file_size for x in archive.infolist()), "its cells")
        # Programs that cannot calculate leave that to Excel, and may store 0 for each result.
        recalculates = bool(_RECALCULATES.search(archive.read(_WORKBOOK)))
        with _opened(path, data_only=True) as book:
            page = _choose_sheet(path, book, sheet)
            cells = [[_content(cell) for cell in row] for row in _rows(path, page)]
            with page._get_source() as source:
                xml = source.read()
        if any(a >= b for a, b in itertools.pairwise([0, *map(float, _ROW.findall(xml))])):
            raise ValueError("its rows are out of order")  # and openpyxl would pass over those
        _fill_merged(cells, xml)
        has_formulas = re.search(rb"<(?:\w+:)?f[ >/]", xml)
        unknown = _without_result(path, page.title, recalculates) if has_formulas else []
    while len(cells) > (unknown[-1].row if unknown else 0) and not any(cells[-1]):
        cells.pop()  # rows that have only a format
    try:
        _refuse_formulas(unknown, cells, options.get("skiprows"), options.get("skipfooter"))
        texts = (Row(line, [x for x in row if isinstance(x, str)]) for line, row in enumerate(cells, 1))
        decimal = decimal or find_decimal(texts, points_may_group=True)
        return read_table(path, _as_text(path, cells, decimal), sep="\t", decimal=decimal, **options)
    except TableError as error:
        raise FileFormatError(f"{path}, sheet {page.title!r}: {error}") from None


@contextlib.contextmanager
def _opened(path: Path, *, data_only: bool) -> Iterator[Any]:
    """openpyxl takes a path only with certain suffixes, and warns of what it would lose in saving."""
    openpyxl = import_extra("openpyxl", f"Reading {path}", "excel")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        with contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=data_only)) as book:
            yield book


def _rows(path: Path, page: Any) -> Iterator[Any]:
    page.reset_dimensions()  # what a sheet says of its size is often wrong
    count = 0
    for number, row in enumerate(page.iter_rows()):
        if number == _MOST_ROWS:
            raise FileFormatError(f"{path} is damaged: sheet {page.title!r} has more rows than Excel allows.")
        require_memory(path, 8 * (count := count + len(row)), "its cells")
        yield row


def _choose_sheet(path: Path, book: Any, name: str | None) -> Any:
    """The one that is named, or else the only one with numbers. Hidden sheets must be named."""
    pages = {page.title: page for page in book.worksheets}
    if name is not None:
        if name not in pages:
            hint = did_you_mean(str(name), list(pages))
            raise FileFormatError(f"{path} has no sheet {name!r}, but {', '.join(map(repr, pages))}.{hint}")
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
    """A number with all its digits, whatever its format shows. A percentage is in %, as in a CSV file."""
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
    """A cell that is merged down over rows of numbers holds for each of them."""
    for letters, top, bottom in _MERGED.findall(xml):
        column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1])) - 1
        block = cells[int(top) - 1 : int(bottom)]
        for row in block[1:]:
            if column < len(block[0]) and any(isinstance(x, _Number) for x in row):
                row += [""] * (column + 1 - len(row))
                row[column] = block[0][column]


def _without_result(path: Path, title: str, recalculates: bool) -> list[Any]:
    """The formulas whose result the file lacks. A result that is empty text has the type of text."""
    with _opened(path, data_only=False) as formulas, _opened(path, data_only=True) as results:
        both = zip(
            *[itertools.chain.from_iterable(_rows(path, x[title])) for x in (formulas, results)], strict=True
        )
        return [
            cell
            for cell, result in both
            if cell.data_type == "f"
            and result.data_type == "n"
            and (result.value is None or (recalculates and result.value == 0))
        ]


def _refuse_formulas(unknown: list[Any], cells: _Cells, skiprows: int | None, skipfooter: int | None) -> None:
    """Unless their rows are left out anyway."""
    last = len(cells)
    for cell in unknown:
        label = next(filter(None, cells[cell.row - 1]), "")
        is_footer = cell.row > last - (skipfooter or 0) or (
            skipfooter is None and cell.row == last and is_total(str(label))
        )
        if cell.row > (skiprows or 0) and not is_footer:
            raise TableError(
                f"the formula in {cell.coordinate} has no stored result. Open the workbook in a spreadsheet "
                "program and save it again."
            )


def _as_text(path: Path, cells: _Cells, decimal: str) -> bytes:
    """Without the empty columns beside the table."""
    filled = sorted({at for row in cells for at, cell in enumerate(row) if cell})
    require_memory(path, 16 * len(cells) * len(filled), "its cells")
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in cells:
        found = [row[at] if at < len(row) else "" for at in filled]
        writer.writerow(
            [x if isinstance(x, str) else x.digits.replace(".", decimal) + x.units for x in found]
        )
    return decode(text.getvalue().encode(), "utf-8")
