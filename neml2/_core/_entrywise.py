"""Operations on each stored number, such as `+` and `exp`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..axes import base_axis
from ._dtypes import INTEGER, REAL, category, common_dtype
from ._metadata import Rule, moved
from ._operands import entrywise_type, wrong_types
from ._operation import Formula, Operation, Overload
from ._state import Core


class Entrywise(Operation):
    """A function of each stored number, with one formula for values of any one type and for `Scalar`s.

    Args:
        floating: whether integers and booleans become floats.
        takes_numbers: whether the formula takes a Python number beside a floating tensor.
        components: whether it takes the fixed types that have a base.
    """

    is_entrywise = True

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

    def _refusal(self, operands: Sequence[object]) -> TypeError:
        if not self.components:
            return wrong_types(self.name, ["Scalars", "Tensors", "numbers"], operands)
        several = ["values of one type", "a value and a Scalar or number"]
        return wrong_types(self.name, several if len(operands) > 1 else ["a value of any type"], operands)

    def _converted(self, values: Sequence[Core]) -> Any:
        if self.rule.units in ("product", "quotient"):
            a, b = values
            values = _as_factor(a, b), _as_factor(b, a)
        return super()._converted(values)

    def _choose(self, types: Sequence[type[Core]]) -> Overload | None:
        gives = entrywise_type(types)
        if gives is None or (not self.components and getattr(gives, "BASE_NDIM", 0) > 0):
            return None
        return Overload(self.on_entries, gives)


def _as_factor(value: Core, other: Core) -> Core:
    """Counts that multiply or divide Mandel storage need no weights of their own, as in `total / count`."""
    if category(value.dtype) != INTEGER or category(other.dtype) < REAL:
        return value
    bases = zip(reversed(value._layout.base), reversed(other._layout.base), strict=False)
    if any([ours == theirs and base_axis(ours) is not None for ours, theirs in bases]):
        return moved(value, value._data.to(common_dtype([value, other])))
    return value
