"""Datasets in files: NetCDF, Zarr and CSV writing, open files, locks and atomic replacement."""

from ._atomic import as_path, check_destination, replacing
from ._cells import is_missing, is_number, parse_numbers, unescape_text
from ._classic import read_header
from ._csv_writer import write_csv
from ._decode import decode, default_fill
from ._encode import encode
from ._handles import Handle
from ._identity import stored
from ._lock import NETCDF_LOCK
from ._memory import bytes_to_read, require_available, require_memory
from ._netcdf import create_netcdf, is_netcdf, open_netcdf
from ._recording import Recording, start_recording
from ._split import split_components
from ._stream import stream
from ._zarr import create_zarr, is_zarr, open_zarr
