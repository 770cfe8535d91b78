"""Lazy values. Their numbers are a graph of nodes, each of which can give any block of itself.

Operations are the ordinary ones. Those that only pick or arrange entries make views (`_tensor`). Any other
runs once without numbers, for its axes, labels, units and errors, and later on each block (`_defer`).
Reductions combine the results of their blocks (`_folds`), and `_compute` plans and runs the passes.
"""

from .._core import Lazy
from ._blocks import call_on_blocks, with_data
from ._compute import as_dask, compute
from ._defer import defer
from ._nodes import CHUNK_BYTES, Combination, Source
from ._tensor import lazy_tensor
from ._watch import Watch, watching

Lazy.compute, Lazy.defer = staticmethod(compute), staticmethod(defer)
