"""Checking labels under `torch.compile`, which cannot read them.

Traced code only passes labels along, in a slot of their own. Where two meet, the graph gets an operator that
compares them when it runs. Its inputs are their tickets, so new labels need no new graph.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .._compat import refuse_if_any
from ..axes import AxisError, AxisLabels, Labels, Names, merge_labels
from ._state import Core, wrap


@torch.library.custom_op("neml2_named::labels_differ", mutates_args=())
def _labels_differ(name: str, ours: torch.Tensor, theirs: torch.Tensor) -> torch.Tensor:
    merge_labels([{name: Labels.by_ticket[int(ticket)]} for ticket in (ours, theirs)])  # which raises
    return torch.zeros((), dtype=torch.bool)


_labels_differ.register_fake(lambda name, ours, theirs: ours.new_empty((), dtype=torch.bool))


def traced_labels(value: Core) -> AxisLabels:
    labels: AxisLabels | None = getattr(value, "_traced_labels", None)
    return value._stored_labels if labels is None else labels


def check_traced_labels(operands: Sequence[Any]) -> None:
    """Have the graph check that the operands agree on the labels of their axes before the base."""
    merged: AxisLabels = {}
    for value in [operand for operand in operands if isinstance(operand, Core)]:
        for name, axis in traced_labels(value).items():
            if name in value._layout.lead and not axis.is_blank:
                if name in merged:
                    tickets = [torch.as_tensor(each.ticket) for each in (merged[name], axis)]
                    refuse_if_any(_labels_differ(name, *tickets), AxisError, "labels differ")
                else:
                    merged[name] = axis


def passed_on(operands: Sequence[Any], dims: Names) -> AxisLabels:
    """The labels of those of the operands' axes that a result has."""
    sets = [traced_labels(operand) for operand in operands if isinstance(operand, Core)]
    return {name: axis for labels in sets[::-1] for name, axis in labels.items() if name in dims}


def without_traced_labels(value: Any, names: Sequence[str | None]) -> Any:
    """The value for an operation that changes the entries or the labels of these axes."""
    twin = wrap(type(value), value._data, value._layout, unit=value._unit)
    twin._traced_labels = {name: axis for name, axis in traced_labels(value).items() if name not in names}
    return twin
