"""Charts, pole figures and pictures of meshes."""

from ._field_plots import plot_fields
from ._mesh_plot import plot_mesh
from ._plot import Plot
