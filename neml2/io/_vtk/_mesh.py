"""A topology from VTK's cells."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ..._mesh import ELEMENT_TYPES, Block, PointRule, Topology, as_indices
from ..._xarray import distinct_names
from ...axes import Labels
from ._joint import Joint
from ._piece import Piece
from ._series import Series

# Polygons, pixels, voxels and the like, and from 68 the Lagrange cells up to the second order.
_ALSO = {2: "point1", 4: "bar2", 7: "tri3 quad4", 8: "quad4", 11: "hex8", 68: "bar2 bar3"}
_ALSO |= {69: "tri3 tri6 tri7", 70: "quad4 quad9", 71: "tet4 tet10", 72: "hex8 hex27", 73: "wedge6 wedge18"}
# By VTK's number for a cell and its number of points.
_NAMES = {(x.vtk_cell, x.vtk_nodes): x.name for x in ELEMENT_TYPES.values() if x.vtk_nodes == len(x.nodes)}
_NAMES |= {(cell, len(ELEMENT_TYPES[x].nodes)): x for cell, names in _ALSO.items() for x in names.split()}
_ORDERS = {8: [0, 1, 3, 2], 11: [0, 1, 3, 2, 4, 5, 7, 6]}  # of pixels and voxels


def topology_of(series: Series, labels: Mapping[str, xr.Variable], rules: Mapping[str, Any]) -> Topology:
    blocks = tuple(
        x._replace(rule=PointRule.of(x.type and rules.get(x.type.name)))
        for x in _blocks(series.joint, series.pieces(0, []))
    )
    dimension = max([series.dimension, *[block.type.shape.dimension for block in blocks if block.type]])
    return Topology(dimension, Labels(labels["node"].values), Labels(labels["element"].values), blocks)


def _blocks(joint: Joint, pieces: Sequence[Piece]) -> Iterator[Block]:
    """One for each run of cells of one type in one of the file's blocks."""
    cells, kinds = joint.cells(pieces), joint.kinds(pieces)
    bounds = [*np.flatnonzero(np.diff(kinds, prepend=-1)).tolist(), len(kinds)]
    runs = [divmod(int(kinds[start]) % 2**40, 256) for start in bounds[:-1]]
    types = [ELEMENT_TYPES.get(_NAMES.get((cell, width), "")) for width, cell in runs]
    given = [pieces[kinds[start] >> 40].name for start in bounds[:-1]]
    wishes = [name or (kind.name if kind else "") for name, kind in zip(given, types, strict=True)]
    names = iter(distinct_names([(wish, "") for wish in wishes if wish], []))
    for at, (start, stop) in enumerate(itertools.pairwise(bounds)):
        (width, cell), kind = runs[at], types[at]
        rows = cells.points[cells.offsets[start] : cells.offsets[stop]].reshape(stop - start, width)
        rows = as_indices(rows[:, _ORDERS[cell]] if kind and cell in _ORDERS else rows)
        yield Block(at + 1, wishes[at] and next(names), kind, rows, "" if kind else f"VTK cell {cell}")
