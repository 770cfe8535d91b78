"""Meshes: their elements, their geometry, and the transfer of fields between nodes, elements and points."""

from ._elements import ELEMENT_TYPES, ElementType, Shape
from ._geometry import Revolution, is_plane
from ._mesh import Mesh
from ._outside import Patch, outside
from ._parts import MeshParts
from ._reference import node_points, shape_functions
from ._rows import FieldRows
from ._topology import AXES, Block, NodeSet, SideSet, Topology, as_indices
