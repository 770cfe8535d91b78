"""From xarray to values."""

import copy
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._core import FIXED_TYPES, as_data, wrap
from .._environment import import_extra
from .._units import unit_attrs, without_unit
from ..axes import (
    MANDEL_SUFFIX,
    MESH,
    ROLES,
    AxisError,
    Labels,
    Role,
    component_positions,
    layout_of,
    placeholder_role,
    warn,
    with_scalars,
)
from ..types import Tensor, Value
from ._chunks import check_dims
from ._convention import (
    AXIS_ATTR,
    CONVENTION_ATTRS,
    UNITS_ATTR,
    check_distinct_dims,
    component_axis,
    lone_half,
    mesh_variables,
    read_notes,
    read_roles,
    role_in_name,
    usual_base_order,
    without_added,
)
from ._lazy import load_stepwise
from ._packing import Axis, lazy_numbers, stored_numbers
from ._units import recorded_unit

Roles = Mapping[str, str] | None


def read_fields(
    dataset: xr.Dataset,
    roles: Roles,
    take: bool = False,
    coordinates: Collection[Hashable] | None = None,
    chunks: Mapping[Hashable, Any] | None = None,
) -> dict[str, Value]:
    """A Dataset's fields as values. They are lazy if `chunks` is given, which has a size for every axis.

    `take` says that nobody else holds the Dataset, so that its arrays need not be copied.
    """
    coordinates = own_coordinates(dataset) if coordinates is None else coordinates
    reader = ValueReader(dataset, roles, coordinates)
    variables = {name: x for name, x in field_variables(dataset).items() if name not in coordinates}
    if skipped := [name for name, variable in variables.items() if not is_numeric(variable)]:
        warn(f"skipped non-numeric variables: {', '.join(map(repr, skipped))}. The Dataset still has them.")
        variables = {name: variable for name, variable in variables.items() if name not in skipped}
    if chunks is not None:
        return {
            str(name): reader.value(name, x, take, None if take and x._in_memory else chunks)
            for name, x in variables.items()
        }
    # Computed together, so that work which fields share is done once.
    if chunked := {name: variable for name, variable in variables.items() if variable.chunks is not None}:
        computed = import_extra("dask", "Chunked data").compute(*chunked.values())
        variables.update(zip(chunked, computed, strict=True))
        del computed
    variables.update(load_stepwise(variables))
    fields = {}
    for name in list(variables):
        variable = variables.pop(name)  # so that only one field at a time is held twice
        fields[str(name)] = reader.value(name, variable, take)
    return fields


def own_coordinates(obj: xr.Dataset | xr.DataArray) -> list[Hashable]:
    """The names of the auxiliary coordinates that we wrote, if their axis is still there."""
    marked = [name for name, x in obj.coords.variables.items() if read_notes(x.attrs).get("auxiliary")]
    return _along_an_axis(obj, marked)


def all_coordinates(dataset: xr.Dataset) -> list[Hashable]:
    """The names of our own auxiliary coordinates, and of all text and dates along one axis."""
    others = [name for name, variable in dataset.variables.items() if variable.dtype.kind in "OSTUmM"]
    return list(dict.fromkeys([*own_coordinates(dataset), *_along_an_axis(dataset, others)]))


def _along_an_axis(obj: xr.Dataset | xr.DataArray, names: list[Hashable]) -> list[Hashable]:
    """Those `names` that can be auxiliary coordinates, because they lie along one named axis of a field."""
    if not names:
        return []
    fields = {None: obj.variable} if isinstance(obj, xr.DataArray) else field_variables(obj)
    dims = {dim for name, x in fields.items() if name not in names and is_numeric(x) for dim in x.dims}
    axes = [(dim,) for dim in dims if role_in_name(dim) is None]
    return [name for name in names if name not in obj.dims and obj[name].dims in axes]


def field_variables(dataset: xr.Dataset) -> dict[Hashable, xr.Variable]:
    """The data variables, the auxiliary coordinates, and the labels that were given as fields."""
    variables, of_mesh = {}, set(mesh_variables(dataset).values())
    for name, variable in dataset.variables.items():
        if variable.dims == (name,):
            if dtype := read_notes(variable.attrs).get("field"):
                variables[name] = _as_field(variable.to_base_variable(), dtype)
        elif name not in of_mesh and (variable.dims or name in dataset.data_vars):
            variables[name] = variable
    return variables


def is_numeric(variable: xr.Variable) -> bool:
    dtype = variable.dtype
    return isinstance(dtype, np.dtype) and dtype.kind in "biufc" and dtype.char not in "gG"


