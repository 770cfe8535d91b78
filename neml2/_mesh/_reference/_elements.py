"""The element types, each described by where its nodes lie. Nodes are in VTK's order."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Corners = tuple[int, ...]


class Shape(NamedTuple):
    """A reference element within the unit cube.

    A corner is written as the factors of its linear shape function. `x`, `y` and `z` are the coordinates,
    `X` is 1 − x and so on, and `t` is 1 − x − y in a triangle or 1 − x − y − z in a tetrahedron.
    """

    name: str
    dimension: int
    simplex: int  # how many of the coordinates span a triangle or a tetrahedron
    corners: tuple[str, ...]
    sides: tuple[Corners, ...]  # in Exodus's order, each with its corners anticlockwise from outside


class ElementType(NamedTuple):
    """A shape with its nodes."""

    shape: Shape
    nodes: tuple[Corners, ...]  # the corners that each lies midway between: (0, 1) is on the first edge
    vtk_cell: int  # VTK's number for the cell type
    vtk_nodes: int  # how many of the nodes that cell uses, which is not always all

    @property
    def name(self) -> str:
        return f"{self.shape.name}{len(self.nodes)}"

    @property
    def linear(self) -> "ElementType":
        """The type of the same shape that has only corner nodes."""
        return ELEMENT_TYPES[f"{self.shape.name}{len(self.shape.corners)}"]

    def nodes_on(self, corners: Corners) -> list[int]:
        """The nodes of the side or edge that has these corners."""
        return [node for node, around in enumerate(self.nodes) if set(around) <= set(corners)]

    @functools.cache  # noqa: B019, since the types are few and are never freed
    def side(self, corners: Corners) -> tuple["ElementType", list[int]]:
        """The element type of the face, edge or end point that has these corners, and its nodes."""
        ours = [set(around) for around in self.nodes]
        for kind in reversed(ELEMENT_TYPES.values()):
            if kind.shape == (POINT, BAR, TRI, QUAD)[len(corners) - 1]:
                theirs = [{corners[corner] for corner in around} for around in kind.nodes]
                if all([around in ours for around in theirs]):
                    break
        return kind, [ours.index(around) for around in theirs]


def _corners(words: str) -> tuple[Corners, ...]:
    return tuple(tuple(map(int, word)) for word in words.split())


def _shape(name: str, dimension: int, simplex: int, corners: str, sides: str) -> Shape:
    return Shape(name, dimension, simplex, tuple(corners.split(" ")), _corners(sides))


POINT = _shape("point", 0, 0, "", "0")
BAR = _shape("bar", 1, 0, "X x", "0 1")
TRI = _shape("tri", 2, 2, "t x y", "01 12 20")
QUAD = _shape("quad", 2, 0, "XY xY xy Xy", "01 12 23 30")
TET = _shape("tet", 3, 3, "t x y z", "013 123 032 021")
WEDGE = _shape("wedge", 3, 2, "tZ xZ yZ tz xz yz", "0143 1254 0352 021 345")
HEX = _shape("hex", 3, 0, "XYZ xYZ xyZ XyZ XYz xYz xyz Xyz", "0154 1265 2376 0473 0321 4567")
# A cube whose top has shrunk to a point. W is a second 1 − z, so the base's edges are quadratic in z.
PYRAMID = _shape("pyramid", 3, 0, "XYZ xYW xyZ XyW z", "014 124 234 304 0321")

_EDGES = {
    TRI: "01 12 20",
    QUAD: "01 12 23 30",
    TET: "01 12 20 03 13 23",
    WEDGE: "01 12 20 34 45 53 03 14 25",
    PYRAMID: "01 12 23 30 04 14 24 34",
    HEX: "01 12 23 30 45 56 67 74 04 15 26 37",
}


def _type(shape: Shape, further: str, vtk_cell: int, vtk_nodes: int | None = None) -> ElementType:
    """`further` lists the nodes that follow the corners, each by the corners that it lies between."""
    corners = "0123456789"[: len(shape.corners)]
    further = further.replace("edges", _EDGES.get(shape, "")).replace("centre", corners)
    nodes = _corners(f"{' '.join(corners)} {further}")
    return ElementType(shape, nodes, vtk_cell, vtk_nodes or len(nodes))


ELEMENT_TYPES = {
    kind.name: kind
    for kind in [
        _type(POINT, "", 1),
        _type(BAR, "", 3),
        _type(BAR, "centre", 21),
        _type(TRI, "", 5),
        _type(TRI, "centre", 5, 3),
        _type(TRI, "edges", 22),
        _type(TRI, "edges centre", 34),
        _type(QUAD, "", 9),
        _type(QUAD, "centre", 9, 4),
        _type(QUAD, "edges", 23),
        _type(QUAD, "edges centre", 28),
        _type(TET, "", 10),
        _type(TET, "centre", 10, 4),
        _type(TET, "edges", 24),
        _type(TET, "edges centre", 24, 10),
        _type(TET, "edges 012 013 123 023", 24, 10),
        _type(TET, "edges 012 013 123 023 centre", 71),
        _type(WEDGE, "", 13),
        _type(WEDGE, "edges", 26),
        _type(WEDGE, "edges centre", 26, 15),
        _type(WEDGE, "edges 0143 1254 2035", 32),
        _type(WEDGE, "edges 012 345 0143 1254 2035", 26, 15),
        _type(WEDGE, "edges 012 345 0143 1254 2035 centre", 73),
        _type(PYRAMID, "", 14),
        _type(PYRAMID, "edges", 27),
        _type(PYRAMID, "edges 0123", 27, 13),
        _type(PYRAMID, "edges 0123 014 124 234 304", 27, 13),
        _type(PYRAMID, "edges 0123 014 124 234 304 centre", 37),
        _type(HEX, "", 12),
        _type(HEX, "centre", 12, 8),
        _type(HEX, "edges", 25),
        _type(HEX, "edges 0374 1265 0154 3267 0123 4567 centre", 29),
    ]
}


def collapsed(kind: ElementType, nodes: NDArray[Any]) -> NDArray[Any]:
    """The indices of the elements that repeat a node to get a simpler shape. `nodes` is (node, element)."""
    has_one = np.zeros(nodes.shape[1], bool)
    for start, end in _edges(kind.shape):
        has_one |= nodes[start] == nodes[end]
    return np.flatnonzero(has_one)


def mend_tetrahedra(kind: ElementType, nodes: NDArray[Any]) -> None:
    """Rewrite LS-DYNA's tetrahedron a b c d d d d d, which would get half its volume, as a b c c d d d d."""
    if kind.name in ("hex8", "pyramid5") and len(places := np.flatnonzero(nodes[3] == nodes[4])):
        places = places[(nodes[4:, places] == nodes[3, places]).all(0)]
        nodes[3, places] = nodes[2, places]


def is_first(nodes: NDArray[Any]) -> NDArray[np.bool_]:
    """For each entry of (node, element), whether it is the first mention of that node in its element."""
    return np.array([(nodes[:at] != row).all(0) for at, row in enumerate(nodes)])


def is_folded(kind: ElementType, nodes: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether two faces of an element share three corners, so that it is not a valid collapsed solid."""
    folded, places = np.zeros(nodes.shape[1], bool), collapsed(kind, nodes)
    if kind.shape.dimension == 3 and len(places):
        corners = nodes[: len(kind.shape.corners), places]
        firsts = is_first(corners)
        faces = [firsts & (corners == corners[list(side), None]).any(0) for side in kind.shape.sides]
        for one, other in itertools.combinations(faces, 2):
            folded[places] |= (one & other).sum(0) > 2
    return folded


@functools.cache
def _edges(shape: Shape) -> set[tuple[int, int]]:
    pairs = [pair for side in shape.sides for pair in itertools.pairwise([*side, side[0]])]
    return {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}
