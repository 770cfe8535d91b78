"""The sides of elements as a surface."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ..._core import as_array
from .._geometry import Geometry
from .._inputs import nodes_of as members_of
from .._inputs import sets_named
from .._means import common_dimension
from .._reference import (
    PYRAMID,
    Array,
    Corners,
    ElementType,
    PointRule,
    degree,
    face_rule,
    node_points,
    shape_functions,
)
from .._topology import Indices, Sides, SideSet, Topology, title
from ._outside import nodes_of, outer_sides, wholes, with_extent
from ._surface import Faces, Surface


def boundary(mesh: Geometry, elements: Indices | None, keys: Sequence[Any], kind: str | None) -> Surface:
    """Of some ascending elements or all: the sides in some sets, or without any the whole outside."""
    topology = mesh._topology
    if keys:
        sides = _merged(topology, [x for key in keys for x in _of_set(topology, elements, key, kind)])
        common_dimension(topology, np.unique(np.concatenate([x.elements for x in sides])))
    elif not common_dimension(topology, elements):
        raise ValueError("boundary: the fields have no element with a length, an area or a volume.")
    elif not (sides := _merged(topology, outer_sides(topology, wholes(topology, elements)))):
        raise ValueError("boundary: these elements close on themselves, and so have no outer side.")
    faces = [x.kind.side(x.corners) for x in sides]
    order, position = max([degree(face) for face, _ in faces]), mesh._position._data
    found = []
    for side, (face, places) in zip(sides, faces, strict=True):
        points = _coordinates(side.kind, side.corners, rule := face_rule(face, order))
        coordinates = position.new_tensor(points[:, None], dtype=torch.float64).expand(-1, len(side.rows), -1)
        found.append(Faces(face, rule, nodes_of(side)[places].T, side.elements, coordinates))
    return Surface(mesh, found, mesh._position, topology.node_ids)


def _of_set(topology: Topology, elements: Indices | None, key: Any, kind: str | None) -> list[Sides]:
    """A node set stands for the outer sides of which it has every corner."""
    members, group = members_of(topology, [key], kind), sets_named(topology, key, kind)[-1]
    if isinstance(group, SideSet):
        sides = list(topology.sides_of(group))
        if any([len(x.corners) == len(x.kind.shape.corners) for x in sides]):
            raise ValueError(
                f"{title(group)} has the front or the back of a shell or a beam, which is the element "
                "itself. Select those elements, and use mesh.integrate."
            )
        sides = [
            with_extent(x if elements is None else x.picked(np.isin(x.elements, elements))) for x in sides
        ]
    else:
        is_member = np.zeros(len(topology.node_ids), bool)
        is_member[members] = True
        outer = outer_sides(topology, wholes(topology, elements))
        sides = [x.picked(np.all(is_member[nodes_of(x)[list(x.corners)]], 0)) for x in outer]
    if not any([len(x.rows) for x in sides]):
        raise ValueError(
            f"{title(group)} has no whole side on the outside of the fields' elements. For an interface, "
            "select the elements on one side of it first."
        )
    return sides


def _merged(topology: Topology, sides: list[Sides]) -> list[Sides]:
    """Each side once."""
    starts = {id(block): start for block, start in zip(topology.blocks, topology.starts, strict=False)}
    groups: dict[tuple[int, tuple[int, ...]], list[Sides]] = {}
    for side in sides:
        if len(side.rows):
            groups.setdefault((starts[id(side.block)], side.corners), []).append(side)
    merged = []
    for (start, _), group in groups.items():
        rows = np.unique(np.concatenate([x.rows for x in group]))
        merged.append(group[0]._replace(rows=rows, elements=rows + start))
    return merged


@functools.cache
def _coordinates(kind: ElementType, corners: Corners, rule: PointRule) -> Array:
    """Where the points of a face's rule lie in the element."""
    face, places = kind.side(corners)
    weights = as_array(shape_functions(face, torch.tensor(rule.points, dtype=torch.float64, device="cpu")))[
        :, 0
    ]
    nodes = node_points(kind)[places]
    if kind.shape != PYRAMID:
        return np.asarray(weights @ nodes)
    # Its coordinates are those of a cube, in which the triangles are not straight.
    nodes[:, :2] *= 1 - nodes[:, 2:]
    points: Array = weights @ nodes
    points[:, :2] /= 1 - points[:, 2:]
    return points
