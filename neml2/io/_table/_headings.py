"""Finds the names and units in the lines above a table's numbers."""

import re
from collections import Counter
from collections.abc import Sequence

from ..._units import is_readable, same_unit
from ._text import SURE_UNITS, UNITS, WHITESPACE, Row, TableError, is_missing, is_number

_BRACKETED = re.compile(r"[(\[](?P<units>(?:[^()\[\]]|\([^()]*\))*)[)\]]")
_TIME_UNITS = re.compile(r"(?i)[mµμunpf]?s|\w{0,9}se[ck]\w*|min\w*|h|hrs?|hours?|d|days?|a|y|yrs?|years?")
# Units that pint does not know, or not in these capitals.
_LOOSE_UNITS = re.compile(rf"(?i){SURE_UNITS.pattern}|[nf]|cycles?|counts?|tons?|mils?|.*[/%‰°^²³√·µμ].*")
# A bracket may hold a unit after a space, a component or `time`. `max(stress)` and `grain (2)` do not.
_NAME_AND_UNITS = re.compile(
    rf"(?i)(?P<name>[^(\[]*[^\s(\[](?: ?\([^()]*\))??)"
    rf"(?:\s+|(?<=[xyz_][xyz])|(?<=time)|(?=.(?:{SURE_UNITS.pattern}).$))"
    rf"(?!.\d+.$){_BRACKETED.pattern}"
)
_FUNCTION = r"(?:ln|log|log10|exp|sqrt|sin|cos|tan|abs|min|max|mean|avg|sum|std|[a-z])\("
_NAME_ON_UNITS = re.compile(rf"(?!{_FUNCTION})(?P<name>[^(\[]+)[(\[](?P<units>{UNITS.pattern})[)\]]")
_NARROW_BRACKETS = str.maketrans("（）［］", "()[]")
_SECTION_POINT = re.compile(r"@Loc \d+")


def is_time(name: str) -> bool:
    return name.lower() == "time"


def without_digits(cell: str) -> str:
    """A title or date with its numbers replaced by 0, so that `bar 1` equals `bar 22`. Numbers stay."""
    return cell if is_number(cell) else re.sub(r"\d+", "0", cell)


def has_time(cells: Sequence[str]) -> bool:
    return any(is_time(split_units(cell.lstrip("# "))[0]) for cell in cells)


def headings(row: Row, sep: str) -> list[str]:
    """A header's cells, without the `# ` that numpy and gnuplot put before it."""
    first, *rest = row.cells
    cells = rest if first == "#" and sep == WHITESPACE else [first.removeprefix("#").lstrip() or first, *rest]
    found: list[str] = []
    for cell in cells:
        # Rejoin a name and its unit, such as `force (kN)`, which the space has split.
        if sep == WHITESPACE and found and _BRACKETED.fullmatch(cell) and found[-1][-1:] not in ")]":
            found[-1] += f" {cell}"
        else:
            found.append(cell)
    return found


def split_units(cell: str) -> tuple[str, str]:
    """Split a name from a bracket that may hold its unit. `Load(N)` is split, but `max(N)` is not."""
    match = _NAME_AND_UNITS.fullmatch(cell) or _NAME_ON_UNITS.fullmatch(cell.translate(_NARROW_BRACKETS))
    return (match["name"].rstrip(), match["units"].strip()) if match else (cell, "")


def is_unit(cell: str) -> bool:
    return bool(UNITS.fullmatch(cell))


