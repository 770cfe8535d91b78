"""Between stored numbers and physical components. Booleans and counts are never scaled."""

from typing import Any

import torch

from .._compat import eager_cache
from .._kernels.constants import Constant
from .._kernels.dtypes import is_inexact
from ..axes import Layout, Names, base_axis

# For each base axis, the power of √2 that its shear components are weighted with.
Powers = tuple[int, ...]


def to_physical(data: torch.Tensor, layout: Layout) -> torch.Tensor:
    """Remove the Mandel weights from stored numbers. Returns `data` itself if there are none."""
    weights = mandel_weights(data, layout)
    return data if weights is None else data / weights


def to_storage(physical: torch.Tensor, layout: Layout) -> torch.Tensor:
    """Apply the Mandel weights to physical components."""
    weights = mandel_weights(physical, layout)
    return physical if weights is None else physical * weights


def mandel_weights(data: torch.Tensor, layout: Layout) -> torch.Tensor | None:
    """The weight of each component, as a shared tensor that broadcasts against `data`; None if all are 1."""
    table = weight_table(powers_of(layout.base)) if layout.base and is_inexact(data) else None
    return None if table is None else table.like(data.real)


def is_weighted(layout: Layout) -> bool:
    return any(powers_of(layout.base))


@eager_cache
def powers_of(base: Names) -> Powers:
    return tuple([int(axis is not None and axis.weights is not None) for axis in map(base_axis, base)])


@eager_cache
def weight_table(powers: Powers) -> Constant | None:
    """The weights that these powers give; None if all are 1."""
    return Constant(_weights(powers, 0)) if any(powers) else None


def _weights(powers: Powers, total: int) -> Any:
    if not powers:
        return 2 ** (total / 2)  # so that the weight of two shear indices is exactly 2
    normal, shear = _weights(powers[1:], total), _weights(powers[1:], total + powers[0])
    return [normal] * 3 + [shear] * 3 if powers[0] else [normal]


def unweighted_whole(data: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """`data / weights`, corrected so that a component that was a whole number is exactly that again."""
    physical = data / weights
    if physical.is_complex():
        return physical
    whole = physical.detach().round()
    return physical + (whole - physical.detach()).nan_to_num().where(whole * weights == data, 0)


def recast(data: torch.Tensor, cast: torch.Tensor, layout: Layout) -> torch.Tensor:
    """Correct `cast`, which is `data` in another dtype, since only floats carry Mandel weights."""
    if not is_inexact(data):
        return to_storage(cast, layout)
    weights = None if is_inexact(cast) else mandel_weights(data, layout)
    return cast if weights is None else unweighted_whole(data, weights).to(cast)
