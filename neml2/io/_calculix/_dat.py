"""Parses a .dat into frames. It has a titled table for each set and time, and no marks between steps."""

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
from ._records import Array, Frame, Record, Span, floats, integers, lines_of

Keys = dict[str, list[Array]]  # for each place, the keys of the rows of each table

TITLE = re.compile(r" *([a-z][^\n(]*)(\([^\n]*)?for (?:surface )?set *(\S+) +and time +(\S+)")
_BLANK_LINES = re.compile(rb"\n(?: *\r?\n)+")
_NUMBER = re.compile(r"\d\.\d+E?[-+]\d+|NaN|Inf")
_PLURAL = re.compile(r"(stress)es|(strain|displacement|force|temperature)s")
_NAMES = {"velocities": "velocity", "global coordinates": "coordinates"}
_MODAL = {"PARTICIPATIONFACTORS": "participation_factor", "EFFECTIVEMODALMASS": "effective_modal_mass"}
_ORDERS = {3: "x y z", 6: "xx yy zz xy xz yz"}
# The results of *SECTION PRINT that we read: for the start of each heading, their names and columns.
_SECTIONS = {"totalsurfa": {"force": slice(3), "moment": slice(3, 6)}, "area,norma": {"area": slice(1)}}


class _Table(NamedTuple):
    time: float
    span: Span
    records: list[Record]


_Step = tuple[Frame, dict[str, _Table]]  # the tables are keyed by their title and set


class Dat:
    """Of the tables with the same title, set and length, only the first is parsed on opening."""

    def __init__(self, path: Path, data: mmap.mmap, stamp: Stamp) -> None:
        self._path, self._data, self._stamp = path, data, stamp
        self._is_cut = data[-1:] != b"\n"
        self._steps: list[_Step] = []
        self._at = -1  # the index of the step that the next table may belong to
        self._modes: dict[float, int] = {}  # the index of each mode's step
        self._systems: dict[tuple[str, str, int], list[bool]] = {}  # whether rows are local, global or both
        self.keys: Keys = {"node": [], "element": [], "qp": [], "": []}

    def frames(self) -> list[Frame]:
        heading, title, skipped = "", None, set()
        for line, span in self._paragraphs():
            if re.match(r" *(-?\d|NaN|-?Inf)", line):
                if heading.endswith("OUTPUT") or heading in _MODAL:
                    self._add_modes(heading, _numbers(span))
                elif title and ("andtime" in heading or ("statistics" in title[1] and heading.islower())):
                    table = _Table(float(title[4]), span, self._records(title, heading, line, span))
                    self._add_table(f"{heading.partition('andtime')[0]} {title[3]}", table)
            elif "MODE NO" not in line:
                heading = line.replace(" ", "")
                if match := re.fullmatch(r"EIGENVALUENUMBER(\d+)", heading):
                    self._at = self._modes[int(match[1])]
                elif match := re.match(r"PARTICIPATIONFACTORSFORFREQUENCY([^(]+)", heading):
                    self._start_step("harmonic", float(match[1]))
                elif " time " in line and not (title := TITLE.fullmatch(line)):
                    skipped.add(re.split(r"\(| for ", line)[0].strip())
        if skipped:
            warn(f"{self._path} has unsupported tables, which are left out: {', '.join(sorted(skipped))}.")
        steps = _with_reference_steps(self._steps)
        printed = [at for at, (_, tables) in enumerate(steps) if tables][-2:]
        if self._is_cut and printed and steps[printed[0]][1].keys() != steps[printed[-1]][1].keys():
            del steps[printed[-1] :]
        if not steps:
            raise EOFError("it has no complete table that can be read")
        if self._is_cut:
            warn(f"{self._path} is cut short, so its job failed or is still running. Its end is left out.")
        elif printed and _ends_shorter(steps[printed[-1]][1], steps[printed[0]][1]):
            warn(f"{self._path} ends in a table with fewer rows than before, so it may be cut short.")
        for frame, tables in steps:
            frame.records.extend(record for table in tables.values() for record in table.records)
        return [frame for frame, _ in steps]

    def _paragraphs(self) -> Iterator[tuple[str, Span]]:
        """The first line and the span of each complete paragraph."""
        data = self._data
        start = data[:2000].rfind(b"\n", 0, len(data[:2000]) - len(data[:2000].lstrip())) + 1
        while start < len(data) and ((gap := _BLANK_LINES.search(data, start)) or not self._is_cut):
            end, after = (gap.start() + 1, gap.end()) if gap else (len(data), len(data))
            line = data[start : data.find(b"\n", start)].decode(errors="replace").rstrip()
            yield line, Span(self._path, self._stamp, start, end)
            start = after

    def _start_step(self, kind: str, value: float) -> None:
        self._at = len(self._steps)
        self._steps.append((Frame(kind, value, []), {}))

    def _add_modes(self, heading: str, rows: list[list[float]]) -> None:
        if heading in _MODAL:
            for number, *row in rows:
                self._steps[self._modes[number]][0].records.append(_constant(_MODAL[heading], row))
            return
        if (heading, len(rows[0])) not in [("EIGENVALUEOUTPUT", 5), ("BUCKLINGFACTOROUTPUT", 2)]:
            raise FileFormatError(f"{self._path} has complex or cyclic modes. Read the job's .frd instead.")
        self._modes, self._at = {row[0]: len(self._steps) + at for at, row in enumerate(rows)}, -1
        for number, value, *more in rows:
            frame = Frame("buckling", value, [], int(number))
            frame = Frame("mode", more[1], [_constant("eigenvalue", [value])], int(number)) if more else frame
            self._steps.append((frame, {}))

    def _add_table(self, key: str, table: _Table) -> None:
        """Add a table to the current step. Start a new step if the time changes or the table does not fit."""
        frame, tables = self._steps[self._at] if self._at >= 0 else (None, {})
        last = next(reversed(tables.values()), table)
        if frame and frame.kind == "harmonic":  # each table comes twice: the real part, then the imaginary
            fits = math.isclose(table.time, frame.value, rel_tol=1e-6) and f"{key} i" not in tables
            if fits and key in tables:
                key, table.records[:] = f"{key} i", [x._replace(name=f"{x.name}_imag") for x in table.records]
        elif last is tables.get(key) and last.time == table.time and last.span.read() == table.span.read():
            return  # the deck requested it twice
        else:
            fits = frame is not None and key not in tables and last.time == table.time
            if frame and frame.mode - 1 in self._modes:
                fits &= key in self._steps[self._at - 1][1]
        if not fits:
            self._start_step("time", table.time)
        self._steps[self._at][1][key] = table

    def _records(self, title: re.Match[str], heading: str, line: str, span: Span) -> list[Record]:
        """The records of one table. Rows in a local coordinate system get a separate record."""
        words, columns, group = title[1].strip(), title[2] or "", title[3]
        if words == "statistics":
            parts = _SECTIONS.get(heading[:10], {}).items()
            return [_constant(f"section_{x}_{group}", _numbers(span)[0][at]) for x, at in parts]
        if "moment of inertia" in words:
            return []
        place = "qp" if "integ.pnt" in columns else "element" if columns.startswith("(elem") else "node"
        place, width = place if re.match(r" *\d+ ", line) else "", len(_NUMBER.findall(line))
        name = _PLURAL.sub(r"\1\2", _NAMES.get(words, words)).replace(" ", "_") + f"_{group}" * (not place)
        if (kind := (words, group, span.end - span.start)) not in self._systems:
            keys, is_local, _ = _split_rows(span, place, width)
            self.keys[place].append(keys)
            self._systems[kind] = np.unique(is_local).tolist()
        kept = 1 if words == "mass" else width  # the columns after the mass are moments of inertia
        order = None if "state variables" in words else _ORDERS.get(kept)
        return [
            Record(name + "_local" * bool(x), place, kept, order, partial(_rows, span, place, width, kept, x))
            for x in (self._systems[kind] if order else [None])
        ]


