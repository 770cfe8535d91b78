"""Roles, layouts, labels and the resolver. Nothing here touches data or imports torch."""

from ._errors import AxisError

__all__ = ["AxisError"]
