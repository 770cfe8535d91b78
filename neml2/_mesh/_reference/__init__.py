"""Elements apart from any mesh: their types, shape functions, integration points and integrals."""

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
from ._functions import Array, clamped, node_points, quadrature, shape_functions
from ._integrals import Integrals
from ._rules import PointRule, face_rule, fit_functions, gauss_rule, point_rule
