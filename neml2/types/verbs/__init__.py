"""The by-name methods, with xarray's names and keywords."""

from ._calculus import Calculus
from ._components import Components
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


class Verbs(
    Components,
    Selection,
    Missing,
    Relabelling,
    Rearranging,
    Reductions,
    Extremes,
    Calculus,
    Interpolation,
    Grouping,
    Manners,
):
    __slots__ = ()
