"""Checking labels under `torch.compile`, which cannot read them.

Traced code only passes labels along, in the slot `_traced_labels`. Where two operands both have labels, the
graph gets an operator that compares them at run time. Its inputs are the labels' tickets, so new labels need
no new graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._compat import plain_integer, refuse_if_any
from ..axes import AxisError, AxisLabels, Labels, Names, merge_labels
from ._state import Core, CoreT, wrap

Labels.as_tensor = plain_integer

# The checks by name. Each takes an axis's name and each operand's labels for it, and may raise.
_CHECKS: dict[str, Callable[[str, list[Labels]], object]] = {}


@torch.library.custom_op("neml2_named::check_labels", mutates_args=())
def _check(check: str, name: str, tickets: Sequence[torch.Tensor]) -> torch.Tensor:
    _CHECKS[check](name, [Labels.by_ticket[int(ticket)] for ticket in tickets])
    return torch.zeros((), dtype=torch.bool)


_check.register_fake(lambda check, name, tickets: tickets[0].new_empty((), dtype=torch.bool))


def check_when_run(check: Callable[[str, list[Labels]], object]) -> Callable[[str, list[Labels]], None]:
    """Turn a check of an axis's labels into a function that adds that check to the traced graph."""
    key = check.__name__
    _CHECKS[key] = check
    return lambda name, axes: refuse_if_any(_check(key, name, [axis.ticket for axis in axes]), AxisError, key)


@check_when_run
def _agree(name: str, axes: list[Labels]) -> None:
    merge_labels([{name: axis} for axis in axes])


def traced_labels(value: Core) -> AxisLabels:
    labels: AxisLabels | None = getattr(value, "_traced_labels", None)
    return value._stored_labels if labels is None else labels


def check_traced_labels(operands: Sequence[Any]) -> None:
    """Have the graph check that the operands agree on the labels of their axes before the base."""
    if not torch.compiler.is_dynamo_compiling():
        return
    merged: AxisLabels = {}
    for value in [x for x in operands if isinstance(x, Core)]:
        for name, axis in traced_labels(value).items():
            if name in value._layout.lead and not axis.is_blank:
                if name in merged:
                    _agree(name, [merged[name], axis])
                else:
                    merged[name] = axis


def inherited_labels(operands: Sequence[Any], dims: Names) -> AxisLabels:
    """The operands' labels for the axes `dims` of a result."""
    sets = [traced_labels(operand) for operand in operands if isinstance(operand, Core)]
    return {name: axis for labels in sets[::-1] for name, axis in labels.items() if name in dims}


def renamed_traced_labels(value: Core, result: CoreT) -> CoreT:
    """Give `result`, which is `value` with other names, the traced labels of `value`."""
    labels, pairs = traced_labels(value), zip(value.dims, result.dims, strict=True)
    result._traced_labels = {new: labels[old] for old, new in pairs if new and old and old in labels}
    return result


def without_traced_labels(value: Any, names: Sequence[str | None]) -> Any:
    """Drop the traced labels of these axes, before an operation that changes their entries or labels."""
    twin = wrap(type(value), value._data, value._layout, unit=value._unit)
    twin._traced_labels = {name: axis for name, axis in traced_labels(value).items() if name not in names}
    return twin
