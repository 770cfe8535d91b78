"""Operations on each physical component, such as `+` and `exp`."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch

from .._compat import refuse_if_any
from .._kernels.constants import Constant
from .._kernels.dtypes import computable, is_inexact
from ..axes import AxisError
from ._dtypes import BOOLEAN, INTEGER, dtype_category, promoted_dtype
from ._mandel import Powers, is_weighted, powers_of, unweighted_whole, weight_table
from ._metadata import Rule, moved
from ._operands import entrywise_type, wrong_types
from ._operation import Formula, Operation, Overload
from ._state import Core

Scaling = Literal["any", "alike", "sum", "product", "quotient", "stored"]

_Step = tuple[int, Callable[..., torch.Tensor], Constant]  # (operand's index, how to scale it, weights)


class Entrywise(Operation):
    """An operation that applies one formula to each physical component, for values of any type.

    Args:
        floating: whether integers and booleans become floats.
        widens: whether they become int64, since a result may not fit their own dtype.
        takes_numbers: whether the formula takes a Python number beside a floating tensor.
        components: whether it takes the fixed types that have a base.
        real: whether complex numbers are refused.
        scaling: how the formula deals with Mandel weights. With "any", they are removed before it and
            restored after it. With "alike", all operands carry the same weights, which suits comparisons and
            keeps ties exact. "sum" is like "alike", but refuses a number other than 0. "product" and
            "quotient" correct only the weights that would be wrong. With "stored", nothing is done.
    """

    is_entrywise = True

    def __init__(
        self,
        name: str,
        rule: Rule,
        formula: Formula,
        *,
        floating: bool = False,
        widens: bool = False,
        takes_numbers: bool = False,
        components: bool = True,
        real: bool = False,
        scaling: Scaling = "any",
    ) -> None:
        super().__init__(name, rule, real=real)
        self.on_entries, self.components, self.scaling = formula, components, scaling
        self.floating, self.widens, self.takes_numbers = floating, widens, takes_numbers

    def _refusal(self, operands: Sequence[object]) -> TypeError:
        if not self.components:
            return wrong_types(self.name, ["Scalars", "Tensors", "numbers"], operands)
        several = ["values of one type", "a value and a Scalar or number"]
        return wrong_types(self.name, several if len(operands) > 1 else ["a value of any type"], operands)

    def _converted(self, values: Sequence[Core]) -> Any:
        if all([value._data.is_floating_point() for value in values]):
            return super()._converted(values)
        values = [moved(value, computable(value._data)) for value in values]
        dtype = promoted_dtype(values, self.floating)
        kind = dtype_category(dtype)
        if self.widens and (kind == INTEGER or (kind == BOOLEAN and self.scaling != "product")):
            dtype = torch.int64
        # Booleans and integers get no Mandel weights here; `_on_components` allows for that.
        return super()._converted([x if is_inexact(x._data) else moved(x, x._data.to(dtype)) for x in values])

    def _on_components(self, formula: Formula, operands: Sequence[Any]) -> Formula:
        weighted = [n for n, x in enumerate(operands) if isinstance(x, Core) and is_weighted(x._layout)]
        if not weighted or self.scaling == "stored":
            return formula
        wanted = _joint_powers([operands[number] for number in weighted])
        own = [_powers(x, len(wanted)) for x in operands]
        scale: Callable[..., torch.Tensor] = operator.truediv
        if self.scaling == "product":
            if own[0] == own[1] == wanted:  # the commonest case, in the fewest calls
                return functools.partial(_product_of_weighted, weight_table(wanted))
            before = [(), tuple([a * b for a, b in zip(*own, strict=True)])]
            after = tuple([w - max(a, b) for w, a, b in zip(wanted, *own, strict=True)])
        elif self.scaling == "quotient":
            before, after = [], tuple([w - a + b for w, a, b in zip(wanted, *own, strict=True)])
        elif self.scaling == "any":
            before, after = own, wanted
        else:
            scale, before, after = operator.mul, [_missing_powers(x, wanted) for x in operands], ()
        steps = [  # a second operand may be an exponent, which must stay a whole number
            (number, unweighted_whole if number and self.scaling == "any" else scale, table)
            for number, table in enumerate([weight_table(powers) for powers in before])
            if table is not None
        ]
        if steps or any(after):
            formula = functools.partial(_rescaled, formula, steps, weight_table(after), weighted[0])
        other = 1 - weighted[0]
        if self.scaling != "sum" or (isinstance(operands[other], Core) and operands[other]._layout.base):
            return formula
        message = (
            f"{self.name}: a Scalar or a number other than 0 could mean the diagonal of this "
            f"{type(operands[weighted[0]]).__name__} or every component. Multiply it by SR2.identity() or "
            "SSR4.identity_sym() for the first, or by SR2.ones() or SSR4.ones() for the second."
        )
        if isinstance(operands[other], Core):
            raise TypeError(message)
        return functools.partial(_with_zero, formula, other, message)

    def _choose(self, types: Sequence[type[Core]]) -> Overload | None:
        gives = entrywise_type(types)
        if gives is None or (not self.components and getattr(gives, "BASE_NDIM", 0) > 0):
            return None
        return Overload(self.on_entries, gives)


def _rescaled(
    formula: Formula, steps: Sequence[_Step], after: Constant | None, leader: int, *data: Any, **options: Any
) -> torch.Tensor:
    like, operands = data[leader], list(data)
    if not is_inexact(like):
        return formula(*data, **options)
    for number, scale, table in steps:
        operands[number] = scale(data[number], table.like(like))
    result = formula(*operands, **options)
    return result if after is None else result * after.like(like)


def _product_of_weighted(table: Any, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a.mul(b.div(table.like(b)))


def _with_zero(formula: Formula, number: int, message: str, *data: Any) -> torch.Tensor:
    if isinstance(data[number], torch.Tensor):
        refuse_if_any(data[number] != 0, TypeError, message)
    elif data[number] != 0:
        raise TypeError(message)
    return formula(*data)


def weighted_alike(
    values: Sequence[Core], data: Sequence[torch.Tensor], also: Sequence[Core] = ()
) -> tuple[list[torch.Tensor], torch.Tensor | None]:
    """Give the lined-up data of each value the Mandel weights that any has. Also returns those weights."""
    wanted = _joint_powers([*values, *also])
    table = weight_table(wanted)
    if table is None or not is_inexact(data[0]):
        return list(data), None
    tables = [weight_table(_missing_powers(value, wanted)) for value in values]
    alike = [x if own is None else x * own.like(x) for x, own in zip(data, tables, strict=True)]
    return alike, table.like(data[0])


def _joint_powers(values: Sequence[Core]) -> Powers:
    """The weights of a result. An axis that loses its name keeps its weights, as in a reshape."""
    rank = max([len(value._layout.base) for value in values])
    each = [(0,) * (rank - len(value._layout.base)) + powers_of(value._layout.base) for value in values]
    return tuple([max(powers) for powers in zip(*each, strict=True)])


def _powers(operand: object, rank: int) -> Powers:
    """The weights that an operand's numbers carry on the last base axes of the result."""
    own = powers_of(operand._layout.base) if isinstance(operand, Core) and is_inexact(operand._data) else ()
    return ((0,) * rank + own)[len(own) :]


def _missing_powers(operand: object, wanted: Powers) -> Powers:
    """The weights that an operand still needs in order to have those `wanted`."""
    missing = tuple([w - own for w, own in zip(wanted, _powers(operand, len(wanted)), strict=True)])
    if isinstance(operand, Core) and is_inexact(operand._data):
        facing = zip(missing[::-1], operand.base_shape[::-1], strict=False)
        if any([power and size != 1 for power, size in facing]):
            raise AxisError(
                "an unnamed base axis is paired with one in Mandel form, and nothing says whether it holds "
                "physical or Mandel components. Name it, as in Tensor(x.data, dims=(..., 'sr2'), "
                "packing='mandel') or packing='physical'."
            )
    return missing
