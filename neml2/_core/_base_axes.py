"""The names of a `Tensor`'s base axes after an operation.

A reserved name such as `sr2` implies Mandel weights, so an axis must keep it for exactly as long as it holds
those components.
"""

import math
from collections.abc import Sequence

from ..axes import INPUT_SUFFIX, AxisError, Layout, Names, base_axis, merge_labels
from ._metadata import moved
from ._state import FIXED_TYPES, Core


def check_same_kind(ours: str | None, theirs: str | None) -> None:
    """Refuse to match the components of two different types, such as `vec` and `wr2`."""
    a, b = base_axis(ours), base_axis(theirs)
    if a is not None and b is not None and a.kind != b.kind:
        raise AxisError(
            f"base axis {ours!r} cannot be matched with {theirs!r}, since they hold the components of "
            "different types. Convert one operand, or wrap its .data to reinterpret the stored numbers."
        )


def check_contraction(a: Core, a_position: int, b: Core, b_position: int) -> None:
    """Raise unless an axis of `a` and one of `b` can be summed against each other."""
    ours, theirs = a._layout.dims[a_position], b._layout.dims[b_position]
    check_same_kind(ours, theirs)
    our_size, their_size = a._data.shape[a_position], b._data.shape[b_position]
    if our_size != their_size:
        raise AxisError(
            f"{a._layout.show(a_position)} of size {our_size} meets {b._layout.show(b_position)} of size "
            f"{their_size}. Axes that are summed over never stretch: give them the same size."
        )
    if ours and theirs and stem(ours) == stem(theirs) and ours in a._labelled and theirs in b._labelled:
        merge_labels([{theirs: a._labels[ours]}, {theirs: b._labels[theirs]}])


def stem(name: str) -> str:
    """A name without the suffix that marks the input side of a block."""
    return name.removesuffix(INPUT_SUFFIX)


def names_after_reshape(names: Names, before: Sequence[int], after: Sequence[int]) -> Names:
    """An axis keeps its name if the reshape neither splits it nor merges it with another."""
    kept: list[str | None] = [None] * len(after)
    for position, name in enumerate(names):
        extent = (before[position], math.prod(before[position + 1 :]))
        for place, size in enumerate(after):
            if kept[place] is None and (size, math.prod(after[place + 1 :])) == extent:
                kept[place] = name
                break
    return tuple(kept)


def without_half_pairs(names: Names) -> Names:
    """Rename an axis such as `ssr4_i` to `sr2` if `ssr4_j` is gone and the name `sr2` is free."""
    result = list(names)
    for position, name in enumerate(names):
        axis = base_axis(name)
        if name is None or axis is None:
            continue
        suffix = name.removeprefix(stem(name))
        pairs = [dims for dims in FIXED_TYPES if stem(name) in dims]
        whole = all([f"{partner}{suffix}" in names for partner in pairs[0]])
        if not whole and axis.kind + suffix not in result:
            result[position] = axis.kind + suffix
    return tuple(result)


def with_whole_axes(layout: Layout) -> Layout:
    """Apply `without_half_pairs` to a layout that may have lost base axes or their names."""
    return layout.with_base(without_half_pairs(layout.base))


def lead_only(value: Core) -> Core:
    """The value without names or labels on its base axes, which take no part in alignment."""
    return moved(value, value._data, value._layout.with_base((None,) * len(value._layout.base)))


def without_reserved_name(layout: Layout, position: int) -> Layout:
    """Remove the reserved name, if any, from an axis whose entries have changed."""
    dims = layout.dims
    if base_axis(dims[position]) is None:
        return layout
    return with_whole_axes(layout.renamed((*dims[:position], None, *dims[position + 1 :])))