def _as_field(labels: xr.Variable, dtype: str) -> xr.Variable:
    """Cast labels back to the dtype of the field that they came from, if that is exact."""
    if not is_numeric(labels):
        return labels
    with np.errstate(all="ignore"):
        cast = labels.values.astype(dtype)
    return labels.copy(data=cast) if np.array_equal(cast, labels.values, equal_nan=True) else labels


def user_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attrs without those of our convention, and with the unit in our own spelling."""
    own = copy.deepcopy({key: x for key, x in without_added(attrs).items() if key not in CONVENTION_ATTRS})
    return without_unit(own) | unit_attrs(recorded_unit(attrs)) if UNITS_ATTR in attrs else own


def _as_labels(variable: xr.Variable) -> Labels:
    entries = np.atleast_1d(variable.values)
    if entries.dtype.kind == "S":
        entries = np.strings.decode(entries, errors="replace")
    if read_notes(variable.attrs).get("gaps"):  # missing entries, which a file holds as empty text
        entries = np.where(entries == "", np.nan, entries.astype(object))
    return Labels(entries, user_attrs(variable.attrs))


class ValueReader:
    """Reads the variables of one xarray object, so that their values share each axis's labels."""

    def __init__(
        self, obj: xr.Dataset | xr.DataArray, stated: Roles, auxiliary: Collection[Hashable]
    ) -> None:
        self._stated: Mapping[Any, str] = stated or {}
        if not isinstance(self._stated, Mapping):
            raise TypeError(f"roles must map axes to roles, such as {{'slip': 'sub'}}, not be {stated!r}.")
        check_dims(obj, self._stated, "roles")
        self._roles = read_roles(obj, skip=self._stated)
        self._coords = obj.coords.variables
        self._auxiliary = {name: obj[name].variable for name in auxiliary}
        self._axes: dict[Hashable, Axis] = {}
        self._scalars = {  # scalar coordinates, each with the fields that own it unless all do
            name: (_as_labels(x), read_notes(x.attrs).get("of"))
            for name, x in self._coords.items()
            if isinstance(name, str) and not x.ndim and role_in_name(name) is None
        }

    def value(self, name: Hashable, variable: xr.Variable, take: bool, chunks: Any = None) -> Value:
        try:
            check_distinct_dims(variable.dims, "it")
            for dim, size in variable.sizes.items():
                if dim not in self._axes:
                    self._axes[dim] = self._axis(dim, size)
            dims = self._ordered_dims(variable)
            axes = [self._axes[dim] for dim in dims]
            layout = layout_of([(axis.name, axis.role) for axis in axes]).checked()
        except AxisError as error:
            sizes = ", ".join(f"{dim}={n}" for dim, n in zip(variable.dims, variable.shape, strict=True))
            error._add_context("from_xarray", [f"{'DataArray' if name is None else name}[{sizes}]"])
            raise
        if chunks is None:
            data = as_data(stored_numbers(variable, dims, axes, take))
        else:
            data = lazy_numbers(variable, dims, axes, chunks)
        labels = {axis.name: axis.labels for axis in axes if axis.name and axis.labels is not None}
        own = {key: entry for key, (entry, owners) in self._scalars.items() if not owners or name in owners}
        labels = with_scalars(labels, own)
        cls = FIXED_TYPES.get(layout.base, Tensor)
        attrs, unit = without_unit(user_attrs(variable.attrs)), recorded_unit(variable.attrs)
        value: Value = wrap(cls, data, layout, labels, attrs, unit=unit)
        return value

    def _axis(self, dim: Hashable, size: int) -> Axis:
        coordinate = self._coords.get(dim)
        if coordinate is not None and (
            coordinate.dims != (dim,) or coordinate.to_index_variable().level_names
        ):
            coordinate = None  # the levels of a stacked axis are auxiliary coordinates
        stated = self._stated.get(dim)
        written = str(dim if coordinate is None else coordinate.attrs.get(AXIS_ATTR, dim))
        is_mandel = written.endswith(MANDEL_SUFFIX)
        is_renamed = component_axis(dim) is None or is_mandel != str(dim).endswith(MANDEL_SUFFIX)
        if stated is None and component_axis(written) and is_renamed:
            raise AxisError(
                f"axis {dim!r} is the base axis {written!r} under another name. Rename it back, or say what "
                f"it is: roles={{{dim!r}: {written!r}}} for those components, or 'batch' for plain numbers."
            )
        if stated not in (None, *ROLES) and component_axis(stated) is None:
            raise AxisError(
                f"roles gives axis {dim!r} the role {stated!r}. Use 'k', 'batch', 'sub' or 'base', or a "
                "reserved base axis such as 'sr2'."
            )
        role: Any = stated or self._roles[dim]
        if role not in ROLES:  # Mandel components stay Mandel, whichever base axis they are put on
            packed = role.removesuffix(MANDEL_SUFFIX) + MANDEL_SUFFIX if is_mandel else role
            return _component_axis(dim, packed, size, coordinate, by_position=True)
        name: Any = dim
        if component_axis(dim):
            try:
                if role == "base":
                    return _component_axis(dim, name, size, coordinate, by_position=stated is not None)
            except AxisError:
                if stated is None:
                    raise
            name = f"{dim}_component"  # as plain numbers, it cannot keep the reserved name
        if placeholder_role(str(name)):
            return Axis(None, role)
        auxiliary = {str(other): _as_labels(x) for other, x in self._auxiliary.items() if x.dims == (dim,)}
        if coordinate is None:
            return Axis(name, role, Labels.blank(size).with_auxiliary(auxiliary) if auxiliary else None)
        labels = Labels(coordinate.values, user_attrs(coordinate.attrs)).with_auxiliary(auxiliary)
        return Axis(name, role, labels.on_mesh(coordinate.encoding.get(MESH)))

    def _ordered_dims(self, variable: xr.Variable) -> list[Any]:
        regions: dict[Role, list[Any]] = {role: [] for role in ROLES}
        for dim in variable.dims:
            regions[self._axes[dim].role].append(dim)
        base = regions.pop("base")
        noted = read_notes(variable.attrs).get("base", [])
        base = noted if set(noted) == set(base) else self._ordered_base(base)
        return [dim for region in regions.values() for dim in _with_unnamed_in_place(region)] + base

    def _ordered_base(self, dims: list[Any]) -> list[Any]:
        # Sort by the names in the value, so that roles= can say which axis is `r2_i` and which `r2_j`.
        names = [str(self._axes[dim].name or dim) for dim in dims]
        usual = usual_base_order(names)
        half = lone_half(names)
        if half and (dim := dims[names.index(half[0])]) not in self._stated:
            raise AxisError(
                f"axis {dim!r} is half of a pair, and {half[1]!r} is missing. Say what it is now, such as "
                f"roles={{{dim!r}: 'base'}} for a Tensor."
            )
        if tuple(usual) not in FIXED_TYPES and any(dim in self._stated for dim in dims):
            return dims  # a Tensor whose base axes come from roles= keeps the variable's order
        return sorted(dims, key=lambda dim: usual.index(names[dims.index(dim)]))


