"""Cells of a table: numbers as people and spreadsheets spell them, and text that must stay text."""

import math
import re

MISSING = frozenset(["", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none", "novalue", "-nan(ind)"])
# Spreadsheets run what starts like this, unless an apostrophe comes first.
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
    return cell.lower() in MISSING


def is_number(cell: str, decimal: str | None = None) -> bool:
    """Whether a cell is a number with this decimal mark, or with either if none is given."""
    if decimal is not None:
        return bool(_NUMBER[decimal].fullmatch(cell))
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def as_number(cell: str, decimal: str) -> float:
    """NaN for what is none."""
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
    """The number and the unit of a cell such as `1.5 kN` or `2%`. Any other cell is whole, and has none."""
    match = _QUANTITY.fullmatch(cell) if len(cell) < 80 else None
    return (match[1], match[2] or match[3]) if match and is_number(match[1]) else (cell, "")


def escape_text(text: str) -> str:
    """Text with an apostrophe before it if it would be taken for a formula or a number."""
    return "'" + text if _needs_apostrophe(text) else text


def unescape_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_apostrophe(cell) else cell


def _needs_apostrophe(text: str) -> bool:
    bare = text.lstrip("'")
    return bool(_FORMULA.match(bare)) or is_number(split_quantity(bare.strip())[0])
