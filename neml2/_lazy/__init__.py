"""Lazy values. Their numbers are a graph of nodes, each of which can compute any block of itself.

They go through the ordinary operations. One that only picks or arranges entries adds a node at once
(`_tensor`). Any other runs once without numbers, to find its axes, labels, unit and errors, and later runs on
each block (`_defer`). Reductions combine the results of their blocks (`_folds`), and `_compute` plans and
runs the passes over the data.
"""

from .._core import Lazy
from ._blocks import BlockCall, cut_axes, replaced, sizes_by_title, sliced, with_data
from ._compute import as_dask, compute
from ._defer import defer
from ._nodes import CHUNK_BYTES, Combination, Source
from ._tensor import lazy_tensor
from ._watch import Watch, watching

Lazy.compute, Lazy.defer = staticmethod(compute), staticmethod(defer)
