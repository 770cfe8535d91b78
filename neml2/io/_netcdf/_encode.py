"""From a Dataset to the names, numbers and attributes that go in a file.

A variable's `encoding` is never consulted, so the packing of the file it came from cannot change it.
"""

import json
from collections.abc import Hashable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from ..._xarray import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    STEPWISE,
    check_distinct_dims,
    is_stepwise,
    map_entries,
    mesh_variables,
    read_notes,
    stored_chunks,
    with_added,
    with_renamed_axes,
)
from .._files import encode_attrs
from ._names import Namer, NameRules, with_renamed_variables
from ._times import encode_times

Container = Literal["NetCDF-4", "CDF-5", "Zarr"]

NAMES_ATTR = "neml2_names"
FACE_NODES = "face_node_connectivity"

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_REALS = _INTEGERS | {"bool", "float32", "float64"}
_NUMBERS: dict[Container, set[str]] = {
    "CDF-5": _REALS,
    "NetCDF-4": _REALS | {"complex64", "complex128"},
    "Zarr": _REALS | {"complex64", "complex128", "float16"},
}


class Contents(NamedTuple):
    """All that a file will hold, under the names and dtypes that it will have."""

    variables: dict[str, xr.Variable]
    attrs: dict[str, Any]

    @property
    def sizes(self) -> dict[Hashable, int]:
        return {dim: size for variable in self.variables.values() for dim, size in variable.sizes.items()}


def encode(dataset: xr.Dataset, container: Container, cf: bool = False) -> Contents:
    """Check and translate a Dataset, lazily. With `cf`, even names and text labels follow CF."""
    auxiliary = [name for name in dataset.coords if name not in dataset.dims]
    rules: NameRules = "zarr" if container == "Zarr" else "cf" if cf else "netcdf"
    # Auxiliary coordinates are listed with spaces between them.
    namer = Namer(
        [*dataset.dims, *dataset.variables], rules, lambda name: not (name in auxiliary and " " in name)
    )
    dims = {dim: namer.stored[dim] for dim in dataset.dims}
    names = {name: namer.stored[name] for name in dataset.variables}
    for name, variable in dataset.variables.items():
        if cf and name in dims and not _is_cf_coordinate(variable):
            names[name] = namer.fresh(f"{name}_label")
            auxiliary.append(name)

    variables, listed = {}, set()
    for name, original in dataset.variables.items():
        check_distinct_dims(original.dims, f"variable {name!r}")
        variable, instructions = _encode_data(dataset, name, container, namer)
        attrs = with_renamed_variables(with_renamed_axes(original.attrs, dims), names)
        if attrs.keys().isdisjoint(["long_name", "standard_name"]):
            attrs = with_added(attrs, **_cf_name(name, original, names[name]))
        attrs = encode_attrs(attrs, repr(name), container != "Zarr")
        if clashes := sorted(instructions.keys() & attrs.keys()):
            raise ValueError(
                f"{name!r} holds dates or durations, which a file describes with its own attribute "
                f"{clashes[0]!r}. Remove that attribute, or use plain numbers."
            )
        if name in dataset.data_vars:
            own = [
                names[other] for other in auxiliary if {*dataset.variables[other].dims} <= {*original.dims}
            ]
            listed.update(own)
            instructions |= {"coordinates": " ".join(own)} if own else {}
        variable = variable.copy(deep=False)
        variable.dims = tuple(dims.get(dim, dim) for dim in variable.dims)
        variable.attrs = attrs | instructions
        variable.encoding = {"preferred_chunks": {dims[d]: n for d, n in stored_chunks(original).items()}}
        variable.encoding[STEPWISE] = is_stepwise(original)
        variables[names[name]] = variable

    is_ugrid = "ugrid" in mesh_variables(dataset)
    attrs = with_added(
        dataset.attrs,
        Conventions="CF-1.11" + " UGRID-1.0" * is_ugrid,
        title="Fields of solid mechanics",
        history="Written by neml2-named",
    )
    attrs = encode_attrs(attrs, "the dataset", container != "Zarr")
    attrs[FORMAT_ATTR] = FORMAT_VERSION
    if unlisted := [names[name] for name in auxiliary if names[name] not in listed]:
        attrs["coordinates"] = " ".join(unlisted)
    originals = {
        kind: {stored: name for name, stored in table.items() if stored != name}
        for kind, table in (("dimensions", dims), ("variables", names))
    }
    if any(originals.values()):
        attrs[NAMES_ATTR] = json.dumps(originals)
    return Contents(variables, attrs)


