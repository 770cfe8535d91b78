"""Exodus II, as MOOSE, Sierra, Albany and Norma write it and ParaView reads it."""

from .._format import Format
from ._notes import NOTES_VARIABLE
from ._pieces import join_pieces
from ._read import read, recognises
from ._write import write

FORMAT = Format(
    "Exodus II",
    recognises,
    read,
    writers=dict.fromkeys([".e", ".exo", ".ex2", ".exii", ".exodus", ".g", ".gen"], write),
    needs_mesh=True,
    own_mark=NOTES_VARIABLE.encode(),
    plain_shears="all",
    join_pieces=join_pieces,
)
