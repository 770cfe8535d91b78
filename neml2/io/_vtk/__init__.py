"""VTK's files: one grid, the pieces of one, or a series of either."""

from .._format import Format
from ._read import read, recognises
from ._write import write_pvd, write_vtu

FORMAT = Format(
    "VTK",
    recognises,
    read,
    writers={".vtu": write_vtu, ".pvd": write_pvd},
    write_options=["compression"],
    needs_mesh=True,
    own_mark=rb"neml2_notes|_steps\w*/step_[0-9]+\.vtu",
)
