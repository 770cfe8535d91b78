"""The one place that decides a result's metadata.

An operation declares a `Rule`, which builds its result and decides the attrs and the unit. Labels stay with
their axes. An operation that changes an axis says how, with one of the functions at the end.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from .._compat import is_compiling
from ..axes import (
    INPUT_SUFFIX,
    Attrs,
    AxisError,
    AxisLabels,
    Labels,
    Layout,
    base_axis,
    joined_auxiliary,
    merge_labels,
    without_coordinates,
)
from ._state import NO_ATTRS, NO_LABELS, Core, CoreT, wrap
from ._watching import announce, watchers


def _all_attrs(operands: Sequence[Core]) -> Attrs:
    return operands[0]._stored_attrs


def _first_unit(operands: Sequence[Core]) -> Attrs:
    attrs = operands[0]._stored_attrs
    if len(attrs) == ("units" in attrs):
        return attrs
    return {"units": attrs["units"]} if "units" in attrs else NO_ATTRS


def _shared_unit(operands: Sequence[Core]) -> Attrs:
    units = [_first_unit([operand]) for operand in operands]
    return units[0] if units and all([other == units[0] for other in units]) else NO_ATTRS


def shared_attrs(given: Sequence[Attrs]) -> Attrs:
    attrs = given[0]
    for theirs in given[1:]:
        if theirs is not attrs:
            attrs = {key: attrs[key] for key in attrs if key in theirs and _same(attrs[key], theirs[key])}
    return attrs


def _shared_attrs(operands: Sequence[Core]) -> Attrs:
    return shared_attrs([operand._stored_attrs for operand in operands])


def _shared_attrs_in_one_unit(operands: Sequence[Core]) -> Attrs:
    check_units("the values", [operand._stored_attrs for operand in operands])
    return _shared_attrs(operands)


def _uncontradicted_attrs(operands: Sequence[Core]) -> Attrs:
    """The value's attrs, less those that the fill contradicts. A fill without units is in the value's."""
    attrs, theirs = [operand._stored_attrs for operand in operands]
    check_units("the value and what fills it", [attrs, theirs])
    return {key: attrs[key] for key in attrs if key not in theirs or _same(attrs[key], theirs[key])}


@dataclass(frozen=True, slots=True)
class Rule:
    """What an operation does to metadata.

    Attributes:
        units: how the result's unit follows from the operands'. Under "same" and "power" the operands have
            one unit, and under "dimensionless" neither they nor the result have any.
        attrs: gives the attrs that survive, if any do. `units` does only where it cannot have changed.
        exponent: of a power; None if that is the second operand.
        keeps_name: whether the first operand's name survives with the attrs.
    """

    units: Literal["same", "product", "quotient", "power", "dimensionless"]
    attrs: Callable[[Sequence[Core]], Attrs] | None = None
    exponent: float | None = None
    keeps_name: bool = True

    def result(
        self,
        operands: Sequence[Core],
        data: torch.Tensor,
        layout: Layout | None = None,
        labels: AxisLabels | None = None,
        cls: type[Core] | None = None,
        also: Sequence[Core] = (),
    ) -> Any:
        """The operation's result. It has the first operand's layout, labels and type unless given others.

        `also` lists values that went into it but whose units cancel, such as the weights of a mean.
        """
        if layout is None:
            layout, labels = operands[0]._layout, operands[0]._labels if labels is None else labels
        elif labels is None:
            labels = labels_on(operands[0], layout)
        value = object.__new__(cls or type(operands[0]))  # as `wrap` does, without the cost of calling it
        value._data, value._layout, value._stored_labels = data, layout, labels
        if self.attrs is None or is_compiling():
            value._stored_attrs, value._stored_name = NO_ATTRS, None
        else:
            value._stored_attrs = self.attrs(operands)
            value._stored_name = operands[0]._stored_name if self.keeps_name else None
        if watchers:
            announce([*operands, *also], value)
        return value


def power(exponent: float | None) -> Rule:
    return Rule("power", exponent=exponent)


MOVED = Rule("same", _all_attrs)  # entries are picked, reordered, renamed or converted
FILLED = Rule("same", _uncontradicted_attrs)  # some are replaced
JOINED = Rule("same", _shared_attrs_in_one_unit)
JOINED_IN_BASE = Rule("same", _shared_attrs)  # the parts of a state vector may be different quantities
ASSEMBLED = Rule("same", _shared_unit, keeps_name=False)  # from components
SAME = Rule("same", _first_unit)  # a mean, a deviator
SCALED = Rule("product", _first_unit)  # by pure numbers, as in a rotation
ADDED = Rule("same")  # without the unit, since adding a number may be a conversion by hand
PRODUCT = Rule("product")
QUOTIENT = Rule("quotient")
COMPARED = power(0)  # a truth, a count, a sign or a ratio of things in one unit
DIMENSIONLESS = Rule("dimensionless")


def moved(
    value: CoreT, data: torch.Tensor, layout: Layout | None = None, labels: AxisLabels | None = None
) -> CoreT:
    """The result of the commonest rule: the same quantity, with other data or on other axes."""
    return MOVED.result([value], data, layout, labels)


def relabelled(value: CoreT, labels: AxisLabels) -> CoreT:
    return moved(value, value._data, labels=labels)


def with_attrs(value: CoreT, attrs: Attrs) -> CoreT:
    return wrap(type(value), value._data, value._layout, value._labels, {**value._attrs, **attrs}, value.name)


def with_name(value: CoreT, name: str | None) -> CoreT:
    if name == value.name or is_compiling():
        return value
    named = moved(value, value._data)
    named._stored_name = name
    return named


def labels_on(value: Core, layout: Layout) -> AxisLabels:
    """The labels of those axes that `layout` still has."""
    labels, dims = value._labels, layout.dims
    return labels and {name: axis for name, axis in labels.items() if name in dims}


def labels_without(value: Core, names: Sequence[str | None]) -> AxisLabels:
    labels = NO_LABELS if is_compiling() else value._stored_labels
    for name in names:
        if name in labels:
            labels = labels.copy()
            del labels[name]
    return labels


def with_labels(labels: AxisLabels, name: str | None, axis: Labels | None) -> AxisLabels:
    """The labels with those of one axis set, if it has a name and they are known."""
    if name is None or axis is None or is_compiling() or (axis.is_blank and not axis.auxiliary):
        return labels
    return {**labels, name: axis}


def carried_labels(value: Core, before: Sequence[str | None], after: Sequence[str | None]) -> AxisLabels:
    """The labels of some axes, under those axes' new names."""
    labels, carried = value._labels, {}
    for old, new in zip(before, after, strict=True):
        if old and new and old in labels and not base_axis(new):
            own = {new: labels[old]}
            # The auxiliary coordinates of a Jacobian block's `slip` would lie on `slip_in` too.
            is_twin = new == old + INPUT_SUFFIX
            carried.update(without_coordinates(own, labels[old].auxiliary) if is_twin else own)
    return carried


