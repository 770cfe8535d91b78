"""Reads DAMASK's HDF5 results lazily. The file stores rows by phase, and this puts them in cell order."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._engines import LATTICE
from ..._xarray import (
    add_mesh,
    base_coords,
    distinct_names,
    mesh_variables,
    stepwise_variable,
    warning_if_damaged,
    with_notes,
    write_roles,
)
from ...crystal import slip_label
from ...types.verbs import WEIGHTS_ATTR
from .._errors import FileFormatError
from .._files import Stamp
from .._netcdf import is_hdf5_with
from ._file import File, as_3d_points, fractions, grains, read_inputs, read_mesh, read_position, text, written

_INCREMENT = re.compile(r"increment_([0-9]+)")
_TYPES = {(): {}, (3,): {"vec": 3}, (3, 3): {"r2_i": 3, "r2_j": 3}}
# Outputs by slip system. Older files do not name the systems, and three basal ones must not become a vector.
_BY_SYSTEM = re.compile(r".*_(sl|tw|tr)\b.*|(rho|tau|gamma|xi)(_.*)?")
_SYSTEMS = {"_tw": "twin", "_tr": "transformation"}
# Our slip labels may reverse the direction or the plane, so they are safe only for these unsigned outputs.
_UNSIGNED = ("xi_sl", "gamma_sl")
_SYSTEM = re.compile(r"\[([-0-9 ]+)\]\(([-0-9 ]+)\)")
_NO_UNIT = re.compile(r"n/a|.*\bRGB|q_0.*")  # text that DAMASK writes in place of a unit


class _Rows(NamedTuple):
    """Maps the rows of one phase or homogenisation to the cells."""

    places: NDArray[np.intp]  # positions in the flattened (cell, constituent) array
    entries: NDArray[np.intp]  # the row for each of those


class _Output(NamedTuple):
    """An HDF5 dataset that at least one increment has."""

    location: tuple[str, ...]  # below the increment, such as ("phase", "Al", "mechanical", "P")
    shape: tuple[int, ...]  # of a row
    dtype: np.dtype[Any]
    attrs: dict[str, str]
    systems: tuple[str, ...]


def recognises(path: Path, head: bytes) -> bool:
    return is_hdf5_with(head, b"DADF5_version") or (is_hdf5_with(head, b"cell_to") and b"increment_" in head)


def read(path: Path) -> xr.Dataset:
    """Reads the times, phases and mesh now, and the outputs when they are needed."""
    file = File(path.absolute(), Stamp.of(path))
    with file.opened() as hdf:
        if "cell_to" not in hdf:
            raise FileFormatError(f"{path} has no group cell_to. Give a result file of DAMASK 3.0 or later.")
        increments = sorted(filter(_INCREMENT.fullmatch, hdf), key=lambda name: int(name.partition("_")[2]))
        times = np.array([hdf[name].attrs["t/s"] for name in increments], np.float64).reshape(len(increments))
        outputs, lattices = _outputs(hdf, increments)
        phases, codes, rows = _mapping(hdf, "phase")
        rows |= _mapping(hdf, "homogenization")[2]
        geometry, mesh, constituents = hdf["geometry"], None, codes.shape[1]
        position, is_grid = read_position(geometry, len(codes)), "x_n" not in geometry
        places = as_3d_points(geometry["x_p"]).reshape(len(codes), 3) if "x_p" in geometry else None
        inputs = read_inputs(hdf) if is_grid or constituents > 1 else {}
        with warning_if_damaged(path):
            mesh = read_mesh(geometry, position, codes)

    nodes, cells = len(position), len(mesh.topology.element_ids) if mesh else len(codes)
    sites = {"element": cells} | ({"qp": len(codes) // cells} if len(codes) > cells else {})
    points = sites | ({"constituent": constituents} if constituents > 1 else {})
    coords: dict[Any, xr.Variable] = {"time": xr.Variable("time", times, {"units": "s"})}
    for axis, size in {"element": cells, "node": nodes}.items():
        coords[axis] = xr.Variable(axis, np.arange(1, size + 1))
    if not (mesh or is_grid):
        coords["element"].attrs[WEIGHTS_ATTR] = "volume"
    if is_grid and (materials := grains(path, inputs, codes)) is not None:
        coords["grain"] = xr.Variable("element", materials, with_notes({}, auxiliary=True))
    fields, axes = [], _Axes()
    for name, members in _fields(outputs):
        first, kind = members[0], members[0].location[0]
        on_nodes = kind == "geometry" and name.endswith("_n")
        outer = points if kind == "phase" else {"node": nodes} if on_nodes else sites
        sizes, dtype = outer | axes.of(first), np.result_type(np.float32, *[each.dtype for each in members])
        parts = {"/".join(each.location): rows.get(each.location[:2]) for each in members}
        read_step = partial(_read_step, file, increments, parts, tuple(sizes.values()), len(outer), dtype)
        fields.append((name, stepwise_variable(read_step, {"time": len(times)} | sizes, dtype, first.attrs)))

    if constituents == 1:
        labels = np.array([*phases, ""])[codes.reshape(cells, -1)[:, 0]]
        coords["phase"] = xr.Variable("element", labels, with_notes({}, auxiliary=True))
    else:
        fields.append(("phase", _shaped(codes, points, _flags(phases, codes))))
        if (shares := fractions(path, inputs, phases, codes)) is not None:
            fields.append(("fraction", _shaped(shares, points, {"units": "1"})))
        if shares is None or np.ptp(shares, axis=1).any():
            weights = {WEIGHTS_ATTR: "fraction"}
            coords["constituent"] = xr.Variable("constituent", np.arange(constituents), weights)
    fields.append(("position", xr.Variable(("node", "vec"), position, {"units": "m"})))
    if places is not None:
        fields.append(("x_p", _shaped(places, sites | {"vec": 3}, {"units": "m"})))
    dims = [str(dim) for _, variable in fields for dim in variable.dims]
    signed = {x.systems for x in outputs if x.location[-1] not in _UNSIGNED}
    for dim, systems in axes.labels.items():
        coords[dim] = xr.Variable(dim, list(systems if systems in signed else map(_lattice_label, systems)))
    coords |= base_coords(dims)
    names = distinct_names([(name, "_output") for name, _ in fields], [*coords, *dims])
    stated = " and ".join(dict.fromkeys([x for key, x in lattices.items() if key.startswith("lattice_")]))
    if stated and "O" in names:
        coords[LATTICE] = xr.Variable((), stated, with_notes({}, of=["O"]))
    dataset = xr.Dataset({name: x for name, (_, x) in zip(names, fields, strict=True)}, coords, lattices)
    dataset = write_roles(dataset, {dim: "sub" for dim in dims if dim not in ("time", "element", "node")})
    if mesh:
        add_mesh(dataset, mesh)
        if is_grid:  # its cells have equal volumes, so a mean needs no weights even without the mesh
            del dataset.variables[mesh_variables(dataset)["element_numbers"]].attrs[WEIGHTS_ATTR]
    return dataset


def _shaped(values: NDArray[Any], sizes: dict[str, int], attrs: dict[str, Any]) -> xr.Variable:
    return xr.Variable(tuple(sizes), values.reshape(*sizes.values()), attrs)


def _mapping(hdf: Any, kind: str) -> tuple[list[str], NDArray[np.int32], dict[tuple[str, ...], _Rows]]:
    """The names of the phases, each constituent's index into them (-1 for none), and each phase's rows."""
    table = written(hdf["cell_to"][kind])[()]
    labels, entries = np.strings.rstrip(table["label"].astype("S")).ravel(), table["entry"].ravel()
    names, codes, rows = list[str](), np.full(len(labels), -1, np.int32), dict[tuple[str, ...], _Rows]()
    for label in np.unique(labels[labels != b""]):
        codes[places := np.flatnonzero(labels == label)] = len(names)
        if entries[places].min() < 0 or not np.diff(np.sort(entries[places])).all():
            raise ValueError(f"cell_to/{kind} has a negative or a repeated entry")
        names.append(text(label))
        rows[kind, names[-1]] = _Rows(places, entries[places])
    if (by_cell := codes.reshape(len(table), -1))[:, 0].min() < 0:
        raise ValueError(f"cell_to/{kind} has a cell without a {kind}")
    return names, by_cell, rows


def _flags(phases: list[str], codes: NDArray[Any]) -> dict[str, Any]:
    """The CF attrs that name the codes of the phases. CF allows no spaces within a name."""
    words = ["none"] * int(codes.min() < 0) + ["_".join(name.split()) for name in phases]
    values = np.arange(len(phases) - len(words), len(phases), dtype=codes.dtype)
    return {"flag_values": values, "flag_meanings": " ".join(words)}


def _outputs(hdf: Any, increments: list[str]) -> tuple[list[_Output], dict[str, Any]]:
    """The outputs of all increments, since postprocessing may add to only some; and the lattices."""
    outputs: dict[tuple[str, ...], _Output] = {}
    lattices: dict[str, Any] = {}
    for increment in increments:
        for location, group in _groups(hdf[increment]):
            for name in [name for name in group if (*location, name) not in outputs]:
                dataset, attrs = written(group[name]), group[name].attrs
                shape = () if dataset.shape[1:] == (1,) and "systems" not in attrs else dataset.shape[1:]
                key, systems = (*location, name), tuple(map(text, np.ravel(attrs.get("systems", []))))
                outputs[key] = _Output(key, shape, dataset.dtype, _output_attrs(name, attrs), systems)
                for source in (group.parent.attrs, attrs) if location[0] == "phase" else ():
                    if "lattice" in source:
                        lattices[f"lattice_{location[1]}"] = text(source["lattice"])
                    if "c/a" in source:
                        lattices[f"c_over_a_{location[1]}"] = np.asarray(source["c/a"], float).item()
    return list(outputs.values()), lattices


def _output_attrs(name: str, stored: Any) -> dict[str, str]:
    keys = {"units": "unit", "long_name": "description"}
    attrs = {ours: text(stored[theirs]) for ours, theirs in keys.items() if theirs in stored}
    if name == "O":
        attrs["units"] = "1"  # the file may have the names of the components as its unit
    elif _NO_UNIT.fullmatch(attrs.get("units", "")):
        attrs["comment"] = attrs.pop("units")
    return attrs


def _groups(increment: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    for kind in ("phase", "homogenization"):
        for label, owner in increment.get(kind, {}).items():
            yield from (((kind, label, physics), group) for physics, group in owner.items())
    if "geometry" in increment:
        yield ("geometry",), increment["geometry"]


def _fields(outputs: list[_Output]) -> Iterator[tuple[str, list[_Output]]]:
    """Each field's name and its outputs. Phases share a field only if its shape and unit are the same."""
    alike: dict[tuple[str, ...], list[_Output]] = {}
    for output in outputs:
        alike.setdefault((output.location[0], *output.location[-2:]), []).append(output)
    for (kind, physics, name), members in alike.items():
        is_ambiguous = sum((key[0], key[-1]) == (kind, name) for key in alike) > 1
        name = f"{physics}/{name}" if is_ambiguous else name
        prefix = "homogenization/" if kind == "homogenization" else ""
        forms = {(member.shape, member.attrs.get("units")) for member in members}
        if len(forms) == 1 and not any(map(_is_by_system, members)):
            yield prefix + name, members
        else:
            yield from ((f"{prefix}{member.location[1]}/{name}", [member]) for member in members)


