"""The faces and solids that the page draws, with the weights by which it interpolates within them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._fields import Fields
from ..._mesh import (
    AXES,
    OWN_NODES,
    FieldRows,
    Mesh,
    Patch,
    cubes_in,
    near_plane,
    node_points,
    outside,
    polygons,
    shape_values,
    solids_among,
    walls,
)
from ..scene import cells_of, divisions_for, edges_of, visible_part

_MOST_DIVISIONS = 4


class Body:
    """The elements that some fields cover. Sharp edges are found from the mesh's first state."""

    def __init__(self, run: Fields, mesh: Mesh) -> None:
        self.topology = mesh._topology
        self.mesh = Mesh._of(self.topology, mesh._position.isel(dict.fromkeys(mesh._states, 0)))
        self.position = self.mesh._position.to_numpy().astype(float)
        axis = next((axis for axis in AXES if axis in run.sizes), None)
        frame = None if axis is None else run._frame([axis])
        self.elements = None if frame is None else FieldRows("explore", self.mesh, frame).covered()
        sizes = np.diff(self.topology.starts)
        self.blocks = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        self.outside, self.drawn = visible_part("explore", self.topology, self.elements, self.position)
        self.divisions = min(divisions_for(self.outside, True), _MOST_DIVISIONS)

    def faces(self, hidden: Sequence[int] | None) -> list[dict[str, Any]]:
        """The outside, without the `hidden` blocks. None gives each block's own, so the page can hide any."""
        is_whole = len(self.topology.blocks) == 1 if hidden is None else not hidden
        patches = self.outside if is_whole else outside(self.topology, self._shown(hidden), hidden is None)
        faces = [patch for patch in patches if patch.kind.shape.dimension == 2]
        creases = edges_of(faces, self.position, self.blocks if hidden is None else None).is_crease
        found, start = [], 0
        for patch in patches:
            kind, cells = patch.kind, cells_of(patch.kind, self.divisions)
            sides = np.array(kind.shape.sides if kind.shape.dimension == 2 else np.zeros((0, 2), int))
            first, last = node_points(kind)[sides.T]
            steps = np.linspace(first, last, self.divisions + 1, axis=1)
            own = creases[start : (start := start + len(sides) * len(patch.nodes))]
            lines = shape_values(kind, np.stack([steps[:, :-1], steps[:, 1:]], 2)) if len(sides) else own
            found.append(self._described(patch, cells) | {"lines": lines, "creases": own})
        return found

    def solids(self, hidden: Sequence[int] | None = None, heights: Any = None) -> list[dict[str, Any]]:
        """The solid elements, or those near a plane, each divided into the cubes that `section` cuts."""
        elements = self._shown(hidden)
        if heights is not None:
            elements = near_plane(self.mesh, elements, heights)[0]
        found = []
        for patch in solids_among(self.topology, elements):
            corners = cubes_in(patch.kind.shape, self.divisions).swapaxes(0, 1)
            rows, bounds = walls(patch.kind.shape)
            on_walls = np.packbits(abs(corners @ rows.T - bounds) < 1e-9, -1, "little")
            found.append(self._described(patch, corners) | {"walls": on_walls})
        return found

    def _shown(self, hidden: Sequence[int] | None) -> NDArray[Any] | None:
        if not hidden:
            return self.elements
        shown = np.flatnonzero(~np.isin(self.blocks, hidden))
        return shown if self.elements is None else np.intersect1d(shown, self.elements)

    def _described(self, patch: Patch, points: NDArray[Any]) -> dict[str, Any]:
        return {
            "dimension": patch.kind.shape.dimension,
            "width": len(patch.kind.nodes),
            "nodes": patch.nodes.astype(np.int32),
            "elements": patch.elements.astype(np.int32),
            "places": patch.places.astype(np.uint8),
            "blocks": self.blocks[patch.elements],
            "weights": shape_values(patch.kind, points),
        }

    def spot(self, on: str, row: int) -> dict[str, Any]:
        """The location of one row of a quantity, as a `Spot` of types.d.ts."""
        if on == "node":
            return {"element": -1, "block": -1, "nodes": [row], "places": [0], "weights": [1]}
        element, place = divmod(row, self.topology.most_nodes if on == OWN_NODES else 1)
        block = int(self.blocks[element])
        nodes = self.topology.blocks[block].connectivity[element - self.topology.starts[block]].tolist()
        places = list(range(len(nodes)))
        weights = [int(x == place) if on == OWN_NODES else 1 / len(nodes) for x in places]
        return {"element": element, "block": block, "nodes": nodes, "places": places, "weights": weights}


def cube_polygons() -> list[list[Any]]:
    """The marching-cubes table: for each set of corners behind a plane, its polygons as lists of edges."""
    table: list[list[Any]] = [[] for _ in range(256)]
    for cases, loops in polygons(3):
        for case, loop in zip(cases, loops.tolist(), strict=True):
            table[case].append(loop)
    return table
