"""One engine each to index, reduce, join, interpolate and fill. They take axes by position.

The verbs find those positions by name, and the views by counting within a region.
"""

from ._arrange import renamed, reordered, with_new_axes, with_sub_rank
from ._entries import holds_rotations, in_common_dtype, in_dtype, inexact, is_rotation, refuse_rotations
from ._fill import choose, fill_unless, laid_along, reindex
from ._index import pick, pick_by_name, pick_together, select
from ._interpolate import Segments, find_segments
from ._join import join
from ._lattice import LATTICE, require_symmetry
from ._partition import partition
from ._reduce import Kernel, difference, reduce
from ._tables import as_table, take, with_unit_base
