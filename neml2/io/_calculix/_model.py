"""A job's mesh in terms of CalculiX's ids, and its conversion to a `Topology`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._mesh import ELEMENT_TYPES, Block, NodeSet, SideSet, Topology, as_indices, gauss_rule
from ...axes import Labels, did_you_mean
from ._records import Array, find, look_up


class Kind(NamedTuple):
    """A CalculiX element type, which prints `layers` layers of `points` integration points (0: unknown)."""

    type: str
    points: int = 0
    layers: int = 1


SOLIDS = {
    "4": Kind("tet4", 1),
    "10": Kind("tet10", 4),
    "6": Kind("wedge6", 2),
    "15": Kind("wedge15", 9),
    "8": Kind("hex8", 8),
    "8R": Kind("hex8", 1),
    "8I": Kind("hex8", 8),
    "10T": Kind("tet10", 4),
    "20": Kind("hex20", 27),
    "20R": Kind("hex20", 8),
}
_PLANE = {
    "3": Kind("tri3", 1, 2),
    "6": Kind("tri6", 3, 3),
    "4": Kind("quad4", 4, 2),
    "4R": Kind("quad4", 1),
    "8": Kind("quad8", 9, 3),
    "8R": Kind("quad8", 4, 2),
}
KINDS = {
    **{family + size: kind for family in ("C3D", "DC3D") for size, kind in SOLIDS.items()},
    **{family + size: kind for family in ("CPS", "CPE", "CAX") for size, kind in _PLANE.items()},
    **{family + size: Kind(kind.type) for family in ("S", "M3D") for size, kind in _PLANE.items()},
    **dict.fromkeys(["B21", "B31", "B31R", "T2D2", "T3D2"], Kind("bar2")),
    **dict.fromkeys(["SPRING2", "SPRINGA", "DASHPOTA", "GAPUNI"], Kind("bar2")),
    **dict.fromkeys(["B32", "B32R", "T3D3"], Kind("bar3")),
    **dict.fromkeys(["SPRING1", "MASS", "DCOUP3D"], Kind("point1")),
}
# Exodus's numbers for the faces S1, S2...
_SIDES = {"hex": "561234", "tet": "4123", "wedge": "45123", "quad": "1234", "tri": "123"}


class Model(NamedTuple):
    node_ids: Array  # ascending
    position: Array
    element_ids: Array  # ascending
    nodes: Array  # a row of node ids for each element, in VTK's order and padded with zeros
    types: Array
    spellings: Array  # the deck's names for the types, such as "C3D8R", or "" without a deck
    materials: Array
    node_sets: Mapping[str, Array] = {}
    element_sets: Mapping[str, Array] = {}
    surfaces: Mapping[str, Array] = {}  # rows of an element id and a face number

    def are(self, pattern: str) -> Array:
        """For each element, whether the deck's name for its type starts with the pattern."""
        return np.isin(self.spellings, [name for name in KINDS if re.match(pattern, name)])

    def points(self) -> Array:
        """For each element, its number of integration points per layer and its number of layers."""
        return look_up({name: kind[1:] for name, kind in KINDS.items()}, self.spellings, (0, 1))

    def has_solids(self) -> bool:
        return any(ELEMENT_TYPES[name].shape.dimension == 3 for name in np.unique(self.types))

    def is_plane(self) -> bool:
        is_flat = np.abs(self.position[:, 2]).max() <= 1e-9 * np.abs(self.position).max()
        return bool(is_flat and not self.has_solids() and not self.are(r"S\d|M3D|B3|T3").any())


def group_into_blocks(path: Path, model: Model, sets: Sequence[str]) -> list[tuple[str, Array]]:
    """The name and the elements of each block. They share a material or set, a type and a point count."""
    names, is_taken = model.materials, np.zeros(len(model.materials), bool)
    for name in dict.fromkeys(sets):
        if name not in model.element_sets:
            hint = did_you_mean(name, list(model.element_sets))
            raise ValueError(f"blocks= names {name!r}, but {path} has no deck with that element set.{hint}")
        if (is_taken & (is_member := np.isin(model.element_ids, model.element_sets[name]))).any():
            raise ValueError(f"blocks= names {name!r} and a set that shares elements with it. Leave one out.")
        names, is_taken = np.where(is_member, name, names), is_taken | is_member
    codes = [np.unique(x, return_inverse=True)[1] for x in (names, model.types, model.points()[:, 0])]
    keys = np.ravel_multi_index(codes, [x.max() + 1 for x in codes])
    order = np.argsort(keys, kind="stable")
    groups = sorted(np.split(order, np.flatnonzero(np.diff(keys[order])) + 1), key=lambda rows: rows[0])
    return [(str(names[rows[0]]), rows) for rows in groups]


def topology_of(model: Model, groups: list[tuple[str, Array]]) -> Topology:
    blocks, points = [], model.points()[:, 0]
    for number, (name, rows) in enumerate(groups, 1):
        kind, count = ELEMENT_TYPES[model.types[rows[0]]], int(points[rows[0]])
        nodes = as_indices(find(model.node_ids, model.nodes[rows, : len(kind.nodes)]))
        blocks.append(Block(number, name, kind, nodes, rule=gauss_rule(kind.shape, count) if count else None))
    order = np.concatenate([rows for _, rows in groups])
    ids = Labels(model.node_ids), Labels(model.element_ids[order])
    found = {name: np.unique(find(model.node_ids, members)) for name, members in model.node_sets.items()}
    kept = [(name, as_indices(at[at >= 0])) for name, at in found.items() if (at >= 0).any()]
    node_sets = tuple(NodeSet(number, *entry) for number, entry in enumerate(kept, 1))
    side_sets = _side_sets(model, np.argsort(order))
    return Topology(2 if model.is_plane() else 3, *ids, tuple(blocks), node_sets, side_sets)


def _side_sets(model: Model, places: Array) -> tuple[SideSet, ...]:
    """A surface is left out unless it consists only of faces of solids or edges of plane elements."""
    sets: list[SideSet] = []
    has_sides = np.append(model.are("D?C"), False)
    for name, faces in model.surfaces.items():
        elements, numbers = np.unique(faces, axis=0).T
        at, sides = find(model.element_ids, elements), np.zeros(len(numbers), int)
        for kind in np.unique(model.types[at]):
            for face, side in enumerate(_SIDES.get(ELEMENT_TYPES[kind].shape.name, ""), 1):
                sides[(model.types[at] == kind) & (numbers == face) & has_sides[at]] = int(side)
        if len(sides) and sides.all():
            sets.append(SideSet(len(sets) + 1, name, as_indices(places[at]), as_indices(sides)))
    return tuple(sets)
