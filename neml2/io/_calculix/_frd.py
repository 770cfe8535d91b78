"""Parses a text or binary .frd, which has a mesh and then a block of nodal values per field and frame."""

import mmap
import re
from functools import partial
from pathlib import Path

import numpy as np

from ..._mesh import ELEMENT_TYPES
from ...axes import warn
from .._files import Stamp
from ._model import Model
from ._records import Array, Frame, Record, Span, floats, integers, last_of_each, lines_of, look_up

_NAMES = "hex8 wedge6 tet4 hex20 wedge15 tet10 tri3 tri6 quad4 quad8 bar2 bar3"
_TYPES = dict(enumerate(_NAMES.split(), 1))
_COUNTS = {code: len(ELEMENT_TYPES[name].nodes) for code, name in _TYPES.items()}
_ORDERS = {4: [*range(12), 16, 17, 18, 19, 12, 13, 14, 15], 5: [*range(9), 12, 13, 14, 9, 10, 11]}
_TENSOR = "xx yy zz xy yz zx"
# When CalculiX fails to converge, it writes these fields of its last iteration as though that were a step.
_RESIDUALS = re.compile(r"(?=.*(FORC|RFL))(DISP |NDTEMP |FORC |RFL )+(TOTEMP .*)?")


class Frd:
    def __init__(self, path: Path, data: mmap.mmap, stamp: Stamp) -> None:
        self._path, self._data, self._stamp = path, data, stamp
        names = {}
        while not (line := self._line()).startswith(b"    2C"):
            if line.startswith(b"    1UMAT"):
                names[int(line[9:14])] = line[14:].decode(errors="replace").strip()
        count, coding = int(line[24:36]), int(line[73:75])
        node_ids, position = _read_block(self._body(count, coding, 3), coding, count, 3, slice(None))
        if not (line := self._line()).startswith(b"    3C"):
            raise ValueError("it has no elements")
        heads, nodes = self._elements(int(line[24:36]), int(line[73:75]))
        for code in _ORDERS.keys() & set(np.unique(heads[:, 1]).tolist()):
            nodes[heads[:, 1] == code, : _COUNTS[code]] = nodes[heads[:, 1] == code][:, _ORDERS[code]]
        rows, order = last_of_each(node_ids[:, 0]), last_of_each(heads[:, 0])
        ids, codes, _, numbers = heads[order].T
        types, materials = look_up(_TYPES, codes), look_up(names, numbers)
        if not len(ids) or (types == "").any():
            raise ValueError("it has no elements, or some of an unknown type")
        unknown = np.full(len(ids), "")
        self.model = Model(node_ids[rows, 0], position[rows], ids, nodes[order], types, unknown, materials)

    def _line(self) -> bytes:
        line = self._data.readline()
        if not line.endswith(b"\n") and line != b" 9999":
            raise EOFError("it ends early")
        return line

    def _body(self, count: int, coding: int, width: int) -> Span:
        """Skip over a block's numbers. `coding` is 1 for text, 2 for float32 and 3 for float64."""
        if coding not in (1, 2, 3) or count < 0:
            raise ValueError(f"a block declares {count} entries in the format {coding}")
        start = self._data.tell()
        end = start + count * (4 + 4 * (coding - 1) * width)
        end = self._data.find(b"\n -3", start - 1) + 1 if coding == 1 else end
        if not start <= end <= len(self._data):
            raise EOFError("it ends early")
        if not count and end > start:
            raise ValueError("a block declares no entries, but has some")
        self._data.seek(end)
        if coding == 1:
            self._line()
        return Span(self._path, self._stamp, start, end)

    def _elements(self, count: int, coding: int) -> tuple[Array, Array]:
        """A row of id, type, group and material for each element, and a row of its nodes."""
        if coding == 1:
            lines = lines_of(self._body(count, 1, 0).read(), 103)
            starts = np.flatnonzero(lines[:, 2] == ord("1"))
            heads = np.hstack([integers(lines[starts, 3:13], 10), integers(lines[starts, 13:28], 5)])
            numbers = integers(lines[lines[:, 2] == ord("2"), 3:], 10).ravel()
            starts = 10 * (starts - np.arange(len(starts)))  # a line has ten nodes
        else:
            first, offsets = self._data.tell(), [0]
            for _ in range(count):  # an element's length depends on its type
                offsets.append(offsets[-1] + 4 + _COUNTS[self._data[first + 4 * offsets[-1] + 4]])
            numbers, starts = np.frombuffer(self._data.read(4 * offsets.pop()), "<i4"), np.array(offsets) + 4
            heads = numbers[starts[:, None] + np.arange(-4, 0)].astype(int)
        if len(heads) != count:
            raise ValueError(f"it declares {count:,} elements, but has {len(heads):,}")
        counts = look_up(_COUNTS, heads[:, 1], 0)
        is_own = np.arange(counts.max(initial=0)) < counts[:, None]
        return heads, numbers[(starts[:, None] + np.arange(is_own.shape[1])) * is_own].astype(int) * is_own

    def frames(self, suffixes: dict[str, str]) -> list[Frame]:
        frames: list[Frame] = []
        notes, last, is_inside = dict[bytes, bytes](), b"", False
        try:
            while not (line := self._line()).startswith(b" 9999"):
                if line.startswith(b"    1P"):
                    notes[line[6:24].strip()] = line[24:]
                    continue
                if not line.startswith(b"  100C"):
                    raise ValueError(f"it has the line {line[:40]!r} where a block should start")
                if (mark := line[6:24] + line[56:63]) != last:
                    frames.append(_frame(line, notes, frames[-1] if frames else None))
                last, is_inside = mark, True
                frames[-1].records.extend(self._records(int(line[24:36]), int(line[73:75]), suffixes))
                notes, is_inside = {}, False
        except EOFError:
            names = [[record.name for record in frame.records] for frame in frames[-2:]] or [[]]
            is_residual = _RESIDUALS.fullmatch("".join(f"{x.partition('_')[0]} " for x in names[-1]))
            is_doubtful = bool(is_inside or is_residual or set(names[-1]) < set(names[0]))
            if not (frames := frames[: len(frames) - is_doubtful]):
                raise EOFError("it ends before its first complete step") from None
            warn(
                f"{self._path} has no end mark, so its job failed or is still running."
                + " Its last step is left out, as it is incomplete or may not have converged." * is_doubtful
            )
        return frames

    def _records(self, count: int, coding: int, suffixes: dict[str, str]) -> list[Record]:
        name = (head := self._line())[5:13].decode().strip()
        lines = [self._line() for _ in range(int(head[13:18]))]
        stored = [x for x in lines if x[33:38].strip() != b"1"]  # a viewer has to compute the others
        parts = [x[5:13].decode().strip() for x in stored]
        read = partial(_read_block, self._body(count, coding, len(parts)), coding, count, len(parts))
        if not count:
            return []
        is_vector = [x[18:28].split() for x in stored] == [[b"2", b"1"], [b"2", b"2"], [b"2", b"3"]]
        is_tensor = " ".join(x[-2:].lower() for x in parts) == _TENSOR
        suffix = next((suffixes[x] for x in suffixes if re.match(x, name) and len(parts) > 1), "")
        if is_vector or is_tensor or len(parts) == 1:
            order = {3: "x y z", 6: _TENSOR}.get(len(parts)) if suffix != "_section" else None
            return [Record(name + suffix, "node", len(parts), order, partial(read, slice(None)))]
        names = [x if x.startswith(name) else f"{name}{suffix}_{x}" for x in parts]
        return [Record(x, "node", 1, None, partial(read, slice(at, at + 1))) for at, x in enumerate(names)]


