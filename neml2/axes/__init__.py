"""Roles, layouts, labels and the resolver. Nothing here touches data or imports torch."""

from .._errors import warn
from ._codes import CODE_ATTRS, as_texts, code_attrs, meanings_in, require_same_codes
from ._columns import flatten, is_plain_components, numbered
from ._coordinates import (
    Auxiliary,
    Coordinates,
    auxiliaries,
    auxiliary_at,
    coordinates,
    joined_auxiliary,
    scalars,
    with_coordinates,
    with_entry,
    with_scalars,
    without_coordinates,
    without_scalars,
)
from ._errors import (
    AmbiguousTruthError,
    AxisError,
    BareArrayError,
    LabelError,
    PositionError,
    did_you_mean,
)
from ._labels import (
    IS_UNION,
    MESH,
    SCALARS,
    Attrs,
    AxisLabels,
    Labels,
    MeshLink,
    first_difference,
    label_clash,
    merge_labels,
    on_common_mesh,
    show_label,
    text_dtype,
)
from ._layout import (
    INPUT_SUFFIX,
    MANDEL_SUFFIX,
    MANDEL_WEIGHTS,
    ROLES,
    SYMMETRIC,
    VOIGT_ORDERS,
    XYZ,
    BaseAxis,
    Layout,
    Names,
    Positions,
    Role,
    axis_titles,
    base_axis,
    check_name,
    component_positions,
    describe,
    layout_of,
    placeholder_role,
    printable,
    reserve,
)
from ._resolver import Clash, Placement, Plan, reorder, resolve, size_clashes
from ._rounding import Rounding, is_within_rounding, snapped

__all__ = ["AxisError"]
