"""Reference elements: their types, shape functions, integration points and integrals. No mesh is needed."""

from ._elements import (
    BAR,
    ELEMENT_TYPES,
    PYRAMID,
    QUAD,
    TRI,
    Corners,
    ElementType,
    Shape,
    collapsed,
    is_first,
    is_folded,
    mend_tetrahedra,
)
from ._functions import (
    Array,
    clamped,
    degree,
    from_cube,
    node_points,
    quadrature,
    shape_functions,
    shape_values,
    walls,
)
from ._integrals import Integrals
from ._mapping import (
    distances,
    duals,
    interpolated,
    invert,
    nearest,
    newton_step,
    weighted_sums,
    with_derivatives,
)
from ._rules import PointRule, face_rule, fit_functions, gauss_rule, point_rule
