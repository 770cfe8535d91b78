"""A topology from VTK's cells."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np
import xarray as xr

from ..._mesh import ELEMENT_TYPES, Block, Topology, as_indices
from ..._xarray import distinct_names
from ...axes import Labels
from ._piece import Cells
from ._series import Series

# By VTK's number for a cell and its number of points. Lagrange cells, from 68, go up to the second order.
_NAMES = {
    **{(x.vtk_cell, x.vtk_nodes): x.name for x in ELEMENT_TYPES.values() if x.vtk_nodes == len(x.nodes)},
    (2, 1): "point1",
    (4, 2): "bar2",
    (7, 3): "tri3",
    (7, 4): "quad4",
    (8, 4): "quad4",
    (11, 8): "hex8",
    (68, 2): "bar2",
    (68, 3): "bar3",
    (69, 3): "tri3",
    (69, 6): "tri6",
    (69, 7): "tri7",
    (70, 4): "quad4",
    (70, 9): "quad9",
    (71, 4): "tet4",
    (71, 10): "tet10",
    (72, 8): "hex8",
    (72, 27): "hex27",
    (73, 6): "wedge6",
    (73, 18): "wedge18",
}
_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6]}  # of pixels and voxels


def topology_of(series: Series, labels: Mapping[str, xr.Variable]) -> Topology:
    blocks = tuple(_blocks(series.cells()))
    dimension = max([series.dimension, *[block.type.shape.dimension for block in blocks if block.type]])
    return Topology(dimension, Labels(labels["node"].values), Labels(labels["element"].values), blocks)


def _blocks(cells: Cells) -> Iterator[Block]:
    """One for each run of cells of one type."""
    kinds = cells.kinds()
    bounds = [*np.flatnonzero(np.diff(kinds, prepend=-1)).tolist(), len(kinds)]
    runs = [divmod(int(kinds[start]), 256) for start in bounds[:-1]]
    types = [ELEMENT_TYPES.get(_NAMES.get((cell, width), "")) for width, cell in runs]
    names = iter(distinct_names([(kind.name, "") for kind in types if kind], []))
    for at, (start, stop) in enumerate(itertools.pairwise(bounds)):
        (width, cell), kind = runs[at], types[at]
        rows = cells.points[cells.offsets[start] : cells.offsets[stop]].reshape(stop - start, width)
        rows = as_indices(rows[:, _ORDERS[cell]] if kind and cell in _ORDERS else rows)
        yield Block(at + 1, next(names) if kind else "", kind, rows, "" if kind else f"VTK cell {cell}")
