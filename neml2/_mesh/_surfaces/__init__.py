"""The outside of a mesh, its sides and its sections."""

from ._boundary import boundary
from ._cells import cubes_in, polygons
from ._outside import Patch, outside, solids_among
from ._section import near_plane, section
from ._surface import Surface
