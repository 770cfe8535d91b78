"""The by-name methods, with xarray's names and keywords."""

from ._components import Components
from ._extremes import Extremes
from ._manners import Manners
from ._reduce import Reductions
from ._relabel import Relabelling
from ._select import Selection


class Verbs(Components, Selection, Relabelling, Reductions, Extremes, Manners):
    __slots__ = ()