def joined_labels(name: str, axes: Sequence[Labels]) -> Labels:
    """The labels of some axes, end to end."""
    if any([axis.is_blank for axis in axes]):
        own = Labels.blank(sum(map(len, axes)))
    else:
        attrs = axis_attrs(name, axes)
        own = Labels(np.concatenate([axis.values for axis in axes if len(axis)] or [axes[0].values]), attrs)
    return own.with_auxiliary(joined_auxiliary(axes))


def axis_attrs(name: str, axes: Sequence[Labels]) -> Attrs:
    """The attrs of an axis made from these, once their labels are found to be of one kind and unit."""
    filled = [axis.values.dtype for axis in axes if len(axis)]
    for dtype in filled:
        kinds = {dtype.kind, filled[0].kind}
        if len(kinds) > 1 and "O" not in kinds and not kinds <= set("iuf"):
            raise AxisError(
                f"axis {name!r} has labels of dtype {filled[0]} and of dtype {dtype}. "
                "Make them one kind with assign_coords."
            )
    # Labels without entries are equal, which leaves the units to be checked and the attrs to be merged.
    return merge_labels([{name: Labels((), axis.attrs)} for axis in axes])[name].attrs


def check_units(things: str, attrs: Sequence[Mapping[str, Any]]) -> None:
    units = [each["units"] for each in attrs if each.get("units") is not None]
    for unit in units[1:]:
        if not _same(unit, units[0]):
            raise AxisError(
                f"{things} are in {units[0]!r} and in {unit!r}, and no unit is converted for you. "
                f"Scale one, then say so with .assign_attrs(units={units[0]!r})."
            )


def _same(a: Any, b: Any) -> bool:
    """Whether two attrs are equal. NaN equals NaN."""
    if a is b or np.array_equal(a, b):
        return True
    with contextlib.suppress(TypeError, ValueError):  # raised for what cannot be NaN
        return np.array_equal(a, b, equal_nan=True)
    return False
