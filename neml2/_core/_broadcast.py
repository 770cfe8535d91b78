"""Carries out the resolver's plans, with einops."""

from collections.abc import Sequence
from typing import NamedTuple

import einops
import torch

from .._compat import eager_cache
from ..axes import (
    SCALARS,
    AxisError,
    AxisLabels,
    Layout,
    Names,
    Placement,
    merge_labels,
    resolve,
    size_clashes,
    without_scalars,
)
from ._labelling import labels_without
from ._state import Core
from ._traced_labels import check_traced_labels


class Broadcast(NamedTuple):
    """The resolver's plan, after its names and sizes have been checked."""

    layout: Layout
    placements: tuple[Placement, ...]
    unlabelled: tuple[Names, ...]  # each operand's base axes that lose their labels; empty if none do


_resolve = eager_cache(resolve)


@eager_cache
def plan_broadcast(
    layouts: tuple[Layout, ...], shapes: tuple[Sequence[int], ...], with_base: bool
) -> Broadcast:
    plan = _resolve(layouts, with_base)
    clashes = plan.clashes or size_clashes(plan, layouts, shapes)
    if clashes:
        raise AxisError(clashes[0].message)
    # A `Tensor`'s base axis loses its labels when it loses its name or is stretched.
    lost: list[Names] = [() for _ in layouts]
    for position, name in enumerate(plan.layout.base, len(plan.layout.lead)):
        facing = plan.facing[position]
        for number, axis in facing:
            if name is None or (shapes[number][axis] == 1 and any([shapes[n][a] != 1 for n, a in facing])):
                lost[number] += (layouts[number].dims[axis],)
    return Broadcast(plan.layout, plan.placements, tuple(lost) if any(lost) else ())


def line_up(
    values: Sequence[Core], *, broadcast_base: bool = False
) -> tuple[list[torch.Tensor], Layout, AxisLabels]:
    """Line the operands up for broadcasting. Returns their data, and the result's layout and labels.

    Each tensor gets all the result's axes, with size 1 for those that it lacks. Unless `broadcast_base` is
    set, each keeps its own base axes, and the layout has none.
    """
    layouts = tuple([value._layout for value in values])
    plan = plan_broadcast(layouts, tuple([value._data.shape for value in values]), broadcast_base)
    data = [place(value._data, plan.placements[number]) for number, value in enumerate(values)]
    check_traced_labels(values)
    lost = plan.unlabelled or [()] * len(values)
    labels = merge_labels([labels_without(*pair) for pair in zip(values, lost, strict=True)])
    return data, plan.layout, without_scalars(labels, plan.layout.dims) if SCALARS in labels else labels


def place(data: torch.Tensor, placement: Placement) -> torch.Tensor:
    return data if placement.is_identity else einops.rearrange(data, placement.pattern)


def expand_lead(data: Sequence[torch.Tensor], layout: Layout) -> list[torch.Tensor]:
    """Expand the k, batch and sub axes of lined-up tensors to their full sizes, as views."""
    lead = len(layout.lead)
    shape = torch.broadcast_shapes(*[tensor.shape[:lead] for tensor in data])
    return [tensor.expand(shape + tensor.shape[lead:]) for tensor in data]
