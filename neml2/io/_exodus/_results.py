"""Planning which result variables of an Exodus II file hold a Dataset's fields, and their names."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import AXES
from ..._xarray import FORMAT_ATTR, component_axis
from ...axes import AxisError, flatten, numbered, warn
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
_UNSHOWN_TYPES = ("quad5", "tet5", "tet14", "wedge16", "wedge20", "wedge21", "hex9")


class Field(NamedTuple):
    name: str
    place: str  # "element", "node" or "global"
    inner: list[Hashable]  # its sub and base axes
    numbers: NDArray[np.intp]  # for each entry on those axes, the number of the result that holds it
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
    """A variable's entry in the notes. It includes the values of a variable that Exodus cannot hold."""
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
    """Whether a field is `block` or `position` as the reader derives it, and so need not be written."""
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
    """Sort Scalars like `s_xx`, `s_xy`, `s_yy` into tensor order, or ParaView shows a vector `s_x`."""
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
    """Raise for names that are reserved, or differ only in case: ParaView would drop one or fail."""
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
    """The number of steps. Exodus has no results outside steps, so fields without time repeat in each."""
    if source.times is None:
        return 1 if fields else 0
    for field in fields:
        if not len(source.times) and "time" not in source.dataset.variables[field].dims:
            raise AxisError(f"Exodus needs a step to hold {field!r}, but axis 'time' is empty. Select some.")
    return len(source.times)


def warn_of_paraview(source: OnMesh, fields: Sequence[Field], results: dict[str, list[str]]) -> None:
    """Warn of what the file will hold correctly, but ParaView will show wrongly or not at all."""
    for block in source.mesh.topology.blocks:
        if (kind := block.type) and kind.name in _UNSHOWN_TYPES and len(block.connectivity):
            way = "write .vtu or .pvd" if kind.vtk_nodes == len(kind.nodes) else "use the grid of to_pyvista"
            warn(f"ParaView cannot show {kind.name} elements from Exodus. For it, {way}.")
    if source.times is not None and len(np.unique(source.times)) < len(source.times):
        warn("ParaView shows only one of the steps with the same time. Use drop_duplicates('time').")
    joined: dict[tuple[str, str, int], Field] = {}  # ParaView groups by stem and length of suffix
    for field in fields:
        for number in field.numbers.flat if field.place != "global" else ():
            stem, _, suffix = results[field.place][number].rpartition("_")
            other = joined.setdefault((field.place, stem.lower(), len(suffix)), field)
            typed = [each for each in (other, field) if stem in each.stems and each.inner]
            if other is not field and typed:
                stray = field if typed[0] is other else other
                warn(
                    f"ParaView will take {stray.name!r} for a component of {typed[0].name!r}, and show "
                    "that field wrongly. Give it a longer suffix, or none."
                )
                break
        if field.place == "node" and source.nodes is not None and field.name.lower().startswith("dis"):
            warn(f"ParaView moves the nodes by {field.name!r}, which is NaN at those that were not selected.")
