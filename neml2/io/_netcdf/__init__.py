"""NetCDF files, ours or not. Zarr stores have the same contents, and Exodus files are NetCDF too."""

from ..._xarray import FORMAT_ATTR
from .._format import Format
from ._classic import read_header
from ._encode import Contents
from ._file import create_classic, is_hdf5_with, is_netcdf
from ._handles import Handle, read_rows, stored
from ._read import OPTIONS, default_fill, read_arrays
from ._recording import Recording, start_recording
from ._split import component_dims
from ._write import contents_of, write

FORMAT = Format(
    "NetCDF",
    is_netcdf,
    read_arrays,
    OPTIONS,
    {".nc": write},
    ("mandel", "split", "compression"),
    own_mark=FORMAT_ATTR.encode(),
)
