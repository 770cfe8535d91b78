"""The results of CalculiX: nodal fields in a .frd and printed ones in a .dat, with the deck's sets."""

from .._format import Format, Option, listed
from ._read import read, recognises

_OPTIONS = [
    Option("analysis", "NUMBER", "which one of a CalculiX job, from 1", lambda texts: int(texts[-1])),
    Option("blocks", "NAMES", "the element sets of a CalculiX deck that become blocks", listed),
]

FORMAT = Format("CalculiX", recognises, read, _OPTIONS, cuts_names=False)
