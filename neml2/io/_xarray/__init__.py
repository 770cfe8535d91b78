"""Values to and from xarray, the convention that they follow there, and lazy variables."""

from ._chunks import CHUNK_BYTES, auto_chunks, check_dims, requested_chunks
from ._compare import find_difference
from ._convention import (
    CF_VERSION,
    FORMAT_ATTR,
    FORMAT_VERSION,
    UNITS_ATTR,
    Packing,
    base_coords,
    check_distinct_dims,
    check_packing,
    component_axis,
    packed_name,
    read_notes,
    read_roles,
    role_in_name,
    usual_base_order,
    with_notes,
    with_renamed_axes,
    write_roles,
)
from ._from_xarray import (
    all_coordinates,
    as_fields,
    axis_labels_of,
    field_variables,
    from_xarray,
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
from ._packing import known_positions, repack
from ._stepwise import STEPWISE, is_stepwise, stepwise_variable
from ._to_xarray import as_dataset, to_xarray, value_to_xarray
from ._units import file_unit_attrs, mark_units, recorded_unit, without_stale_units
