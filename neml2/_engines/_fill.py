"""Replacing some entries. A number or `Scalar` as the fill stands for every physical component."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._core import (
    FILLED,
    FIXED_TYPES,
    Core,
    CoreT,
    acting_along,
    as_operands,
    convert_operands,
    is_scalar,
    labels_without,
    line_up,
    moved,
    promote,
    to_storage,
    with_labels,
    wrap,
    wrong_types,
)
from .._kernels.dtypes import on_bits
from ..axes import Labels, auxiliary_at, require_same_codes
from ._entries import in_common_dtype


def choose(verb: str, value: CoreT, keep: Core, other: object) -> CoreT:
    """`value` where `keep` is true, and `other` elsewhere."""
    operands = as_operands(convert_operands(FILLED, [value, other]))
    if operands is None or not (is_scalar(operands[1]) or isinstance(operands[1], type(value))):
        raise wrong_types(verb, ["a number", "a Scalar", "a value of the same type to fill with"], [other])
    ours, theirs = promote(in_common_dtype(operands))
    (data, mask, fill), layout, labels = line_up([ours, keep, theirs], broadcast_base=True)
    if is_scalar(theirs):
        fill = to_storage(fill, layout)
    chosen = torch.where(mask.to(data.device), data, fill)
    require_same_codes([operand._attrs for operand in operands])
    return FILLED.result(operands, chosen, layout, labels)


def fill_unless(verb: str, value: CoreT, keep: torch.Tensor, other: object) -> CoreT:
    """`choose` with a plain tensor as the mask, which must broadcast against the axes before the base."""
    layout = value._layout.with_base(())
    mask = keep.expand(value.shape[: len(layout.lead)])
    return choose(verb, value, wrap(FIXED_TYPES[()], mask, layout), other)


def laid_along(value: Core, position: int, vector: torch.Tensor) -> torch.Tensor:
    """A vector reshaped so that it lies along the axis `position` and broadcasts against the others."""
    return vector[(slice(None), *[None] * (len(value._layout.lead) - position - 1))]


def reindex(
    verb: str, value: CoreT, name: str, sources: NDArray[np.intp], labels: Labels, fill: Any
) -> CoreT:
    """The value with new labels on an axis. Entry i is the old entry `sources[i]`, or `fill` for -1."""
    position, data = value._layout.position(name), value._data
    index = torch.tensor(sources, dtype=torch.int64, device=data.device)
    if data.shape[position] == 0:  # index_select needs an entry, which the fill then replaces
        data = data.new_zeros((*data.shape[:position], 1, *data.shape[position + 1 :]))
    data = on_bits(lambda x: x.index_select(position, index.clamp(min=0)), data)
    if name in value._labels:
        labels = labels.with_auxiliary(auxiliary_at(value._labels[name], sources))
    if not np.array_equal(sources, np.arange(value.shape[position])):
        value = acting_along(value, (position,))
    picked = moved(value, data, labels=with_labels(labels_without(value, [name]), name, labels))
    if (sources >= 0).all():
        return picked
    return fill_unless(verb, picked, laid_along(picked, position, index >= 0), fill)
