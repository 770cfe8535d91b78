"""Text and HTML reprs, and plots."""

from ._field_plots import plot_fields
from ._field_reprs import fields_as_html, fields_as_text
from ._mesh_plot import plot_mesh
from ._plot import Plot
from ._reprs import as_html, as_text
from ._statistics import statistics_table

__all__ = ["Plot"]
