"""The steps of a VTK result on one mesh, of which one at a time is in memory."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import NETCDF_LOCK
from ._index import HDF, Source, collection
from ._joint import join
from ._notes import VTK_NOTES
from ._piece import GHOSTS, POINTS, Cells, Name, Piece, checksum, read_pieces, time_of, times_in

_SAME_VALUE = 1e-6  # of the largest


class Header(NamedTuple):
    """What an array is like."""

    width: int
    components: tuple[str, ...]
    dtype: np.dtype[Any]


class _Step(NamedTuple):
    number: int
    pieces: list[Piece]
    has: Collection[Name] | None  # None for all
    asked: set[Name]


class Series:
    """A result whose first and last steps have been read, to learn its arrays and whether its mesh moves.

    Attributes:
        times: None for one state that has no time.
        dimension: how many coordinates the nodes need.
        headers: of the arrays that have a row for each element or node, or a single one.
        field_data: the names of all arrays that lie on neither.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._warned = path, set[str]()
        self.times, self._steps = _steps(path)
        ends = [_read(self._steps[step]) for step in sorted({0, len(self._steps) - 1})]
        with explained(f"{self._title(0)} is damaged or truncated"):
            if not any(map(_has_contents, ends[0])):
                raise ValueError("it has neither cells nor arrays")
            # What `save` wrote lies in blocks already, and keeps its order.
            self.joint = join(ends[0], by_type=("global", VTK_NOTES) not in ends[0][0].arrays)
        self._outline, self._places = [piece.outline() for piece in ends[0]], _places(ends[0])
        self.moves = _places(ends[-1]) != self._places
        points = [piece.arrays[POINTS].values for pieces in ends for piece in pieces]
        self.dimension = max([1, *[axis + 1 for axis in range(3) for x in points if x[:, axis].any()]])
        self._check_mesh(len(self._steps) - 1, ends[-1])
        self.headers = _headers([piece for pieces in ends for piece in pieces])
        self._names = {name for pieces in ends for piece in pieces for name in piece.names}
        if self.times and self._steps[0][0].kind == HDF:
            self.headers.pop(("global", "Time"), None)  # which its reader adds
        self.field_data = {name for piece in ends[0] for place, name in piece.arrays if place == "global"}
        self._latest: _Step | None = _Step(0, ends[0], None, set())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    def close(self) -> None:
        self._latest = None

    def size(self, place: str) -> int:
        return 1 if place == "global" else len(self.joint.rows[place])

    def read(self, step: int, names: Sequence[Name]) -> list[NDArray[Any]]:
        """Arrays on the whole mesh, as (row, component), with NaN where a piece or the step lacks one."""
        with NETCDF_LOCK:
            pieces = self._pieces(step, names)
        return [self._joined(step, pieces, name) for name in names]

    def cells(self) -> Cells:
        with NETCDF_LOCK:
            return self.joint.cells(self._pieces(0, [POINTS]))

    def _pieces(self, step: int, names: Sequence[Name]) -> list[Piece]:
        """Whoever goes through the steps is likely to want of each the arrays that they took of the last."""
        latest = self._latest
        if latest is None or latest.number != step:
            wanted, asked = {*names, *(latest.asked if latest else ())}, set[Name]()
        elif latest.has is not None and not set(names) <= set(latest.has):
            wanted, asked = None, latest.asked
        else:
            latest.asked.update(names)
            return latest.pieces
        self._latest = latest = None
        self._check_mesh(step, pieces := _read(self._steps[step], wanted))
        for _, name in [name for piece in pieces for name in piece.names if name not in self._names]:
            self._warn(
                f"the array {name!r} of {self.path} is no field, since neither the first nor the last step "
                "has it. Open the file of a step that has it by its own name."
            )
        self._latest = _Step(step, pieces, wanted, {*asked, *names})
        return pieces

    def _check_mesh(self, step: int, pieces: list[Piece]) -> None:
        if [piece.outline() for piece in pieces] != self._outline:
            raise FileFormatError(
                f"{self._title(step)} has other cells than the first step of {self.path}, so the steps "
                "cannot lie on one axis. If the run remeshes, open the file of each step by its own name."
            )
        if not self.moves and _places(pieces) != self._places:
            self._warn(
                f"the nodes of {self.path} move between its first and last steps, which agree. Its mesh and "
                "its field 'position' are those of the first step."
            )

    def _joined(self, step: int, pieces: list[Piece], name: Name) -> NDArray[Any]:
        place, header = name[0], self.headers[name]
        if place == "global":
            pieces = [next((piece for piece in pieces if name in piece.arrays), pieces[0])]
        parts = [self._part(step, piece, name) for piece in pieces if piece.count(place)]
        values = parts[0] if len(parts) == 1 else np.concatenate([np.zeros((0, header.width), bool), *parts])
        if place == "global":
            return values
        if self.joint.twins[place].size:
            self._settle(name, values, pieces)
        return values if isinstance(rows := self.joint.rows[place], range) else values[rows]

    def _settle(self, name: Name, values: NDArray[Any], pieces: list[Piece]) -> None:
        """Give what several pieces share the value of the first that has the array; compare the rest."""
        place = name[0]
        has = np.repeat([name in piece.arrays for piece in pieces], [piece.count(place) for piece in pieces])
        copies, owners = self.joint.twins[place][:, has[self.joint.twins[place][0]]]
        is_lacking = ~has[owners]
        lacking, firsts = np.unique(owners[is_lacking], return_index=True)
        values[lacking] = values[copies[is_lacking][firsts]]
        ours, theirs = values[owners], values[copies]
        if values.dtype.kind == "f":
            differ = abs(ours - theirs) > _SAME_VALUE * np.fmax.reduce(abs(values), None)
        else:
            differ = ours != theirs
        if differ.any():
            shared = "points" if place == "node" else "cells"
            self._warn(
                f"the pieces of {self.path} differ in {name[1]!r} at {shared} that they share. Those "
                "take the value in the first piece."
            )

    def _part(self, step: int, piece: Piece, name: Name) -> NDArray[Any]:
        (width, components, dtype), array = self.headers[name], piece.arrays.get(name)
        shape = piece.count(name[0]), width
        if array is None and dtype.kind in "fU":
            return np.full(shape, np.nan if dtype.kind == "f" else "", dtype)
        if array is None or array.values.shape != shape or array.components != components:
            fault = "lacks" if array is None else "has other components in"
        elif not np.can_cast(array.values.dtype, dtype, "same_kind"):
            fault = f"has {array.values.dtype} and not {dtype} in"
        else:
            return array.values
        raise FileFormatError(
            f"{self._title(step)} {fault} the array {name[1]!r}, unlike other parts of {self.path}. "
            "Choose the other fields with fields=, or open the file of each step by its own name."
        )

    def _title(self, step: int) -> str:
        first, *others = self._steps[step]
        title = f"{first.path}{' or one of its fellow pieces' * bool(others)}"
        return title if self.times is None else f"{title}, at the time {self.times[step]},"

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def _steps(path: Path) -> tuple[list[float] | None, list[list[Source]]]:
    listed = collection(path, time_of)
    if isinstance(listed, dict):
        return list(listed), list(listed.values())
    if len(listed) == 1 and listed[0].kind == HDF and (times := times_in(listed[0])):
        steps = sorted(range(len(times)), key=times.__getitem__)
        return sorted(times), [[listed[0]._replace(step=step)] for step in steps]
    return None, [listed]


def _read(sources: list[Source], wanted: Collection[Name] | None = None) -> list[Piece]:
    return [piece for source in sources for piece in read_pieces(source, wanted)]


def _has_contents(piece: Piece) -> bool:
    has_arrays = any(place == "node" for place, _ in piece.names)
    return bool(piece.count("node") and (piece.count("element") or has_arrays))


def _places(pieces: list[Piece]) -> list[int]:
    return [checksum(piece.arrays[POINTS].values) for piece in pieces]


def _headers(pieces: list[Piece]) -> dict[Name, Header]:
    headers = {}
    for name in dict.fromkeys(name for piece in pieces for name in piece.arrays):
        arrays = [piece.arrays[name] for piece in pieces if name in piece.arrays and piece.count(name[0])]
        is_table = name[0] == "global" and any(len(array.values) != 1 for array in arrays)
        if name[1] == GHOSTS or is_table or not arrays:
            continue
        dtype = np.result_type(*{array.values.dtype for array in arrays})
        if len(arrays) < sum(bool(piece.count(name[0])) for piece in pieces) and dtype.kind in "biu":
            dtype = np.dtype(np.float64)  # to hold NaN
        headers[name] = Header(arrays[0].values.shape[1], arrays[0].components, dtype)
    return headers
