"""A .dat: titled tables for each set and time, and those of eigenvalues. Nothing marks where a step ends."""

import math
import mmap
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...axes import warn
from .._errors import FileFormatError
from .._files import Stamp
from ._columns import Array, Span, floats, integers, lines_of
from ._frames import Frame, Record

TITLE = re.compile(r" *([a-z][^\n(]*)(\([^\n]*)?for (?:surface )?set *(\S+) +and time +(\S+)")
_BLANK_LINES = re.compile(rb"\n(?: *\r?\n)+")
_NUMBER = re.compile(r"\d\.\d+E?[-+]\d+|NaN|Inf")
_NAMES = {
    "stresses": "stress",
    "strains": "strain",
    "mechanical strains": "mechanical strain",
    "displacements": "displacement",
    "velocities": "velocity",
    "forces": "force",
    "temperatures": "temperature",
    "global coordinates": "coordinates",
}
_ORDERS = {3: "x y z", 6: "xx yy zz xy xz yz"}
_MODAL = {"PARTICIPATIONFACTORS": "participation_factor", "EFFECTIVEMODALMASS": "effective_modal_mass"}
# Of the statistics of a surface: by the start of a heading, the names and columns of those that we give.
_SECTIONS = {
    "totalsurfa": {"section_force": (0, 3), "section_moment": (3, 6)},
    "area,norma": {"section_area": (0, 1)},
}


class _Table(NamedTuple):
    key: str  # its title and set
    time: float
    span: Span
    records: list[Record]


class Dat:
    """Only the first table of each title, set and length is read at once.

    Attributes:
        keys: the ids and points of the rows of those, by place.
    """

    def __init__(self, path: Path, data: mmap.mmap, stamp: Stamp) -> None:
        self._path, self._data, self._stamp = path, data, stamp
        self.keys: dict[str, list[Array]] = {"node": [], "element": [], "qp": [], "": []}
        self._kinds: dict[tuple[str, int], list[bool]] = {}
        self._steps: list[tuple[Frame, list[_Table]]] = []
        self._modes: dict[int, int] = {}  # their places among the steps
        self._at = -1  # the step that is being printed
        heading, title, skipped, self._is_cut = "", None, set(), data[-1:] != b"\n"
        for line, span in self._paragraphs():
            if "MODE NO" in line:
                continue
            if not re.match(r" *(-?\d|NaN|-?Inf)", line):
                heading = line.replace(" ", "")
                if " time " in line and not (title := TITLE.fullmatch(line)):
                    skipped.add(re.split(r"\(| for ", line)[0].strip())
                title = title if title and (" time " in line or "statistics" in title[1]) else None
                self._turn_to(heading)
            elif heading.endswith("OUTPUT") or heading in _MODAL:
                self._add_modes(heading, span)
            elif title and heading[0].islower():
                self._add(title, heading, line, span)
        if skipped:
            warn(f"{path} has tables that cannot be read, and are left out: {', '.join(sorted(skipped))}.")

    def _paragraphs(self) -> Iterator[tuple[str, Span]]:
        """The first line of each that is whole, and all its lines."""
        start, data = re.match(rb"(?: *\r?\n)*", self._data).end(), self._data  # type: ignore[union-attr]
        while start < len(data) and ((gap := _BLANK_LINES.search(data, start)) or not self._is_cut):
            end, after = (gap.start() + 1, gap.end()) if gap else (len(data), len(data))
            line = data[start : data.find(b"\n", start)].decode(errors="replace").rstrip()
            yield line, Span(self._path, self._stamp, start, end)
            start = after

    def _turn_to(self, heading: str) -> None:
        if match := re.fullmatch(r"EIGENVALUENUMBER(\d+)", heading):
            self._at = self._modes[int(match[1])]
        elif match := re.match(r"PARTICIPATIONFACTORSFORFREQUENCY([^(]+)", heading):
            self._start(Frame("harmonic", float(match[1]), []))

    def _start(self, frame: Frame) -> None:
        self._at = len(self._steps)
        self._steps.append((frame, []))

    def _add_modes(self, heading: str, span: Span) -> None:
        rows = _words(span)
        kind = {("EIGENVALUEOUTPUT", 5): "mode", ("BUCKLINGFACTOROUTPUT", 2): "buckling"}.get(
            (heading, len(rows[0]))
        )
        if heading in _MODAL:
            for number, *row in rows:
                self._steps[self._modes[int(number)]][0].records.append(_constant(_MODAL[heading], row))
        elif kind:
            self._modes, self._at = (
                {int(x): len(self._steps) + at for at, x in enumerate(row[0] for row in rows)},
                -1,
            )
            for row in rows:
                value, records = (
                    (row[3], [_constant("eigenvalue", row[1:2])]) if kind == "mode" else (row[1], [])
                )
                self._steps.append((Frame(kind, value, records, int(row[0])), []))
        else:
            raise FileFormatError(
                f"{self._path} has complex modes or those of a cyclic symmetry, which cannot be read. Read its .frd."
            )

    def _add(self, title: re.Match[str], heading: str, line: str, span: Span) -> None:
        words, group = title[1].strip(), title[3]
        key = f"{heading if words == 'statistics' else words} {group}"
        table = _Table(key, float(title[4]), span, self._records(title, heading, key, line, span))
        frame, tables = self._steps[self._at] if self._at >= 0 else (Frame("", 0, []), [])
        twins = [x for x in tables if x.key == key]
        if frame.kind == "harmonic":  # each table comes twice
            fits = math.isclose(table.time, frame.value, rel_tol=1e-6) and len(twins) < 2
            table.records[:] = [
                x._replace(name=x.name + "_imag" * (fits and bool(twins))) for x in table.records
            ]
        elif twins and tables[-1][:2] == table[:2] and tables[-1].span.read() == span.read():
            return  # it was requested twice
        else:
            fits = bool(frame.kind) and not twins and all(x.time == table.time for x in tables[:1])
            if frame.mode and self._at - 1 in self._modes.values():
                fits &= key in [x.key for x in self._steps[self._at - 1][1]]
        if not fits:
            self._start(Frame("time", table.time, []))
        self._steps[self._at][1].append(table)

    def _records(self, title: re.Match[str], heading: str, key: str, line: str, span: Span) -> list[Record]:
        words, columns, group = title[1].strip(), title[2] or "", title[3]
        name, width = _NAMES.get(words, words).replace(" ", "_"), len(_NUMBER.findall(line))
        place = "qp" if "integ.pnt" in columns else "element" if columns.startswith("(elem") else "node"
        place = place if re.match(r" *\d+ ", line) else ""
        if words == "statistics":
            parts = _SECTIONS.get(heading[:10], {}).items()
            return [_constant(f"{x}_{group}", _words(span)[0][start:end]) for x, (start, end) in parts]
        if "moment of inertia" in words:
            return []
        read = partial(_rows, span, place, width, 1 if words == "mass" else width)
        order = None if words == "mass" or "state variables" in words else _ORDERS.get(width)
        if (size := (key, span.end - span.start)) not in self._kinds:
            keys, is_local, _ = _keys(span, place, width)
            self.keys[place].append(keys)
            self._kinds[size] = np.unique(is_local).tolist()
        name, width = name if place else f"{name}_{group}", 1 if words == "mass" else width
        if not order:
            return [Record(name, place, width, None, partial(read, None))]
        return [Record(name + "_local" * x, place, width, order, partial(read, x)) for x in self._kinds[size]]

    def frames(self) -> list[Frame]:
        steps = self._steps
        for at in reversed(range(1, len(steps))):
            # A buckling step first prints the state under its load, as it then prints each mode.
            if steps[at][0].kind == "buckling" and steps[at][0].mode == 1 and (count := len(steps[at][1])):
                earlier = [tables for frame, tables in reversed(steps[max(0, at - 2) : at]) if tables]
                moved = [
                    next(x for x in earlier if x).pop() for _ in range(min(count, sum(map(len, earlier))))
                ]
                steps.insert(at, (Frame("reference", 0, []), moved[::-1]))
        steps = [x for x in steps if x[1] or x[0].kind not in ("time", "reference")]
        printed = [at for at, x in enumerate(steps) if x[1]][-2:]
        sizes = [{x.key: x.span.end - x.span.start for x in steps[at][1]} for at in printed] or [{}]
        is_short = any(
            size < sizes[0].get(key, 0) for key, size in list(sizes[-1].items())[-1:] if self._is_same(key)
        )
        if self._is_cut or is_short:
            steps = steps[: printed[-1]] if sizes[0] != sizes[-1] else steps
            if not steps:
                raise EOFError("it ends before its first whole table")
            warn(
                f"{self._path} is cut short, so its job failed or is still running. What is incomplete is left out."
            )
        return [
            x._replace(records=x.records + [y for table in tables for y in table.records])
            for x, tables in steps
        ]

    def _is_same(self, key: str) -> bool:
        """Whether all of a title's tables are global, or all alike, so that their lengths compare."""
        return len({tuple(x) for size, x in self._kinds.items() if size[0] == key}) == 1


