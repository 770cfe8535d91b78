"""What can be seen of a mesh: the outer faces of its solids, and all its other elements."""

from typing import NamedTuple

import numpy as np

from .._reference import ElementType, collapsed, is_first, mend_tetrahedra
from .._topology import Indices, Sides, Topology
from .._transfer import warn_of_unknown

_AT_ONCE, _BUCKETS = 10_000, 2**20


class Patch(NamedTuple):
    """Faces, bars, points or solids of one type, each with its row of nodes and its element.

    `places` are those of the nodes within that element.
    """

    kind: ElementType
    nodes: Indices
    elements: Indices
    places: Indices


def outside(topology: Topology, elements: Indices | None, of_each_block: bool = False) -> list[Patch]:
    """The outside of some ascending elements, or of all."""
    warn_of_unknown(topology, elements, "are not drawn")
    parts = wholes(topology, elements)
    solids = [whole for whole in parts if whole.kind.shape.dimension == 3]
    sides = outer_sides(topology, solids, of_each_block)
    patches = [_whole_patch(whole) for whole in parts if whole.kind.shape.dimension < 3]
    return _joined([*patches, *[_patch(x, *x.kind.side(x.corners)) for x in sides]])


def solids_among(topology: Topology, elements: Indices | None) -> list[Patch]:
    """The solid ones of some ascending elements, or of all, each whole."""
    return _joined([_whole_patch(x) for x in wholes(topology, elements) if x.kind.shape.dimension == 3])


def wholes(topology: Topology, elements: Indices | None) -> list[Sides]:
    """Some ascending elements, or all, by block and less those of unknown type."""
    return [
        Sides(block, block.type, (), rows, np.arange(at.start, at.stop) if elements is None else elements[at])
        for block, at, rows in topology.by_block(elements)
        if block.type is not None
    ]


def outer_sides(topology: Topology, parts: list[Sides], of_each_part: bool = False) -> list[Sides]:
    """The sides of some elements that no other of them, or of their part, has. A collapsed one is none."""
    # A side is known by the sum of a random number for each corner. Two in 10¹⁹ have the same by chance.
    marks = np.random.default_rng(0).integers(0, 2**64, len(topology.node_ids), np.uint64)
    sides = [part._replace(corners=corners) for part in parts for corners in part.kind.shape.sides]
    ends = np.cumsum([0, *[len(side.rows) for side in sides]])
    keys, starts = np.empty(ends[-1], np.uint64), iter(ends)
    for number, part in enumerate(parts):
        own = [keys[(start := next(starts)) : start + len(part.rows)] for _ in part.kind.shape.sides]
        for first in range(0, len(part.rows), _AT_ONCE):
            nodes = nodes_of(part.picked(np.s_[first : first + _AT_ONCE]))[: len(part.kind.shape.corners)]
            marked, repeating = marks.take(nodes), collapsed(part.kind, nodes)
            for corners, key in zip(part.kind.shape.sides, own, strict=True):
                marked[list(corners)].sum(0, out=key[first : first + _AT_ONCE])
                if len(repeating):
                    places = np.ix_(np.array(corners), repeating)
                    key[first + repeating] = (marked[places] * is_first(nodes[places])).sum(0)
        for key in own if of_each_part else ():
            key += number
    ordered = np.sort(keys)
    differs = np.r_[True, ordered[1:] != ordered[:-1], True]
    singles = ordered[differs[1:] & differs[:-1]] if len(keys) else keys
    # Their last bits rule out most other keys, faster than a search would.
    is_possible = np.zeros(_BUCKETS, bool)
    is_possible[singles % _BUCKETS] = True
    found = np.flatnonzero(is_possible.take(keys.view(np.int64) & (_BUCKETS - 1)))
    found = found[singles.take(np.searchsorted(singles, keys[found]), mode="clip") == keys[found]]
    chosen = zip(sides, ends, np.split(found, np.searchsorted(found, ends[1:-1])), strict=False)
    return [with_extent(side.picked(rows - start)) for side, start, rows in chosen if len(rows)]


def with_extent(sides: Sides) -> Sides:
    """Less those that have collapsed, as a face does to a line."""
    return sides.picked(is_first(nodes_of(sides)[list(sides.corners)]).sum(0) >= sides.kind.shape.dimension)


def nodes_of(sides: Sides) -> Indices:
    """All those of the elements: (node, element)."""
    nodes = np.ascontiguousarray(sides.block.connectivity.take(sides.rows, 0).T)
    mend_tetrahedra(sides.kind, nodes)
    return nodes


def _patch(sides: Sides, kind: ElementType, places: list[int]) -> Patch:
    return Patch(kind, nodes_of(sides)[places].T, sides.elements, np.tile(places, (len(sides.rows), 1)))


def _whole_patch(whole: Sides) -> Patch:
    return _patch(whole, whole.kind, list(range(len(whole.kind.nodes))))


def _joined(patches: list[Patch]) -> list[Patch]:
    """One patch for each type, since a polycrystal has thousands of blocks."""
    by_kind: dict[ElementType, list[Patch]] = {}
    for patch in patches:
        if len(patch.nodes):
            by_kind.setdefault(patch.kind, []).append(patch)
    return [
        Patch(kind, *map(np.concatenate, zip(*[part[1:] for part in parts], strict=True)))
        for kind, parts in by_kind.items()
    ]
