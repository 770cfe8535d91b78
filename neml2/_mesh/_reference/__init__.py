"""Elements apart from any mesh: their types, shape functions, integration points and integrals."""

from ._elements import (
    BAR,
    ELEMENT_TYPES,
    HEX,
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
from ._functions import Array, clamped, degree, from_cube, node_points, quadrature, shape_functions, walls
from ._integrals import Integrals
from ._mapping import combined, distances, duals, invert, nearest, newton_step, with_derivatives
from ._rules import PointRule, face_rule, fit_functions, gauss_rule, point_rule