def _frame(line: bytes, notes: dict[bytes, bytes], last: Frame | None) -> Frame:
    """A new frame from the first line of a block, whose time may be a frequency or a buckling factor."""
    value, code = float(line[12:24]), int(line[56:58])
    if not np.isfinite(value):
        raise ValueError(f"a step has the time {value}")
    if code == 4 and value == 0:
        return Frame("reference", value, [])
    if code in (2, 4) or b"MODE" in notes:
        kind = "buckling" if code == 4 else "mode"
        previous = last.mode if last and last.kind == kind else 0
        return Frame(kind, value, [], int(notes.get(b"MODE", previous + 1)))
    is_harmonic = code == 1 and notes.get(b"STEP", b"")[12:24].strip() == b"0"  # its increment is 0
    return Frame("harmonic" if is_harmonic else "time", value, [])


def _read_block(span: Span, coding: int, count: int, width: int, columns: slice) -> tuple[Array, Array]:
    """The node ids and the chosen columns of a block. As text, a block has six numbers on each line."""
    if coding > 1:
        rows = np.frombuffer(span.read(), [("id", "<i4", (1,)), ("x", f"<f{4 * (coding - 1)}", (width,))])
        return rows["id"].astype(int), rows["x"][:, columns].astype(float)
    lines, each = lines_of(span.read(), 14 + 12 * min(width, 6)), -(-width // 6)
    if len(lines) != count * each or (lines[:, -1] != ord(" ")).any():
        raise ValueError(f"a block does not have {count:,} nodes with {width} numbers of 12 characters")
    cells = lines[:, 13:-1].reshape(count, each * min(width, 6), 12)[:, :width][:, columns]
    return integers(lines[::each, 3:13], 10), floats(cells.reshape(count, 12 * cells.shape[1]), 12)
