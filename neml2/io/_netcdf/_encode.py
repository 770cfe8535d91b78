"""Encoding a Dataset as the names, numbers and attributes that go in a file.

The packing in a variable's `encoding` is never applied, so the file that it came from cannot change it.
"""

import functools
import json
import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from ..._xarray import (
    FORMAT_ATTR,
    FORMAT_VERSION,
    STEPWISE,
    cast,
    check_distinct_dims,
    is_stepwise,
    mesh_variables,
    read_notes,
    stored_chunks,
    with_added,
    with_renamed_axes,
)
from .._files import encode_attrs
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
_NameRules = Literal["netcdf", "cf", "zarr"]

_MAX_BYTES = 200  # of a name
_VALID_NAMES = {
    "cf": re.compile(r"[A-Za-z][A-Za-z0-9_]*"),
    "netcdf": re.compile(r"(?!_nc)(\w|[^\x00-\x7f])[^/]*(?<! )"),
    # A Zarr array is a folder, which any file system must be able to hold.
    "zarr": re.compile(r"(?!__|\.|zarr\.json$)[^/\\:*?\"<>|]+(?<![ .])", re.IGNORECASE),
}
_REFERENCES = "ancillary_variables", "bounds", "cell_measures", "climatology", "formula_terms", "grid_mapping"


class Contents(NamedTuple):
    """All that a file will hold, under the names and dtypes that it will have."""

    variables: dict[str, xr.Variable]
    attrs: dict[str, Any]

    @property
    def sizes(self) -> dict[Hashable, int]:
        return {dim: size for variable in self.variables.values() for dim, size in variable.sizes.items()}


def with_renamed_variables(attrs: Mapping[Any, Any], names: Mapping[Any, str]) -> dict[Any, Any]:
    """A copy of `attrs` in which CF's references to other variables follow a renaming."""
    renamed = dict(attrs)
    for key in _REFERENCES:
        if isinstance(text := attrs.get(key), str):
            renamed[key] = names.get(text) or re.sub(r"[^\s:]+", lambda m: names.get(m[0], m[0]), text)
    return renamed


def _is_valid(name: str, rules: _NameRules) -> bool:
    is_plain = name.isprintable() and unicodedata.is_normalized("NFC", name)
    return is_plain and len(name.encode()) <= _MAX_BYTES and bool(_VALID_NAMES[rules].fullmatch(name))


class _Namer:
    """Assigns the names in one file, with substitutes for those that it cannot hold, such as `state/S`."""

    def __init__(self, names: Iterable[Hashable], rules: _NameRules, spaceless: Collection[Hashable]) -> None:
        self._fold = str.casefold if rules == "zarr" else str  # some file systems ignore case
        self._taken: set[str] = set()
        self.shared = functools.cache(self.fresh)  # the same name for the same hint
        self.stored: dict[Hashable, str] = {}
        misfits = []
        for name in dict.fromkeys(names):
            if not isinstance(name, str):
                raise TypeError(f"the name {name!r} cannot go in a file, as it is not a string. Rename it.")
            fits = _is_valid(name, rules) and not (" " in name and name in spaceless)
            if fits and self._fold(name) not in self._taken:
                self._taken.add(self._fold(name))
                self.stored[name] = name
            else:
                misfits.append(name)
        self.stored |= {name: self.fresh(name) for name in misfits}

    def fresh(self, hint: str) -> str:
        """An unused name of ASCII letters, digits and underscores that resembles `hint`."""
        stem = re.sub(r"[^A-Za-z0-9_]", "_", hint)[: _MAX_BYTES // 2]
        stem = stem if stem[:1].isalpha() else "v" + stem
        name, number = stem, 1
        while self._fold(name) in self._taken:
            number += 1
            name = f"{stem}_v{number}"
        self._taken.add(self._fold(name))
        return name


def encode(dataset: xr.Dataset, container: Container, cf: bool = False) -> Contents:
    """Check and translate a Dataset, lazily. With `cf`, even names and text labels follow CF."""
    auxiliary = [name for name in dataset.coords if name not in dataset.dims]
    rules: _NameRules = "zarr" if container == "Zarr" else "cf" if cf else "netcdf"
    # An attribute lists the auxiliary coordinates with spaces between them, so their names cannot have any.
    namer = _Namer([*dataset.dims, *dataset.variables], rules, spaceless=auxiliary)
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
            own = [names[x] for x in auxiliary if {*dataset.variables[x].dims} <= {*original.dims}]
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


def _check_dtype(name: Hashable, dtype: np.dtype[Any], container: Container) -> None:
    if dtype.name not in _NUMBERS[container]:
        others = [other for other, numbers in _NUMBERS.items() if dtype.name in numbers]
        wider = "float32" if dtype.name == "float16" else "float64"
        remedies = {
            "c": "Keep its real and imaginary parts as two fields",
            "V": "Leave it out, or keep its members as separate fields",
        }
        remedy = remedies.get(dtype.kind, f"Convert it to {wider}")
        remedy += f", or use save with a {others[0]} file" if others else ""
        raise TypeError(f"{name!r} has dtype {dtype}, which {container} cannot hold. {remedy}.")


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
    dataset: xr.Dataset, name: Hashable, container: Container, namer: _Namer
) -> tuple[xr.Variable, dict[str, Any]]:
    """The variable in a dtype that the format has, and the attributes that say how to get it back."""
    variable = dataset.variables[name].to_base_variable()
    if not isinstance(variable.dtype, np.dtype):  # one of pandas' own
        variable = xr.Variable(variable.dims, np.asarray(variable.values))
    dtype = variable.dtype
    if dtype.kind in "OSTU":
        return _encode_text(name, variable, container, namer)
    if dtype.kind in "mM":
        return encode_times(variable, name, dataset)
    _check_dtype(name, dtype, container)
    if dtype.kind == "i" and variable.attrs.get("cf_role") == FACE_NODES and (variable.values == -1).any():
        return variable, {"_FillValue": -1}
    if dtype.kind == "b" and container != "Zarr":
        return cast(variable, np.int8), {"dtype": "bool"}
    return (variable if dtype.isnative else cast(variable, dtype.newbyteorder("="))), {}


def _encode_text(
    name: Hashable, variable: xr.Variable, container: Container, namer: _Namer
) -> tuple[xr.Variable, dict[str, Any]]:
    entries = variable.values.ravel().tolist()
    is_bytes = variable.dtype.kind == "S" or (bool(entries) and all(isinstance(e, bytes) for e in entries))
    if not is_bytes:
        if read_notes(variable.attrs).get("auxiliary"):  # where a join left a gap
            entries = ["" if entry is None or entry != entry else entry for entry in entries]
        for entry in entries:
            if not isinstance(entry, str):
                raise TypeError(
                    f"{name!r} holds {entry!r}, of type {type(entry).__name__}, which a file cannot hold. "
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
