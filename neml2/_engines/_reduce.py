"""Reducing axes, and differences along one."""

from collections.abc import Callable

import torch

from .._core import BETWEEN, SPREAD, Core, CoreT, Rule, acting_along, labels_without
from .._kernels.dtypes import STORAGE_ONLY, computable, widened
from ..axes import Positions
from ._index import pick, without_axes

Kernel = Callable[[torch.Tensor, Positions], torch.Tensor]


def reduce(value: CoreT, positions: Positions, kernel: Kernel, rule: Rule, *others: Core) -> CoreT:
    """Reduce the axes at `positions` with `kernel(data, positions)`. The units of `others` go to `rule`."""
    layout, gone = without_axes(value._layout, positions)
    data = value._data
    if data.dtype in STORAGE_ONLY:
        data = computable(data)
    # torch reads an empty tuple of axes as all axes, so reduce a dummy axis instead.
    data = kernel(data, positions) if positions else kernel(data[None], (0,))
    source = acting_along(value, positions)
    return rule.result((source, *others), data, layout, labels_without(value, gone))


def difference(value: CoreT, position: int, n: int, upper: bool = True) -> CoreT:
    """The `n`-th difference of neighbours, labelled as the later entry if `upper`, else the earlier."""
    kept = pick(value, position, slice(n, None) if upper else slice(None, -n or None))
    data = value._data if value.dtype == torch.bool else widened(value._data)
    return (SPREAD if n else BETWEEN).result([kept], data.diff(n, position))
