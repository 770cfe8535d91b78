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
from ..._mesh import ELEMENT_TYPES, Block, MeshParts, PointRule, Topology, as_indices, is_plane, point_rule
from ...axes import Labels
from ...types import Vec
from .._errors import explained
from .._files import NETCDF_LOCK, Stamp, changed

_EXPANSION = 2000  # beyond what compression gives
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


def written(dataset: Any) -> Any:
    """A dataset, unless the file lacks the bytes for it. HDF5 would make up zeros for them."""
    if dataset.nbytes > _EXPANSION * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} declares the shape {dataset.shape}, but does not hold that much")
    return dataset


def read_position(geometry: Any, points: int) -> NDArray[np.float64]:
    """Of the nodes, before they move. Those of a grid run x fastest."""
    if "x_n" in geometry:
        return in_space(geometry["x_n"])
    cells, size, origin = (_grid(geometry, name) for name in ("cells", "size", "origin"))
    if cells.min() < 1 or math.prod(cells.tolist()) != points:
        raise ValueError(f"its grid of {cells.tolist()} does not have its {points:,} cells")
    x, y, z = [np.linspace(origin[at], origin[at] + size[at], cells[at] + 1) for at in range(3)]
    return np.stack(np.broadcast_arrays(x, y[:, None], z[:, None, None]), -1).reshape(-1, 3)


def in_space(dataset: Any) -> NDArray[np.float64]:
    return np.pad(np.asarray(written(dataset), np.float64), [(0, 0), (0, 3 - dataset.shape[1])])


def mesh_in(geometry: Any, position: NDArray[Any], phases: NDArray[Any]) -> MeshParts | None:
    """None for the mesh solver before DAMASK 3.1, which does not say which nodes an element has."""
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
    """The mesh solver's straight elements, and the rule of their points if their places tell it.

    The file names no order of nodes, so its positions must bear out ours.
    """
    rows = written(geometry["T_e"])[()]
    rows = as_indices(rows - min(rows.min(), 1))
    kind = ELEMENT_TYPES.get(f"{'tri' if dimension == 2 else 'tet'}{rows.shape[1]}")
    offsets = (position[rows] - position[rows[:, :1]])[..., :dimension]
    for node, around in enumerate(kind.nodes if kind else []):
        if abs(offsets[:, node] - offsets[:, around].mean(1)).max() > 1e-6 * abs(offsets).max():
            raise ValueError("the nodes of T_e are not in VTK's order")
    points = (in_space(geometry["x_p"]).reshape(len(rows), -1, 3) - position[rows[:, :1]])[..., :dimension]
    shares, phases = (
        points @ np.linalg.inv(offsets[:, 1 : dimension + 1]),
        phases.reshape(*points.shape[:2], -1),
    )
    if shares.min() < -1e-6 or shares.sum(-1).max() > 1 + 1e-6 or (phases != phases[:, :1]).any():
        raise ValueError("the points x_p do not lie in the elements T_e in turn")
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
