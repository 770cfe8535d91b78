"""Lattices, slip systems and the symmetry of orientations."""

from ._lattice import Lattice, slip_label
from ._orientations import (
    Direction,
    as_vector,
    fundamental,
    ipf_color,
    lattice_strain,
    resolved_shear,
    schmid_factor,
)

__all__ = ["Lattice", "fundamental", "ipf_color", "lattice_strain", "resolved_shear", "schmid_factor"]
