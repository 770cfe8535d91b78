"""Roles, layouts, labels and the resolver. Nothing here touches data or imports torch."""

from .._errors import warn
from ._auxiliary import (
    Auxiliary,
    Coordinates,
    auxiliaries,
    auxiliary_at,
    coordinates,
    joined_auxiliary,
    with_coordinates,
    without_coordinates,
)
from ._codes import CODE_ATTRS, as_texts, code_attrs, meanings_in, require_same_codes
from ._columns import flatten, is_plain_components, numbered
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
    ROLES,
    Layout,
    Names,
    Positions,
    Role,
    axis_titles,
    check_name,
    describe,
    layout_of,
    placeholder_role,
    printable,
)
from ._reserved import (
    INPUT_SUFFIX,
    MANDEL_SUFFIX,
    MANDEL_WEIGHTS,
    SYMMETRIC,
    VOIGT_ORDERS,
    XYZ,
    BaseAxis,
    base_axis,
    component_positions,
    reserve,
)
from ._resolver import Clash, Placement, Plan, reorder, resolve, size_clashes
from ._rounding import Rounding, is_within_rounding, snapped
from ._scalars import scalars, with_entry, with_scalars, without_scalars

__all__ = ["AxisError"]
