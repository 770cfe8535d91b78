"""Datasets in files: NetCDF, Zarr, Exodus, VTK and CSV writing, open files, locks and atomic replacement."""

from ._atomic import as_path, check_destination, replacing
from ._cells import is_missing, is_number, parse_numbers, unescape_text
from ._classic import read_header
from ._csv_writer import write_csv
from ._decode import decode, default_fill
from ._encode import Format, encode
from ._exodus_notes import NOTES_VARIABLE, Notes
from ._exodus_writer import write_exodus
from ._handles import Handle
from ._identity import Stamp, changed, stored
from ._lock import NETCDF_LOCK
from ._memory import bytes_to_read, require_available, require_memory
from ._mesh_group import MESH_GROUP, mesh_from_dataset, with_mesh
from ._netcdf import create_netcdf, is_hdf5_with, is_netcdf, open_netcdf
from ._on_mesh import OnMesh, lies_on, on_mesh, positions_on
from ._recording import Recording, start_recording
from ._split import split_components
from ._stream import stream
from ._vtk_notes import VTK_NOTES, VtkNotes
from ._vtk_writer import write_pvd, write_vtu
from ._zarr import create_zarr, is_zarr, open_zarr