def names_and_units(
    cells: Sequence[str], below: Sequence[str], given: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Each column's name and unit, from the header, the row of units `below` it, and `names=`, which wins."""
    names, units = _split_header(cells, below)
    given_names, given_units = _split_header(given, [""] * len(given))
    for at, beside in enumerate(units):
        if given_units[at : at + 1] not in ([], [""]):
            units[at] = given_units[at]
        elif beside and below[at] not in ("", "-") and not same_unit(beside, below[at]):
            raise TableError(
                f"column {names[at]!r} is in {beside!r} by its name, but in {below[at]!r} by the row of "
                "units. Correct the header, or give names= with the right units."
            )
        else:
            units[at] = beside if below[at] == "-" and (beside or is_time(names[at])) else below[at] or beside
    return given_names + names[len(given) :], units


def _split_header(cells: Sequence[str], below: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split off only real units: `stress (true)` stays whole, and then so does `stress (min)` beside it."""
    parts = [split_units(cell) for cell in cells]
    stems, qualified = Counter(name for name, _ in parts), set()
    for cell, (name, units), other in zip(cells, parts, below, strict=True):
        is_own = cell.endswith("]") and stems[name] == 1 and not other  # how `save` writes any unit
        if units and not (is_own or _is_known_unit(units, name)):
            qualified.add(name)
    parts = [(cell, "") if part[0] in qualified else part for cell, part in zip(cells, parts, strict=True)]
    return [name for name, _ in parts], [units for _, units in parts]


def _is_known_unit(text: str, name: str) -> bool:
    is_loose = _LOOSE_UNITS.fullmatch(text) or (is_time(name) and _TIME_UNITS.fullmatch(text))
    return is_unit(text) or bool(is_loose) or is_readable(text)


def lowercase_if_styled(names: list[str], axes: Sequence[str]) -> list[str]:
    """Turn `TIME,STRESS_XX` into lower case, unless `index=` uses the capitals. Symbols such as `T` stay."""
    plain = [name.lower() if len(name) > 1 else name for name in names]
    styled = any(map(is_time, names)) and not any(name[:1].islower() for name in names)
    is_meant = any(axis in names and axis not in plain for axis in axes)
    return plain if styled and not is_meant and len(set(plain)) == len(set(names)) else names


def bare_units(cell: str) -> str:
    return match["units"].strip() if (match := _BRACKETED.fullmatch(cell)) else cell


def are_surely_units(cells: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row surely holds units for the row above. If not, that may be a title like `Time,12:30`."""
    below_time = [cell for name, cell in zip(above, cells, strict=False) if has_time([name, *name.split()])]
    return (
        all(_BRACKETED.fullmatch(cell) or is_missing(cell) for cell in cells)
        or any(map(SURE_UNITS.fullmatch, cells))
        or any(_TIME_UNITS.fullmatch(cell.strip("()[]")) or is_missing(cell) for cell in below_time)
    )


def is_units_comment(row: Row, above: Row, sep: str) -> bool:
    """Whether a comment holds units for the comment above it. Single letters, as in `# m N`, are names."""
    cells, names = headings(row, sep), headings(above, sep)
    if not (row.is_comment and above.is_comment) or len(cells) != len(names) or any(map(is_number, cells)):
        return False
    are_symbols = all(map(is_unit, cells)) and not all(len(x) == 1 and x.isalpha() for x in cells)
    return cells != names and (are_symbols or are_surely_units(cells, names))


def is_units_row(cells: Sequence[str], typical: Sequence[str]) -> bool:
    """Whether the row below the header holds units: words where a typical row has numbers. `1` is a unit."""
    if "1" in cells and any(is_unit(cell) and not is_missing(cell) for cell in cells):
        cells = ["-" if cell == "1" else cell for cell in cells]
    if any(map(is_number, cells)):
        return False
    above_numbers = [cell for cell, below in zip(cells, typical, strict=False) if is_number(below)]
    return not all(map(is_missing, above_numbers)) or set(cells) <= {"", "-"}


def abaqus_names(upper: str, lower: str, width: int) -> list[str] | None:
    """The column names in the two-line header of an Abaqus field report, such as `Int` above `Pt`."""
    points = _SECTION_POINT.findall(lower)
    ids, rest = width - len(points), lower.partition("@")[0].split()
    words = re.findall(r"\S+(?: (?:Label|Pt|Point|ID)\b)?", upper)
    if len(words) != width:  # some other name contains a space, such as `S.Max. Prin`
        words = re.split(r"\s{2,}", upper.strip())
    if len(words) != width or not 0 <= ids < width:
        return None
    names = [f"{x} {rest.pop(0)}" if rest and " " not in x else x for x in words[:ids]]
    results = words[ids:]
    are_several = len(set(results)) < len(results)
    return names + [f"{x} {point}" if are_several else x for x, point in zip(results, points, strict=True)]
