"""The methods and functions that work by name, with xarray's names and keywords."""

from ._arguments import Dim, as_tuple, axis_positions, by_name, one_of, require_axis
from ._arrangement import Arrangement
from ._calculus import Calculus
from ._grouping import GroupBy, Grouping, Rolling, keys_by_name
from ._joining import Join, align, concat, joined_mesh, name_and_coords, with_mesh_link
from ._lookup import find_labels, positions_of
from ._masking import Masking, complete_positions
from ._selection import Selection
from ._statistics import WEIGHTS_ATTR, Statistics, as_weights, dot, labels_at, needed_weights
from ._units import Units, in_same_coordinate_units

__all__ = ["GroupBy", "Rolling"]
