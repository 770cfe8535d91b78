"""Reads the model of a DAMASK run from its result file: the mesh, grains and volume fractions."""

import base64
import contextlib
import itertools
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import torch
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._mesh import ELEMENT_TYPES, Block, MeshParts, PointRule, Topology, as_indices, is_plane, point_rule
from ...axes import Labels, warn
from ...types import Vec
from .._errors import explained
from .._files import NETCDF_LOCK, Stamp, changed

_EXPANSION = 2000  # more than any real compression ratio
# The shape for a part of VTK's name for a cell. "QUAD" comes last, since it also occurs in "QUADRATIC".
_SHAPES = {"HEX": "hex", "TET": "tet", "WEDGE": "wedge", "TRI": "tri", "QUAD": "quad"}
_FAULTS = (AttributeError, LookupError, SyntaxError, TypeError, ValueError, zlib.error)


class File(NamedTuple):
    path: Path
    stamp: Stamp

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """Open the file for the length of a block. Any error in the block is reported as damage."""
        h5py = import_extra("h5py", f"Reading {self.path}", "damask")
        # h5py may share its library with NetCDF.
        with NETCDF_LOCK, explained(f"{self.path} is damaged, truncated or still being written"):
            if Stamp.of(self.path) != self.stamp:
                raise changed(self.path)
            with h5py.File(self.path, "r") as file:
                yield file


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def written(dataset: Any) -> Any:
    """Return a dataset, or raise if it is larger than its storage allows. HDF5 would fill it with zeros."""
    if dataset.nbytes > _EXPANSION * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} declares the shape {dataset.shape}, but does not hold that much")
    return dataset


def read_position(geometry: Any, points: int) -> NDArray[np.float64]:
    """The undeformed positions of the nodes. On a grid, x varies fastest."""
    if "x_n" in geometry:
        return as_3d_points(geometry["x_n"])
    cells, size, origin = (_grid(geometry, name) for name in ("cells", "size", "origin"))
    if cells.min() < 1 or math.prod(cells.tolist()) != points:
        raise ValueError(f"its grid of {cells.tolist()} does not have its {points:,} cells")
    x, y, z = [np.linspace(origin[at], origin[at] + size[at], cells[at] + 1) for at in range(3)]
    return np.stack(np.broadcast_arrays(x, y[:, None], z[:, None, None]), -1).reshape(-1, 3)


def as_3d_points(dataset: Any) -> NDArray[np.float64]:
    return np.pad(np.asarray(written(dataset), np.float64), [(0, 0), (0, 3 - dataset.shape[1])])


def read_mesh(geometry: Any, position: NDArray[Any], phases: NDArray[Any]) -> MeshParts | None:
    """Returns None for the mesh solver before DAMASK 3.1, which does not store the connectivity."""
    dimension, rule = 2 if is_plane(torch.from_numpy(position)) else 3, None
    if "T_e" in geometry:
        rows, rule = _simplices(geometry, position, dimension, phases)
        spelling = "TRI" if dimension == 2 else "TET"
    elif "T_c" in geometry:
        rows, spelling = as_indices(written(geometry["T_c"])[()] - 1), text(geometry["T_c"].attrs["VTK_TYPE"])
        if len(rows) != len(phases):
            raise ValueError(f"T_c has {len(rows):,} rows for {len(phases):,} cells")
    elif "x_n" in geometry:
        return None
    else:
        rows, spelling, dimension = _hexahedra(_grid(geometry, "cells")), "HEXAHEDRON", 3
    shape = next((shape for part, shape in _SHAPES.items() if part in spelling.upper()), "")
    kind = ELEMENT_TYPES.get(f"{shape}{rows.shape[1]}")
    block = Block(1, kind.name if kind else "", kind, rows, "" if kind else spelling, rule)
    nodes, elements = (Labels(np.arange(1, len(each) + 1)) for each in (position, rows))
    topology = Topology(dimension, nodes, elements, (block,))
    return MeshParts(topology, Vec(torch.tensor(position), dims="node", attrs={"units": "m"}))


def _simplices(
    geometry: Any, position: NDArray[Any], dimension: int, phases: NDArray[Any]
) -> tuple[NDArray[Any], PointRule | None]:
    """The mesh solver's straight elements, and their integration rule if the points' positions show it.

    The file does not state its order of nodes, so the positions are checked against ours.
    """
    rows = written(geometry["T_e"])[()]
    rows = as_indices(rows - min(rows.min(), 1))
    kind = ELEMENT_TYPES.get(f"{'tri' if dimension == 2 else 'tet'}{rows.shape[1]}")
    offsets = (position[rows] - position[rows[:, :1]])[..., :dimension]
    for node, around in enumerate(kind.nodes if kind else []):
        if abs(offsets[:, node] - offsets[:, around].mean(1)).max() > 1e-6 * abs(offsets).max():
            raise ValueError("the nodes of T_e are not in VTK's order")
    points = (as_3d_points(geometry["x_p"]).reshape(len(rows), -1, 3) - position[rows[:, :1]])[
        ..., :dimension
    ]
    shares = points @ np.linalg.inv(offsets[:, 1 : dimension + 1])
    phases = phases.reshape(*points.shape[:2], -1)
    if shares.min() < -1e-6 or shares.sum(-1).max() > 1 + 1e-6 or (phases != phases[:, :1]).any():
        raise ValueError("the points x_p do not lie in the elements T_e, in the same order")
    if kind and np.ptp(shares, axis=0).max() < 1e-6:
        with contextlib.suppress(ValueError):
            return rows, point_rule(kind.shape, shares[0])
    return rows, None


