"""Turns formulas on base components into functions of typed, named values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from .._compat import is_compiling
from .._kernels import blocks
from ..axes import AxisError, AxisLabels, BareArrayError, Labels, Layout
from ._broadcast import as_operands, expand_lead, line_up, promote
from ._state import NO_ATTRS, Core, CoreT, is_scalar, wrap

Formula = Callable[..., torch.Tensor]
FormulaT = TypeVar("FormulaT", bound=Formula)


class _Overload(NamedTuple):
    formula: Formula
    gives: type[Any]
    expand: bool
    blocked: bool


class Operation:
    """A mathematical function: one formula for each combination of types that it takes.

    A formula sees plain tensors of one floating dtype, whose axes before the base broadcast against each
    other. Type checks, promotion, alignment and labels happen here.

    Args:
        name: what errors call the function.
        keeps_units: whether the result has the first operand's unit.
        real: whether complex numbers are refused.
        new_axis: the name and labels of an axis that the formulas put before the base, as the last sub axis.
    """

    def __init__(
        self,
        name: str,
        *,
        keeps_units: bool = False,
        real: bool = False,
        new_axis: tuple[str, Labels] | None = None,
    ) -> None:
        self.name = name
        self.keeps_units = keeps_units
        self.real = real
        self.new_axis = new_axis
        self.overloads: dict[tuple[type[Core], ...], _Overload] = {}

    def formula(
        self, *takes: type[Core], gives: type[Core], expand: bool = False, blocked: bool = False
    ) -> Callable[[FormulaT], FormulaT]:
        """Declare the formula for these operand types.

        With `expand`, its operands come broadcast. With `blocked`, it sees a large field one block at a
        time, which pays for a formula of many steps.
        """

        def declare(formula: FormulaT) -> FormulaT:
            self.overloads[takes] = _Overload(formula, gives, expand, blocked)
            return formula

        return declare

    def __call__(self, *operands: Any, **options: Any) -> CoreT:  # type: ignore[type-var]
        values: Sequence[Core] = operands
        overload = self.overloads.get(tuple([type(operand) for operand in operands]))
        if overload is None:
            values, overload = self._match(operands)
        first = values[0]
        if len(values) == 1 and first._data.dtype.is_floating_point:
            data, layout, labels = [first._data], first._layout, first._labels
        else:
            data, layout, labels = line_up(promote(values, floating=True))
            if self.real and data[0].is_complex():
                raise TypeError(f"{self.name} takes real numbers, not {data[0].dtype}.")
            if overload.expand:
                data = expand_lead(data, layout)
        if data[0].dtype is not torch.float64 and not layout.lead:
            # In forward mode, torch widens the tangent of a 0-d tensor that meets a Python number.
            numbers = overload.formula(*[point.unsqueeze(0) for point in data], **options).squeeze(0)
        elif overload.blocked:
            formula = functools.partial(overload.formula, **options) if options else overload.formula
            numbers = blocks.evaluate(formula, data, len(layout.lead))
        else:
            numbers = overload.formula(*data, **options)
        if self.new_axis is not None:
            layout, labels = _with_new_axis(layout, labels, *self.new_axis)
        units = first._units if self.keeps_units else NO_ATTRS
        result: CoreT = wrap(
            overload.gives, numbers, layout.with_base(overload.gives.BASE_DIMS), labels, units
        )
        return result

    def _match(self, operands: Sequence[object]) -> tuple[Sequence[Core], _Overload]:
        """The slow search, for numbers in place of `Scalar`s and for subclasses."""
        accepted = self.overloads.keys()
        try:
            values = as_operands(operands)
        except BareArrayError as error:
            refusal = wrong_types(self.name, [_signature(takes) for takes in accepted], operands)
            raise BareArrayError(f"{error} {refusal}") from None
        for takes, overload in self.overloads.items():
            if values and len(takes) == len(values) and all(map(isinstance, values, takes)):
                return values, overload
        raise wrong_types(self.name, [_signature(takes) for takes in accepted], operands)


def _with_new_axis(layout: Layout, labels: AxisLabels, name: str, axis: Labels) -> tuple[Layout, AxisLabels]:
    if name in layout.dims:
        raise AxisError(f"the result needs the name {name!r} for a new axis. Rename the operand's first.")
    if not is_compiling():
        labels = {**labels, name: axis}
    return layout.with_region("sub", (*layout.sub, name)), labels


def wrong_types(function: str, accepted: Sequence[str], operands: Sequence[object]) -> TypeError:
    """The error for operands of a type that a function does not take."""
    listing = accepted[0] if len(accepted) == 1 else f"{', '.join(accepted[:-1])} or {accepted[-1]}"
    return TypeError(f"{function} takes {listing}, not {_signature([type(thing) for thing in operands])}.")


def _signature(types: Sequence[type]) -> str:
    names = ", ".join(["torch.Tensor" if cls is torch.Tensor else cls.__name__ for cls in types])
    return names if len(types) == 1 else f"({names})"


def entrywise_type(values: Sequence[Core]) -> type[Core] | None:
    """The type of an entrywise result: a `Scalar` goes with any base, another base only with its own."""
    leader = values[0]
    for value in values:
        if type(value) is type(leader) or is_scalar(value):
            continue
        if is_scalar(leader) or isinstance(leader, type(value)):
            leader = value
        elif not isinstance(value, type(leader)):
            return None
    return type(leader)
