"""Roles, layouts, labels and the resolver. Nothing here touches data or imports torch."""

from .._environment import warn_if_argonne_neml2_is_installed
from ._errors import AxisError

__all__ = ["AxisError"]

# Here, because this file still runs when the other package has replaced our `neml2/__init__.py`.
warn_if_argonne_neml2_is_installed()
