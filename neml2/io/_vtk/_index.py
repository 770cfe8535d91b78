"""Which files hold the steps of a VTK result, and the pieces of each step."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import Stamp
from .._netcdf import is_hdf5_with

LEGACY, HDF = "legacy", "VTKHDF"

_GRIDS = ("UnstructuredGrid", "ImageData", "StructuredGrid", "RectilinearGrid", "PolyData")
_XML = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(?>\s+|<!--.*?-->|<[?!][^>]*>)*+<VTKFile\b([^>]*)")
_TYPE = re.compile(rb"""\stype\s*=\s*["'](\w*)""")
_HEAD_BYTES, _TAIL_BYTES = 2**16, 2**12


class Source(NamedTuple):
    """A file that holds cells.

    Attributes:
        kind: `LEGACY`, `HDF`, or the type of an XML file.
        step: which of its own steps is meant, since a VTKHDF file may have several.
    """

    path: Path
    kind: str
    stamp: Stamp
    step: int = 0


TimeOf = Callable[[Source], float | None]


def kind_of(head: bytes) -> str | None:
    """What a file that begins with these bytes is, if it is VTK's."""
    if head[:22].lower() == b"# vtk datafile version":
        return LEGACY
    if match := _XML.match(head[:_HEAD_BYTES]):
        return stated[1].decode() if (stated := _TYPE.search(match[1])) else ""
    return HDF if is_hdf5_with(head, b"VTKHDF") else None


def collection(path: Path, time_of: TimeOf) -> dict[float, list[Source]] | list[Source]:
    """The pieces at each time of a `.pvd`, by rising time; or just the pieces, if there is no time."""
    if (kind := _kind(path)) != "Collection":
        return _pieces(path, kind)
    entries = _entries(path, "DataSet")
    if not any("timestep" in entry for entry in entries):
        return _without_timesteps(path, entries, time_of)
    # A restarted run lists again the times that it wrote again.
    files: dict[float, dict[tuple[str, ...], str]] = {}
    for entry in entries:
        with explained(f"{path} gives {entry.get('file')!r} no time", "Give it a number as its timestep."):
            if not math.isfinite(time := float(entry.get("timestep", ""))):
                raise ValueError(f"its timestep is {time}")
        part, name = _part(entry), entry.get("file", "")
        if (other := files.setdefault(time, {}).setdefault(part, name)) != name:
            raise FileFormatError(
                f"{path} lists both {other!r} and {name!r} at the time {time}. Remove one of the two lines, "
                "or give each its own part if they are pieces of one mesh."
            )
    return {
        time: [piece for name in dict.fromkeys(files[time].values()) for piece in _listed(path, name)]
        for time in sorted(files)
    }


def _without_timesteps(
    path: Path, entries: list[dict[str, str]], time_of: TimeOf
) -> dict[float, list[Source]] | list[Source]:
    """Each file lies at its own time if all have one, and otherwise follows the earlier files of its part."""
    parts = {entry.get("file", ""): _part(entry) for entry in entries}
    files, times = [_listed(path, name) for name in parts], list[float]()
    for pieces in files:
        if (time := time_of(pieces[0])) is None or not math.isfinite(time):
            break
        times.append(time)
    if len(times) < len(files):
        if len(set(parts.values())) == len(parts):
            return [piece for pieces in files for piece in pieces]
        warn(
            f"{path} gives no times, so its files are taken as steps at 0, 1, 2 and so on. Give each a "
            "timestep, or its own part if they are pieces of one mesh."
        )
        times, counts = [], Counter[tuple[str, ...]]()
        for part in parts.values():
            times.append(counts[part])
            counts[part] += 1
    steps: dict[float, list[Source]] = {time: [] for time in sorted(times)}
    for time, pieces in zip(times, files, strict=True):
        steps[time] += pieces
    return steps


def _part(entry: dict[str, str]) -> tuple[str, ...]:
    return tuple(entry.get(key, "") for key in ("group", "part", "name"))


def _listed(index: Path, name: str, may_have_pieces: bool = True) -> list[Source]:
    path = index.parent / name
    if not path.exists():  # the index may come from Windows
        path = index.parent / name.replace("\\", "/")
    if not path.is_file():
        raise FileFormatError(f"{index} lists the file {path}, which is missing. Copy it there too.")
    kind = _kind(path)
    return _pieces(path, kind) if may_have_pieces else [_source(path, kind)]


def _pieces(path: Path, kind: str) -> list[Source]:
    if not (kind.startswith("P") and kind[1:] in _GRIDS):
        return [_source(path, kind)]
    names = dict.fromkeys(entry.get("Source", "") for entry in _entries(path, "Piece"))
    return [piece for name in names for piece in _listed(path, name, may_have_pieces=False)]


def _source(path: Path, kind: str) -> Source:
    if kind not in (LEGACY, HDF, *_GRIDS):
        raise FileFormatError(
            f"{path} is a VTK file of the type {kind!r}, where one mesh is needed. Open the files that it "
            "lists, or merge them in ParaView and save a .vtu."
        )
    return Source(path.absolute(), kind, Stamp.of(path))


def _entries(path: Path, tag: str) -> list[dict[str, str]]:
    with explained(f"{path} is damaged"):
        entries = [entry.attrib for entry in ElementTree.parse(path).iter(tag)]
    if not entries:
        raise FileFormatError(f"{path} lists no files. Its run may have stopped before its first output.")
    return entries


def _kind(path: Path) -> str:
    """That of a file which must be VTK's. XML that never ends is refused now, and not when it is read."""
    with path.open("rb") as file:
        kind = kind_of(head := file.read(_HEAD_BYTES))
        file.seek(-min(len(head), _TAIL_BYTES), os.SEEK_END)
        tail = file.read()
    if kind is None and not is_hdf5_with(head, b""):
        raise FileFormatError(f"{path} is no VTK file, or is truncated. Copy or write it again.")
    if kind not in (None, LEGACY, HDF) and not re.search(rb"</VTKFile\s*>", tail):
        raise FileFormatError(f"{path} is truncated: it lacks </VTKFile>. Copy or write it again.")
    if kind == LEGACY and not tail[-1:].isspace():  # text has no length, so a number may be cut
        if b"\nvtk output" in head[:80]:  # VTK's own writer ends every line
            raise FileFormatError(f"{path} is truncated: its last line has no end. Copy or write it again.")
        if b"ASCII" in head[:400].upper().split():
            warn(f"{path} may be truncated, and its last number wrong, since its last line has no end.")
    return HDF if kind is None else kind
