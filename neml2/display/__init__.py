"""Text and HTML reprs, and plots."""

from .plots import Plot, plot_fields, plot_mesh
from .reprs import as_html, as_text, fields_as_html, fields_as_text, statistics_table

__all__ = ["Plot"]
