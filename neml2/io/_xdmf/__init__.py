"""XDMF, with its numbers in HDF5 or in the XML."""

from .._format import Format, Option, listed
from ._read import read, recognises

_GRIDS = Option("grids", "NAMES", "of an XDMF file, the only grids to read", listed)

FORMAT = Format("XDMF", recognises, read, [_GRIDS], cuts_names=False)
