"""Which variables of an Exodus II file hold a Dataset's fields, and what they are called."""

import itertools
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...axes import AxisError
from .._xarray import FORMAT_ATTR, component_axis
from ._attrs import encode_attrs
from ._exodus_notes import Notes
from ._on_mesh import PLACES, OnMesh, is_result, place_of
from ._split import component_dims

# ParaView joins components only if they have these suffixes, in this order. Ours differ where noted.
_SUFFIXES = {
    ("sr2",): {"xx": "xx", "yy": "yy", "zz": "zz", "xy": "xy", "yz": "yz", "xz": "zx"},
    ("r2_i", "r2_j"): {label: label for label in ("xx", "yy", "zz", "xy", "yz", "zx", "yx", "zy", "xz")},
    ("quaternion",): {"x": "x", "y": "y", "z": "z", "w": "q"},
}


class Field(NamedTuple):
    """A field, and on its axes other than time and place, the number of the result that holds each entry."""

    name: str
    place: str
    inner: list[Hashable]
    numbers: NDArray[np.intp]


def plan_results(source: OnMesh) -> tuple[list[Field], Notes]:
    dataset, topology = source.dataset, source.mesh._topology
    results: dict[str, list[str]] = {"element": [], "node": [], "global": []}
    fields, entries = [], {}
    for name, variable in dataset.variables.items():
        encode_attrs(variable.attrs, repr(name), False)  # raises for what no file can hold
        entry = {"sizes": dict(variable.sizes), "attrs": variable.attrs, "coordinate": name in dataset.coords}
        if (name in ("time", *PLACES) and name in dataset.dims) or _repeats_mesh(str(name), source):
            entries[str(name)] = entry | {"dtype": variable.dtype.str}
        elif is_result(dataset, name) and (variable.size or "time" in variable.dims):
            fields.append(field := _field(str(name), variable, results))
            entry["sizes"] = {
                dim: variable.sizes[dim]
                for dim in ("time", field.place, *field.inner)
                if dim in variable.dims
            }
            where = {"place": field.place, "results": field.numbers.ravel().tolist()}
            entries[field.name] = entry | {"dtype": variable.dtype.str} | where
        elif not component_axis(name):
            encode_attrs({"entries": (values := np.asarray(variable.values))}, repr(name), False)
            entries[str(name)] = entry | {"values": values}
    _check_names(fields, results)
    attrs = {key: attr for key, attr in dataset.attrs.items() if key != FORMAT_ATTR}
    encode_attrs(attrs, "the dataset", False)
    sizes = {
        "time": _steps(source, fields),
        "element": len(topology.element_ids),
        "node": len(topology.node_ids),
    }
    return fields, Notes(sizes, results, entries, source.nodes, attrs, dict(source.mesh.position.attrs))


def _repeats_mesh(name: str, source: OnMesh) -> bool:
    """Whether a field is one of those that reading makes of the mesh, and so needs no variables."""
    topology, variable = source.mesh._topology, source.dataset.variables[name]
    of_position = {f"position_{axis}": at for at, axis in enumerate("xy"[: topology.dimension])}
    columns: dict[str, Any] = {"position": slice(3)} if topology.dimension == 3 else of_position
    if name == "block" and variable.dims == ("element",):
        return np.array_equal(variable, np.repeat([x.id for x in topology.blocks], np.diff(topology.starts)))
    if name in columns and variable.dims in [("node",), ("node", "vec")]:
        nodes = slice(None) if source.nodes is None else source.nodes
        return np.array_equal(variable, source.mesh.position.to_numpy()[nodes, columns[name]])
    return False


def _field(name: str, variable: xr.Variable, results: dict[str, list[str]]) -> Field:
    """Add a field's names to the results: `stress_2_xy` is component xy at the second entry of a sub axis."""
    place, base = place_of(variable), component_dims(variable)
    numbered = [dim for dim in variable.dims if dim not in ("time", place, *base)]
    axes = [axis.labels for dim in base if (axis := component_axis(dim))]
    labels = ["".join(parts) for parts in itertools.product(*axes)]
    suffixes = _SUFFIXES.get(tuple(base), {label: label for label in labels})
    shape, names = [variable.sizes[dim] for dim in numbered], results[place]
    numbers = np.zeros((*shape, len(labels)), np.intp)
    for site in np.ndindex(*shape):
        for label, suffix in suffixes.items():
            numbers[*site, labels.index(label)] = len(names)
            names.append("_".join([name, *[str(at + 1) for at in site], *filter(None, [suffix])]))
    return Field(name, place, [*numbered, *base], numbers.reshape([*shape, *map(len, axes)]))


def _check_names(fields: list[Field], results: dict[str, list[str]]) -> None:
    owners: dict[tuple[str, str], str] = {}
    for field in fields:
        for name in [results[field.place][number] for number in field.numbers.flat]:
            if (other := owners.setdefault((field.place, name), field.name)) != field.name:
                raise AxisError(
                    f"the fields {other!r} and {field.name!r} would both have a variable {name!r} in Exodus. "
                    "Rename one of them."
                )


def _steps(source: OnMesh, fields: list[Field]) -> int:
    """Exodus has no results outside its steps, so fields without a time are repeated in each."""
    if source.times is None:
        return 1 if fields else 0
    for field in fields:
        if not len(source.times) and "time" not in source.dataset.variables[field.name].dims:
            raise AxisError(
                f"Exodus needs a step to hold {field.name!r}, but axis 'time' is empty. Select some."
            )
    return len(source.times)
