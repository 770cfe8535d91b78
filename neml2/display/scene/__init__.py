"""What static plots and the viewer share: faces, edges, colours and the view. It needs no matplotlib."""

from ._colours import (
    DIVERGING,
    SEQUENTIAL,
    centred_limit,
    colour_numbers,
    colour_table,
    coordinate_field,
    entries_of,
    has_colours,
    is_id,
    label_colour,
    plain_limit,
    swatches,
)
from ._patches import Array, camera_for, cells_of, divisions_for, edges_of, visible_part
from ._surface import Skin, Surface
