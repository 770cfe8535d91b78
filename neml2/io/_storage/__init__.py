"""Datasets in files: NetCDF, Zarr and CSV writing, open files, locks and atomic replacement."""

from ._atomic import as_path, check_destination, replacing, write_failure
from ._cells import is_missing, is_number, parse_numbers, unescape_text
from ._classic import COUNT_OFFSET, DTYPES, SIGNATURES, Extent, Header, read_header
from ._csv_writer import write_csv
from ._decode import RECORDER_ATTR, decode, original_names
from ._encode import encode
from ._handles import ChunkCaches, open_store
from ._lock import NETCDF_LOCK
from ._memory import check_fields_fit, require_memory
from ._netcdf import create_netcdf, is_hdf5, open_netcdf
from ._split import split_components
from ._stream import stream
from ._zarr import create_zarr, is_zarr, open_zarr
