"""VTK files: a single grid, a grid in pieces, or a time series of either."""

from pathlib import Path
from typing import Any

import xarray as xr

from ..._xarray import mark_units
from .._format import Format, Option, listed
from .._gather import Gathering
from ._read import read, read_grid, recognises
from ._write import write_pvd, write_vtu

FORMAT = Format(
    "VTK",
    recognises,
    read,
    [
        Option("blocks", "NAME,NAME", "the blocks of a .vtm to read", listed),
        Option("ends_only", None, "look at every step on opening, and not just the first and the last"),
    ],
    writers={".vtu": write_vtu, ".pvd": write_pvd},
    write_options=["compression"],
    needs_mesh=True,
    own_mark=rb'neml2_notes|<DataSet timestep="[^"]+" file="[^"/]+_steps\w*/step_[0-9]+\.vtu" />',
)


def from_grid(grid: Any) -> xr.Dataset:
    """The Dataset of a PyVista grid, as `open_dataset` would return it for the same grid in a file."""
    title = Path(f"the {type(grid).__name__}")
    return mark_units(Gathering(title, FORMAT).applied_to(read_grid(title, grid), ()).copy())
