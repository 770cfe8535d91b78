"""Cells of a table: numbers as people and spreadsheets spell them, and text that must stay text."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING = frozenset(["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none", "novalue", "-nan(ind)"])
# Spreadsheets run what starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r\n]")
_AS_PYTHON_WRITES = re.compile(r"[-+.0-9eE]*")
_SPACES = " '’\u00a0\u2009\u202f"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    point = re.escape(decimal)
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    # A bare trailing point is Fortran's way, but a bare trailing comma is punctuation.
    fraction = rf"{point}[0-9]{'*' if decimal == '.' else '+'}"
    finite = rf"(?:{whole}(?:{fraction})?|{point}[0-9]+)(?:[ed][-+−]?[0-9]+)?"
    # Fortran drops the E before three digits, but `0.5-100` may be a range. Windows has its own words.
    fortran = rf"[0-9]?{point}(?:[0-9]+\+|[0-9]{{4,}}-)[1-3][0-9][0-9]"
    odd = rf"{fortran}|1{point}#(?:ind|inf|[qs]nan)0*(?:e\+0+)?"
    return re.compile(rf"[-+−]?(?:{finite}|inf|infinity|nan|{odd})", re.IGNORECASE)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans({decimal: ".", "−": "-", "d": "e", "D": "e"} | dict.fromkeys(thousands + _SPACES))
    for decimal, thousands in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str, decimal: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either if none is given."""
    if decimal is not None:
        return bool(_NUMBER[decimal].fullmatch(cell))
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def parse_numbers(cells: Sequence[str], decimal: str) -> tuple[NDArray[Any], list[int]]:
    """The cells as numbers, and the positions of those that are text. Text and missing cells give NaN."""
    values = _as_floats(cells, decimal)
    gaps = np.flatnonzero(np.isnan(values)).tolist()
    return values, [row for row in gaps if not is_missing(cells[row]) and not is_number(cells[row], decimal)]


def _as_floats(cells: Sequence[str], decimal: str) -> NDArray[np.float64]:
    if decimal == "." and _AS_PYTHON_WRITES.fullmatch("".join(cells)):
        with contextlib.suppress(ValueError):
            return np.array(list(map(float, cells)))  # several times faster
    number, to_python = _NUMBER[decimal].fullmatch, _TO_PYTHON[decimal]
    return np.array([_as_float(cell.translate(to_python)) if number(cell) else np.nan for cell in cells])


def _as_float(number: str) -> float:
    try:
        return float(number)
    except ValueError:
        mantissa, mark, word = number.lower().partition("#")
        if mark:
            return float(mantissa) * (np.inf if word.startswith("inf") else np.nan)
        return float(f"{number[:-4]}e{number[-4:]}")


def escape_text(text: str) -> str:
    """Text with an apostrophe before it if it would be taken for a formula or a number."""
    return "'" + text if _needs_apostrophe(text) else text


def unescape_text(cell: str) -> str:
    return cell.removeprefix("'") if _needs_apostrophe(cell) else cell


def _needs_apostrophe(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(_FORMULA.match(bare)) or is_number(bare.strip().removesuffix("%").rstrip())
