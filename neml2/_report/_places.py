"""Saying which entry of a value is meant: by label and component, or else by position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._compat import can_read
from .._core import Core, computed, is_argonne_value, wrong_types
from ..axes import axis_titles, base_axis, show_label


def labels_of(value: Core, name: str | None) -> NDArray[Any] | None:
    """An axis's labels or components; None if it has only positions."""
    fixed = base_axis(name)
    if fixed is not None:
        return np.array(fixed.labels)
    return value._labels[name].values if name in value._labelled else None


def describe_entry(value: Core, index: Sequence[int]) -> str:
    """An entry in words, such as `time=0.5, grain[3], sr2='xy'`. Brackets hold positions."""
    parts = []
    for title, name, position in zip(axis_titles(value._layout), value.dims, index, strict=True):
        labels = labels_of(value, name)
        parts.append(f"{title}[{position}]" if labels is None else f"{title}={show_label(labels[position])}")
    return ", ".join(parts) or "the only entry"


def entry_names(name: str, value: Core) -> Iterator[str]:
    """A name for each entry in turn, such as `strength[temperature=300]`."""
    for index in np.ndindex(*value.shape):
        yield f"{name}[{describe_entry(value, index)}]" if index else name


def index_of_largest(scores: torch.Tensor) -> tuple[int, ...]:
    """Where the first of the largest scores is. True is larger than False."""
    flat = (scores.to(torch.uint8) if scores.dtype == torch.bool else scores).argmax()
    return tuple([int(position) for position in np.unravel_index(int(flat), scores.shape)])


def require_readable(function: str, thing: object) -> Core:
    """`thing`, once it is found to be a value whose numbers can be looked at."""
    if is_argonne_value(thing):
        raise wrong_types(function, ["our values"], [thing])
    if not isinstance(thing, Core):
        remedy = "Use neml2.from_xarray(...)." if hasattr(thing, "dims") else "Wrap it, as in Scalar(...)."
        raise TypeError(f"{function} takes values or a mapping of them, not {type(thing).__name__}. {remedy}")
    (thing,) = computed([thing])
    if not can_read(thing._data):
        raise ValueError(
            f"{function} needs numbers, but {thing._describe()} is on the meta device, being traced, or "
            "inside vmap. Call it on real data, outside torch's transforms."
        )
    return thing
