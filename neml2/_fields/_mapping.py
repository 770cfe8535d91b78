"""The mapping behind `Fields`, which keeps its values in agreement on the axes that they share."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from copy import deepcopy
from types import MappingProxyType
from typing import Any, Self, overload

import torch
from numpy.typing import NDArray

from .._compat import is_compiling
from .._core import relabelled, wrap
from .._mesh import Mesh
from ..axes import (
    Auxiliary,
    AxisError,
    AxisLabels,
    LabelError,
    Layout,
    Role,
    auxiliaries,
    base_axis,
    coordinates,
    layout_of,
    with_scalars,
)
from ..types import Scalar, Value
from ._agreement import check_fields, share_axes, shared_scalars

_MOST_LISTED = 8


@contextlib.contextmanager
def naming(subject: str) -> Iterator[None]:
    """Put `subject`, such as a field or a file, before the message of an error raised in the block."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if len(error.args) == 1 and isinstance(error.args[0], str) and not error.args[0].startswith(subject):
            error.args = (f"{subject}: {error.args[0]}",)
        raise


class FieldMapping(MutableMapping[str, Value]):
    """The state of `Fields`, and its methods as a mapping."""

    __slots__ = ("__weakref__", "_mesh", "_taken", "_values", "attrs")

    _values: dict[str, Value]
    _mesh: Mesh | None
    _taken: set[str | None] | None  # caches the names of all axes and coordinates, and maybe some old ones
    attrs: dict[str, Any]

    @property
    def mesh(self) -> Mesh | None:
        """The mesh that the fields lie on; None without one.

        Examples:
            >>> import neml2
            >>> neml2.Fields().mesh is None
            True
        """
        return None if is_compiling() else self._mesh

    @property
    def sizes(self) -> Mapping[str, int]:
        """The size of every named axis.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"stress": neml2.SR2.zeros(8).named("grain")}).sizes
            {'grain': 8, 'sr2': 6}
        """
        return {name: size for value in self._values.values() for name, size in value.sizes.items()}

    @property
    def coords(self) -> Mapping[str, NDArray[Any]]:
        """The labels of the axes, and the auxiliary and scalar coordinates, as read-only arrays.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"load": neml2.Scalar(1).expand_dims(time=[0.0, 0.5])}).coords["time"]
            array([0. , 0.5])
        """
        return MappingProxyType(coordinates(with_scalars(self._labels, self._scalars), self._layout.dims))

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: list[str]) -> Self: ...
    def __getitem__(self, key: str | list[str]) -> Any:
        """A field, or a numeric coordinate as a `Scalar`. A list of names returns `Fields`."""
        if isinstance(key, str):
            return self._values[key] if key in self._values else self._coordinate(key)
        if not isinstance(key, list):
            raise TypeError(
                f"[] takes the name of a field or a list of names, not {type(key).__name__}. "
                "Select entries with .sel(...), .isel(...) or .where(...)."
            )
        return self._like({name: self._field(name) for name in key})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except AxisError as error:
            raise AttributeError(str(error)) from None

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in FieldMapping.__slots__ and not hasattr(self, "__dict__"):
            remedy = "Fields(run, mesh=...)" if name == "mesh" else f"run[{name!r}] = ..., or assign"
            raise AttributeError(f"{name!r} cannot be set as an attribute. Use {remedy}.")
        object.__setattr__(self, name, value)
        if name == "_values":
            object.__setattr__(self, "_taken", None)

    def __setitem__(self, name: str, value: Value) -> None:
        check_fields({name: value})
        if self.mesh is not None:
            value = self.mesh._fitted(name, value)
        if not self._set_alone(name, value):
            self._values = share_axes({**self._values, name: value})

    def __delitem__(self, name: str) -> None:
        self._field(name)
        del self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    # The inherited `in`, `get` and `pop` use [], which would find coordinates too.
    def __contains__(self, name: object) -> bool:
        return name in self._values

    def get(self, name: str, default: Any = None) -> Any:
        """Return the field `name`, or `default` if there is none.

        Examples:
            >>> import neml2
            >>> neml2.Fields().get("stress", 0)
            0
        """
        return self._values.get(name, default)

    def pop(self, name: str, *default: Any) -> Any:
        """Remove the field `name` and return it. If there is none, return `default` or raise `KeyError`.

        Examples:
            >>> import neml2
            >>> neml2.Fields({"load": neml2.Scalar(2)}).pop("load").item()
            2.0
        """
        return self._values.pop(name, *(default or [self._field(name)]))

    def copy(self) -> Self:
        """A shallow copy, in which fields can be added or removed without changing the original.

        Examples:
            >>> import neml2
            >>> run = neml2.Fields({"load": neml2.Scalar(2)})
            >>> del run.copy()["load"]
            >>> list(run)
            ['load']
        """
        return self._like(self._values)

    __copy__ = copy

    def __or__(self, other: Mapping[str, Value]) -> Self:
        return self._merged(self, other) if isinstance(other, Mapping) else NotImplemented

    def __ror__(self, other: Mapping[str, Value]) -> Self:
        return self._merged(other, self) if isinstance(other, Mapping) else NotImplemented

    def __ior__(self, other: Mapping[str, Value]) -> Self:
        merged = self._merged(self, other)
        self._values, self.attrs, self._mesh = merged._values, merged.attrs, merged._mesh
        return self

    def __dir__(self) -> list[str]:
        names = [name for name in self._ipython_key_completions_() if name.isidentifier()]
        return sorted({*super().__dir__(), *names})

    def _ipython_key_completions_(self) -> list[str]:
        numeric = [name for name, entries in self.coords.items() if entries.dtype.kind in "biuf"]
        return list(dict.fromkeys([*self._values, *numeric]))

    def __getstate__(self) -> tuple[Any, ...]:
        return dict(self._values), self.attrs, self._mesh

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._values, self.attrs, mesh = state
        self._link(mesh)

    def _hold(self, values: Mapping[str, Value], attrs: Mapping[str, Any], mesh: Mesh | None) -> None:
        check_fields(values)
        if is_compiling():  # compiled code sees no labels
            self._values, self.attrs, self._mesh = dict(values), {}, None
        else:
            self._values, self.attrs, self._mesh = share_axes(values), deepcopy(dict(attrs)), mesh

    def _set_alone(self, name: str, value: Value) -> bool:
        """Set a field without visiting all the others. Returns False instead if those may have to change."""
        if is_compiling():
            self._values[name] = value
            return True
        # The fields agree already, so it is enough to compare the value with one field on each of its axes.
        found = [self._peer(dim, name) for dim in value.dims if dim is not None and not base_axis(dim)]
        peers = dict(filter(None, found))
        fields = share_axes({**peers, name: value})
        if not all(found) or any([fields[other] is not peer for other, peer in peers.items()]):
            return False
        if self._taken is None:
            self._taken = {*self._layout.dims, *self._auxiliary}
        if (name in self._taken and name not in self._values) or not self._taken.isdisjoint(value._scalars):
            return False
        self._values[name] = fields[name]
        self._taken.update(value.dims)
        return True

    def _like(self, values: Mapping[str, Value]) -> Self:
        """New `Fields` with these values, and the same attrs and mesh."""
        fields = object.__new__(type(self))
        fields._hold(values, {} if is_compiling() else self.attrs, self.mesh)
        return fields

    def _each(self, function: Callable[[str, Any], Any]) -> Self:
        if is_compiling():
            return self._like({name: function(name, value) for name, value in self._values.items()})
        results = {}
        for name, value in self._values.items():
            with naming(f"field {name!r}"):
                results[name] = function(name, value)
        return self._like(results)

    def _merged(self, first: Mapping[str, Value], second: Mapping[str, Value]) -> Self:
        """Join two mappings. On a clash, the second's field wins, but the first's attribute does."""
        check_fields(first)
        check_fields(second)
        merged = self._like({**first, **second})
        if not is_compiling():
            both = [each for each in (first, second) if isinstance(each, FieldMapping)]
            merged.attrs = deepcopy({**both[-1].attrs, **both[0].attrs})
            meshes = [each._mesh for each in both if each._mesh is not None]
            if meshes and meshes[0] != meshes[-1]:
                raise AxisError(
                    "the two Fields have different meshes. To keep the mesh of a, write a | dict(b)."
                )
            merged._attach(meshes[0] if meshes else None)
        return merged

    def _attach(self, mesh: Mesh | None) -> Self:
        """Put the fields on a mesh, in place. Raises if one does not fit it."""
        if mesh is not None:
            fitted = {name: mesh._fitted(name, value) for name, value in self._values.items()}
            if any([fitted[name] is not value for name, value in self._values.items()]):
                self._values = share_axes(fitted)
        self._mesh = mesh
        return self

    def _link(self, mesh: Mesh | None) -> Self:
        """Like `_attach`, but unchecked, so it allows ids that repeat or that a join has added."""
        if mesh is not None:
            self._values = share_axes({name: mesh._linked(value) for name, value in self._values.items()})
        self._mesh = mesh
        return self

    @property
    def _layout(self) -> Layout:
        """The named axes of all the fields."""
        roles: dict[str | None, Role] = {}
        for layout in {value._layout: None for value in self._values.values()}:
            roles.update(zip(layout.dims, layout.roles, strict=True))
        return layout_of([(name, role) for name, role in roles.items() if name is not None])

    @property
    def _labels(self) -> AxisLabels:
        """The labels of all axes, without the scalar coordinates, which may differ between fields."""
        return with_scalars({dim: axis for x in self._values.values() for dim, axis in x._labels.items()}, {})

    @property
    def _labelled(self) -> AxisLabels:
        return {name: axis for name, axis in self._labels.items() if not axis.is_blank}

    @property
    def _scalars(self) -> AxisLabels:
        return shared_scalars(self._values)

    @property
    def _auxiliary(self) -> dict[str, Auxiliary]:
        labels = self._labels
        return auxiliaries(labels, self._layout.dims) if any([x.auxiliary for x in labels.values()]) else {}

    def _peer(self, dim: str, other_than: str) -> tuple[str, Value] | None:
        return next((x for x in self._values.items() if x[0] != other_than and dim in x[1].dims), None)

    def _frame(self, dims: Iterable[str]) -> Scalar:
        """A `Scalar` of zeros on some of the axes, with their roles and coordinates."""
        whole, wanted, sizes, labels = self._layout, set(dims), self.sizes, self._labels
        for dim in wanted - set(whole.lead):
            whole.with_base(()).position(dim)  # raises
        layout = whole.only(list(wanted))
        device = next((value.device for value in self._values.values()), None)
        data = torch.zeros((), device=device).expand([sizes[str(dim)] for dim in layout.dims])
        return wrap(Scalar, data, layout, {dim: labels[dim] for dim in labels if dim in wanted})

    def _frame_with_scalars(self, dims: Iterable[str]) -> Scalar:
        frame = self._frame(dims)
        return relabelled(frame, with_scalars(frame._labels, self._scalars))

    def _axes_of(self, name: str) -> tuple[str, ...]:
        """The axes along which the axis, coordinate or field `name` lies."""
        if name in self._layout.dims:
            return (name,)
        if name in (auxiliary := self._auxiliary):
            return (auxiliary[name].axis,)
        if name in self._scalars:
            return ()
        dims = self._field(name, "axis, coordinate or field")._layout.lead
        if None in dims:
            raise AxisError(f"field {name!r} has an unnamed axis. Name it with .named(...).")
        return tuple(map(str, dims))

    def _coordinate(self, name: str) -> Scalar:
        if name not in self.coords:
            self._field(name)
        return self._frame_with_scalars(self._axes_of(name))[name].rename(name)

    def _field(self, name: str, kinds: str = "field") -> Value:
        if name in self._values:
            return self._values[name]
        if kinds == "field" and name in self.coords:
            raise LabelError(f"{name!r} is a coordinate, not a field. The fields on its axis carry it.")
        known = list({**self._values, **({} if kinds == "field" else {**self.sizes, **self._auxiliary})})
        known = [other for other in known if not other.startswith("<")]
        raise LabelError(f"there is no {kinds} {name!r}. {closest(str(name), known)}")

    def _require_axes(self, names: Iterable[str]) -> None:
        layout = self._layout
        for name in names:
            if name not in layout.dims:
                try:
                    layout.position(name)
                except AxisError as error:
                    is_known = name in self._values or name in self._auxiliary
                    remedy = f" To work by {name!r}, use groupby or swap_dims." * is_known
                    raise AxisError(f"{error}{remedy}") from None


def closest(wanted: str, names: Sequence[str]) -> str:
    """A sentence for an error that lists the names most like `wanted`, or else the first few."""
    by_lower_case = {name.lower(): name for name in names}
    close = difflib.get_close_matches(wanted.lower(), by_lower_case, n=3)
    close += [name for name in by_lower_case if wanted.lower() in name and name not in close]
    shown = [by_lower_case[name] for name in close] or names
    listing = ", ".join([*map(repr, shown[:_MOST_LISTED]), *["..."] * (len(shown) > _MOST_LISTED)])
    return f"The closest: {listing}." if close else f"There are {listing or 'none'}."
