"""Charts, pole figures and pictures of meshes."""

from ._mesh_plot import plot_mesh
from ._plot import Plot, plot_fields
