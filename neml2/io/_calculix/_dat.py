"""The frames of a .dat, which has titled tables for each set and time, and no mark where a step ends."""

import math
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...axes import warn
from .._errors import FileFormatError
from .._files import Stamp
from ._columns import Span
from ._frames import Frame, Record
from ._tables import TITLE, Tables, constant, numbers_in

_BLANK_LINES = re.compile(rb"\n(?: *\r?\n)+")
_MODAL = {"PARTICIPATIONFACTORS": "participation_factor", "EFFECTIVEMODALMASS": "effective_modal_mass"}


class _Table(NamedTuple):
    time: float
    span: Span
    records: list[Record]


class Dat:
    def __init__(self, path: Path, data: mmap.mmap, stamp: Stamp) -> None:
        self._path, self._data, self._stamp, self.tables = path, data, stamp, Tables()
        self._is_cut = data[-1:] != b"\n"
        self._steps: list[tuple[Frame, dict[str, _Table]]] = []  # with their tables by title and set
        self._modes: dict[float, int] = {}  # their places among the steps
        self._at = -1  # the step that is being printed

    def frames(self) -> list[Frame]:
        heading, title, skipped = "", None, set()
        for line, span in self._paragraphs():
            if re.match(r" *(-?\d|NaN|-?Inf)", line):
                if heading.endswith("OUTPUT") or heading in _MODAL:
                    self._add_modes(heading, numbers_in(span))
                elif title and ("andtime" in heading or ("statistics" in title[1] and heading.islower())):
                    table = _Table(float(title[4]), span, self.tables.records(title, heading, line, span))
                    self._add(f"{heading.partition('andtime')[0]} {title[3]}", table)
            elif "MODE NO" not in line:
                self._turn_to(heading := line.replace(" ", ""))
                if " time " in line and not (title := TITLE.fullmatch(line)):
                    skipped.add(re.split(r"\(| for ", line)[0].strip())
        if skipped:
            warn(f"{self._path} has tables of other kinds, which are left out: {', '.join(sorted(skipped))}.")
        steps = self._with_references()
        printed = [at for at, (_, tables) in enumerate(steps) if tables][-2:]
        if self._is_cut and printed and steps[printed[0]][1].keys() != steps[printed[-1]][1].keys():
            del steps[printed[-1] :]
        if not steps:
            raise EOFError("it has no whole table that can be read")
        if self._is_cut:
            warn(f"{self._path} is cut short, so its job failed or is still running. Its end is left out.")
        elif printed and _is_shorter(steps[printed[-1]][1], steps[printed[0]][1]):
            warn(f"{self._path} ends in a table with fewer rows than before, so it may be cut short.")
        for frame, tables in steps:
            frame.records.extend(record for table in tables.values() for record in table.records)
        return [frame for frame, _ in steps]

    def _paragraphs(self) -> Iterator[tuple[str, Span]]:
        """The first line of each that is whole, and all its lines."""
        data = self._data
        start = data[:2000].rfind(b"\n", 0, len(data[:2000]) - len(data[:2000].lstrip())) + 1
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
        self._steps.append((frame, {}))

    def _add_modes(self, heading: str, rows: list[list[float]]) -> None:
        if heading in _MODAL:
            for number, *row in rows:
                self._steps[self._modes[number]][0].records.append(constant(_MODAL[heading], row))
            return
        if (heading, len(rows[0])) not in [("EIGENVALUEOUTPUT", 5), ("BUCKLINGFACTOROUTPUT", 2)]:
            raise FileFormatError(f"{self._path} has complex or cyclic modes, which only its .frd can give.")
        self._modes, self._at = {row[0]: len(self._steps) + at for at, row in enumerate(rows)}, -1
        for number, value, *more in rows:
            frame = Frame("buckling", value, [], int(number))
            frame = Frame("mode", more[1], [constant("eigenvalue", [value])], int(number)) if more else frame
            self._steps.append((frame, {}))

    def _add(self, key: str, table: _Table) -> None:
        """A table starts a step if the time changes, or if it cannot belong to this one."""
        frame, tables = self._steps[self._at] if self._at >= 0 else (None, {})
        last = next(reversed(tables.values()), table)
        if frame and frame.kind == "harmonic":  # each comes twice
            fits = math.isclose(table.time, frame.value, rel_tol=1e-6) and f"{key} i" not in tables
            if fits and key in tables:
                key, table.records[:] = f"{key} i", [x._replace(name=f"{x.name}_imag") for x in table.records]
        elif last is tables.get(key) and last.time == table.time and last.span.read() == table.span.read():
            return  # it was requested twice
        else:
            fits = frame is not None and key not in tables and last.time == table.time
            if frame and frame.mode - 1 in self._modes:
                fits &= key in self._steps[self._at - 1][1]
        if not fits:
            self._start(Frame("time", table.time, []))
        self._steps[self._at][1][key] = table

    def _with_references(self) -> list[tuple[Frame, dict[str, _Table]]]:
        """A buckling step first prints the state under its load, with the tables of each of its modes."""
        steps: list[tuple[Frame, dict[str, _Table]]] = []
        for frame, tables in self._steps:
            if (frame.kind, frame.mode) == ("buckling", 1) and tables:
                earlier = [x for _, x in reversed(steps[-2:])]
                moved = {key: x.pop(key) for key in tables for x in [x for x in earlier if key in x][:1]}
                steps.append((Frame("reference", 0, []), moved))
            steps.append((frame, tables))
        return [(frame, tables) for frame, tables in steps if tables or frame.mode]


def _is_shorter(last: dict[str, _Table], earlier: dict[str, _Table]) -> bool:
    ours = last[key := next(reversed(last))].span
    theirs = earlier[key].span if key in earlier else ours
    return ours.end - ours.start < theirs.end - theirs.start