def check_dtype(name: Hashable, dtype: np.dtype[Any], container: Container) -> None:
    if dtype.name not in _NUMBERS[container]:
        others = [other for other, numbers in _NUMBERS.items() if dtype.name in numbers]
        wider = "float32" if dtype.name == "float16" else "float64"
        remedies = {
            "c": "Keep its real and imaginary parts as two fields",
            "V": "Leave it out, or keep its members as separate fields",
        }
        remedy = remedies.get(dtype.kind, f"Convert it to {wider}")
        raise TypeError(
            f"{name!r} has dtype {dtype}, which {container} cannot hold. "
            f"{remedy}{f', or use save with a {others[0]} file' if others else ''}."
        )


def _cf_name(name: Hashable, variable: xr.Variable, stored: str) -> dict[str, str]:
    if name == "time" and variable.dtype.kind == "M":
        return {"standard_name": "time", "long_name": "time"}
    return {"long_name": str(name) if str(name).isprintable() else stored}


def _is_cf_coordinate(variable: xr.Variable) -> bool:
    if variable.dtype.kind not in "iufmM":
        return False
    labels = variable.values
    return bool((labels[1:] > labels[:-1]).all() or (labels[1:] < labels[:-1]).all())


def _encode_data(
    dataset: xr.Dataset, name: Hashable, container: Container, namer: Namer
) -> tuple[xr.Variable, dict[str, Any]]:
    """The variable in a dtype that the format has, and the attributes that say how to get it back."""
    variable = dataset.variables[name].to_base_variable()
    dtype = variable.dtype
    if not isinstance(dtype, np.dtype):  # one of pandas' own
        variable = xr.Variable(variable.dims, np.asarray(variable.values))
        dtype = variable.dtype
    if dtype.kind in "OSTU":
        return _encode_text(name, variable, container, namer)
    if dtype.kind in "mM":
        return encode_times(variable, name, dataset)
    check_dtype(name, dtype, container)
    if dtype.kind == "i" and variable.attrs.get("cf_role") == FACE_NODES and (variable.values == -1).any():
        return variable, {"_FillValue": -1}
    if dtype.kind == "b" and container != "Zarr":
        return _cast(variable, np.int8), {"dtype": "bool"}
    return (variable if dtype.isnative else _cast(variable, dtype.newbyteorder("="))), {}


def _cast(variable: xr.Variable, dtype: Any) -> xr.Variable:
    return map_entries(partial(np.asarray, dtype=dtype), variable, dtype)


def _encode_text(
    name: Hashable, variable: xr.Variable, container: Container, namer: Namer
) -> tuple[xr.Variable, dict[str, Any]]:
    entries = variable.values.ravel().tolist()
    is_bytes = variable.dtype.kind == "S" or (bool(entries) and all(isinstance(e, bytes) for e in entries))
    if not is_bytes:
        if read_notes(variable.attrs).get("auxiliary"):  # where a join left a gap
            entries = ["" if entry is None or entry != entry else entry for entry in entries]
        for entry in entries:
            if not isinstance(entry, str):
                raise TypeError(
                    f"{name!r} holds {entry!r}, of type {type(entry).__name__}, which a file cannot. "
                    "Make its entries all numbers, all text or all numpy dates, or leave it out."
                )
        if container == "Zarr":
            return xr.Variable(variable.dims, np.array(entries, dtype=object).reshape(variable.shape)), {}
        entries = [entry.encode() for entry in entries]
    # Characters rather than NetCDF-4's strings, which classic files lack and which crash some readers.
    width = max([1, *map(len, entries)])
    characters = np.array(entries, dtype=f"S{width}").view("S1").reshape(*variable.shape, width)
    encoded = xr.Variable((*variable.dims, namer.shared(f"string{width}")), characters)
    return encoded, {} if is_bytes else {"_Encoding": "utf-8"}
