"""DAMASK's HDF5 results."""

from .._format import Format
from ._read import read, recognises

FORMAT = Format("DAMASK", recognises, read)
