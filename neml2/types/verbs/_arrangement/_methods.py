"""The methods that change the names, roles, order, labels and attrs of a value, but no entry."""

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Literal, Self

import numpy as np
import torch

from ...._compat import is_compiling, untraced
from ...._core import (
    Core,
    as_attrs,
    as_labels,
    axis_labels,
    entry_point,
    expand_lead,
    lead_only,
    line_up,
    moved,
    named_layout,
    relabelled,
    with_attrs,
    with_auxiliary_axes,
    with_labels,
    with_name,
)
from ...._engines import renamed, reordered, select, with_new_axes, with_sub_rank
from ....axes import ROLES, AxisError, Layout, Role, base_axis, with_coordinates, without_coordinates
from .._arguments import Dim, as_tuple, axis_positions, by_name, check_coords, coordinate, one_of
from .._coordinates import swapped, with_renamed_auxiliary, without_new_scalars
from ._einops import rearranged
from ._expect import check_pattern


class Arrangement(Core):
    """Naming, ordering and labelling axes."""

    __slots__ = ()

    @entry_point()
    def named(self, *dims: str | Sequence[str | None] | None) -> Self:
        """Name the axes before the base, in order. None in `dims` leaves an axis unnamed.

        Labels stay with their axes. On a `Tensor`, further names may follow for the base axes.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41, 8).named("time", "grain").dims
            ('time', 'grain', 'sr2')
        """
        names: Any = tuple(dims[0]) if len(dims) == 1 and isinstance(dims[0], tuple | list) else dims
        return renamed(self, named_layout(self._layout, names, fixed_base=hasattr(self, "BASE_DIMS")))

    @entry_point()
    def rename(self, names: Mapping[str, str] | str | None = None, /, **new_names: str) -> Self:
        """Rename axes or coordinates, as in `x.rename(old="new")`. Labels stay with their axes.

        `names` is the same as a mapping, or a string, which sets the `name` of the value itself.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41).named("step").rename(step="time").dims
            ('time', 'sr2')
            >>> SR2.zeros(41).rename("stress").name
            'stress'
        """
        if isinstance(names, str):
            return with_name(self, names).rename(new_names)
        value, of_axes = with_renamed_auxiliary(self, by_name(names, new_names))
        dims = list(self._layout.dims)
        for old, new in of_axes.items():
            position = self._layout.position(old)
            # A reserved name says what the stored numbers mean, so renaming must not add or remove one.
            is_base = position >= len(self._layout.lead)
            if is_base and (hasattr(self, "BASE_DIMS") or _kind(old) != _kind(new)):
                raise AxisError(
                    f"base axis {old!r} cannot become {new!r}, since its name says what its components are. "
                    "Rename other axes only; Tensor(x.data, ...) reinterprets the stored numbers."
                )
            dims[position] = new
        return renamed(value, self._layout.renamed(dims).checked())

    @entry_point()
    @untraced
    def swap_dims(self, dims_dict: Mapping[str, str] | None = None, /, **new_names: str) -> Self:
        """Make an auxiliary coordinate the name and labels of its axis, as in `swap_dims(time="strain")`.

        The old labels become an auxiliary coordinate. `dims_dict` takes the same pairs as a mapping.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([0, 200], dims="time", coords={"time": [0, 10], "strain": ("time", [0, 0.002])})
            >>> x.swap_dims(time="strain").interp(strain=0.001).item()
            100.0
        """
        result = self
        for old, new in by_name(dims_dict, new_names).items():
            result = swapped(result, old, new)
        return result

    @entry_point()
    def retag(self, roles: Mapping[str, Role] | None = None, /, **roles_by_name: Role) -> Self:
        """Give axes new roles ("k", "batch" or "sub"), as keywords or as the mapping `roles`.

        An axis moves to the nearer end of its new region: a batch axis that becomes a sub axis is the first
        sub axis. The data is not copied.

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
                raise AxisError(f"{role!r} is not a valid role for axis {name!r}. Use 'k', 'batch' or 'sub'.")
            if "base" in (role, new_roles[position]):
                raise AxisError(
                    f"axis {name!r} cannot be retagged to or from the base, which the type fixes. "
                    "Reach components with .component(...), and use 'k', 'batch' or 'sub' for other axes."
                )
            new_roles[position] = role
        order = [axis for role in ROLES for axis in range(len(dims)) if new_roles[axis] == role]
        return reordered(self, order, new_roles)

    @entry_point()
    def with_sub_batch_ndim(self, sub_batch_ndim: int) -> Self:
        """The same as `x.sub_batch.retag(sub_batch_ndim)`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar.zeros(4, 20).with_sub_batch_ndim(1).roles
            ('batch', 'sub')
        """
        return with_sub_rank(self, sub_batch_ndim)

    @entry_point()
    def transpose(self, *dims: str | EllipsisType) -> Self:
        """Put the axes in the order of `dims`, without a copy. `...` stands for the axes not listed.

        Axes move only within their role. The k axes stay first and the base axes last, so neither need be
        listed. With no names, the batch axes and the sub axes are each reversed. On a matrix type that
        raises, since `T` may have been meant.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(41, 8).named("time", "grain").transpose("grain", ...).dims
            ('grain', 'time', 'sr2')
        """
        if dims:
            return reordered(self, _order(self._layout, dims))
        k, batch, sub, base = [list(range(self.ndim))[self._layout.span(role)] for role in ROLES]
        return reordered(self, k + batch[::-1] + sub[::-1] + base)

    @entry_point()
    def rearrange(self, pattern: str, sizes: Mapping[str, int] | None = None, /, **part_sizes: int) -> Self:
        """Merge, split and reorder axes within their region. Axes that are not mentioned stay as they are.

        `(cell: element qp)` means an axis `cell` made of `element` and `qp`, of which the last varies
        fastest. On the left of `->` it splits `cell`. On the right, or without an arrow, it merges the two. A
        single split or merge can be written `cell -> element qp` or `element qp -> cell`. Merged and split
        axes lose their labels.

        Args:
            pattern: the axes before and after, as described above.
            sizes: the same as `part_sizes`, as a mapping, for names that are not identifiers.
            part_sizes: the sizes of all but one of the parts of a split axis.

        Examples:
            >>> from neml2.types import SR2
            >>> cells = SR2.zeros(5, 8).named("element", "qp").rearrange("(cell: element qp)")
            >>> cells.sizes
            {'cell': 40, 'sr2': 6}
            >>> cells.rearrange("cell -> element qp", qp=8).sizes
            {'element': 5, 'qp': 8, 'sr2': 6}
        """
        return rearranged(self, pattern, by_name(sizes, part_sizes))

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
        """Add named axes along which the value repeats. The data is not copied.

        Args:
            dim: the names of new axes of size 1, or the same as `new_axes` as a mapping. If a scalar
                coordinate has such a name, it becomes the label of the new axis.
            axis: the position of the new axes among those of their role: 0 for first, and -1 for last.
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
                f"axis={axis!r} is out of range for {len(region)} {role} axes. Give 0 to {len(region)}."
            )
        at = axis % (len(region) + 1)
        padded, labels = with_new_axes(self, role, at, list(new)), self._labels
        sizes: list[Any] = []
        for name, given in new.items():
            if isinstance(given, int | np.integer | torch.SymInt) and not isinstance(given, bool):
                if given < 0:
                    raise AxisError(f"the size of {name!r} is {given}. Give 0 or more, or the axis's labels.")
                sizes.append(given)
                if name in self._scalars and given == 1:
                    labels = with_labels(labels, name, self._scalars[name])
            elif is_compiling():
                sizes.append(given.shape[0] if hasattr(given, "shape") else len(given))
            else:
                labels = with_labels(labels, name, axis_labels(name, given))
                sizes.append(len(labels[name]))
        start, shape = self._layout.span(role).start + at, self._data.shape
        return moved(padded, padded._data.expand((*shape[:start], *sizes, *shape[start:])), labels=labels)

    @entry_point()
    def squeeze(self, dim: Dim = None, drop: bool = False) -> Self:
        """Remove the axes `dim`, which must have size 1, or by default all batch and sub axes of size 1.

        Their labels become scalar coordinates, unless `drop=True`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.zeros(1, 8).named("time", "grain").squeeze().dims
            ('grain', 'sr2')
        """
        positions = axis_positions(self._layout, dim)
        for position in positions if dim is not None and dim is not ... else ():
            if self.shape[position] != 1:
                raise AxisError(
                    f"axis {self.dims[position]!r} has size {self.shape[position]}, not 1. "
                    "Select one entry with isel or sel, or reduce the axis."
                )
        result = self
        for position in reversed(positions):
            result = select(result, position, 0) if self.shape[position] == 1 else result
        return without_new_scalars(result, self) if drop else result

    @entry_point()
    def broadcast_like(self, other: Core) -> Self:
        """Repeat the value along the k, batch and sub axes of `other`, without a copy.

        Examples:
            >>> from neml2.types import SR2, Scalar
            >>> SR2.identity().broadcast_like(Scalar([1, 2], dims="grain")).sizes
            {'grain': 2, 'sr2': 6}
        """
        if not isinstance(other, Core):
            raise TypeError(f"broadcast_like takes a value, not {type(other).__name__}.")
        data, layout, labels = line_up([lead_only(other), self])
        expanded = expand_lead(data, layout)[1]
        return moved(self, expanded, layout.with_base(self._layout.base).checked(), labels)

    @entry_point()
    def assign_coords(self, /, coords: Mapping[str, Any] | None = None, **labels: Any) -> Self:
        """Set the labels of axes, or other coordinates, as keywords or as the mapping `coords`.

        Labels are a sequence, a `Scalar`, a pair `(labels, attrs)`, or a function of the value that returns
        one of those. A name that is not an axis makes an auxiliary coordinate, from a 1-D `Scalar`, `(axis,
        entries)` or `(axis, entries, attrs)`. Its entries may be text, and are selected and sorted along with
        the axis. A single label, as in `time=4` when there is no axis `time`, makes a scalar coordinate.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="time").assign_coords(time=([0, 60], {"units": "s"}))
            >>> x.assign_coords(time=x["time"] / 60).coords["time"].tolist()
            [0.0, 1.0]
            >>> x.assign_coords(stage=("time", ["load", "hold"])).sel(stage="hold").item()
            2.0
        """
        given = by_name(coords and with_auxiliary_axes(coords), labels)
        new = {name: entries(self) if callable(entries) else entries for name, entries in given.items()}
        checked = as_labels(new, self._layout, self._data.shape)
        for name, entries in new.items():
            if name not in self.dims and getattr(entries, "dims", None):
                check_coords(self, entries)  # otherwise its entries could land beside other labels
        return relabelled(self, with_coordinates(self._labels, checked))

    @entry_point()
    def assign_attrs(self, attrs: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """Add or replace attrs, given as keywords or as the mapping `attrs`.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(200).assign_attrs(units="MPa").attrs["units"]
            'MPa'
        """
        return with_attrs(self, {**as_attrs(attrs), **as_attrs(more)})

    @entry_point()
    def drop_vars(self, names: str | Iterable[str], *, errors: Literal["raise", "ignore"] = "raise") -> Self:
        """Remove the labels or coordinates called `names`. Absent ones raise, unless `errors="ignore"`.

        Examples:
            >>> from neml2.types import Scalar
            >>> list(Scalar([1, 2], dims="time", coords={"time": [0, 1]}).drop_vars("time").coords)
            []
        """
        one_of(errors, "errors", ("raise", "ignore"))
        names = as_tuple(names)
        for name in names:
            if errors == "raise" and name not in self.coords and not is_compiling():
                coordinate(self, name)
        return relabelled(self, without_coordinates(self._labels, names))

    @entry_point()
    def expect(self, pattern: str, /, **sizes: int) -> Self:
        """Assert the names and order of the batch and sub axes, and return the value itself.

        Args:
            pattern: the batch names, then `|` and the sub names, separated by spaces or commas. A name may
                have a size, as in `slip=12`, and needs quotes if it contains a space. `...` matches any
                number of axes, and `_` any one. Without `|`, there must be no sub axes. The k and base axes
                are not listed.
            sizes: the expected sizes of axes, by name.

        Raises:
            AxisError: if the axes do not match.

        Examples:
            >>> from neml2.types import Scalar
            >>> rate = Scalar.zeros(41, 8, 12).named("time", "grain", "slip").retag(slip="sub")
            >>> rate.expect("time grain | slip") is rate
            True
            >>> rate.expect("... grain | slip=12", grain=8).dims
            ('time', 'grain', 'slip')
        """
        check_pattern(self, pattern, sizes)
        return self


def _kind(name: str) -> str | None:
    axis = base_axis(name)
    return None if axis is None else axis.kind


def _order(layout: Layout, dims: tuple[str | EllipsisType, ...]) -> list[int]:
    """The permutation for `transpose(*dims)`. Raises if it would move an axis out of its region."""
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
            "base keeps its own. Change an axis's role with .retag(...); a matrix has .T, a Tensor .base."
        )
    return order
