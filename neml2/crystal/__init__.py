"""Lattices, slip systems and the symmetry of orientations."""

from ._arguments import Direction, as_vector
from ._diffraction import lattice_strain
from ._lattice import Lattice
from ._miller import slip_label
from ._orientations import fundamental, ipf_color
from ._slip import resolved_shear, schmid_factor

__all__ = ["Lattice", "fundamental", "ipf_color", "lattice_strain", "resolved_shear", "schmid_factor"]
