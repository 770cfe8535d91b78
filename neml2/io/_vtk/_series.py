"""The steps of a VTK result on one mesh. Only one step is kept in memory at a time."""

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
from ._piece import GHOSTS, GRID_NOTES, NOTES, POINTS, Name, Piece, checksum, read_pieces

_SAME_VALUE = 1e-6  # relative to the largest value in the array
_BOOKKEEPING = ("vtkOriginalCellIds", "vtkOriginalPointIds", "vtkProcessId")
_SKIP = "Choose the other fields with fields=."
_SURVEY = "Give ends_only=False, which looks at every step on opening."


class Header(NamedTuple):
    width: int
    components: tuple[str, ...]
    dtype: np.dtype[Any]


class _Step(NamedTuple):
    number: int
    pieces: list[Piece]
    loaded: Collection[Name] | None  # the arrays that were read; None for all
    asked: set[Name]  # the arrays that callers have asked for


class Series:
    """Reads the first and the last step on opening, to find the arrays and whether the mesh moves."""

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
            # The cells of a file from `save` are grouped into blocks already, and keep their order.
            self.joint = join(first, by_type=NOTES not in first[0].arrays or bool(first[0].block))
        self._check_layers(first)
        self._labels = {name for piece in first for name in piece.arrays if _is_label(piece, name)}
        self._fixed, self._points = self._fixed_in(0, first), _points_of(first)
        self.moves, self.dimension, self.names = False, 1, set[Name]()
        self.headers: dict[Name, Header] = {}  # of the arrays with a row per element or node, or a single row
        ends = {0: first, len(self.steps) - 1: last}
        between = () if ends_only else range(1, len(self.steps) - 1)
        self._survey(itertools.chain(ends.items(), ((step, self._load(step)) for step in between)))
        if self.times and self.steps[0][0].kind == HDF:
            self.headers.pop(("global", "Time"), None)  # VTK's reader adds it
        for (step, pieces), name in itertools.product(ends.items(), [*self.headers]):
            try:
                if name in self.headers and name not in (POINTS, NOTES, GRID_NOTES):
                    self._joined(step, pieces, name)
            except FileFormatError as error:
                del self.headers[name]
                warn(f"{name[1]!r} is left out: {str(error).partition('. ')[0]}.")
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
        """A step's pieces. A new step also loads the arrays that were used from the previous one."""
        with NETCDF_LOCK:
            latest = self._latest
            if latest is None or latest.number != step:
                wanted, asked = {*names, *self._labels, *(latest.asked if latest else ())}, set[Name]()
            elif latest.loaded is not None and not set(names) <= set(latest.loaded):
                wanted, asked = None, latest.asked
            else:
                latest.asked.update(names)
                return latest.pieces
            self._latest = latest = None
            self._check_fixed(step, pieces := self._load(step, wanted))
            if not self.moves and _points_of(pieces) != self._points:
                raise self._mismatch(step, "has moved its points", _SURVEY)
            for _, name in [name for piece in pieces for name in piece.names if name not in self.names]:
                raise self._mismatch(step, f"has the array {name!r}", _SURVEY)
            self._latest = _Step(step, pieces, wanted, {*asked, *names})
            return pieces

    def _load(self, step: int, wanted: Collection[Name] | None = None, warns: bool = False) -> list[Piece]:
        """Read the blocks in `blocks=`, by default those with cells, and skip layers that have no fields."""
        pieces = [piece for source in self.steps[step] for piece in read_pieces(source, wanted)]
        if self._blocks is not None:
            keys = [{*piece.block} or {name for _, name in piece.names} for piece in pieces]
            for name in {*self._blocks}.difference(*keys):
                choices = ", ".join(map(repr, sorted(set[str]().union(*keys))))
                raise ValueError(f"blocks= names {name!r}, but {self._title(step)} has only {choices}.")
            return [x for x, own in zip(pieces, keys, strict=True) if not own.isdisjoint(self._blocks)]
        blocks = {x.block for x in pieces if x.block and x.grid.GetMaxCellSize() > 1}
        points = {x.name for x in pieces if blocks and x.block and x.block not in blocks and _has_fields(x)}
        if points and warns:
            warn(f"{self.path}: blocks of only points are left out. Read them with blocks={sorted(points)}.")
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
            self.moves |= _points_of(pieces) != self._points
            for piece in pieces:
                used = np.flatnonzero(piece.arrays[POINTS].values.any(0))
                self.dimension = max(self.dimension, 1 + int(used.max(initial=0)))
                self.names.update(piece.names)
                totals.update(places := [x for x in ("element", "node", "global") if piece.count(x)])
                for name, (values, labels) in piece.arrays.items():
                    if name[0] in places and name[1] not in (GHOSTS, *(_BOOKKEEPING if pieces[1:] else ())):
                        header = Header(values.shape[1], labels, values.dtype)
                        has_all_rows = len(values) == piece.count(name[0])
                        found.setdefault(name, []).append(header if has_all_rows else None)
        for name, all_found in found.items():
            if len(headers := [header for header in all_found if header]) == len(all_found):
                dtype = np.result_type(*{header.dtype for header in headers})
                has_gaps = len(headers) < totals[name[0]] and dtype.kind in "biu"
                self.headers[name] = headers[0]._replace(dtype=np.dtype(np.float64) if has_gaps else dtype)

    def _fixed_in(self, step: int, pieces: list[Piece]) -> dict[str, Any]:
        """Everything that must be the same in all steps, keyed by what messages call it."""
        fixed: dict[str, Any] = {"cells": _cells(pieces)}
        for name in self._labels:
            arrays = [piece.arrays[name].values for piece in pieces if name in piece.arrays]
            fixed[f"entries in {name[1]!r}"] = list(map(checksum, arrays))
        with explained(f"{self._title(step)} has a damaged array {NOTES[1]!r}"):
            notes = [x.arrays[NOTES].values.item() for x in pieces if NOTES in x.arrays]
            return fixed | {"fields, types or units": [VtkNotes.parse(text).fixed_part() for text in notes]}

    def _check_fixed(self, step: int, pieces: list[Piece]) -> None:
        for what in [what for what, x in self._fixed_in(step, pieces).items() if x != self._fixed[what]]:
            raise FileFormatError(
                f"{self._title(step)} has other {what} than the first step of {self.path}, so the steps "
                "cannot lie on one axis. Read the files of the steps with along= and preprocess=, which "
                "brings each to common axes."
            )

    def _joined(self, step: int, pieces: list[Piece], name: Name) -> NDArray[Any]:
        """One array on the whole mesh. Where pieces overlap, the first gives the value and all must agree."""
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
            raise self._mismatch(step, f"lacks the array {name[1]!r}", _SURVEY)
        if name in piece.overlong:
            raise self._mismatch(step, f"has too many values in {name[1]!r}", _SKIP)
        if array.values.shape != shape or array.components != components:
            raise self._mismatch(step, f"has other components in the array {name[1]!r}", _SKIP)
        if not np.can_cast(found := array.values.dtype, dtype):
            raise self._mismatch(step, f"has {found} and not {dtype} in the array {name[1]!r}", _SURVEY)
        return array.values

    def _mismatch(self, step: int, fault: str, remedy: str) -> FileFormatError:
        return FileFormatError(f"{self._title(step)} {fault}, unlike other parts of {self.path}. {remedy}")

    def _title(self, step: int, path: Path | None = None) -> str:
        first, *others = self.steps[step]
        title = path or f"{first.path}{' or another piece of its step' * bool(others)}"
        return f"{title}, at the time {self.times[step]}," if self.times else str(title)


def _agree(ours: NDArray[Any], theirs: NDArray[Any], values: NDArray[Any]) -> bool:
    if values.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    return np.allclose(ours, theirs, 0, _SAME_VALUE * largest, equal_nan=True)


def _is_label(piece: Piece, name: Name) -> bool:
    """Whether an array describes the mesh (strings, ids, our notes on it), and so must not change in time."""
    (place, own), kind = name, piece.arrays[name].values.dtype.kind
    return name == GRID_NOTES or (place != "global" and (kind == "U" or (own == place and kind != "f")))


def _has_fields(piece: Piece) -> bool:
    return any(place != "global" and name not in _BOOKKEEPING for place, name in piece.names)


def _cells(pieces: list[Piece]) -> list[Any]:
    return [(piece.block, piece.fingerprint()) for piece in pieces]


def _points_of(pieces: list[Piece]) -> list[int]:
    return [checksum(piece.arrays[POINTS].values) for piece in pieces]
