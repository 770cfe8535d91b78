"""Text and HTML reprs, and plots."""

from ._plot import Plot

__all__ = ["Plot"]
