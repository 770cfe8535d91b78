"""The methods that mask entries, and that find, fill and drop missing ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import torch

from ..._compat import is_compiling
from ..._core import (
    COMPARED,
    FIXED_TYPES,
    JOINED,
    MOVED,
    Core,
    Lazy,
    acting_along,
    as_data,
    as_operands,
    computed,
    convert_operands,
    entry_point,
    in_first_unit,
    is_list_of_values,
    is_scalar,
    mandel_weights,
    notify_watchers,
    relabelled,
    with_unit,
    wrong_types,
)
from ..._engines import choose, fill_unless, is_rotation, laid_along, pick
from ..._kernels.dtypes import is_inexact, widened
from ...axes import AxisError
from ._arguments import axis_position, by_name, one_of, scalar_argument
from ._positions import at_positions

if TYPE_CHECKING:
    from .. import Scalar


class Masking(Core):
    """Masking entries by a condition, and handling NaN."""

    __slots__ = ()

    @entry_point()
    def where(
        self, cond: Scalar | Self | Callable[[Self], Scalar | Self], other: Any = math.nan, drop: bool = False
    ) -> Self:
        """Keep the entries where `cond` is true, and replace the others with `other`.

        Args:
            cond: a boolean `Scalar`, a boolean value of this type, or a function of this value that returns
                one.
            other: a value of this type, or a number or `Scalar` that is used for every physical component.
            drop: whether to remove, on each axis of `cond`, the entries at which `cond` is false everywhere.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 5, 9], dims="grain")
            >>> x.where(x > 3).data.tolist(), x.where(x > 3, drop=True).data.tolist()
            ([nan, 5.0, 9.0], [5.0, 9.0])
        """
        given = cond(self) if callable(cond) else cond
        operands = as_operands([given])
        mask = operands[0] if operands else None
        if mask is None or not (is_scalar(mask) or isinstance(mask, type(self))):
            raise wrong_types("where", ["a Scalar", "a value of the same type as its condition"], [given])
        if mask.dtype != torch.bool:
            raise TypeError(f"where takes a boolean condition, not {mask.dtype}. Compare first, as in x > 0.")
        if drop and isinstance(mask._data, Lazy):  # the result's shape depends on the mask
            return self.where(computed([given])[0], other, drop)
        result = choose("where", self, mask, other(self) if callable(other) else other)
        if not drop:
            return result
        names = [name for name in mask._layout.lead if name is not None]
        if len(names) < len(mask._layout.lead):
            raise AxisError("drop=True works by name. Name every axis of the condition with .named(...).")
        return at_positions(result, {name: _rows(mask._data, axis).any(1) for axis, name in enumerate(names)})

    @entry_point()
    def isnull(self) -> Self:
        """Which components are NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, float("nan")]).isnull().data.tolist()
            [False, True]
        """
        return COMPARED.result([self], self._data.isnan())

    @entry_point()
    def notnull(self) -> Self:
        """Which components are not NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, float("nan")]).notnull().data.tolist()
            [True, False]
        """
        return COMPARED.result([self], ~self._data.isnan())

    @entry_point()
    def isin(self, test_elements: Any) -> Self:
        """Which physical components are among `test_elements`: a sequence, set or `Scalar` of numbers.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 3], dims="element").isin([1, 3]).data.tolist()
            [True, False, True]
        """
        if isinstance(test_elements, Core):
            test_elements = acting_along(test_elements, range(test_elements.ndim))
        result: Self = COMPARED.result([self], _is_among(self, test_elements))
        notify_watchers([test_elements], result)
        return result

    @entry_point()
    def fillna(self, value: Any) -> Self:
        """Replace NaN with `value`: a value of this type, or a number or `Scalar` as the physical component.

        A rotation that has NaN in any component is replaced as a whole.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, float("nan")).fillna(6).component("xy").item()
            6.0
        """
        if is_rotation(self):
            return fill_unless("fillna", self, ~self._data.isnan().any(-1), value)
        return choose("fillna", self, self.notnull(), value)

    @entry_point()
    def dropna(self, dim: str, *, how: Literal["any", "all"] = "any", thresh: int | None = None) -> Self:
        """Remove the entries along the axis `dim` that contain NaN.

        With `how="all"`, an entry is removed only if all its numbers are NaN. With `thresh`, an entry stays
        if at least that many of its numbers are not NaN.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, float("nan"), 3], dims="time").dropna("time").data.tolist()
            [1.0, 3.0]
        """
        return at_positions(self, {dim: complete_positions([self], dim, how, thresh)})

    @entry_point()
    def shift(
        self, /, shifts: Mapping[str, int] | None = None, *, fill_value: Any = math.nan, **steps: int
    ) -> Self:
        """Move the entries along axes, as in `x.shift(time=1)`, while the labels stay in place.

        A positive count moves entries towards the end. The counts are keywords, or the mapping `shifts`. The
        positions left empty get `fill_value`, which may be anything that `fillna` takes.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([1, 2, 3], dims="time").shift(time=1, fill_value=0).data.tolist()
            [0.0, 1.0, 2.0]
        """
        result = self
        for name, count in by_name(shifts, steps).items():
            position = axis_position(result._layout, name)
            if not isinstance(count, int | np.integer):
                raise TypeError(f"shift counts positions along {name!r}, so give an integer, not {count!r}.")
            size = result.shape[position]
            source = torch.arange(size, device=self.device) - int(count)
            shifted = relabelled(pick(result, position, source.clamp(0, size - 1)), result._labels)
            inside = laid_along(shifted, position, (source >= 0) & (source < size))
            result = fill_unless("shift", shifted, inside, fill_value)
        return MOVED.result([result], result._data, also=[self])  # `also` tells compiled code the labels


def complete_positions(values: Sequence[Core], dim: str, how: str, thresh: int | None) -> torch.Tensor:
    """A mask of the entries along `dim` that `dropna` keeps, counting NaN in all the values together."""
    one_of(how, "how", ("any", "all"))
    rows = [_rows(~value._data.isnan(), axis_position(value._layout, dim)) for value in values]
    least = thresh if thresh is not None else sum([row.shape[1] for row in rows]) if how == "any" else 1
    return torch.stack([row.sum(1).to(rows[0].device) for row in rows]).sum(0) >= least


def _is_among(value: Core, numbers: Any) -> torch.Tensor:
    if isinstance(numbers, Core):
        given: Core = scalar_argument(numbers, "test_elements")
    else:
        numbers = list(numbers) if isinstance(numbers, Set) else numbers
        numbers, unit = in_first_unit(numbers) if is_list_of_values(numbers) else (numbers, None)
        if not isinstance(numbers, torch.Tensor):  # through numpy, so that large ids stay integers
            numbers = as_data(numbers if is_compiling() else np.asarray(numbers))
        if not unit:
            convert_operands(JOINED, [value, 1])  # which refuses plain numbers beside a percentage
        given = with_unit(FIXED_TYPES[()](numbers), unit or value._unit)
    value, given = convert_operands(JOINED, [value, given])
    data = widened(value._data.detach())
    numbers = widened(given._data.detach()).flatten().to(data.device)
    if is_inexact(data):  # so that 0.1 is found in float32
        numbers = numbers.to(data.dtype)
    weights = mandel_weights(data, value._layout)
    if weights is None:
        return torch.isin(data, numbers)
    base = value.base_shape
    components = zip(data.flatten(-len(base)).unbind(-1), weights.expand(base).flatten(), strict=True)
    found = [torch.isin(stored, weight * numbers) for stored, weight in components]
    return torch.stack(found, -1).unflatten(-1, base)


def _rows(data: torch.Tensor, axis: int) -> torch.Tensor:
    """The data as a matrix with one row for each entry of `axis`."""
    return data.movedim(axis, 0)[..., None].flatten(1)
