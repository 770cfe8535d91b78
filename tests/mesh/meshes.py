"""Meshes of every element type whose exact geometry is known."""

import functools
import itertools

import numpy as np

from neml2 import Mesh
from neml2._mesh import ELEMENT_TYPES
from neml2.types import Vec

TYPES = [name for name in ELEMENT_TYPES if name != "point1"]

# The elements that fill a cell, by its corners in the order of a hexahedron, and then its centre.
CELL = np.array(
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1], [0.5] * 3]
)
FILLINGS = {
    "bar": "01",
    "tri": "012 023",
    "quad": "0123",
    "tet": "0126 0236 0376 0746 0456 0516",
    "wedge": "012456 023467",
    "pyramid": "01238 76548 04518 15628 26738 37408",
    "hex": "01234567",
}


def dimension_of(name):
    return ELEMENT_TYPES[name].shape.dimension


def is_quadratic(name):
    return (0, 1) in ELEMENT_TYPES[name].nodes


@functools.cache
def unit_box(name, cells=2):
    """The nodes and the connectivity of a unit line, square or cube."""
    kind, dimension = ELEMENT_TYPES[name], dimension_of(name)
    corners = np.array(
        [
            CELL[list(map(int, word)), :dimension] + offset
            for offset in itertools.product(range(cells), repeat=dimension)
            for word in FILLINGS[kind.shape.name].split()
        ]
    )
    nodes = np.stack([corners[:, list(around)].mean(1) for around in kind.nodes], 1) / cells
    if name == "pyramid19":  # whose last node is at the centroid
        nodes[:, -1] = (3 * nodes[:, 13] + nodes[:, 4]) / 4
    flat = nodes.reshape(-1, dimension)
    _, first, connectivity = np.unique(flat.round(9), axis=0, return_index=True, return_inverse=True)
    return flat[first], connectivity.reshape(nodes.shape[:2])


def shaken(points, amount, seed=0):
    """Each node is moved at random, but stays on any face of the box that it lies on."""
    is_free = (points > 1e-9) & (points < 1 - 1e-9)
    return points + amount * is_free * np.random.default_rng(seed).uniform(-1, 1, points.shape)


def distorted(name, cells=2, **options):
    """The unit box, of uneven elements, whose edges and faces are curved if they can be."""
    points, connectivity = unit_box(name, cells)
    is_linear = len(ELEMENT_TYPES[name].nodes) == len(ELEMENT_TYPES[name].shape.corners)
    return Mesh(shaken(points, (0.2 if is_linear else 0.012) / cells), {name: connectivity}, **options)


def ring(name, cells=4):
    """A quarter of a tube, of outer radius 2 and height 1."""
    points, connectivity = unit_box(name, cells)
    radius, angle = 1 + points[:, 0], np.pi / 2 * points[:, 1]
    return Mesh(np.c_[radius * np.cos(angle), radius * np.sin(angle), points[:, 2:]], {name: connectivity})


def with_full_rule(mesh, name):
    """With the points that a solver takes for full integration. A pyramid gets those of a cube."""
    shape, count = (
        ELEMENT_TYPES[name].shape,
        2 + (len(ELEMENT_TYPES[name].nodes) > len(ELEMENT_TYPES[name].shape.corners)),
    )
    if shape.name == "pyramid":
        roots = np.polynomial.legendre.leggauss(count + 1)[0]
        return mesh.with_quadrature(list(itertools.product(roots, repeat=3)))
    counts = {"tri": 3, "tet": 4, "wedge": 3 * count}
    return mesh.with_quadrature(counts.get(shape.name, count**shape.dimension), order="xyz")


def mixed():
    """A cube, a shell on its top, a bar that leaves it and a point at the bar's end, with unsorted ids."""
    position = Vec([*2 * CELL[:8], [5, 0, 0]], dims="node", coords={"node": np.arange(90, 0, -10)})
    blocks = {
        "solid": ("hex8", [range(8)]),
        "skin": ("quad4", [range(4, 8)]),
        7: ("bar2", [[1, 8]]),
        "mass": ("point1", [[8]]),
    }
    return Mesh(position, blocks, element_ids=[40, 10, 30, 20], node_sets={"base": [3, 0, 1, 2], 5: [8]})
