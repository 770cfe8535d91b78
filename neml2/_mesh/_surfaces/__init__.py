"""The outside of a mesh, its sides and its sections."""

from ._boundary import Patch, boundary, outside, solids_among
from ._section import cubes_in, near_plane, polygons, section
from ._surface import Surface
