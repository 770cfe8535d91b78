"""Values as tables along some of their axes, which alignment leaves alone."""

from collections.abc import Sequence

import torch

from .._core import Core, labels_on, wrap


def as_table(value: Core, positions: Sequence[int]) -> Core:
    """The value with these axes at the front of its base, where lining up leaves them alone."""
    layout = value._layout.without(positions)
    lead = len(layout.lead)
    data = value._data.movedim(tuple(positions), tuple(range(lead, lead + len(positions))))
    return wrap(
        Core, data, layout.with_base((None,) * len(positions) + layout.base), labels_on(value, layout)
    )


def take(table: torch.Tensor, indices: Sequence[torch.Tensor]) -> torch.Tensor:
    """One entry of a lined-up table for each entry of the indices, which have one axis per leading axis."""
    lead = indices[0].ndim
    if lead == 0:  # torch would read a 0-d index as a Python number, which cannot be traced
        return table[tuple([index[None] for index in indices])][0]
    own = [
        torch.arange(table.shape[axis], device=table.device).reshape(-1, *[1] * (lead - axis - 1))
        for axis in range(lead)
    ]
    return table[(*own, *indices)]


def with_unit_base(data: torch.Tensor, base_ndim: int) -> torch.Tensor:
    """A lined-up `Scalar`'s data, ready to broadcast against a base."""
    return data[(..., *[None] * base_ndim)]
