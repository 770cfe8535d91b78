"""The outside of a mesh, its sides and its sections."""

from ._boundary import boundary
from ._outside import Patch, outside
from ._section import section
from ._surface import Surface
