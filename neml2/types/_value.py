"""`Value`, which every type derives from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import torch

from .._core import (
    NO_ATTRS,
    NO_LABELS,
    Coords,
    as_attrs,
    as_labels,
    carried_labels,
    check_conversion,
    entry_point,
    register_pytree,
)
from ..axes import Layout
from ._conveniences import Conveniences
from ._naming import Naming
from ._operators import Arithmetic
from ._regions import Regions
from .verbs import (
    Calculus,
    Components,
    Expect,
    Extremes,
    Grouping,
    Interpolation,
    Manners,
    Missing,
    Rearranging,
    Reductions,
    Relabelling,
    Selection,
)


class Value(
    Arithmetic,
    Naming,
    Expect,
    Regions,
    Components,
    Selection,
    Missing,
    Relabelling,
    Rearranging,
    Reductions,
    Extremes,
    Calculus,
    Interpolation,
    Grouping,
    Manners,
    Conveniences,
):
    """An immutable tensor whose every axis has a role and may have a name and labels.

    This is the base class of the fixed types and of `Tensor`, for annotations and `isinstance`.

    Examples:
        >>> from neml2.types import SR2, Tensor, Value
        >>> isinstance(SR2.identity(), Value), isinstance(Tensor([1, 2]), Value)
        (True, True)
    """

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        register_pytree(cls)

    def _initialise(
        self,
        data: torch.Tensor,
        layout: Layout,
        coords: Coords | None,
        attrs: Mapping[str, Any] | None,
        source: Value | None,
    ) -> None:
        """Finish construction. What is not given is inherited from `source`, the value being wrapped."""
        self._data = data
        self._layout = layout
        self._stored_labels = NO_LABELS if coords is None else as_labels(coords, layout, data.shape)
        self._stored_attrs = NO_ATTRS if attrs is None else as_attrs(attrs)
        if source is not None:
            inherited = carried_labels(source._labels, source._layout, layout)
            self._stored_labels = {**inherited, **self._stored_labels}
            if attrs is None:
                self._stored_attrs = source._attrs

    @entry_point()
    def to(self, *args: Any, **kwargs: Any) -> Self:
        """The value in another dtype or on another device. Takes what `torch.Tensor.to` takes, or a value.

        Examples:
            >>> import torch
            >>> from neml2.types import SR2
            >>> SR2.identity().to(torch.float32).dtype
            torch.float32
        """
        targets: list[Any] = [target._data if isinstance(target, Value) else target for target in args]
        data = self._data.to(*targets, **kwargs)
        check_conversion(self, data.dtype)
        return self._with_data(data)

    @entry_point()
    def clone(self) -> Self:
        """The value with its own copy of the data, through which gradients flow.

        Examples:
            >>> from neml2.types import Vec
            >>> v = Vec.fill(1, 2, 3)
            >>> v.clone().data.data_ptr() == v.data.data_ptr()
            False
        """
        return self._with_data(self._data.clone())
