"""Changing names, labels, attrs and the order and number of axes, but no entry."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any, Literal, Self

import numpy as np
import torch

from ..._compat import is_compiling
from ..._core import (
    Core,
    as_attrs,
    as_labels,
    axis_labels,
    carried_labels,
    check_reserved_sizes,
    entry_point,
    expand_lead,
    line_up,
    wrap,
)
from ...axes import ROLES, AxisError, Layout, Role, base_axis, layout_of
from ._arguments import as_tuple, by_name, one_of, required_labels


class Relabelling(Core):
    __slots__ = ()

    @entry_point()
    def rename(self, names: Mapping[str, str] | None = None, /, **new_names: str) -> Self:
        """Give axes other names, as `old="new"`. Labels follow.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41).named("step").rename(step="time").dims
            ('time', 'sr2')
        """
        dims = list(self._layout.dims)
        for old, new in by_name(names, new_names).items():
            position = self._layout.position(old)
            # A reserved name says what the stored numbers mean, so it neither comes nor goes.
            if position >= len(self._layout.lead) and (
                hasattr(self, "BASE_DIMS") or _kind(old) != _kind(new)
            ):
                raise AxisError(
                    f"base axis {old!r} cannot become {new!r}, since its name says what its components are. "
                    "Rename other axes only; Tensor(x.data, ...) reinterprets the stored numbers."
                )
            dims[position] = new
        layout = self._layout.renamed(dims).checked()
        check_reserved_sizes(layout, self._data.shape)
        labels = carried_labels(self._labels, self._layout, layout)
        return wrap(type(self), self._data, layout, labels, self._attrs)

    @entry_point()
    def transpose(self, *dims: str | EllipsisType) -> Self:
        """Reorder axes within their roles, as a view. `...` stands for the axes not mentioned.

        With no names, the batch axes and the sub axes are each reversed. Base axes stay last and k axes
        first, and need no mention.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41, 8).named("time", "grain").transpose("grain", ...).dims
            ('grain', 'time', 'sr2')
        """
        layout = self._layout
        order = _order(layout, dims) if dims else _reversed(layout)
        axes = [(layout.dims[axis], layout.roles[axis]) for axis in order]
        return self._with_axes(self._data.permute(order), layout_of(axes))

    @entry_point()
    def expand_dims(
        self,
        /,
        dim: str | Iterable[str] | Mapping[str, Any] | None = None,
        *,
        axis: int = 0,
        role: Literal["k", "batch", "sub"] = "batch",
        **new_axes: Any,
    ) -> Self:
        """Add named axes along which the value repeats, as a view.

        Args:
            dim: names for axes of size 1, or the same as `new_axes`.
            axis: where the new axes go among those of their role: first by default, and last for -1.
            role: the role of the new axes.
            new_axes: for each new axis, its size or its labels.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.identity().expand_dims(time=[0.0, 0.5], grain=8).sizes
            {'time': 2, 'grain': 8, 'sr2': 6}
        """
        one_of(role, "role", ROLES[:-1])
        mapping = dim if dim is None or isinstance(dim, Mapping) else dict.fromkeys(as_tuple(dim), 1)
        new = by_name(mapping, new_axes)
        region = self._layout.region(role)
        if not isinstance(axis, int) or not -len(region) - 1 <= axis <= len(region):
            raise AxisError(
                f"axis={axis!r} is no place among {len(region)} {role} axes. Give 0 to {len(region)}."
            )
        at = axis % (len(region) + 1)
        layout = self._layout.with_region(role, (*region[:at], *new, *region[at:])).checked()
        labels = dict(self._labels)
        sizes: list[Any] = []
        for name, given in new.items():
            if isinstance(given, int | np.integer | torch.SymInt) and not isinstance(given, bool):
                if given < 0:
                    raise AxisError(f"the size of {name!r} is {given}. Give 0 or more, or the axis's labels.")
                sizes.append(given)
            elif is_compiling():
                sizes.append(given.shape[0] if hasattr(given, "shape") else len(given))
            else:
                labels[name] = axis_labels(name, given)
                sizes.append(len(labels[name]))
        start, shape = self._layout.span(role).start + at, self._data.shape
        data = self._data[(*[slice(None)] * start, *[None] * len(new))]
        data = data.expand((*shape[:start], *sizes, *shape[start:]))
        return wrap(type(self), data, layout, labels, self._attrs)

    @entry_point()
    def broadcast_like(self, other: Core) -> Self:
        """Repeat the value along the k, batch and sub axes of another, of any type, as a view.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> SR2.identity().broadcast_like(Scalar([1, 2], dims="grain")).sizes
            {'grain': 2, 'sr2': 6}
        """
        if not isinstance(other, Core):
            raise TypeError(f"broadcast_like takes a value, not {type(other).__name__}.")
        template = other._with_axes(other._data, other._layout.with_base((None,) * len(other._layout.base)))
        data, layout, labels = line_up([template, self])
        expanded = expand_lead(data, layout)[1]
        return wrap(type(self), expanded, layout.with_base(self._layout.base).checked(), labels, self._attrs)

    @entry_point()
    def assign_coords(self, /, coords: Mapping[str, Any] | None = None, **labels: Any) -> Self:
        """Give axes labels: a sequence, a `Scalar`, a pair of labels and attrs, or a function of the value.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="time").assign_coords(time=([0, 60], {"units": "s"}))
            >>> x.assign_coords(time=x["time"] / 60).coords["time"].tolist()
            [0.0, 1.0]
        """
        new = {}
        for name, given in by_name(coords, labels).items():
            given = given(self) if callable(given) else given
            if _is_dim_and_labels(given):
                if given[0] != name:
                    raise AxisError(
                        f"{name!r} would be a second coordinate on axis {given[0]!r}, and an axis has one. "
                        f"Keep it as a Scalar, or give it to .groupby({{{name!r}: ({given[0]!r}, ...)}})."
                    )
                given = given[1] if len(given) == 2 else given[1:]
            new[name] = given
        merged = {**self._labels, **as_labels(new, self._layout, self._data.shape)}
        return wrap(type(self), self._data, self._layout, merged, self._attrs)

    @entry_point()
    def assign_attrs(self, attrs: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Add or replace attrs.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(200).assign_attrs(units="MPa").attrs["units"]
            'MPa'
        """
        merged = {**self._attrs, **as_attrs(attrs), **as_attrs(more)}
        return wrap(type(self), self._data, self._layout, self._labels, merged)

    @entry_point()
    def drop_vars(self, names: str | Iterable[str], *, errors: Literal["raise", "ignore"] = "raise") -> Self:
        """Remove the labels of some axes. With `errors="ignore"`, names without labels are passed over.

        Examples:
            >>> from neml2.types import Scalar
            >>> list(Scalar([1, 2], dims="time", coords={"time": [0, 1]}).drop_vars("time").coords)
            []
        """
        one_of(errors, "errors", ("raise", "ignore"))
        names = as_tuple(names)
        for name in names:
            if errors == "raise" and name not in self._labels and not is_compiling():
                required_labels(self, name)
        labels = {name: axis for name, axis in self._labels.items() if name not in names}
        return wrap(type(self), self._data, self._layout, labels, self._attrs)


