"""CalculiX results: nodal fields from a .frd, printed ones from a .dat, and sets from the deck."""

from .._format import Format, Option, listed
from ._read import read, recognises

_OPTIONS = [
    Option("analysis", "NUMBER", "which analysis of a CalculiX job, from 1", lambda texts: int(texts[-1])),
    Option("blocks", "NAMES", "the element sets of a CalculiX deck that become blocks", listed),
]

FORMAT = Format("CalculiX", recognises, read, _OPTIONS, cuts_names=False)
