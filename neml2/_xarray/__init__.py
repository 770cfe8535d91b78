"""Conversion of values and meshes to and from xarray, the convention for that, and lazy variables."""

from ._chunks import CHUNK_BYTES, auto_chunks, requested_chunks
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
from ._from_xarray import all_coordinates, field_variables, read_fields, user_attrs
from ._lazy import (
    BLOCK_BYTES,
    STEPWISE,
    Key,
    block_shape,
    blocks,
    cast,
    chunks_touched,
    is_stepwise,
    key_shape,
    lazy_like,
    lazy_variable,
    map_entries,
    pick,
    stacked,
    stepwise_variable,
    stored_chunks,
    unindexed,
)
from ._mesh import (
    LazyMesh,
    add_mesh,
    add_topology,
    described_topology,
    lies_on,
    linked_mesh,
    mesh_dimension,
    part_with,
    read_mesh,
    rows_in,
    split_mesh,
    state_dims,
    warning_if_damaged,
    with_link,
    without_lost_mesh,
    without_mesh,
)
from ._packing import known_positions, repack
from ._to_xarray import as_dataset
from ._units import file_unit_attrs, mark_units, recorded_unit, without_stale_units
