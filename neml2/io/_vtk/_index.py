"""Finds the files that hold the steps of a VTK result, and the pieces of each step."""

import itertools
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ...axes import warn
from .._errors import FileFormatError, explained
from .._files import Stamp
from .._netcdf import is_hdf5_with

LEGACY, HDF = "legacy", "VTKHDF"

_GRIDS = ("UnstructuredGrid", "ImageData", "StructuredGrid", "RectilinearGrid", "PolyData")
_BLOCKS = ("vtkMultiBlockDataSet", "vtkPartitionedDataSet", "vtkPartitionedDataSetCollection")
_XML = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(?>\s+|<!--.*?-->|<[?!][^>]*>)*+<VTKFile\b([^>]*)")
_TYPE = re.compile(rb"""\stype\s*=\s*["'](\w*)""")
_HEAD_BYTES, _TAIL_BYTES = 2**16, 2**12


class Source(NamedTuple):
    """A file that holds cells, or a grid in memory."""

    path: Path
    kind: str = ""  # LEGACY, HDF, the type of an XML file, or "" for a grid in memory
    stamp: Stamp | None = None
    step: int = 0  # the step within a VTKHDF file, which may have several
    block: tuple[str, ...] = ()  # the names of the nested blocks that hold it, outermost first
    layer: int = 0  # the number of earlier files in a .pvd with the same time and part
    grid: Any = None


Steps = tuple[list[float] | None, list[list[Source]]]  # the sorted times, if known, and each step's pieces


def kind_of(head: bytes) -> str | None:
    """The kind of VTK file that begins with these bytes, or None for any other file."""
    if head[:22].lower() == b"# vtk datafile version":
        return LEGACY
    if match := _XML.match(head[:_HEAD_BYTES]):
        return stated[1].decode() if (stated := _TYPE.search(match[1])) else ""
    return HDF if is_hdf5_with(head, b"VTKHDF") else None


def steps_in(path: Path, time_of: Callable[[Source], float | None]) -> Steps:
    """The times and the pieces of each step.

    If a `.pvd` gives no timesteps, the times come from its files. If those have none either, the files of
    each part are consecutive steps.
    """
    if _kind(path) != "Collection":
        return None, [_pieces(path)]
    entries = [entry.attrib for entry in _entries(path, ".//DataSet")]
    parts = [tuple(entry.get(key, "") for key in ("group", "part", "name")) for entry in entries]
    files, times = [_listed_pieces(path, entry.get("file", "")) for entry in entries], list[float]()
    is_stated = any("timestep" in entry for entry in entries)
    for entry, pieces in zip(entries, files, strict=True):
        if (time := entry.get("timestep", "") if is_stated else time_of(pieces[0])) is None:
            break
        with explained(f"{path} gives {entry.get('file')!r} no time", "Give it a number as its timestep."):
            if not math.isfinite(time := float(time)):
                raise ValueError(f"it lies at {time}")
        times.append(time)
    if not (has_times := len(times) == len(files)):
        counters = defaultdict[Any, Iterator[int]](itertools.count)
        times = [next(counters[part]) for part in parts]
    steps: dict[float, list[Source]] = {time: [] for time in sorted(times)}
    layers = defaultdict[Any, list[list[Source]]](list)
    for time, part, pieces in zip(times, parts, files, strict=True):
        if pieces not in (earlier := layers[time, part]):  # a restarted run may list a file twice
            steps[time] += [piece._replace(layer=len(earlier)) for piece in pieces]
            earlier.append(pieces)
    return list(steps) if has_times else None, list(steps.values())


def child_block(block: tuple[str, ...], name: str | None) -> tuple[str, ...]:
    """The block of a child of `block`. Kratos and GEOS name pieces like `rank_0`; those are not blocks."""
    is_piece = not name or (block and re.fullmatch(rf"(rank|{re.escape(block[-1])})_[0-9]+", name))
    return block if is_piece else (*block, str(name))


def _listed_pieces(index: Path, name: str, nested: tuple[str, ...] = ()) -> list[Source]:
    """The pieces of a file that `index` lists. The index may be a symbolic link, or have Windows paths."""
    folders = Path(os.path.realpath(index)).parent if index.is_symlink() else index.parent, index.parent
    paths = [folder / x for folder in folders for x in (name, name.replace("\\", "/"))]
    if (path := next(filter(Path.is_file, paths), None)) is None:
        raise FileFormatError(f"{index} lists the file {paths[1]}, which is missing. Copy it there too.")
    return _pieces(path, nested)


def _pieces(path: Path, nested: tuple[str, ...] = ()) -> list[Source]:
    """`nested` has the kinds of the files that list this one, to prevent cycles."""
    if (kind := _kind(path)) in (LEGACY, HDF, *_GRIDS):
        return [Source(path.absolute(), kind, Stamp.of(path))]
    if kind not in nested and kind.startswith("P") and kind[1:] in _GRIDS:
        names = dict.fromkeys(entry.get("Source", "") for entry in _entries(path, ".//Piece"))
        return [piece for name in names for piece in _listed_pieces(path, name, (*nested, kind))]
    if nested or kind not in _BLOCKS:
        raise FileFormatError(
            f"{path} is a VTK file of the type {kind!r}, where one mesh is needed. Open the files that it "
            "lists, or merge them in ParaView and save a .vtu."
        )
    with explained(f"{path} is damaged"):
        _entries(path, ".//DataSet[@file]")  # raises if there are none
        return list(_blocks(path, ElementTree.parse(path).getroot(), ()))


def _blocks(index: Path, entry: ElementTree.Element, block: tuple[str, ...]) -> Iterator[Source]:
    if name := entry.get("file"):
        yield from [piece._replace(block=block) for piece in _listed_pieces(index, name, _BLOCKS)]
    for child in entry:
        is_piece = entry.tag in ("Piece", "Partitions", "vtkPartitionedDataSet")
        yield from _blocks(index, child, block if is_piece else child_block(block, child.get("name")))


def _entries(path: Path, pattern: str) -> list[ElementTree.Element]:
    with explained(f"{path} is damaged"):
        entries = ElementTree.parse(path).findall(pattern)
    if not entries:
        raise FileFormatError(f"{path} lists no files. Its run may have stopped before its first output.")
    return entries


def _kind(path: Path) -> str:
    """The kind of a file that must be VTK. A truncated one raises now, and not when its step is read."""
    with path.open("rb") as file:
        kind = kind_of(head := file.read(_HEAD_BYTES))
        file.seek(-min(len(head), _TAIL_BYTES), os.SEEK_END)
        tail = file.read()
    if kind is None and not is_hdf5_with(head, b""):
        raise FileFormatError(f"{path} is not a VTK file, or is truncated. Copy or write it again.")
    if kind not in (None, LEGACY, HDF) and not re.search(rb"</VTKFile\s*>", tail):
        raise FileFormatError(f"{path} is truncated: it lacks </VTKFile>. Copy or write it again.")
    # A text file does not declare its length, so its last number may be truncated.
    if kind == LEGACY and not tail[-1:].isspace() and re.match(rb"(?i).*\n.*\n\s*ASCII", head):
        if b"\nvtk output" in head[:80]:  # VTK's own writer ends every line
            raise FileFormatError(f"{path} is truncated: its last line has no end. Copy or write it again.")
        warn(f"{path} may be truncated, and its last number wrong, since its last line has no end.")
    return HDF if kind is None else kind