def _is_by_system(output: _Output) -> bool:
    is_named_so = len(output.shape) == 1 and _BY_SYSTEM.fullmatch(output.location[-1])
    return output.location[0] == "phase" and bool(output.systems or is_named_so)


def _lattice_label(system: str) -> str:
    """Convert a label such as "[ 0 -1 -1](-1 -1  1)" to the form that `Lattice` uses, "(11-1)[011]"."""
    if not (match := _SYSTEM.fullmatch(system)):
        return system
    direction, plane = (tuple(map(int, re.findall("-?[0-9]+", part))) for part in match.groups())
    return slip_label(plane, direction)


class _Axes:
    """Names the axes within a row. Outputs of a phase share an axis if they have the same systems."""

    def __init__(self) -> None:
        self.labels: dict[str, tuple[str, ...]] = {}
        self._names: dict[tuple[Any, ...], str] = {}

    def of(self, output: _Output) -> dict[str, int]:
        name, shape = output.location[-1], output.shape
        if _is_by_system(output):
            stem = f"{_SYSTEMS.get(name[-3:], 'slip')}_{output.location[1]}"
            return {self._name(stem, shape[0], output.systems): shape[0]} | self._plain(shape[1:])
        if (name, shape) == ("O", (4,)):
            return {"quaternion": 4}
        return _TYPES[shape] if shape in _TYPES and output.dtype.kind == "f" else self._plain(shape)

    def _plain(self, shape: tuple[int, ...]) -> dict[str, int]:
        return {self._name(f"component_{size}", size, (), at): size for at, size in enumerate(shape)}

    def _name(self, stem: str, size: int, labels: tuple[str, ...], position: int = 0) -> str:
        if (key := (stem, size, labels, position)) not in self._names:
            self._names[key] = distinct_names([(stem, "")], self._names.values())[0]
            if len(labels) == size:
                self.labels[self._names[key]] = labels
        return self._names[key]


def _read_step(
    file: File,
    increments: list[str],
    parts: dict[str, _Rows | None],
    shape: tuple[int, ...],
    outer: int,
    dtype: Any,
    step: int,
) -> NDArray[Any]:
    """The first `outer` axes of `shape` are those of the points, and the rest those of a row."""
    values = np.full(shape, np.nan, dtype)
    rows = values.reshape(math.prod(shape[:outer]), *shape[outer:])
    with file.opened() as hdf:
        for location, part in parts.items():
            if (name := f"{increments[step]}/{location}") not in hdf:
                continue
            count = len(rows) if location.startswith("geometry") else len(part.entries) if part else 0
            if len(stored := written(hdf[name])) != count:
                raise ValueError(f"{name} has {len(stored):,} rows for {count:,} points")
            stored = stored[()].reshape(count, *shape[outer:])
            rows[part.places if part else slice(count)] = stored[part.entries] if part else stored
    return values
