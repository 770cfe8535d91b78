"""A value's state, and what every operation shares: operands, broadcasting, metadata and `Operation`."""

from ._base_axes import (
    check_contraction,
    check_same_kind,
    lead_only,
    names_after_reshape,
    stem,
    with_whole_axes,
    without_half_pairs,
    without_reserved_name,
)
from ._broadcast import NUMBERS, as_operands, checked_plan, expand_lead, line_up, place, promote
from ._dtypes import INTEGER, REAL, category, check_conversion, common_dtype, within_int64
from ._entry import entry_point, observers, values_in
from ._inputs import (
    Coords,
    Device,
    Dims,
    as_array,
    as_attrs,
    as_data,
    as_labels,
    as_names,
    as_rank,
    as_shape,
    axis_labels,
    carried_labels,
    check_reserved_sizes,
    named_layout,
)
from ._mandel import mandel_weights, to_storage
from ._metadata import axis_attrs, check_units, filled_attrs, joined_attrs, joined_labels
from ._operation import Operation, entrywise_type, wrong_types
from ._pytree import register_pytree
from ._state import FIXED_TYPES, NO_ATTRS, NO_LABELS, Core, CoreT, RegionOf, is_scalar, same_type, wrap
