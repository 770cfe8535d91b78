"""Values and meshes to and from xarray, the convention that they follow there, and lazy variables."""

from ._add_mesh import add_mesh, add_topology
from ._chunks import CHUNK_BYTES, auto_chunks, check_dims, requested_chunks
from ._compare import find_difference
from ._convention import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    UNITS_ATTR,
    Packing,
    base_coords,
    check_distinct_dims,
    check_packing,
    component_axis,
    distinct_names,
    mesh_variables,
    packed_name,
    read_notes,
    read_roles,
    role_in_name,
    usual_base_order,
    with_added,
    with_notes,
    with_renamed_axes,
    without_added,
    write_roles,
)
from ._convert import as_fields, fields_alone, from_xarray, to_xarray, value_to_xarray
from ._from_xarray import (
    all_coordinates,
    field_variables,
    numeric_fields,
    own_coordinates,
    read_fields,
    user_attrs,
)
from ._lazy import (
    BLOCK_BYTES,
    Key,
    block_shape,
    blocks,
    chunks_touched,
    lazy_like,
    lazy_variable,
    map_entries,
    pick,
    stacked,
    stored_chunks,
    unindexed,
)
from ._mesh import (
    LazyMesh,
    lies_on,
    linked_mesh,
    mesh_dimension,
    part_with,
    split_mesh,
    state_dims,
    without_lost_mesh,
    without_mesh,
)
from ._packing import known_positions, repack
from ._read_mesh import described_topology, read_mesh, rows_in, warning_if_damaged, with_link
from ._stepwise import STEPWISE, is_stepwise, stepwise_variable
from ._to_xarray import as_dataset
from ._units import file_unit_attrs, mark_units, recorded_unit, without_stale_units
