"""The outside of a mesh, its sides and its sections."""

from ._outside import Patch, outside
