"""How verbs see a value's entries: as physical numbers, as rotations, or as tables along some axes."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from .._core import Core, CoreT, to_storage, wrap
from .._kernels.basics import is_inexact


def in_dtype(value: CoreT, dtype: torch.dtype) -> CoreT:
    """The same physical components in a wider dtype. Booleans and counts gain their Mandel weights here."""
    data = value._data
    if data.dtype == dtype:
        return value
    return value._with_data(data.to(dtype) if is_inexact(data) else to_storage(data.to(dtype), value._layout))


def inexact(value: CoreT) -> CoreT:
    """The value in a dtype that holds fractions and NaN."""
    return value if is_inexact(value._data) else in_dtype(value, torch.float64)


def is_rotation(value: Core) -> bool:
    """Whether the entries are rotations. Tangents, booleans and counts are not: they add up like vectors."""
    return value._ROTATION is not None and not value._layout.k and is_inexact(value._data)


def holds_rotations(value: Core, verb: str) -> bool:
    """`is_rotation` for a verb that has a meaning both for rotations and for counts."""
    if value._ROTATION and not (value._layout.k or is_inexact(value._data) or value.dtype == torch.bool):
        raise TypeError(
            f"{verb} cannot tell whether these {type(value).__name__} integers are rotations or counts. "
            "Convert rotations with .to(torch.float64), and take a .component(...) of counts."
        )
    return is_rotation(value)


def refuse_rotations(value: Core, verb: str) -> None:
    if is_rotation(value):
        raise TypeError(
            f"{verb} has no meaning for the rotations in a {type(value).__name__}. Use mean or interp, "
            "which respect them, or work on a Scalar such as dist(a, b) or .component(...)."
        )


def as_table(value: Core, positions: Sequence[int]) -> Core:
    """The value with these axes at the front of its base, where lining up leaves them alone."""
    layout = value._layout.without(positions)
    lead = len(layout.lead)
    data = value._data.movedim(tuple(positions), tuple(range(lead, lead + len(positions))))
    return wrap(
        Core, data, layout.with_base((None,) * len(positions) + layout.base), value._labels_on(layout)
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