def _grid(geometry: Any, name: str) -> NDArray[Any]:
    return np.reshape(geometry.attrs[name] if name in geometry.attrs else written(geometry[name])[()], 3)


def _hexahedra(cells: NDArray[Any]) -> NDArray[Any]:
    x, y, z = (int(count) + 1 for count in cells)
    firsts = as_indices(np.arange(x * y * z)).reshape(z, y, x)[:-1, :-1, :-1].reshape(-1, 1)
    bottom = np.array([0, 1, x + 1, x], firsts.dtype)
    rows: NDArray[Any] = firsts + np.concatenate([bottom, bottom + x * y])
    return rows


def read_inputs(hdf: Any) -> dict[str, bytes]:
    """Copies of the input files, by descriptions such as "material configuration"."""
    stored = [entry for entry in hdf.get("setup", {}).values() if hasattr(entry, "dtype")]
    return {text(x.attrs.get("description", "")): bytes(np.ravel(written(x)[()])[0]) for x in stored}


def grains(path: Path, inputs: dict[str, bytes], codes: NDArray[Any]) -> NDArray[np.intp] | None:
    """The material index of each cell, if the file holds a copy of its grid. `codes` has the phases."""
    if not any([description.startswith("geometry") for description in inputs]):
        return None
    try:
        materials = _materials(_input(inputs, "geometry"))
        _, firsts, places = np.unique(materials, return_index=True, return_inverse=True)
        if len(materials) != len(codes) or not np.array_equal(codes[firsts][places], codes):
            raise ValueError("the grid in it has other cells or phases than its results")
    except _FAULTS as error:
        warn(f"{path} has no coordinate 'grain' ({error}).")
        return None
    return materials


def fractions(path: Path, inputs: dict[str, bytes], names: list[str], codes: NDArray[Any]) -> Any:
    """Volume fractions by cell and constituent, or None with a warning. `codes` indexes into `names`."""
    yaml = import_extra("yaml", f"Reading {path}", "damask")
    try:
        # This loader keeps all values as strings, so that a phase may be called `no`.
        config = yaml.load(_input(inputs, "material"), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        shape = len(config["material"]), codes.shape[1]
        shares, phases = np.zeros(shape), np.full(shape, -1)
        for row, material in enumerate(config["material"]):
            for column, constituent in enumerate(material["constituents"]):
                shares[row, column] = float(constituent.get("v", 1))
                phases[row, column] = names.index(name) if (name := constituent["phase"]) in names else -2
        if (shares == shares[0]).all():
            return np.tile(shares[0], (len(codes), 1))
        materials = _materials(_input(inputs, "geometry"))
        if not np.array_equal(phases[materials], codes):
            raise ValueError("the input files in it have other phases than its results")
        return shares[materials]
    except (yaml.YAMLError, *_FAULTS) as error:
        warn(
            f"{path} has no field 'fraction' ({error}). Constituents may have unequal shares, so weight "
            "them by the values of v in the run's material file."
        )
        return None


def _input(inputs: dict[str, bytes], kind: str) -> bytes:
    for description, contents in inputs.items():
        if description.startswith(kind):
            return contents
    raise LookupError(f"it holds no copy of the {kind} file")


def _materials(vti: bytes) -> NDArray[np.intp]:
    """The material index of each cell. The grid solver accepts only inline base64, so VTK is not needed."""
    root = ElementTree.fromstring(vti)
    array = root.findall(".//CellData/DataArray[@Name='material']")[0]
    order: Any = ">" if root.get("byte_order") == "BigEndian" else "<"
    size = np.dtype(root.get("header_type", "UInt32").lower()).newbyteorder(order)
    # The header may be encoded separately from the data, and then ends in its own padding.
    data = b"".join(base64.b64decode(part + "==") for part in (array.text or "").replace("=", " ").split())
    if root.get("compressor"):
        header = np.frombuffer(data, size, 3 + int(np.frombuffer(data, size, 1)[0]))
        bounds = itertools.accumulate(header[3:].tolist(), initial=header.nbytes)
        data = b"".join(zlib.decompress(data[start:end]) for start, end in itertools.pairwise(bounds))
    else:
        data = data[size.itemsize :]
    return np.frombuffer(data, np.dtype(array.attrib["type"].lower()).newbyteorder(order)).astype(np.intp)
