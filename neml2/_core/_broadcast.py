"""Carries out the resolver's plans: lines up operands' data, dtypes and labels."""

from __future__ import annotations

from collections.abc import Sequence

import einops
import numpy as np
import torch

from .._compat import eager_cache, is_compiling
from ..axes import AxisLabels, BareArrayError, Layout, Placement, Plan, check_sizes, merge_labels, resolve
from ._dtypes import REAL, category, check_conversion, common_dtype, widest, within_int64
from ._state import FIXED_TYPES, NO_LABELS, Core, wrap

NUMBERS = (float, int, complex, torch.SymInt, torch.SymFloat)

_resolve = eager_cache(resolve)


@eager_cache
def checked_plan(layouts: tuple[Layout, ...], shapes: tuple[torch.Size, ...], broadcast_base: bool) -> Plan:
    plan = _resolve(layouts, broadcast_base)
    check_sizes(plan, layouts, shapes)
    return plan


def line_up(
    values: Sequence[Core], *, broadcast_base: bool = False
) -> tuple[list[torch.Tensor], Layout, AxisLabels]:
    """The operands' data with the result's axes (of size 1 where absent), its layout, and its labels.

    Unless `broadcast_base` is set, each operand keeps its own base and the layout has none.
    """
    layouts = tuple([value._layout for value in values])
    plan = checked_plan(layouts, tuple([value._data.shape for value in values]), broadcast_base)
    data = [place(value._data, plan.placements[number]) for number, value in enumerate(values)]
    if is_compiling():
        return data, plan.layout, NO_LABELS
    label_sets = [value._stored_labels for value in values]
    if broadcast_base and _has_base_labels(values):
        label_sets = _without_lost_base_labels(values, data, plan.layout)
    return data, plan.layout, merge_labels(label_sets)


def place(data: torch.Tensor, placement: Placement) -> torch.Tensor:
    if placement.insertions is None:
        return einops.rearrange(data, placement.pattern)
    for position in placement.insertions:  # what einops would do, at a fraction of the cost
        data = data.unsqueeze(position)
    return data


def expand_lead(data: Sequence[torch.Tensor], layout: Layout) -> list[torch.Tensor]:
    """Lined-up data with the axes before the base stretched to their full sizes, as views."""
    lead = len(layout.lead)
    shape = torch.broadcast_shapes(*[tensor.shape[:lead] for tensor in data])
    return [tensor.expand(shape + tensor.shape[lead:]) for tensor in data]


def _has_base_labels(values: Sequence[Core]) -> bool:
    for value in values:
        for name in value._layout.base:
            if name in value._stored_labels:
                return True
    return False


def _without_lost_base_labels(
    values: Sequence[Core], data: Sequence[torch.Tensor], layout: Layout
) -> list[AxisLabels]:
    """A `Tensor`'s base axis loses its labels when it loses its name or is stretched."""
    shape = torch.broadcast_shapes(*[tensor.shape[: len(layout.dims)] for tensor in data])
    sizes = dict(zip(layout.dims, shape, strict=True))
    return [
        {name: axis for name, axis in value._stored_labels.items() if sizes.get(name) == len(axis)}
        for value in values
    ]


def promote(values: Sequence[Core], floating: bool = False) -> Sequence[Core]:
    """The operands in one dtype, on one device. With `floating`, integers and booleans become float64."""
    first = values[0]._data
    dtype, on_cpu = first.dtype, first.is_cpu
    for value in values:
        if value._data.dtype != dtype or value._data.is_cpu != on_cpu:
            break
    else:
        if not floating or dtype.is_floating_point or dtype.is_complex:
            return values
    dtype = common_dtype(values)
    if floating and category(dtype) < REAL:
        dtype = torch.float64
    for value in values:
        if value._data.dtype != dtype:
            check_conversion(value, dtype)
    elsewhere = [value._data.device for value in values if not value._data.is_cpu]
    device = elsewhere[0] if elsewhere else first.device
    return [
        value._with_data(value._data.to(value._data.device if value._layout.lead else device, dtype))
        for value in values
    ]


def as_operands(things: Sequence[object]) -> list[Core] | None:
    """Values as they are and numbers as `Scalar`s; None if there is anything else. Bare arrays raise.

    A Python or numpy number takes the precision of the values beside it, as it does in torch.
    """
    operands = [thing for thing in things if isinstance(thing, Core)]
    if len(operands) == len(things):
        return operands
    typed = [thing._data if isinstance(thing, Core) else thing for thing in things]
    dtype = widest([thing.dtype for thing in typed if isinstance(thing, torch.Tensor)])
    operands = []
    for thing in things:
        if not isinstance(thing, Core):
            data = _number_as_tensor(thing, dtype)
            if data is None:
                return None
            thing = wrap(FIXED_TYPES[()], data, Layout())
        operands.append(thing)
    return operands


def _number_as_tensor(thing: object, beside: torch.dtype) -> torch.Tensor | None:
    if isinstance(thing, torch.Tensor | np.ndarray | np.generic):
        if thing.ndim:
            raise _bare_array(f"{type(thing).__name__} of shape {tuple(thing.shape)}")
        if isinstance(thing, torch.Tensor):
            return thing
        if thing.dtype.kind not in "biufc":
            return None
        thing = thing.item()
    if isinstance(thing, list | tuple) and thing and isinstance(thing[0], (*NUMBERS, list)):
        raise _bare_array(f"{type(thing).__name__} of length {len(thing)}")
    if not isinstance(thing, NUMBERS):
        return None
    thing = within_int64(thing)
    if isinstance(thing, complex):
        own = torch.promote_types(beside, torch.complex64) if category(beside) >= REAL else torch.complex128
    elif isinstance(thing, float | torch.SymFloat):
        own = torch.float64
    else:
        own = torch.bool if isinstance(thing, bool) else torch.int64
    # Converted afterwards, since torch.full refuses what overflows, such as a bound of 1e300 in float32.
    number = torch.full((), thing, dtype=own)
    return number.to(beside) if category(beside) >= max(category(own), REAL) else number


def _bare_array(what: str) -> BareArrayError:
    return BareArrayError(
        f"a bare {what} is no operand, since its axes have no names or roles. "
        "Wrap it first, as in Scalar(array, dims=(...))."
    )
