"""Text and HTML reprs, plots, and the viewer."""

from .plots import Plot, plot_fields, plot_mesh
from .reprs import as_html, as_text, fields_as_html, fields_as_text, statistics_table
from .viewer import Explorer

__all__ = ["Explorer", "Plot"]
