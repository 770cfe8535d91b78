"""Labelled derivatives, and programs that serve every batch size."""

from ._autodiff import directional_derivatives
from ._blocks import chain, solve
from ._export import export
from ._forward import jvp, leaves, seed
from ._jacobian import jacobian
from ._units import as_increment

__all__ = ["chain", "export", "jacobian", "jvp", "seed", "solve"]
