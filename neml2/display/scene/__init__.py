"""What static pictures and the viewer both draw: faces, edges, colours and the view. No matplotlib here."""

from ._camera import camera_for
from ._colours import (
    DIVERGING,
    SEQUENTIAL,
    Swatches,
    centred_limit,
    colour_numbers,
    colour_table,
    coordinate_field,
    entries_of,
    has_colours,
    is_id,
    label_colour,
    swatches,
)
from ._edges import Edges, edges_of
from ._patches import Array, cells_of, divisions_for, weights_at
from ._surface import Skin, Surface
