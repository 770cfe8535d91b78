"""The one way to apply a formula on plain tensors to typed, named values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from .._compat import eager_cache
from .._kernels import blocks
from ..axes import AxisError, BareArrayError, Labels, Layout, Names, Placement, base_axis
from ._broadcast import Broadcast, expand_lead, place, plan_broadcast
from ._dtypes import INTEGER, REAL, category, common_dtype, promote
from ._metadata import Rule, merged_labels, moved, with_labels
from ._operands import as_number, as_operands, entrywise_type, show_types, wrong_types
from ._state import FIXED_TYPES, Core

Formula = Callable[..., torch.Tensor]
FormulaT = TypeVar("FormulaT", bound=Formula)

# What a plan depends on: an operand's type, layout, shape, dtype and whether it is on the CPU.
_Signature = tuple[type[Any], Layout, Sequence[int], torch.dtype | None, bool]
_NO_AXES = Layout()


class _Overload(NamedTuple):
    formula: Formula
    gives: type[Any]
    expand: bool = False
    blocked: bool = False


class _Plan(NamedTuple):
    formula: Formula
    gives: type[Core]
    layout: Layout
    converts: bool  # whether the operands have yet to become values of one dtype, on one device
    moves: tuple[tuple[int, Placement], ...]  # for the operands, by number, that are not lined up yet
    unlabelled: tuple[Names, ...]


class Operation:
    """A mathematical function: one formula for each combination of types that it takes.

    A formula sees plain tensors of one floating dtype, whose axes before the base broadcast against each
    other. Type checks, promotion, alignment and metadata happen here.

    Args:
        name: what errors call the function.
        rule: what it does to attrs and units.
        real: whether complex numbers are refused.
        new_axis: the name and labels of an axis that the formulas put before the base, as the last sub axis.
    """

    floating = True  # whether integers and booleans become floats
    takes_numbers = False  # whether the formula takes a Python number beside a floating tensor

    def __init__(
        self, name: str, rule: Rule, *, real: bool = False, new_axis: tuple[str, Labels] | None = None
    ) -> None:
        self.name, self.rule, self.real, self.new_axis = name, rule, real, new_axis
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

    def __call__(self, *given: Any, **options: Any) -> Any:
        operands, data = [], []
        signatures: list[_Signature] = []
        for operand in given:
            if isinstance(operand, Core):
                tensor = operand._data
                operands.append(operand)
                signatures.append((type(operand), operand._layout, tensor.shape, tensor.dtype, tensor.is_cpu))
            else:
                tensor = self._number(operand, given)
                signatures.append((type(tensor), _NO_AXES, (), None, True))
            data.append(tensor)
        plan = _plan(self, *signatures)
        if plan is None:
            raise self._refusal(given)
        formula, gives, layout, converts, moves, unlabelled = plan
        if converts:
            operands = self._converted(as_operands(given) or [])
            data = [operand._data for operand in operands]
        for number, placement in moves:
            data[number] = place(data[number], placement)
        labels = merged_labels(operands, unlabelled)
        if self.new_axis is not None:
            labels = with_labels(labels, *self.new_axis)
        return self.rule.result(operands, formula(*data, **options), layout, labels, gives)

    def _number(self, operand: object, given: Sequence[object]) -> Any:
        try:
            number = as_number(operand)
        except BareArrayError as error:
            # Wrapping is the whole remedy only where any type will do.
            raise BareArrayError(
                f"{error} {self._refusal(given)}" if self.overloads else str(error)
            ) from None
        if number is None:
            raise self._refusal(given)
        return number

    def _refusal(self, given: Sequence[object]) -> TypeError:
        return wrong_types(self.name, [show_types(takes) for takes in self.overloads], given)

    def _converted(self, values: Sequence[Core]) -> Any:
        values = promote(values, self.floating)
        if self.real and values[0]._data.is_complex():
            raise TypeError(f"{self.name} takes real numbers, not {values[0].dtype}.")
        return values

    def _choose(
        self, types: Sequence[type[Core]], layouts: tuple[Layout, ...], shapes: tuple[Sequence[int], ...]
    ) -> tuple[Formula, type[Core], Broadcast] | None:
        """The formula, the result's type and how to line up such operands; None if they are refused."""
        for takes, overload in self.overloads.items():
            if len(takes) == len(types) and all(
                [issubclass(a, b) for a, b in zip(types, takes, strict=True)]
            ):
                layout, placements, _ = plan_broadcast(layouts, shapes, False)
                formula = functools.partial(_evaluate, overload, layout)
                if self.new_axis is not None:
                    layout = _with_last_sub_axis(layout, self.new_axis[0])
                return (
                    formula,
                    overload.gives,
                    Broadcast(layout.with_base(overload.gives.BASE_DIMS), placements, ()),
                )
        return None


