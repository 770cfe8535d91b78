"""XDMF files, with their numbers in HDF5 or in the XML."""

from .._format import Format, Option, listed
from ._read import read, recognises

_GRIDS = Option("grids", "NAMES", "the grids of an XDMF file to read", listed)
FORMAT = Format("XDMF", recognises, read, [_GRIDS], cuts_names=False)
