"""A value's state, and what every operation shares: operands, broadcasting, metadata and `Operation`."""

from ._agreement import (
    convert_operands,
    in_first_unit,
    in_unit,
    is_list_of_values,
    on_scale_of,
    points_on_scale,
)
from ._argonne import argonne, argonne_remedy, from_argonne, is_argonne_value, our_type, to_argonne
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
from ._broadcast import expand_lead, line_up, place
from ._dtypes import REAL, at_least_float32, common_dtype, dtype_category, promote, within_int64
from ._entry import (
    Lazy,
    NotComputedError,
    computed,
    entry_point,
    entry_points,
    named_after,
    observers,
    values_in,
)
from ._entrywise import Entrywise, weighted_alike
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
    check_reserved_sizes,
    checked_shape,
    coordinate_axis,
    named_layout,
    scalar_coordinate,
    with_auxiliary_axes,
)
from ._labelling import axis_attrs, carried_labels, joined_labels, labels_on, labels_without, with_labels
from ._mandel import is_weighted, mandel_weights, recast, to_physical, to_storage
from ._metadata import (
    ADDED,
    BETWEEN,
    CHOSEN,
    COMPARED,
    DERIVATIVE,
    DIMENSIONLESS,
    FILLED,
    INTEGRAL,
    JOINED,
    MOVED,
    PRODUCT,
    QUOTIENT,
    SAME,
    SCALED,
    SLOPE,
    SPREAD,
    SUBTRACTED,
    VARIANCE,
    Rule,
    moved,
    power,
    relabelled,
    shared_attrs,
    with_attrs,
    with_name,
    with_unit,
)
from ._operands import NUMBERS, as_number, as_operands, entrywise_type, order_remedy, show_types, wrong_types
from ._operation import Operation
from ._pandas import Packing, component_data, stored_numbers
from ._pytree import register_pytree
from ._state import FIXED_TYPES, NO_ATTRS, NO_LABELS, Core, CoreT, RegionOf, is_scalar, same_type, wrap
from ._traced_labels import check_traced_labels, check_when_run, renamed_traced_labels, traced_labels
from ._units import (
    any_unit,
    as_difference,
    conversion,
    converted_numbers,
    is_dimensionless,
    keeping_difference,
    plan_for,
    require_form,
    restated,
    same_dimension,
    split_unit,
    unit_product,
)
from ._watching import acting_along, independent_axes, notify_watchers, watchers
