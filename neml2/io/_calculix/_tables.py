"""The numbers under a title in a .dat, as records."""

import re
from functools import partial

import numpy as np

from ._columns import Array, Span, floats, integers, lines_of
from ._frames import Record

TITLE = re.compile(r" *([a-z][^\n(]*)(\([^\n]*)?for (?:surface )?set *(\S+) +and time +(\S+)")
_NUMBER = re.compile(r"\d\.\d+E?[-+]\d+|NaN|Inf")
_PLURAL = re.compile(r"(stress)es|(strain|displacement|force|temperature)s")
_NAMES = {"velocities": "velocity", "global coordinates": "coordinates"}
_ORDERS = {3: "x y z", 6: "xx yy zz xy xz yz"}
# Of the statistics of a surface: by the start of a heading, the names and columns of those that we give.
_SECTIONS = {"totalsurfa": {"force": slice(3), "moment": slice(3, 6)}, "area,norma": {"area": slice(1)}}


class Tables:
    """Only the first table of each title, set and length is read at once.

    Attributes:
        keys: the ids and points in the rows of those, by place.
    """

    def __init__(self) -> None:
        self.keys: dict[str, list[Array]] = {"node": [], "element": [], "qp": [], "": []}
        self._systems: dict[tuple[str, str, int], list[bool]] = {}

    def records(self, title: re.Match[str], heading: str, line: str, span: Span) -> list[Record]:
        """Rows in a local system make a record of their own."""
        words, columns, group = title[1].strip(), title[2] or "", title[3]
        if words == "statistics":
            parts = _SECTIONS.get(heading[:10], {}).items()
            return [constant(f"section_{x}_{group}", numbers_in(span)[0][at]) for x, at in parts]
        if "moment of inertia" in words:
            return []
        place = "qp" if "integ.pnt" in columns else "element" if columns.startswith("(elem") else "node"
        place, width = place if re.match(r" *\d+ ", line) else "", len(_NUMBER.findall(line))
        name = _PLURAL.sub(r"\1\2", _NAMES.get(words, words)).replace(" ", "_") + f"_{group}" * (not place)
        if (kind := (words, group, span.end - span.start)) not in self._systems:
            keys, is_local, _ = _split(span, place, width)
            self.keys[place].append(keys)
            self._systems[kind] = np.unique(is_local).tolist()
        kept = 1 if words == "mass" else width  # which moments of inertia follow
        read = partial(_rows, span, place, width, kept)
        if kept not in _ORDERS or "state variables" in words:
            return [Record(name, place, kept, None, partial(read, None))]
        order = _ORDERS[kept]
        return [
            Record(name + "_local" * x, place, kept, order, partial(read, x)) for x in self._systems[kind]
        ]


def numbers_in(span: Span) -> list[list[float]]:
    lines = re.sub(rb"(\d)([-+])", rb"\1E\2", span.read()).splitlines()
    return [[float(x) for x in line.split()] for line in lines if not line.startswith(b"TOTAL")]


def constant(name: str, numbers: list[float]) -> Record:
    return Record(name, "", len(numbers), "x y z" if len(numbers) == 3 else None, partial(_row, numbers))


def _row(numbers: list[float]) -> tuple[Array, Array]:
    return np.zeros((1, 0), int), np.array([numbers])


def _split(span: Span, place: str, width: int) -> tuple[Array, Array, Array]:
    """The rows' keys, whether the name of a local system ends them, and the columns of their numbers."""
    start = {"": 6, "qp": 14}.get(place, 10)
    lines = lines_of(span.read(), start + 14 * width + 2)
    if (lines[:, -2] != ord(" ")).any() or (lines[:, -3] == ord(" ")).any():
        raise ValueError(f"a table does not have {width} numbers of 14 characters in each row")
    keys = integers(lines[:, : 10 * bool(place)], 10), integers(lines[:, 10:start], 4)
    return np.hstack(keys), lines[:, -1] != ord(" "), lines[:, start:-2]


def _rows(span: Span, place: str, width: int, kept: int, local: bool | None) -> tuple[Array, Array]:
    keys, is_local, columns = _split(span, place, width)
    rows = slice(None) if local is None else is_local == local
    return keys[rows], floats(columns[rows, : 14 * kept], 14)
