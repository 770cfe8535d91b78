"""Changing the names, roles and order of axes, without changing any entry."""

from collections.abc import Sequence

from .._compat import eager_cache, is_compiling
from .._core import CoreT, as_rank, carried_labels, check_reserved_sizes, moved, place, renamed_traced_labels
from ..axes import AxisError, Layout, Role, reorder


def renamed(value: CoreT, layout: Layout) -> CoreT:
    """The value under a layout with other names. Labels follow their axes."""
    check_reserved_sizes(layout, value._data.shape)
    result = moved(value, value._data, layout, carried_labels(value, value._layout.dims, layout.dims))
    return renamed_traced_labels(value, result) if is_compiling() else result


def reordered(value: CoreT, order: Sequence[int], roles: Sequence[Role] | None = None) -> CoreT:
    """The value with its axes in this order, without a copy. `roles` are listed in the old order."""
    plan = _reorder(value._layout, tuple(order), tuple(roles or value._layout.roles))
    return moved(value, place(value._data, plan.placements[0]), plan.layout, value._labels)


_reorder = eager_cache(reorder)


def with_new_axes(value: CoreT, role: Role, at: int, names: Sequence[str | None]) -> CoreT:
    """The value with new axes of size 1, inserted at position `at` within the region `role`."""
    start = value._layout.span(role).start + at
    data = value._data[(*[slice(None)] * start, *[None] * len(names))]
    return moved(value, data, value._layout.with_axes(role, at, names).checked(), value._labels)


def with_sub_rank(value: CoreT, rank: int) -> CoreT:
    """The value whose last `rank` batch and sub axes are its sub axes. No axis moves."""
    k, batch, sub, base = value._layout
    names = batch + sub
    boundary = len(names) - as_rank(rank, "the number of sub axes")
    if boundary < 0:
        raise AxisError(
            f"{rank} sub axes were asked for, but there are only {len(names)} batch and sub axes. "
            f"Ask for at most {len(names)}, or add axes with sub_batch.unsqueeze."
        )
    if rank == len(sub):
        return value
    return moved(value, value._data, Layout(k, names[:boundary], names[boundary:], base))
