"""Giving axes their names and roles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from .._core import (
    Core,
    CoreT,
    as_rank,
    carried_labels,
    check_reserved_sizes,
    entry_point,
    named_layout,
    wrap,
)
from ..axes import ROLES, AxisError, Layout, Role, layout_of


class Naming(Core):
    __slots__ = ()

    @entry_point()
    def named(self, *dims: str | Sequence[str | None] | None) -> Self:
        """Name the axes before the base, in order. None leaves an axis unnamed.

        Labels follow their axes. On a `Tensor`, the names may go on to cover the base.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41, 8).named("time", "grain").dims
            ('time', 'grain', 'sr2')
        """
        names: Any = tuple(dims[0]) if len(dims) == 1 and isinstance(dims[0], tuple | list) else dims
        layout = named_layout(self._layout, names, fixed_base=hasattr(self, "BASE_DIMS"))
        check_reserved_sizes(layout, self._data.shape)
        labels = carried_labels(self._labels, self._layout, layout)
        return wrap(type(self), self._data, layout, labels, self._attrs)

    @entry_point()
    def retag(self, roles: Mapping[str, Role] | None = None, /, **roles_by_name: Role) -> Self:
        """Give axes new roles: "k", "batch" or "sub". Each moves to the near edge of its region, as a view.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar.zeros(12, 8).named("slip", "grain").retag(slip="sub")
            >>> x.dims, x.roles
            (('grain', 'slip'), ('batch', 'sub'))
        """
        if roles is not None and not isinstance(roles, Mapping):
            raise TypeError(
                "retag takes names and roles, as in x.retag(slip='sub'). "
                "To move the boundary by a count, use x.sub_batch.retag(n)."
            )
        dims, new_roles = self._layout.dims, list(self._layout.roles)
        for name, role in {**(roles or {}), **roles_by_name}.items():
            position = self._layout.position(name)
            if role not in ROLES:
                raise AxisError(f"{role!r} is no role for axis {name!r}. Use 'k', 'batch' or 'sub'.")
            if "base" in (role, new_roles[position]):
                raise AxisError(
                    f"axis {name!r} cannot be retagged to or from the base, which the type fixes. "
                    "Reach components with .component(...), and use 'k', 'batch' or 'sub' for other axes."
                )
            new_roles[position] = role
        order = [axis for role in ROLES for axis in range(len(dims)) if new_roles[axis] == role]
        data = self._data if order == sorted(order) else self._data.permute(order)
        return self._with_axes(data, layout_of([(dims[axis], new_roles[axis]) for axis in order]))

    @entry_point()
    def with_sub_batch_ndim(self, sub_batch_ndim: int) -> Self:
        """The same as `x.sub_batch.retag(sub_batch_ndim)`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(4, 20).with_sub_batch_ndim(1).roles
            ('batch', 'sub')
        """
        return with_sub_rank(self, sub_batch_ndim)


def with_sub_rank(value: CoreT, rank: int) -> CoreT:
    """The value with the boundary between batch and sub axes moved, and nothing else."""
    k, batch, sub, base = value._layout
    names = batch + sub
    boundary = len(names) - as_rank(rank, "the number of sub axes")
    if boundary < 0:
        raise AxisError(
            f"{rank} sub axes were asked for, but there are only {len(names)} batch and sub axes. "
            f"Ask for at most {len(names)}, or add axes with sub_batch.unsqueeze."
        )
    if rank == len(sub):
        return value
    return value._with_axes(value._data, Layout(k, names[:boundary], names[boundary:], base))
