"""The steps of a VTK result on one mesh, of which one at a time is in memory."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import NETCDF_LOCK
from ._index import HDF, Steps
from ._joint import join
from ._notes import VtkNotes
from ._piece import GHOSTS, NOTES, OF_GRID, POINTS, Name, Piece, checksum, read_pieces

_SAME_VALUE = 1e-6  # of the largest
_OF_A_PIECE = ("vtkOriginalCellIds", "vtkOriginalPointIds", "vtkProcessId")
_SURVEY = "Give ends_only=False, which looks at every step on opening."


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
        times: None if the steps have none.
        dimension: how many coordinates the nodes need.
        headers: of the arrays that have a row for each element or node, or a single one.
        names: of all arrays.
    """

    def __init__(self, path: Path, steps: Steps, blocks: Collection[str] | None, ends_only: bool) -> None:
        self.path, (self.times, self.steps), self._blocks = path, steps, blocks
        first = self._load(0, warns=True)
        last = self._load(-1) if self.steps[1:] else first
        if not any(map(_has_fields, first)) and any(map(_has_fields, last)) and _cells(first) != _cells(last):
            self.times, self.steps = self.times and self.times[1:], self.steps[1:]  # a bare mesh came first
            first = self._load(0)
        with explained(f"{self._title(0)} is damaged or truncated"):
            if not any(x.count("node") and (x.count("element") or _has_fields(x)) for x in first):
                raise ValueError("it has neither cells nor arrays")
            # What `save` wrote lies in blocks already, and keeps its order.
            self.joint = join(first, by_type=NOTES not in first[0].arrays or bool(first[0].block))
        self._check_layers(first)
        self._labels = {name for piece in first for name in piece.arrays if _is_label(piece, name)}
        self._fixed, self._places = self._fixed_in(0, first), _places(first)
        self.moves, self.dimension = False, 1
        self.names, self.headers = set[Name](), dict[Name, Header]()
        ends = {0: first, len(self.steps) - 1: last}
        between = () if ends_only else range(1, len(self.steps) - 1)
        self._survey(itertools.chain(ends.items(), ((step, self._load(step)) for step in between)))
        if self.times and self.steps[0][0].kind == HDF:
            self.headers.pop(("global", "Time"), None)  # which its reader adds
        for (step, pieces), name in itertools.product(ends.items(), [*self.headers]):
            self._leave_out_unless_whole(step, pieces, name)
        self._latest: _Step | None = _Step(0, first, None, set())

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    def close(self) -> None:
        self._latest = None

    def read(self, step: int, names: Sequence[Name]) -> list[NDArray[Any]]:
        """Arrays on the whole mesh, as (row, component), with NaN where a piece or the step lacks one."""
        pieces = self.pieces(step, names)
        return [self._joined(step, pieces, name) for name in names]

    def pieces(self, step: int, names: Sequence[Name]) -> list[Piece]:
        """Whoever goes through the steps is likely to want of each the arrays that they took of the last."""
        with NETCDF_LOCK:
            latest = self._latest
            if latest is None or latest.number != step:
                wanted, asked = {*names, *self._labels, *(latest.asked if latest else ())}, set[Name]()
            elif latest.has is not None and not set(names) <= set(latest.has):
                wanted, asked = None, latest.asked
            else:
                latest.asked.update(names)
                return latest.pieces
            self._latest = latest = None
            self._check_fixed(step, pieces := self._load(step, wanted))
            if not self.moves and _places(pieces) != self._places:
                raise self._unlike(step, "has moved its points", _SURVEY)
            for _, name in [name for piece in pieces for name in piece.names if name not in self.names]:
                raise self._unlike(step, f"has the array {name!r}", _SURVEY)
            self._latest = _Step(step, pieces, wanted, {*asked, *names})
            return pieces

    def _load(self, step: int, wanted: Collection[Name] | None = None, warns: bool = False) -> list[Piece]:
        """Of the blocks that are chosen, or else of those with cells; and of the layers that have fields."""
        pieces = [piece for source in self.steps[step] for piece in read_pieces(source, wanted)]
        if self._blocks is not None:
            keys = [{*piece.block} or {name for _, name in piece.names} for piece in pieces]
            for name in {*self._blocks}.difference(*keys):
                choices = ", ".join(map(repr, sorted(set[str]().union(*keys))))
                raise ValueError(f"blocks= names {name!r}, but {self._title(step)} has only {choices}.")
            return [
                piece for piece, own in zip(pieces, keys, strict=True) if not own.isdisjoint(self._blocks)
            ]
        blocks = {x.block for x in pieces if x.block and x.grid.GetMaxCellSize() > 1}
        points = {x.name for x in pieces if blocks and x.block and x.block not in blocks and _has_fields(x)}
        if points and warns:
            warn(f"{self.path}: blocks of mere points are left out. Read them with blocks={sorted(points)}.")
        layers = {piece.layer for piece in pieces if _has_fields(piece)} or {0}
        return [x for x in pieces if x.layer in layers and (x.block in blocks or not (blocks and x.block))]

    def _check_layers(self, pieces: list[Piece]) -> None:
        for layer in layers if len(layers := {piece.layer for piece in pieces}) > 1 else ():
            own = join([piece for piece in pieces if piece.layer == layer], by_type=False)
            if len(own.rows["element"]) != len(self.joint.rows["element"]):
                raise FileFormatError(
                    f"{self.path} lists files with different cells at one time. If they are pieces of one "
                    "mesh, give each its own part. Otherwise choose one by an array's name, with blocks=."
                )

    def _survey(self, steps: Iterable[tuple[int, list[Piece]]]) -> None:
        found, totals = dict[Name, list[Header | None]](), Counter[str]()
        for step, pieces in steps:
            self._check_fixed(step, pieces)
            self.moves |= _places(pieces) != self._places
            for piece in pieces:
                used = np.flatnonzero(piece.arrays[POINTS].values.any(0))
                self.dimension = max(self.dimension, 1 + int(used.max(initial=0)))
                self.names.update(piece.names)
                totals.update(places := [x for x in ("element", "node", "global") if piece.count(x)])
                for name, (values, labels) in piece.arrays.items():
                    if name[0] in places and name[1] not in (GHOSTS, *(_OF_A_PIECE if pieces[1:] else ())):
                        header = Header(values.shape[1], labels, values.dtype)
                        found.setdefault(name, []).append(
                            header if len(values) == piece.count(name[0]) else None
                        )
        for name, all_found in found.items():
            if len(headers := [header for header in all_found if header]) == len(all_found):
                dtype = np.result_type(*{header.dtype for header in headers})
                has_gaps = len(headers) < totals[name[0]] and dtype.kind in "biu"
                self.headers[name] = headers[0]._replace(dtype=np.dtype(np.float64) if has_gaps else dtype)

    def _leave_out_unless_whole(self, step: int, pieces: list[Piece], name: Name) -> None:
        try:
            if name in self.headers and name not in (POINTS, NOTES, OF_GRID):
                self._joined(step, pieces, name)
        except FileFormatError as error:
            del self.headers[name]
            warn(f"{name[1]!r} is left out: {str(error).partition('. ')[0]}.")

    def _fixed_in(self, step: int, pieces: list[Piece]) -> dict[str, Any]:
        """What the first step says for all."""
        fixed: dict[str, Any] = {"cells": _cells(pieces)}
        for name in self._labels:
            fixed[f"entries in {name[1]!r}"] = [
                checksum(x.arrays[name].values) for x in pieces if name in x.arrays
            ]
        with explained(f"{self._title(step)} has a damaged array {NOTES[1]!r}"):
            notes = [x.arrays[NOTES].values.item() for x in pieces if NOTES in x.arrays]
            return fixed | {"fields, types or units": [VtkNotes.parse(text).meaning() for text in notes]}

    def _check_fixed(self, step: int, pieces: list[Piece]) -> None:
        for what in [what for what, x in self._fixed_in(step, pieces).items() if x != self._fixed[what]]:
            raise FileFormatError(
                f"{self._title(step)} has other {what} than the first step of {self.path}, so the steps "
                "cannot lie on one axis. Read the files of the steps with along= and preprocess=, which "
                "brings each to common axes."
            )

    def _joined(self, step: int, pieces: list[Piece], name: Name) -> NDArray[Any]:
        """What several pieces share takes the value of the first that has the array. The rest must agree."""
        place, header = name[0], self.headers[name]
        rows, twins = self.joint.rows.get(place, np.arange(1)), self.joint.twins.get(place)
        if twins is None:
            pieces = [piece for piece in pieces if name in piece.arrays] or pieces[:1]
            twins = np.array([range(1, len(pieces)), [0] * (len(pieces) - 1)], int)
        parts = [self._part(step, piece, name) for piece in pieces if piece.count(place)]
        values = parts[0] if len(parts) == 1 else np.concatenate([np.zeros((0, header.width), bool), *parts])
        if twins.size:
            has = np.repeat([name in x.arrays for x in pieces], [x.count(place) for x in pieces])
            copies, owners = twins[:, has[twins[0]]]
            lacking, firsts = np.unique(owners[~has[owners]], return_index=True)
            values[lacking] = values[copies[~has[owners]][firsts]]
            if not _agree(values[owners], values[copies], values):
                raise FileFormatError(
                    f"the pieces of {self._title(step, self.path)} differ in {name[1]!r} where they meet. "
                    "Choose the other fields with fields=, or open each piece by its own name."
                )
        return values if isinstance(rows, range) else values[rows]

    def _part(self, step: int, piece: Piece, name: Name) -> NDArray[Any]:
        (width, components, dtype), array = self.headers[name], piece.arrays.get(name)
        shape = piece.count(name[0]), width
        if array is None and dtype.kind in "fU":
            return np.full(shape, np.nan if dtype.kind == "f" else "", dtype)
        if array is None:
            raise self._unlike(step, f"lacks the array {name[1]!r}", _SURVEY)
        if name in piece.overlong:
            raise self._unlike(step, f"has too many values in {name[1]!r}", "Choose the others with fields=.")
        if array.values.shape != shape or array.components != components:
            raise self._unlike(
                step, f"has other components in the array {name[1]!r}", "Choose the others with fields=."
            )
        if not np.can_cast(array.values.dtype, dtype):
            raise self._unlike(
                step, f"has {array.values.dtype} and not {dtype} in the array {name[1]!r}", _SURVEY
            )
        return array.values

    def _unlike(self, step: int, fault: str, remedy: str) -> FileFormatError:
        return FileFormatError(f"{self._title(step)} {fault}, unlike other parts of {self.path}. {remedy}")

    def _title(self, step: int, path: Path | None = None) -> str:
        first, *others = self.steps[step]
        title = path or f"{first.path}{' or one of its fellow pieces' * bool(others)}"
        return f"{title}, at the time {self.times[step]}," if self.times else str(title)


def _agree(ours: NDArray[Any], theirs: NDArray[Any], values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    return np.allclose(ours, theirs, 0, _SAME_VALUE * largest, equal_nan=True)


def _is_label(piece: Piece, name: Name) -> bool:
    kind = piece.arrays[name].values.dtype.kind
    return name == OF_GRID or (name[0] != "global" and (kind == "U" or (name[0] == name[1] and kind != "f")))


def _has_fields(piece: Piece) -> bool:
    return any(place != "global" and name not in _OF_A_PIECE for place, name in piece.names)


def _cells(pieces: list[Piece]) -> list[Any]:
    return [(piece.block, piece.outline()) for piece in pieces]


def _places(pieces: list[Piece]) -> list[int]:
    return [checksum(piece.arrays[POINTS].values) for piece in pieces]