def _with_unnamed_in_place(dims: list[Any]) -> list[Any]:
    """Move each unnamed axis such as `batch_1` to the position that its number gives, from the right."""
    numbers = {dim: int(dim.rpartition("_")[2]) for dim in dims if placeholder_role(str(dim))}
    ordered = [dim for dim in dims if dim not in numbers]
    for dim in sorted(numbers, key=numbers.__getitem__):
        ordered.insert(max(0, len(ordered) - numbers[dim]), dim)
    return ordered


def _component_axis(
    dim: Hashable, name: str, size: int, coordinate: xr.Variable | None, by_position: bool
) -> Axis:
    axis = component_axis(name)
    assert axis is not None
    if coordinate is not None:
        positions = component_positions(axis, coordinate.values)
    elif by_position and size == axis.size:
        positions = list(range(size))
    else:
        raise AxisError(
            f"axis {dim!r} has {size} entries and no labels, and components are read by label. "
            f"Label it with assign_coords, from {' '.join(axis.labels)}, or pass roles={{{dim!r}: {name!r}}} "
            "if it has them all in that order."
        )
    if size != axis.size or set(positions) != set(range(size)):
        assert coordinate is not None
        counts = {label: positions.count(position) for position, label in enumerate(axis.labels)}
        unknown = [
            str(x) for x, position in zip(coordinate.values, positions, strict=True) if position is None
        ]
        faults = {
            "lacks": [label for label, count in counts.items() if count == 0],
            "repeats": [label for label, count in counts.items() if count > 1],
            "has the unknown": unknown,
        }
        listing = " and ".join(f"{fault} {' '.join(found[:9])}" for fault, found in faults.items() if found)
        raise AxisError(
            f"axis {dim!r} needs each of {' '.join(axis.labels)} once, but {listing}. Select them all, or "
            f"pass roles={{{dim!r}: 'batch'}} to read the entries as plain numbers."
        )
    order = [positions.index(position) for position in range(size)]
    unweighted = None if axis.weights is None or name.endswith(MANDEL_SUFFIX) else axis
    return Axis(axis.name, "base", order=None if order == sorted(order) else order, unweighted=unweighted)
