"""Meshes: their elements, their geometry, and the transfer of fields between nodes, elements and points."""

from ._geometry import Revolution, is_plane
from ._inputs import as_direction, as_point, elements_of
from ._matching import axis_of
from ._mesh import Mesh
from ._parts import MeshParts
from ._reference import (
    ELEMENT_TYPES,
    ElementType,
    PointRule,
    Shape,
    gauss_rule,
    node_points,
    point_rule,
    shape_values,
    walls,
)
from ._rows import FieldRows
from ._surfaces import (
    Patch,
    Surface,
    boundary,
    cubes_in,
    near_plane,
    outside,
    polygons,
    section,
    solids_among,
)
from ._topology import AXES, OWN_NODES, POINTS, Block, NodeSet, SideSet, Topology, as_indices
