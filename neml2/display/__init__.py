"""Text and HTML reprs, and plots."""

from ._plot import Plot
from ._reprs import as_html, as_text

__all__ = ["Plot"]