def _kind(name: str) -> str | None:
    axis = base_axis(name)
    return None if axis is None else axis.kind


def _is_dim_and_labels(given: object) -> bool:
    """Whether this is xarray's `(dim, labels)` or `(dim, labels, attrs)`."""
    return (
        isinstance(given, tuple) and len(given) > 1 and isinstance(given[0], str) and np.ndim(given[1]) == 1
    )


def _reversed(layout: Layout) -> list[int]:
    positions = list(range(len(layout.dims)))
    steps: dict[Role, int] = {"k": 1, "batch": -1, "sub": -1, "base": 1}
    return [axis for role in ROLES for axis in positions[layout.span(role)][:: steps[role]]]


def _order(layout: Layout, dims: tuple[str | EllipsisType, ...]) -> list[int]:
    """The permutation that `dims` asks for, once it is found to keep every axis in its region."""
    given = [layout.position(name) for name in dims if name is not ...]
    if len(set(given)) < len(given) or len(dims) > len(given) + 1:
        raise AxisError(f"{dims} repeats an entry. Give each axis once, and ... at most once.")
    rest = [axis for axis in range(len(layout.dims)) if axis not in given]
    roles = layout.roles
    others = [axis for axis in rest if roles[axis] in ("batch", "sub")]
    if others and len(dims) == len(given):
        raise AxisError(
            f"{dims} leaves out axis {layout.dims[others[0]]!r}. Name it too, or add ... for the rest."
        )
    split = dims.index(...) if len(dims) > len(given) else 0
    ranks = [ROLES.index(roles[axis]) for axis in given[:split] + others + given[split:]]
    order = [axis for role in ROLES for axis in given[:split] + rest + given[split:] if roles[axis] == role]
    base = order[len(layout.lead) :]
    if ranks != sorted(ranks) or base != sorted(base):
        raise AxisError(
            f"{dims} moves an axis out of its place: axes stay in the order k, batch, sub, base, and the "
            "base keeps its own. Change an axis's role with .retag(...); a matrix has .base.transpose()."
        )
    return order
