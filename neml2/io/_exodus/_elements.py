"""What Exodus II calls each element type, and how it numbers their nodes."""

import re

from ..._mesh import ELEMENT_TYPES, ElementType

# Writers agree only on the first letters of a type's name.
_SHAPES = {
    "point": "SPH|CIR|POINT|PARTICLE|NODE",
    "bar": "BAR|BEAM|TRUSS|EDGE|ROD|LINE",
    "tri": "TRI",
    "quad": "QUA",
    "tet": "TET",
    "wedge": "WED|PRISM",
    "pyramid": "PYR",
    "hex": "HEX(?!SHELL)",
}
_NAMES = {"point1": "SPHERE"}

_WEDGE15 = [*range(9), 12, 13, 14, 9, 10, 11]
_HEX20 = [*range(12), 16, 17, 18, 19, 12, 13, 14, 15]
_ORDERS = {
    "tet14": [*range(10), 10, 13, 11, 12],
    "tet15": [*range(10), 11, 14, 12, 13, 10],
    "wedge15": _WEDGE15,
    "wedge16": [*_WEDGE15, 15],
    "wedge18": [*_WEDGE15, 15, 16, 17],
    "wedge20": [*_WEDGE15, 15, 16, 19, 17, 18],
    "wedge21": [*_WEDGE15, 16, 17, 20, 18, 19, 15],
    "hex20": _HEX20,
    "hex27": [*_HEX20, 23, 24, 25, 26, 21, 22, 20],
}


def from_exodus(spelling: str, nodes: int, dimension: int) -> ElementType | None:
    """The element type for a name in a file of this spatial dimension, or None if we lack it."""
    spelling = spelling.strip().upper()
    shapes = [shape for shape, start in _SHAPES.items() if re.match(start, spelling)]
    if spelling.startswith("SHELL"):
        shapes = ["quad", "tri", "bar"] if dimension == 3 else ["bar", "quad"]
    names = [f"{shape}{nodes}" for shape in shapes]
    return next((ELEMENT_TYPES[name] for name in names if name in ELEMENT_TYPES), None)


def exodus_name(kind: ElementType, dimension: int) -> str:
    name = _NAMES.get(kind.name, kind.name.upper()).replace("TET", "TETRA")
    return name.replace("QUAD", "SHELL") if dimension == 3 else name


def exodus_order(kind: ElementType) -> list[int]:
    """For each node of an element type, in our order, its column in the file's connectivity."""
    return _ORDERS.get(kind.name) or list(range(len(kind.nodes)))
