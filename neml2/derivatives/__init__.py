"""Labelled derivatives, and programs that serve every batch size."""

from ._blocks import chain, solve
from ._export import export
from ._forward import jvp, seed
from ._jacobian import jacobian

__all__ = ["chain", "export", "jacobian", "jvp", "seed", "solve"]