def _with_reference_steps(found: list[_Step]) -> list[_Step]:
    """Give the state under a buckling load its own step. It is printed first, with the tables of a mode."""
    steps: list[_Step] = []
    for frame, tables in found:
        if (frame.kind, frame.mode) == ("buckling", 1) and tables:
            earlier = [x for _, x in reversed(steps[-2:])]
            moved = {key: x.pop(key) for key in tables for x in [x for x in earlier if key in x][:1]}
            steps.append((Frame("reference", 0, []), moved))
        steps.append((frame, tables))
    return [(frame, tables) for frame, tables in steps if tables or frame.mode]


def _ends_shorter(last: dict[str, _Table], earlier: dict[str, _Table]) -> bool:
    ours = last[key := next(reversed(last))].span
    theirs = earlier[key].span if key in earlier else ours
    return ours.end - ours.start < theirs.end - theirs.start


def _numbers(span: Span) -> list[list[float]]:
    lines = re.sub(rb"(\d)([-+])", rb"\1E\2", span.read()).splitlines()
    return [[float(x) for x in line.split()] for line in lines if not line.startswith(b"TOTAL")]


def _constant(name: str, numbers: list[float]) -> Record:
    return Record(name, "", len(numbers), "x y z" if len(numbers) == 3 else None, partial(_row, numbers))


def _row(numbers: list[float]) -> tuple[Array, Array]:
    return np.zeros((1, 0), int), np.array([numbers])


def _split_rows(span: Span, place: str, width: int) -> tuple[Array, Array, Array]:
    """Each row's key, whether it ends in the name of a local system, and the characters of its numbers."""
    start = {"": 6, "qp": 14}.get(place, 10)
    lines = lines_of(span.read(), start + 14 * width + 2)
    if (lines[:, -2] != ord(" ")).any() or (lines[:, -3] == ord(" ")).any():
        raise ValueError(f"a table does not have {width} numbers of 14 characters in each row")
    keys = integers(lines[:, : 10 * bool(place)], 10), integers(lines[:, 10:start], 4)
    return np.hstack(keys), lines[:, -1] != ord(" "), lines[:, start:-2]


def _rows(span: Span, place: str, width: int, kept: int, local: bool | None) -> tuple[Array, Array]:
    keys, is_local, columns = _split_rows(span, place, width)
    rows = slice(None) if local is None else is_local == local
    return keys[rows], floats(columns[rows, : 14 * kept], 14)
