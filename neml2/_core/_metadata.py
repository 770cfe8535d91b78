"""The `Rule`s, which build an operation's result and decide its attrs, name and unit."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from .._compat import is_compiling
from .._kernels.dtypes import is_inexact
from .._units import ONE, UNCHANGED, UnitRule
from ..axes import SCALARS, Attrs, AxisLabels, Layout, without_scalars
from ._labelling import labels_on
from ._state import NO_ATTRS, Core, CoreT, wrap
from ._traced_labels import inherited_labels, without_traced_labels
from ._units import any_unit, converted_numbers, plan_for, same_unit, split_unit
from ._watching import notify_watchers, watchers


def _all_attrs(operands: Sequence[Core]) -> Attrs:
    return operands[0]._stored_attrs


def shared_attrs(given: Sequence[Attrs]) -> Attrs:
    attrs = given[0]
    for theirs in given[1:]:
        if theirs is not attrs:
            attrs = {key: attrs[key] for key in attrs if key in theirs and _same_attr(key, attrs, theirs)}
    return attrs


def _shared_attrs(operands: Sequence[Core]) -> Attrs:
    return shared_attrs([operand._stored_attrs for operand in operands])


def _uncontradicted_attrs(operands: Sequence[Core]) -> Attrs:
    """The first operand's attrs, without those for which the second has another value."""
    attrs, theirs = [operand._stored_attrs for operand in operands]
    return {key: attrs[key] for key in attrs if key not in theirs or _same_attr(key, attrs, theirs)}


@dataclass(frozen=True, slots=True)
class Rule:
    """What an operation does to metadata.

    Attributes:
        units: how the result's unit follows from the operands'.
        attrs: a function that returns the result's attrs. With None, the result has none.
        keeps_name: whether the result is the same quantity as the first operand, and has its name.
    """

    units: UnitRule
    attrs: Callable[[Sequence[Core]], Attrs] | None = None
    keeps_name: bool = False

    def where(self, **operands: Sequence[int]) -> "Rule":
        """A copy of the rule that marks some operands, by index, as `pure`, `free` or `measures`."""
        fields: dict[str, Any] = {key: tuple(numbers) for key, numbers in operands.items()}
        return replace(self, units=self.units._replace(**fields))

    def result(
        self,
        operands: Sequence[Core],
        data: torch.Tensor,
        layout: Layout | None = None,
        labels: AxisLabels | None = None,
        cls: type[Core] | None = None,
        also: Sequence[Core] = (),
        unit: str | EllipsisType | None = ...,
    ) -> Any:
        """The operation's result. It has the first operand's layout, labels and type unless given others.

        Operands that must agree have been converted already. `also` lists values that went into the result
        but whose units cancel, such as the weights of a mean. `unit` is the result's, if already known.
        """
        if layout is None:
            layout, labels = operands[0]._layout, operands[0]._labels if labels is None else labels
        elif labels is None:
            labels = labels_on(operands[0], layout)
        if SCALARS in labels:  # an axis replaces a scalar coordinate of the same name
            labels = without_scalars(labels, layout.dims)
        value = object.__new__(cls or type(operands[0]))  # as `wrap` does, without the cost of calling it
        value._data, value._layout, value._stored_labels = data, layout, labels
        if not self.keeps_name or is_compiling():
            value._stored_attrs, value._stored_name = NO_ATTRS, None
            if is_dynamo_compiling():
                value._traced_labels = inherited_labels([*operands, *also], layout.dims)
        else:
            value._stored_attrs = NO_ATTRS if self.attrs is None else self.attrs(operands)
            value._stored_name = getattr(operands[0], "_stored_name", None)  # it may be a number
        if unit is ...:
            unit = operands[0]._unit if len(operands) == 1 else any_unit(operands)
            if unit is not None and (self.units is not _KEPT or len(operands) > 1):
                _, unit, finish = plan_for(self.units, operands)
                if finish is not UNCHANGED:
                    value._data = converted_numbers(data, layout, finish)
        # Booleans, counts and positions have no unit.
        value._unit = None if unit == ONE and not self.keeps_name and not is_inexact(data) else unit
        if watchers:
            notify_watchers([*operands, *also], value)
        return value


def power(exponent: float | None) -> Rule:
    return Rule(UnitRule("power", exponent))


_KEPT = UnitRule("same", offset="kept")

MOVED = Rule(_KEPT, _all_attrs, keeps_name=True)  # entries are picked, reordered, renamed or converted
FILLED = Rule(_KEPT, _uncontradicted_attrs, keeps_name=True)  # some are replaced
JOINED = Rule(_KEPT, _shared_attrs, keeps_name=True)
BETWEEN = Rule(_KEPT, keeps_name=True)  # a mean, an extreme, an interpolation
SAME = Rule(UnitRule("same"), keeps_name=True)  # a total, a deviator, a norm
SPREAD = Rule(UnitRule("same", offset="cancels"), keeps_name=True)
SCALED = Rule(UnitRule("product"), keeps_name=True).where(pure=[1])  # as in a rotation

CHOSEN = Rule(_KEPT)  # each entry is that of one operand, or lies between theirs
ADDED = Rule(UnitRule("same", offset="add"))
SUBTRACTED = Rule(UnitRule("same", offset="subtract"))
PRODUCT = Rule(UnitRule("product"))
QUOTIENT = Rule(UnitRule("quotient"))
SLOPE = Rule(UnitRule("quotient", offset="cancels"))
DERIVATIVE = SLOPE.where(measures=[1])  # along an axis, or on a mesh
INTEGRAL = PRODUCT.where(measures=[1])
VARIANCE = Rule(UnitRule("power", 2, offset="cancels"))
COMPARED = Rule(UnitRule("power", 0, offset="kept"))  # a boolean, a count, a sign or a ratio
DIMENSIONLESS = Rule(UnitRule("dimensionless"))


def moved(
    value: CoreT, data: torch.Tensor, layout: Layout | None = None, labels: AxisLabels | None = None
) -> CoreT:
    """A result under the commonest rule, `MOVED`: the same quantity, with other data or on other axes."""
    return MOVED.result([value], data, layout, labels)


def relabelled(value: CoreT, labels: AxisLabels) -> CoreT:
    value = without_traced_labels(value, value.dims) if is_dynamo_compiling() else value
    return moved(value, value._data, labels=labels)


def with_attrs(value: CoreT, attrs: Attrs) -> CoreT:
    attrs, unit = split_unit(value._unit, attrs)
    attrs = NO_ATTRS if is_compiling() else {**value._stored_attrs, **attrs}
    return wrap(type(value), value._data, value._layout, value._labels, attrs, value.name, unit)


def with_unit(value: CoreT, unit: str | None, data: torch.Tensor | None = None) -> CoreT:
    """Replace the value's unit, without converting its numbers."""
    result = moved(value, value._data if data is None else data)
    result._unit = unit
    return result


def with_name(value: CoreT, name: str | None) -> CoreT:
    if name == value.name or is_compiling():
        return value
    named = moved(value, value._data)
    named._stored_name = name
    return named


def _same_attr(key: str, ours: Attrs, theirs: Attrs) -> bool:
    """Whether an attr is equal in both. NaN equals NaN, and units are compared by meaning."""
    a, b = ours[key], theirs[key]
    if key == "units" and isinstance(a, str):
        return same_unit(a, b)
    if a is b or np.array_equal(a, b):
        return True
    with contextlib.suppress(TypeError, ValueError):  # raised for what cannot be NaN
        return np.array_equal(a, b, equal_nan=True)
    return False
