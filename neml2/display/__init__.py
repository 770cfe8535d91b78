"""Text and HTML reprs, and plots."""

from ._mesh_plot import plot_mesh
from ._plot import Plot
from ._reprs import as_html, as_text

__all__ = ["Plot"]
