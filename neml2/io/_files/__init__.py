"""What the formats share: safe replacement, streaming, limits on memory, and attrs as JSON."""

from ._atomic import as_path, check_destination, flush_to_disk, open_exclusively, replacing, write_failure
from ._attrs import as_json, decode_attrs, encode_attrs, extra_attrs, has_time_units, parse_json
from ._guards import NETCDF_LOCK, Stamp, bytes_to_read, changed, require_memory
from ._on_mesh import OnMesh, is_result, on_mesh, place_of
from ._stream import Transfer, Write, stream, write_block_shape
