"""`to_xarray` and `from_xarray`, which convert values together with their mesh."""

import contextlib
from collections.abc import Mapping
from typing import Any, overload

import numpy as np
import xarray as xr

from .._core import Lazy, computed
from .._fields import Fields, check_fields
from .._mesh import Mesh, MeshParts
from ..axes import AxisError
from ..types import Value
from ._convention import FORMAT_ATTR, Packing, without_added
from ._from_xarray import Roles, ValueReader, all_coordinates, is_numeric, own_coordinates, read_fields
from ._mesh import add_mesh, linked_mesh, part_with, split_mesh, without_lost_mesh
from ._to_xarray import as_dataset
from ._units import without_stale_units


def to_xarray(fields: Mapping[str, Value], packing: Packing = "physical") -> xr.Dataset:
    """Convert named values to one `Dataset` with their types, roles and labels.

    The numbers are detached from autograd and copied to the CPU.

    Args:
        fields: `Fields`, or a dict of values. Axes with the same name must agree in size, role and labels.
            The attrs of `Fields` become the Dataset's attrs, and their mesh becomes coordinates.
        packing: "physical" gives the tensors' real components. "mandel" keeps the stored numbers, whose
            shears are multiplied by √2, on base axes such as `sr2_mandel`.

    Examples:
        >>> import neml2
        >>> dataset = neml2.to_xarray({"stress": neml2.SR2.fill(1, 2, 3, 4, 5, 6)})
        >>> dataset["stress"].sel(sr2="xy").item()
        6.0
    """
    dataset = fields_alone(fields, packing)
    if (mesh := getattr(fields, "_mesh", None) or linked_mesh(dataset)) is not None:
        add_mesh(dataset, part_with(MeshParts.of(mesh), dataset))
    return dataset


def fields_alone(fields: Mapping[str, Value], packing: Packing = "physical") -> xr.Dataset:
    """`to_xarray` without the mesh."""
    check_fields(fields)
    if any([isinstance(value._data, Lazy) for value in fields.values()]):
        fields = (
            fields.compute()
            if isinstance(fields, Fields)
            else dict(zip(fields, computed([*fields.values()]), strict=True))
        )
    dataset = as_dataset(fields, packing)
    for name in dataset.data_vars:
        data = dataset.variables[name].values
        # Scaling has made a copy already; anything else is still a view of the tensor.
        source = fields[str(name)]._data
        is_shared = source.is_cpu and np.may_share_memory(data, source.numpy(force=True))
        dataset.variables[name].data = data.copy() if is_shared else data
    return dataset


def value_to_xarray(value: Value, packing: Packing = "physical") -> xr.DataArray:
    name = "value"
    while name in value.dims or name in value.coords:
        name += "_"
    array = fields_alone({name: value}, packing)[name]
    array.name = value.name
    return array


@overload
def from_xarray(obj: xr.DataArray, roles: Roles = None) -> Value: ...
@overload
def from_xarray(obj: xr.Dataset, roles: Roles = None) -> dict[str, Value]: ...
def from_xarray(obj: xr.DataArray | xr.Dataset, roles: Roles = None) -> Value | dict[str, Value]:
    """Convert a `DataArray` to a value, or a `Dataset` to a dict of values. The numbers are copied.

    The names of the base axes, such as `sr2`, give the type, and their labels identify the components. Both
    may be in any order. Scalar coordinates and the auxiliary coordinates from `to_xarray` are kept. A
    Dataset's other auxiliary coordinates become fields, and non-numeric variables are skipped with a warning.

    Args:
        obj: The `DataArray` or `Dataset`.
        roles: A role by axis name, which overrides the recorded one: "k", "batch", "sub" or "base". It may
            also be a reserved base axis: `{"comp": "sr2"}` says that `comp` holds the components of an `SR2`.

    Examples:
        >>> import neml2, xarray as xr
        >>> rate = xr.DataArray([[0.1, 0.2, 0.3]], dims=("grain", "slip"))
        >>> neml2.from_xarray(rate, roles={"slip": "sub"}).roles
        ('batch', 'sub')
    """
    if isinstance(obj, xr.Dataset):
        return read_fields(split_mesh(obj)[0], roles)
    if not isinstance(obj, xr.DataArray):
        raise TypeError(f"from_xarray takes a DataArray or a Dataset, not a {type(obj).__name__}.")
    if not is_numeric(obj.variable):
        raise TypeError(f"a value holds numbers or booleans, but this DataArray has dtype {obj.dtype}.")
    obj = without_lost_mesh(without_stale_units(obj))
    return ValueReader(obj, roles, own_coordinates(obj)).value(obj.name, obj.variable, take=False)


def as_fields(
    dataset: xr.Dataset, roles: Roles = None, take: bool = False, mesh: Mesh | None = None, chunks: Any = None
) -> Fields:
    """A Dataset as `Fields`, with its attrs. Text and dates along one axis become coordinates."""
    attrs = {key: attr for key, attr in without_added(dataset.attrs).items() if key != FORMAT_ATTR}
    fields = Fields(read_fields(dataset, roles, take, all_coordinates(dataset), chunks), attrs)
    fields._link(mesh)
    with contextlib.suppress(AxisError):  # a file that repeats an id must still be readable
        fields._attach(mesh)
    return fields