class Entrywise(Operation):
    """A function of each stored number, with one formula for values of any one type and for `Scalar`s.

    Args:
        floating: whether integers and booleans become floats.
        takes_numbers: whether the formula takes a Python number beside a floating tensor.
        components: whether it takes the fixed types that have a base.
    """

    def __init__(
        self,
        name: str,
        rule: Rule,
        formula: Formula,
        *,
        floating: bool = False,
        takes_numbers: bool = False,
        components: bool = True,
    ) -> None:
        super().__init__(name, rule)
        self.on_entries, self.components = formula, components
        self.floating, self.takes_numbers = floating, takes_numbers

    def _refusal(self, given: Sequence[object]) -> TypeError:
        if not self.components:
            return wrong_types(self.name, ["Scalars", "Tensors", "numbers"], given)
        several = ["values of one type", "a value and a Scalar or number"]
        return wrong_types(self.name, several if len(given) > 1 else ["a value of any type"], given)

    def _converted(self, values: Sequence[Core]) -> Any:
        if self.rule.units in ("product", "quotient"):
            a, b = values
            values = _as_factor(a, b), _as_factor(b, a)
        return super()._converted(values)

    def _choose(
        self, types: Sequence[type[Core]], layouts: tuple[Layout, ...], shapes: tuple[Sequence[int], ...]
    ) -> tuple[Formula, type[Core], Broadcast] | None:
        gives = entrywise_type(types)
        if gives is None or (not self.components and getattr(gives, "BASE_NDIM", 0) > 0):
            return None
        return self.on_entries, gives, plan_broadcast(layouts, shapes, True)


@eager_cache
def _plan(operation: Operation, *signatures: _Signature) -> _Plan | None:
    """All that follows from the operands' signatures."""
    types, layouts, shapes, dtypes, on_cpu = zip(*signatures, strict=True)
    numbers = [number for number, dtype in enumerate(dtypes) if dtype is None]
    scalars = [FIXED_TYPES[()] if number in numbers else cls for number, cls in enumerate(types)]
    choice = operation._choose(scalars, layouts, shapes)
    if choice is None:
        return None
    formula, gives, (layout, placements, unlabelled) = choice
    kinds = [kind for kind in zip(dtypes, on_cpu, strict=True) if kind[0] is not None]
    converts = not (
        kinds
        and all([kind == kinds[0] for kind in kinds])
        and kinds[0][0].is_floating_point
        and all([operation.takes_numbers and types[number] in (float, int) for number in numbers])
        and not (operation.floating and 0 in numbers)  # torch would take 3 / x as 3 (1 / x)
    )
    if numbers and not converts:
        return _Plan(formula, gives, layout, False, (), ())
    moves = tuple([move for move in enumerate(placements) if not move[1].is_identity])
    return _Plan(formula, gives, layout, converts, moves, unlabelled)


def _evaluate(overload: _Overload, layout: Layout, *data: torch.Tensor, **options: Any) -> torch.Tensor:
    operands = expand_lead(data, layout) if overload.expand else data
    if data[0].dtype is not torch.float64 and not layout.lead:
        # In forward mode, torch widens the tangent of a 0-d tensor that meets a Python number.
        return overload.formula(*[point.unsqueeze(0) for point in operands], **options).squeeze(0)
    if overload.blocked:
        return blocks.evaluate(functools.partial(overload.formula, **options), operands, len(layout.lead))
    return overload.formula(*operands, **options)


def _with_last_sub_axis(layout: Layout, name: str) -> Layout:
    if name in layout.dims:
        raise AxisError(f"the result needs the name {name!r} for a new axis. Rename the operand's first.")
    return layout.with_region("sub", (*layout.sub, name))


def _as_factor(value: Core, other: Core) -> Core:
    """Counts that multiply or divide Mandel storage need no weights of their own, as in `total / count`."""
    if category(value.dtype) != INTEGER or category(other.dtype) < REAL:
        return value
    bases = zip(reversed(value._layout.base), reversed(other._layout.base), strict=False)
    if any([ours == theirs and base_axis(ours) is not None for ours, theirs in bases]):
        return moved(value, value._data.to(common_dtype([value, other])))
    return value
