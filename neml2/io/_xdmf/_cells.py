"""Blocks of elements from a grid's topology. Their nodes are in VTK's order, which is ours."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._mesh import ELEMENT_TYPES, Block, as_indices
from ..._xarray import distinct_names
from ._grids import Grid

# For each type: its code in a mixed topology, our name, and XDMF's.
_CELLS = re.findall(
    r"(\d+) (\w+) ([\w ]+)",
    """1 point1 polyvertex, 2 bar2 polyline, 4 tri3 triangle, 5 quad4 quadrilateral, 6 tet4 tetrahedron,
    7 pyramid5 pyramid, 8 wedge6 wedge, 9 hex8 hexahedron, 34 bar3 edge_3, 35 quad9 quadrilateral_9 quad_9,
    36 tri6 triangle_6 tri_6, 37 quad8 quadrilateral_8 quad_8, 38 tet10 tetrahedron_10 tet_10,
    39 pyramid13 pyramid_13, 40 wedge15 wedge_15, 41 wedge18 wedge_18, 48 hex20 hexahedron_20 hex_20,
    50 hex27 hexahedron_27 hex_27""",
)
_TYPES = {word: ELEMENT_TYPES[ours] for _, ours, words in _CELLS for word in words.split()}
_MIXED = {int(code): words.split()[0] for code, _, words in _CELLS}


def blocks_of(grid: Grid) -> list[Block]:
    """One for each run of cells of one type."""
    numbers, word = grid.topology.read(), grid.topology.kind
    if numbers.dtype.kind not in "iu":
        raise ValueError(f"the cells of grid {grid.name!r} are not integers")
    if word == "mixed":
        runs = list(_runs(numbers.ravel()))
    else:
        width = len(_TYPES[word].nodes) if word in _TYPES else numbers.shape[-1]
        stated = int(grid.counts.get("NodesPerElement", width))
        if numbers.shape[1:] not in ((), (stated,)) or stated != width:
            raise ValueError(f"grid {grid.name!r} has {numbers.shape} nodes for a {word} of {stated}")
        runs = [(word, numbers.reshape(-1, width))]
    count = sum(len(rows) for _, rows in runs)
    if (stated := int(grid.counts.get("NumberOfElements", count))) != count:
        raise ValueError(f"grid {grid.name!r} declares {stated:,} cells, but has {count:,}")
    names = distinct_names([(_TYPES[word].name if word in _TYPES else word, "") for word, _ in runs])
    return [
        Block(at + 1, names[at], _TYPES.get(word), as_indices(rows), "" if word in _TYPES else word)
        for at, (word, rows) in enumerate(runs)
    ]


def _runs(numbers: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """A cell is its code and its nodes. A polyvertex or a polyline has their count between the two."""
    cells, at, listed = list[tuple[str, int]](), 0, numbers.tolist()
    while at < len(listed):
        word = _MIXED.get(code := listed[at], "")
        width, at = len(_TYPES[word].nodes) if word else 0, at + 1 + (code < 3)
        if not word or at + width > len(listed) or (code < 3 and listed[at - 1] != width):
            raise ValueError(f"cell {len(cells) + 1:,} is cut short, or we lack its type {code}")
        cells.append((word, at))
        at += width
    for word, run in itertools.groupby(cells, lambda cell: cell[0]):
        yield word, numbers[np.add.outer([at for _, at in run], np.arange(len(_TYPES[word].nodes)))]


def find_rows(rows: NDArray[Any], among: NDArray[Any]) -> NDArray[Any] | None:
    """For each cell, the row that has its nodes in any order. None unless each has one of its own."""
    codes = np.unique(np.sort(np.concatenate([among, rows])), axis=0, return_inverse=True)[1].ravel()
    places = np.full(len(codes), -1)
    places[codes[: len(among)]] = np.arange(len(among))
    found = places[codes[len(among) :]]
    return found if found.min() >= 0 and len(np.unique(found)) == len(found) else None
