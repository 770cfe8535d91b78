"""Parses the grids that an XDMF file describes, and locates their numbers."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, parse

import numpy as np
from numpy.typing import NDArray

from ..._environment import import_extra
from ...axes import did_you_mean
from .._errors import FileFormatError, explained
from .._files import NETCDF_LOCK, Stamp, changed, require_memory

PLACES = {"cell": "element", "node": "node"}

# For each tag and attribute, the values that can be read. The first is the default.
_KNOWN = {
    "Grid": {"GridType": ["uniform"]},
    "Time": {"TimeType": ["single"]},
    "Topology": {"BaseOffset": ["0"], "Order": [""]},
    "Geometry": {"GeometryType": ["xyz", "xy", "x"], "Type": ["xyz", "xy"], "Origin": [""]},
    "Attribute": {"Center": ["node", "cell"], "ItemType": [""]},
    "DataItem": {"Format": ["xml", "hdf"], "ItemType": ["uniform"], "Reference": [""]},
}
_POINTER = re.compile(
    r"""xpointer\((?:/|//?Xdmf/Domain)/Grid(?:\[@(\w+)=["']([^"']*)["']\])?(\[1\])?/"""
    r"(Topology|Geometry|\*\[self::Topology or self::Geometry\])\)"
)


class Item(NamedTuple):
    """An array in an HDF5 file, or one from the XML itself, which is held in `values`."""

    kind: str  # the type of the element that holds it, such as "vector" or "xy"
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: NDArray[Any] | None
    source: tuple[Path, Stamp, str] | None = None  # the HDF5 file and the dataset in it

    def read(self) -> NDArray[Any]:
        if self.source is None:
            return np.array(self.values)
        path, stamp, name = self.source
        # h5py may share its library with NetCDF.
        with NETCDF_LOCK, explained(f"{path} is damaged, truncated or still being written"):
            if Stamp.of(path) != stamp:
                raise changed(path)
            with import_extra("h5py", f"Reading {path}", "xdmf").File(path, "r") as file:
                return np.asarray(file[name], self.dtype).reshape(self.shape)

    def equals(self, other: "Item") -> bool:
        return self is other or (self.kind == other.kind and np.array_equal(self.read(), other.read()))


class Grid(NamedTuple):
    """One mesh at one time."""

    name: str
    time: float | None
    topology: Item
    counts: dict[str, str]  # the attributes of <Topology>, such as NumberOfElements
    geometry: Item
    arrays: list[tuple[str, str, Item]]  # name, axis and array


def grids_in(path: Path, names: Sequence[str] | None) -> list[Grid]:
    """Checks each array's declared shape against its HDF5 dataset, without reading the numbers."""
    with explained(f"{path} is damaged, truncated or still being written"):
        root = parse(path).getroot()
    tops = [x for x in root.findall("Domain/*") if x.tag != "Information"]
    present = [top.get("Name", "") for top in tops]
    for name in set(names or ()).difference(present):
        raise ValueError(f"{path} has no grid {name!r}, only {present}.{did_you_mean(name, present)}")
    in_hdf = any(x.get("Format", "").lower() == "hdf" for x in root.iter("DataItem"))
    h5py = import_extra("h5py", f"Reading {path}", "xdmf") if in_hdf else None
    with NETCDF_LOCK, explained(f"{path} is damaged"), contextlib.ExitStack() as stack:
        parser = _Parser(path, tops, h5py, stack)
        grids = [x for top in tops if not names or top.get("Name") in names for x in parser.steps(top)]
        if not grids:
            raise ValueError("it has no grid")
    return grids


class _Parser:
    def __init__(self, path: Path, tops: list[Element], h5py: Any, stack: contextlib.ExitStack) -> None:
        self._path, self._tops, self._h5py, self._stack = path, tops, h5py, stack
        self._items: dict[Element, Item] = {}
        self._file: tuple[str, Stamp, Any] | None = None

    def require(self, is_known: object, element: Element) -> None:
        values = _KNOWN.get(element.tag, {}).items()
        if not is_known or any(element.get(key, known[0]).lower() not in known for key, known in values):
            shown = [element.tag.rpartition("}")[2], *[f'{key}="{x}"' for key, x in element.items()]]
            raise FileFormatError(
                f"{self._path} has <{' '.join(shown)}>, in a form that cannot be read. Choose other grids "
                "with grids=, or save it from ParaView as .vtu or .pvd."
            )

    def steps(self, top: Element) -> Iterator[Grid]:
        is_series = f"{top.get('GridType')} {top.get('CollectionType')}".lower() == "collection temporal"
        for grid in [x for x in top if x.tag != "Information"] if is_series else [top]:
            self.require(grid.tag == "Grid", grid)
            parts: dict[str, list[Element]] = {x: [] for x in ("Topology", "Geometry", "Time", "Attribute")}
            for part in [x for child in grid for x in self._resolved(child) if x.tag != "Information"]:
                self.require(part.tag in parts, part)
                parts[part.tag].append(part)
            topologies, geometries, times, arrays = parts.values()
            name, values = top.get("Name", ""), [float(x.get("Value", "nan")) for x in times]
            if (len(topologies), len(geometries)) != (1, 1):
                raise ValueError(f"grid {name!r} must have one Topology and one Geometry")
            if not is_series <= len(values) <= 1 or not np.isfinite(values).all():
                raise ValueError(f"a step of grid {name!r} has the times {values}")
            topology, geometry = self._item(topologies[0]), self._item(geometries[0])
            axes = [PLACES[x.get("Center", "node").lower()] for x in arrays]
            own = [(x.get("Name", "data"), axis, self._item(x)) for x, axis in zip(arrays, axes, strict=True)]
            yield Grid(name, values[0] if values else None, topology, topologies[0].attrib, geometry, own)

    def _resolved(self, child: Element) -> list[Element]:
        """The element itself or, for an XInclude, the topology and geometry that it points to."""
        match = _POINTER.fullmatch(child.get("xpointer", ""))
        if not match or not child.tag.endswith("XInclude}include") or child.get("href"):
            return [child]
        key, value, first, tags = match.groups()
        grids = [x for x in self._tops if not key or x.get(key) == value][: 1 if first else None]
        return [part for grid in grids for part in grid if part.tag in re.findall(r"\w+", tags)]

    def _item(self, owner: Element) -> Item:
        if owner in self._items:
            return self._items[owner]
        self.require(len(entries := owner.findall("DataItem")) == 1, owner)
        self.require(not len(entry := entries[0]), entry)
        kind = owner.get(f"{owner.tag}Type", owner.get("Type", "")).lower()
        shape, text = tuple(map(int, entry.get("Dimensions", "").split())), (entry.text or "").strip()
        if entry.get("Format", "").lower() == "hdf":
            stored, source = self._dataset(text)
            fits = [x for x in stored.shape if x != 1] == [x for x in shape if x != 1]
        else:
            is_whole = entry.get("NumberType", entry.get("DataType", "Float")).lower() != "float"
            stored, source = np.array(text.split(), np.int64 if is_whole else np.float64), None
            fits = stored.size == math.prod(shape)
        if not fits or min(shape, default=0) < 1 or stored.dtype.kind not in "biuf":
            name = owner.get("Name", owner.tag)
            raise ValueError(f"{name!r} declares {shape} numbers, but has {stored.shape} of {stored.dtype}")
        values, dtype = None if source else stored.reshape(shape), stored.dtype.newbyteorder("=")
        return self._items.setdefault(owner, Item(kind, shape, dtype, values, source))

    def _dataset(self, text: str) -> tuple[Any, tuple[Path, Stamp, str]]:
        relative, _, name = text.partition(":")
        path = self._path.absolute().parent / relative
        if self._file is None or self._file[0] != relative:
            if Path(relative).anchor or not path.is_file():
                raise FileFormatError(
                    f"{self._path} has its numbers in {relative}, which is missing or not a relative path. "
                    "Put it beside the XDMF file: meshio writes that of a series to the working folder."
                )
            self._stack.close()  # a run may have more files than a process may open
            with explained(f"{path} is damaged, truncated or still being written"):
                self._file = relative, Stamp.of(path), self._stack.enter_context(self._h5py.File(path, "r"))
        _, stamp, file = self._file
        # HDF5 would follow a link to any other file, and return zeros for a dataset that was never written.
        is_here = (stored := file.get(name)) is not None and stored.id.fileno == file.id.fileno
        if not is_here or stored.external or not stored.id.get_storage_size():
            raise ValueError(f"{relative} holds no numbers at {name}")
        require_memory(path, stored.nbytes, f"the numbers of {name}")
        return stored, (path, stamp, name)