def _words(span: Span) -> list[list[float]]:
    lines = re.sub(rb"(\d)([-+])", rb"\1E\2", span.read()).splitlines()
    return [[float(x) for x in line.split()] for line in lines if not line.startswith(b"TOTAL")]


def _constant(name: str, numbers: list[float]) -> Record:
    order = "x y z" if len(numbers) == 3 else None
    return Record(name, "", len(numbers), order, partial(tuple, [np.zeros((1, 0), int), np.array([numbers])]))


def _keys(span: Span, place: str, width: int) -> tuple[Array, Array, Array]:
    """Also whether each row is in a local system, whose name then follows; and the columns of the numbers."""
    start = {"": 6, "qp": 14}.get(place, 10)
    lines = lines_of(span.read(), start + 14 * width + 2)
    if (lines[:, -2] != ord(" ")).any() or (lines[:, -3] == ord(" ")).any():
        raise ValueError(f"a table does not have {width} numbers of 14 characters in each row")
    keys = [
        integers(lines[:, : 10 * bool(place)], 10),
        integers(lines[:, 10 : 14 if place == "qp" else 10], 4),
    ]
    return np.hstack(keys), lines[:, -1] != ord(" "), lines[:, start:-2]


def _rows(span: Span, place: str, width: int, kept: int, local: bool | None) -> tuple[Array, Array]:
    keys, is_local, columns = _keys(span, place, width)
    rows = slice(None) if local is None else is_local == local
    return keys[rows], floats(columns[rows, : 14 * kept], 14)
