"""The one way to apply a formula on plain tensors to typed, named values."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NamedTuple, TypeVar

import einops
import torch

from .._compat import is_compiling
from .._kernels import blocks
from .._kernels.dtypes import HALF, in_float32
from .._units import UNCHANGED
from ..axes import AxisError, BareArrayError, Labels, Layout, Names, merge_labels
from ._agreement import convert_operands
from ._broadcast import Broadcast, expand_lead, plan_broadcast
from ._dtypes import promote
from ._labelling import labels_without, with_labels
from ._metadata import Rule
from ._operands import as_number, as_operands, show_types, wrong_types
from ._state import FIXED_TYPES, NO_LABELS, Core
from ._traced_labels import check_traced_labels
from ._units import any_unit, plan_for, unit_of

Formula = Callable[..., torch.Tensor]
FormulaT = TypeVar("FormulaT", bound=Formula)

_MOST_PLANS = 256  # of each operation


class Overload(NamedTuple):
    formula: Formula
    gives: type[Any]
    expand: bool = False
    blocked: bool = False


@dataclass(frozen=True, slots=True)
class _CallPlan:
    formula: Formula
    gives: type[Core]
    layout: Layout
    converts: bool  # whether the operands must first become values of one dtype, on one device
    patterns: tuple[tuple[int, str], ...]  # (operand's index, einops pattern), without the identities
    unlabelled: tuple[Names, ...]
    converts_units: bool  # whether an operand must first be converted to another unit
    unit: str | EllipsisType | None  # the result's, or `...` if `Rule.result` must work it out


class Operation:
    """A mathematical function: one formula for each combination of types that it takes.

    A formula sees plain tensors of one floating dtype, whose axes before the base broadcast against each
    other. Type checks, promotion, alignment and metadata happen here.

    Args:
        name: the function's name in error messages.
        rule: what the function does to attrs and units.
        real: whether complex numbers are refused.
        new_axis: the name and labels of an axis that the formulas put before the base, as the last sub axis.
    """

    is_entrywise = False  # whether base axes broadcast too
    floating = True  # whether integers and booleans become floats
    takes_numbers = False  # whether the formula takes a Python number beside a floating tensor

    def __init__(
        self, name: str, rule: Rule, *, real: bool = False, new_axis: tuple[str, Labels] | None = None
    ) -> None:
        self.name, self.rule, self.real, self.new_axis = name, rule, real, new_axis
        self.overloads: dict[tuple[type[Core], ...], Overload] = {}
        self._plans: dict[tuple[Any, ...], _CallPlan] = {}

    def formula(
        self, *takes: type[Core], gives: type[Core], expand: bool = False, blocked: bool = False
    ) -> Callable[[FormulaT], FormulaT]:
        """Declare the formula for these operand types.

        With `expand`, the operands are broadcast to one shape first. With `blocked`, a large field is passed
        to the formula one cache-sized block at a time, which is faster for a formula of many steps.
        """

        def declare(formula: FormulaT) -> FormulaT:
            self.overloads[takes] = Overload(formula, gives, expand, blocked)
            return formula

        return declare

    def __call__(self, *operands: Any, **options: Any) -> Any:
        return self.apply(operands, options)

    def apply(
        self, operands: Sequence[Any], options: dict[str, Any] | None = None, agree: bool = True
    ) -> Any:
        """Apply the operation to values and numbers. This is the hot path, so it avoids function calls."""
        eager = not is_compiling()
        data, label_sets = [], []
        has_unit = has_number = False
        key: tuple[Any, ...] = ()  # everything that the plan depends on
        for operand in operands:
            if isinstance(operand, Core):
                item, unit = operand._data, operand._unit
                has_unit = has_unit or unit is not None
                key = (key, type(operand), operand._layout, item.shape, item.dtype, item.is_cpu, unit)
                label_sets.append(operand._stored_labels if eager else NO_LABELS)
            else:
                try:
                    item = as_number(operand)
                except BareArrayError:
                    item = None  # `_plan` raises the error
                key, has_number = (key, type(item)), True
            data.append(item)
        if has_unit and has_number and eager:
            key = (key, *map(unit_of, operands))
        try:
            plan = self._plans.get(key) if eager else None
        except TypeError:  # symbolic sizes do not hash
            plan, eager = None, False
        if plan is None:
            plan = self._plan(operands)
            if eager:
                if len(self._plans) >= _MOST_PLANS:
                    self._plans.clear()
                self._plans[key] = plan

        if plan.converts_units and agree:
            return self.apply(convert_operands(self.rule, operands), options, agree=False)
        if not eager:
            check_traced_labels(operands)
        given = operands  # the rules for units treat a plain number and a Scalar differently
        if plan.converts:
            operands = self._converted(as_operands(operands) or [])
            data, label_sets = [value._data for value in operands], [value._labels for value in operands]
        for number, pattern in plan.patterns:
            data[number] = einops.rearrange(data[number], pattern)
        if plan.unlabelled:
            label_sets = [labels_without(*pair) for pair in zip(operands, plan.unlabelled, strict=True)]
        labels = label_sets[0] if len(label_sets) == 1 else merge_labels(label_sets)
        if self.new_axis is not None:
            labels = with_labels(labels, *self.new_axis)
        numbers = plan.formula(*data, **options) if options else plan.formula(*data)
        result = self.rule.result(given, numbers, plan.layout, labels, plan.gives, (), plan.unit)
        result._stored_name = None  # the result is a new quantity
        return result

    def _plan(self, operands: Sequence[Any]) -> _CallPlan:
        numbers = [self._number(operand, operands) for operand in operands if not isinstance(operand, Core)]
        values = [operand for operand in operands if isinstance(operand, Core)]
        choice = self._choose([type(x) if isinstance(x, Core) else FIXED_TYPES[()] for x in operands])
        if choice is None:
            raise self._refusal(operands)
        is_ready = (
            len(values) > 0
            and values[0].dtype.is_floating_point
            and all([x.dtype == values[0].dtype and x._data.is_cpu == values[0]._data.is_cpu for x in values])
            and all([self.takes_numbers and type(number) in (float, int) for number in numbers])
            and (isinstance(operands[0], Core) or not self.floating)  # torch rounds 3 / x as 3 * (1 / x)
        )
        if is_ready and len(values) == 1:  # there is nothing to line up
            layout, placements, unlabelled = Broadcast(values[0]._layout, (), ())
        else:
            layouts = tuple([x._layout if isinstance(x, Core) else Layout() for x in operands])
            shapes = tuple([x._data.shape if isinstance(x, Core) else () for x in operands])
            layout, placements, unlabelled = plan_broadcast(layouts, shapes, self.is_entrywise)
        formula, gives = choice.formula, choice.gives
        if self.is_entrywise:
            formula = self._on_components(formula, operands)
        else:
            if choice.expand or not (layout.lead and is_ready and values[0].dtype not in HALF):
                formula = functools.partial(_evaluate, choice, layout)
            elif choice.blocked:
                formula = functools.partial(blocks.evaluate, formula, len(layout.lead))
            if self.new_axis is not None:
                if (name := self.new_axis[0]) in layout.dims:
                    raise AxisError(f"the result needs the name {name!r}. Rename the operand's axis first.")
                layout = layout.with_region("sub", (*layout.sub, name))
            layout = layout.with_base(gives.BASE_DIMS)
        patterns = [(number, own.pattern) for number, own in enumerate(placements) if not own.is_identity]
        units = self._planned_units(operands)
        return _CallPlan(formula, gives, layout, not is_ready, tuple(patterns), unlabelled, *units)

    def _planned_units(self, operands: Sequence[Any]) -> tuple[bool, str | EllipsisType | None]:
        if any_unit(operands) is None:
            return False, None
        targets, unit, finish = plan_for(self.rule.units, operands)
        is_final = not self.rule.units.takes_exponent and tuple(finish) == tuple(UNCHANGED)
        return any(targets), unit if is_final else ...

    def _number(self, operand: object, operands: Sequence[object]) -> Any:
        try:
            number = as_number(operand)
        except BareArrayError as error:
            if self.is_entrywise:  # any type will do, so wrapping is the whole remedy
                raise
            raise BareArrayError(f"{error} {self._refusal(operands)}") from None
        if number is None:
            raise self._refusal(operands)
        return number

    def _refusal(self, operands: Sequence[object]) -> TypeError:
        return wrong_types(self.name, [show_types(takes) for takes in self.overloads], operands)

    def _converted(self, values: Sequence[Core]) -> Any:
        values = promote(values, self.floating)
        if self.real and values[0]._data.is_complex():
            raise TypeError(f"{self.name} takes real numbers, not {values[0].dtype}.")
        return values

    def _on_components(self, formula: Formula, operands: Sequence[Any]) -> Formula:
        """Turn an entrywise formula for physical components into one for stored numbers."""
        return formula

    def _choose(self, types: Sequence[type[Core]]) -> Overload | None:
        for takes, overload in self.overloads.items():
            if len(takes) == len(types) and all(map(issubclass, types, takes)):
                return overload
        return None


def _evaluate(overload: Overload, layout: Layout, *data: torch.Tensor, **options: Any) -> torch.Tensor:
    if data[0].dtype in HALF:
        return in_float32(functools.partial(_evaluate, overload, layout), *data, **options)
    operands = expand_lead(data, layout) if overload.expand else data
    if data[0].dtype is not torch.float64 and not layout.lead:
        # In forward mode, torch widens the tangent of a 0-d tensor that meets a Python number.
        return overload.formula(*[point.unsqueeze(0) for point in operands], **options).squeeze(0)
    if overload.blocked:
        return blocks.evaluate(overload.formula, len(layout.lead), *operands, **options)
    return overload.formula(*operands, **options)
