"""The methods and functions that work by name, with xarray's names and keywords."""

from ._align import align
from ._arguments import as_tuple, one_of, require_axis
from ._arrangement import Arrangement
from ._calculus import Calculus
from ._concat import concat
from ._dot import dot
from ._groups import GroupBy
from ._selection import Selection
from ._statistics import Statistics

__all__ = ["GroupBy"]
