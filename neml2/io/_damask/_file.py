"""A DAMASK result file, open only while it is read, and its geometry."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ..._environment import import_extra
from ..._mesh import ELEMENT_TYPES, Block, MeshParts, Topology, as_indices
from ...axes import Labels
from ...types import Vec
from .._errors import explained
from .._files import NETCDF_LOCK, Stamp, changed

# By a part of VTK's name for the cell. A quadratic tetrahedron has "QUAD" in its name too.
_SHAPES = {"HEX": "hex", "TET": "tet", "WEDGE": "wedge", "TRI": "tri", "QUAD": "quad"}


class File(NamedTuple):
    path: Path
    stamp: Stamp

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """Whatever goes wrong in the block is reported as damage."""
        h5py = import_extra("h5py", f"Reading {self.path}", "damask")
        # h5py may share its library with NetCDF.
        with NETCDF_LOCK, explained(f"{self.path} is damaged, truncated or still being written"):
            if Stamp.of(self.path) != self.stamp:
                raise changed(self.path)
            with h5py.File(self.path, "r") as file:
                yield file


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def count_nodes(hdf: Any, cells: int) -> int:
    geometry = hdf["geometry"]
    if "T_c" in geometry:
        return len(geometry["x_n"])
    if math.prod(counts := _grid(geometry, "cells").tolist()) != cells:
        raise ValueError(f"its grid of {counts} does not have its {cells:,} cells")
    return math.prod(count + 1 for count in counts)


def read_position(file: File) -> NDArray[np.float64]:
    """Of the nodes, before they move. Those of a grid run x fastest."""
    with file.opened() as hdf:
        if "T_c" in (geometry := hdf["geometry"]):
            given = np.asarray(geometry["x_n"], np.float64)
            return np.pad(given, [(0, 0), (0, 3 - given.shape[1])])
        cells, size, origin = (_grid(geometry, name) for name in ("cells", "size", "origin"))
    x, y, z = [np.linspace(origin[at], origin[at] + size[at], cells[at] + 1) for at in range(3)]
    return np.stack(np.broadcast_arrays(x, y[:, None], z[:, None, None]), -1).reshape(-1, 3)


def mesh_in(file: File) -> MeshParts:
    position = read_position(file)
    with file.opened() as hdf:
        if "T_c" in (geometry := hdf["geometry"]):
            rows, spelling = as_indices(geometry["T_c"][()] - 1), text(geometry["T_c"].attrs["VTK_TYPE"])
        else:
            rows, spelling = _hexahedra(_grid(geometry, "cells")), "HEXAHEDRON"
    shape = next((shape for part, shape in _SHAPES.items() if part in spelling.upper()), "")
    kind = ELEMENT_TYPES.get(f"{shape}{rows.shape[1]}")
    block = Block(1, kind.name if kind else "", kind, rows, "" if kind else spelling)
    nodes, elements = (Labels(np.arange(1, len(each) + 1)) for each in (position, rows))
    topology = Topology(3 if position[:, 2].any() else 2, nodes, elements, (block,))
    return MeshParts(topology, Vec(torch.from_numpy(position), dims="node", attrs={"units": "m"}))


def _grid(geometry: Any, name: str) -> NDArray[Any]:
    return np.asarray(geometry.attrs[name] if name in geometry.attrs else geometry[name])


def _hexahedra(cells: NDArray[Any]) -> NDArray[Any]:
    x, y, z = (int(count) + 1 for count in cells)
    firsts = as_indices(np.arange(x * y * z)).reshape(z, y, x)[:-1, :-1, :-1].reshape(-1, 1)
    bottom = np.array([0, 1, x + 1, x], firsts.dtype)
    rows: NDArray[Any] = firsts + np.concatenate([bottom, bottom + x * y])
    return rows
