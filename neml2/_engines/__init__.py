"""The code that indexes, reduces, joins, interpolates, fills and rearranges values.

These functions take axes by position. Verbs find those positions by name, and views count within a region.
"""

from ._arrange import renamed, reordered, with_new_axes, with_sub_rank
from ._entries import (
    LATTICE,
    holds_codes,
    holds_rotations,
    in_common_dtype,
    in_dtype,
    inexact,
    is_rotation,
    refuse_codes,
    refuse_rotations,
    require_symmetry,
)
from ._fill import choose, fill_unless, laid_along, reindex
from ._index import as_table, partition, pick, pick_by_name, pick_together, select, take, with_unit_base
from ._interpolate import Segments, find_segments
from ._join import join
from ._reduce import Kernel, difference, reduce
