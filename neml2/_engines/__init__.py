"""One engine each to index, reduce, join, interpolate and fill. They take axes by position.

The verbs find those positions by name, and the views by counting within a region.
"""

from ._entries import (
    as_table,
    holds_rotations,
    in_dtype,
    inexact,
    is_rotation,
    refuse_rotations,
    take,
    with_unit_base,
)
from ._fill import along, choose, fill_unless, in_common_dtype, reindex
