"""Meshes: their elements, their geometry, and the transfer of fields between nodes, elements and points."""

from ._elements import ELEMENT_TYPES, ElementType, Shape
from ._exodus import exodus_name, exodus_order, from_exodus
from ._mesh import Mesh
from ._outside import Patch, outside
from ._reference import node_points, shape_functions
from ._table import Table
from ._topology import Block, NodeSet, SideSet, Topology, as_indices
