"""The methods and functions that work by name, with xarray's names and keywords."""

from ._align import align
from ._arguments import as_tuple, one_of, require_axis
from ._calculus import Calculus
from ._components import Components
from ._concat import concat
from ._dot import dot
from ._expect import Expect
from ._extremes import Extremes
from ._groupby import Grouping
from ._groups import GroupBy
from ._interp import Interpolation
from ._manners import Manners
from ._missing import Missing
from ._rearrange import Rearranging
from ._reduce import Reductions
from ._relabel import Relabelling
from ._select import Selection

__all__ = ["GroupBy"]
