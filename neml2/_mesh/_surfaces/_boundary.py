"""The outer sides of a mesh: as a `Surface` to evaluate fields on, and as patches to draw."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .._geometry import Geometry
from .._inputs import nodes_of, sets_named
from .._reference import (
    PYRAMID,
    Array,
    Corners,
    ElementType,
    collapsed,
    degree,
    face_rule,
    is_first,
    node_points,
    shape_values,
)
from .._topology import Indices, Sides, SideSet, Topology, title
from ._surface import Faces, Surface

_AT_ONCE, _BUCKETS = 10_000, 2**20


class Patch(NamedTuple):
    """Faces, bars, points or solids of one type."""

    kind: ElementType
    nodes: Indices  # a row for each face
    elements: Indices  # the element of each face
    places: Indices  # the local number of each node within that element


def boundary(mesh: Geometry, elements: Indices | None, keys: Sequence[Any], kind: str | None) -> Surface:
    """The sides of `elements` that are in the sets `keys`, or their whole outside if there are no keys."""
    topology = mesh._topology
    if keys:
        sides = _merged([x for key in keys for x in _of_set(topology, elements, key, kind)])
        topology.common_dimension(np.unique(np.concatenate([x.elements for x in sides])))
    elif not topology.common_dimension(elements):
        raise ValueError("boundary: the fields have no element with a length, an area or a volume.")
    elif not (sides := _merged(_outer_sides(topology, topology.whole_elements(elements)))):
        raise ValueError("boundary: these elements close on themselves, and so have no outer side.")
    faces = [x.kind.side(x.corners) for x in sides]
    order, position = max([degree(face) for face, _ in faces]), mesh._position._data
    found = []
    for side, (face, places) in zip(sides, faces, strict=True):
        nodes, points = side.nodes()[places].T, _coordinates(side.kind, side.corners, order)
        coordinates = position.new_tensor(points[:, None], dtype=torch.float64).expand(-1, len(side.rows), -1)
        found.append(Faces(face, face_rule(face, order), nodes, side.elements, coordinates))
    return Surface(mesh, found, mesh._position, topology.node_ids)


def _of_set(topology: Topology, elements: Indices | None, key: Any, kind: str | None) -> list[Sides]:
    """The sides in a set. A node set selects the outer sides whose corners all belong to it."""
    members, group = nodes_of(topology, [key], kind), sets_named(topology, key, kind)[-1]
    if isinstance(group, SideSet):
        sides = list(topology.sides_of(group))
        if any([len(x.corners) == len(x.kind.shape.corners) for x in sides]):
            raise ValueError(
                f"{title(group)} contains the front or back face of a shell or a beam, which is the whole "
                "element. Select those elements, and use mesh.integrate."
            )
        sides = sides if elements is None else [x.picked(np.isin(x.elements, elements)) for x in sides]
        sides = [x.uncollapsed() for x in sides]
    else:
        is_member = np.zeros(len(topology.node_ids), bool)
        is_member[members] = True
        outer = _outer_sides(topology, topology.whole_elements(elements))
        sides = [x.picked(np.all(is_member[x.nodes()[list(x.corners)]], 0)) for x in outer]
    if not any([len(x.rows) for x in sides]):
        raise ValueError(
            f"{title(group)} has no whole side on the outside of the fields' elements. For an interface, "
            "select the elements on one side of it first."
        )
    return sides


def _merged(sides: list[Sides]) -> list[Sides]:
    """Join the groups that have the same block and corners, and drop repeated sides."""
    groups: dict[tuple[int, Corners], list[Sides]] = {}
    for side in sides:
        if len(side.rows):
            block_start = side.elements[0] - side.rows[0]
            groups.setdefault((int(block_start), side.corners), []).append(side)
    merged = []
    for (start, _), group in groups.items():
        rows = np.unique(np.concatenate([x.rows for x in group]))
        merged.append(group[0]._replace(rows=rows, elements=rows + start))
    return merged


@functools.cache
def _coordinates(kind: ElementType, corners: Corners, order: int) -> Array:
    """The local coordinates, in the element, of the integration points of one of its faces."""
    face, places = kind.side(corners)
    weights, nodes = shape_values(face, face_rule(face, order).points), node_points(kind)[places]
    if kind.shape != PYRAMID:
        return np.asarray(weights @ nodes)
    # A pyramid has the local coordinates of a cube, in which its triangular faces are not linear.
    nodes[:, :2] *= 1 - nodes[:, 2:]
    points: Array = weights @ nodes
    points[:, :2] /= 1 - points[:, 2:]
    return points


def outside(topology: Topology, elements: Indices | None, of_each_block: bool = False) -> list[Patch]:
    """The visible faces, bars and points of some elements. `of_each_block` keeps faces between blocks."""
    topology.warn_of_unknown(elements, "are not drawn")
    parts = topology.whole_elements(elements)
    sides = _outer_sides(topology, [x for x in parts if x.kind.shape.dimension == 3], of_each_block)
    return _patches([x for x in parts if x.kind.shape.dimension < 3] + sides)


def solids_among(topology: Topology, elements: Indices | None) -> list[Patch]:
    return _patches([x for x in topology.whole_elements(elements) if x.kind.shape.dimension == 3])


def _outer_sides(topology: Topology, parts: list[Sides], of_each_part: bool = False) -> list[Sides]:
    """The sides that belong to only one element, overall or within each part. Collapsed ones are left out."""
    # A side's key is the sum of a random number for each corner. Two keys collide with a chance of 1 in 10¹⁹.
    marks = np.random.default_rng(0).integers(0, 2**64, len(topology.node_ids), np.uint64)
    sides = [part._replace(corners=corners) for part in parts for corners in part.kind.shape.sides]
    ends = np.cumsum([0, *[len(side.rows) for side in sides]])
    keys, starts = np.empty(ends[-1], np.uint64), iter(ends)
    for number, part in enumerate(parts):
        own = [keys[(start := next(starts)) : start + len(part.rows)] for _ in part.kind.shape.sides]
        for first in range(0, len(part.rows), _AT_ONCE):
            nodes = part.picked(np.s_[first : first + _AT_ONCE]).nodes()[: len(part.kind.shape.corners)]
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
    # A table of the single keys' last bits rules out most other keys, faster than a search would.
    is_possible = np.zeros(_BUCKETS, bool)
    is_possible[singles % _BUCKETS] = True
    found = np.flatnonzero(is_possible.take(keys.view(np.int64) & (_BUCKETS - 1)))
    found = found[singles.take(np.searchsorted(singles, keys[found]), mode="clip") == keys[found]]
    chosen = zip(sides, ends, np.split(found, np.searchsorted(found, ends[1:-1])), strict=False)
    return [side.picked(rows - start).uncollapsed() for side, start, rows in chosen if len(rows)]


def _patches(groups: list[Sides]) -> list[Patch]:
    """Join sides and whole elements into one patch for each type, since there may be thousands of blocks."""
    by_kind: dict[ElementType, list[tuple[Indices, ...]]] = {}
    for x in groups:
        kind, places = x.kind.side(x.corners) if x.corners else (x.kind, list(range(len(x.kind.nodes))))
        if len(x.rows):
            tiled = np.tile(places, (len(x.rows), 1))
            by_kind.setdefault(kind, []).append((x.nodes()[places].T, x.elements, tiled))
    return [Patch(kind, *map(np.concatenate, zip(*parts, strict=True))) for kind, parts in by_kind.items()]
