"""Numbers as people and spreadsheets spell them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MISSING = frozenset(["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none"])
_SPACES = " '’\u00a0\u2009\u202f"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    point = re.escape(decimal)
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    # A bare trailing point is Fortran's way, but a bare trailing comma is punctuation.
    fraction = rf"{point}[0-9]{'*' if decimal == '.' else '+'}"
    finite = rf"(?:{whole}(?:{fraction})?|{point}[0-9]+)(?:[ed][-+−]?[0-9]+)?"
    return re.compile(rf"[-+−]?(?:{finite}|inf|infinity|nan)", re.IGNORECASE)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    decimal: str.maketrans({decimal: ".", "−": "-", "d": "e", "D": "e"} | dict.fromkeys(thousands + _SPACES))
    for decimal, thousands in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str, decimal: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either if none is given."""
    return any(_NUMBER[mark].fullmatch(cell) for mark in decimal or ".,")


def parse_numbers(cells: Sequence[str], decimal: str) -> tuple[NDArray[np.float64], list[int]]:
    """The cells as numbers, and the positions of those that are text. Text and missing cells give NaN."""
    number, to_python = _NUMBER[decimal].fullmatch, _TO_PYTHON[decimal]
    values = np.array([float(cell.translate(to_python)) if number(cell) else np.nan for cell in cells])
    gaps = np.flatnonzero(np.isnan(values)).tolist()
    return values, [row for row in gaps if not is_missing(cells[row]) and not number(cells[row])]
