"""Which variables of an Exodus II file hold a Dataset's fields, and what they are called."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import AXES
from ..._xarray import FORMAT_ATTR, component_axis
from ...axes import AxisError, flatten, numbered
from .._files import OnMesh, encode_attrs, is_result, place_of
from .._netcdf import component_dims
from ._notes import Notes

_NINE = ("xx", "yy", "zz", "xy", "yz", "zx", "yx", "zy", "xz")
# ParaView joins components only if they have these suffixes, in this order.
_ORDERS: dict[tuple[str, ...], Sequence[str]] = {
    ("sr2",): _NINE[:6],
    ("r2_i", "r2_j"): _NINE,
    ("quaternion",): "xyzq",
}
_RESERVED = {
    "element": ("ids", "implicit_ids", "object_id", "connectivity", "connectivity_raw"),
    "node": ("ids", "implicit_ids", "mesh_model_coordinates", "node_connectivity_status", "owning_processor"),
}


class Field(NamedTuple):
    """A field, and on its axes other than time and place, the number of the result that holds each entry."""

    name: str
    place: str
    inner: list[Hashable]
    numbers: NDArray[np.intp]
    stems: list[str]  # the names without their components


def plan_results(source: OnMesh) -> tuple[list[Field], Notes]:
    dataset, topology = source.dataset, source.mesh.topology
    results: dict[str, list[str]] = {"element": [], "node": [], "global": []}
    names = [str(name) for name in dataset.variables if not component_axis(name)]
    implied = {name for name in names if _repeats_mesh(name, source)} | {"time", *AXES} & {*dataset.dims}
    chosen = _in_tensor_order([name for name in names if name not in implied and is_result(dataset, name)])
    fields = {name: _field(name, dataset.variables[name], results) for name in chosen}
    _check_names(fields.values(), results)
    entries = {name: _entry(dataset, name, fields.get(name), name in implied) for name in names}
    attrs = {key: attr for key, attr in dataset.attrs.items() if key != FORMAT_ATTR}
    encode_attrs(attrs, "the dataset", False)  # raises for what no file can hold
    sizes = {"time": _steps(source, chosen)} | {place: len(topology.ids(place)) for place in AXES}
    notes = Notes(sizes, results, entries, source.nodes, attrs, source.position_attrs)
    return list(fields.values()), notes


def _entry(dataset: xr.Dataset, name: str, field: Field | None, is_implied: bool) -> dict[str, Any]:
    """What the notes say of a variable. They hold the entries of one that Exodus has no place for."""
    variable = dataset.variables[name]
    entry = {"sizes": dict(variable.sizes), "attrs": variable.attrs, "coordinate": name in dataset.coords}
    encode_attrs(variable.attrs, repr(name), False)
    if field is not None:
        dims = [dim for dim in ("time", field.place, *field.inner) if dim in variable.dims]
        entry["sizes"] = {dim: variable.sizes[dim] for dim in dims}
        entry |= {"place": field.place, "results": field.numbers.ravel().tolist()}
    elif not is_implied:
        encode_attrs(values := {"values": np.asarray(variable.values)}, repr(name), False)
        return entry | values
    return entry | {"dtype": variable.dtype.str}


def _repeats_mesh(name: str, source: OnMesh) -> bool:
    """Whether a field is one of those that reading makes of the mesh, and so needs no variables."""
    topology, variable = source.mesh.topology, source.dataset.variables[name]
    of_position = {f"position_{axis}": at for at, axis in enumerate("xy"[: topology.dimension])}
    columns: dict[str, Any] = {"position": slice(3)} if topology.dimension == 3 else of_position
    if name == "block" and variable.dims == ("element",):
        return np.array_equal(variable, np.repeat([x.id for x in topology.blocks], np.diff(topology.starts)))
    if name in columns and variable.dims in [("node",), ("node", "vec")]:
        nodes = slice(None) if source.nodes is None else source.nodes
        return np.array_equal(variable, source.mesh.position.to_numpy()[nodes, columns[name]])
    return False


def _in_tensor_order(names: list[str]) -> list[str]:
    """Scalars such as a plane's `s_xx`, `s_xy` and `s_yy` would, in that order, show as a vector `s_x`."""
    firsts: dict[str, int] = {}

    def rank(at: int) -> tuple[int, int]:
        stem, suffix = names[at][:-2], names[at][-2:].lower().replace("xz", "zx")
        return (firsts.setdefault(stem, at), _NINE.index(suffix)) if suffix in _NINE else (at, 0)

    return [names[at] for at in sorted(range(len(names)), key=rank)]


def _field(name: str, variable: xr.Variable, results: dict[str, list[str]]) -> Field:
    """Add a field's names to the results: `stress_2_xy` is component xy at the second entry of a sub axis."""
    place, base = place_of(variable), component_dims(variable)
    sub = [dim for dim in variable.dims if dim not in ("time", place, *base)]
    axes = [axis.labels for dim in base if (axis := component_axis(dim))]
    numbers = np.zeros([variable.sizes[dim] for dim in (*sub, *base)], np.intp)
    sites = numbered(name, numbers.shape[: len(sub)])
    for site in sites:
        for column in flatten(site.name, axes, "", _ORDERS.get(tuple(base), ())):
            numbers[site.position + column.position] = len(results[place])
            results[place].append(column.name)
    return Field(name, place, [*sub, *base], numbers, [site.name for site in sites])


def _check_names(fields: Iterable[Field], results: dict[str, list[str]]) -> None:
    """Of two names that differ only in case, ParaView drops one without a word, or refuses the file."""
    owners: dict[tuple[str, str], str] = {}
    for field in fields:
        for name in [*field.stems, *[results[field.place][number] for number in field.numbers.flat]]:
            if name.lower() in _RESERVED.get(field.place, ()):
                raise AxisError(f"ParaView keeps the name {name!r} for itself in Exodus. Rename that field.")
            if (other := owners.setdefault((field.place, name.lower()), field.name)) != field.name:
                raise AxisError(
                    f"the fields {other!r} and {field.name!r} would both give the name {name!r} in Exodus, "
                    "where case does not count. Rename one of them."
                )


def _steps(source: OnMesh, fields: list[str]) -> int:
    """Exodus has no results outside its steps, so fields without a time are repeated in each."""
    if source.times is None:
        return 1 if fields else 0
    for field in fields:
        if not len(source.times) and "time" not in source.dataset.variables[field].dims:
            raise AxisError(f"Exodus needs a step to hold {field!r}, but axis 'time' is empty. Select some.")
    return len(source.times)
