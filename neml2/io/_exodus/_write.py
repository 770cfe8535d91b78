"""Writing Exodus II: a classic NetCDF file with a variable for each component and element block."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, SideSet
from ..._xarray import Key, distinct_names
from ...axes import AxisError, show_label, warn
from .._files import Transfer, Write, on_mesh, replacing, stream
from .._format import Output
from .._netcdf import Contents, create_classic
from ._elements import exodus_name, exodus_order
from ._notes import NOTES_VARIABLE, Notes
from ._results import Field, plan_results, warn_of_paraview

_VERSION = np.float32(8.11)
_ALL_INTEGERS_WIDE = 0x1C00  # maps, ids and connectivity
_SPELLINGS = {"element": "elem", "node": "nod", "global": "glo"}
_LONGEST_NAME = 255
_LINE_BYTES = 80


def write(path: Path, output: Output) -> None:
    source = on_mesh(output, "Exodus")
    tables = _mesh_tables(source.mesh)
    fields, notes = plan_results(source)
    warn_of_paraview(source, fields, notes.results)
    steps, starts = notes.sizes["time"], source.mesh.topology.starts
    times = np.full(steps, source.instant or 0.0) if source.times is None else source.times
    tables["time_whole"] = xr.Variable("time_step", times)
    tables[NOTES_VARIABLE] = xr.Variable("len_neml2_notes", np.frombuffer(notes.encoded(), "S1"))
    for place, names in notes.results.items():
        if names:
            tables[f"name_{_SPELLINGS[place]}_var"] = _name_table(f"num_{_SPELLINGS[place]}_var", names)
    if names := notes.results["element"]:
        is_filled = np.repeat(np.diff(starts)[:, None] > 0, len(names), 1).astype(np.int32)
        tables["elem_var_tab"] = xr.Variable(("num_el_blk", "num_elem_var"), is_filled)
    integers = {name: table for name, table in tables.items() if table.dtype == np.int64}
    is_wide = any(abs(table.values).max() >= 2**31 - 1 for table in integers.values())
    if not is_wide:  # every reader takes 32 bits
        tables |= {name: table.astype(np.int32) for name, table in integers.items()}
    contents = Contents(tables | _result_variables(notes, starts), _attributes(notes, tables, is_wide))
    with replacing(path) as temporary, create_classic(temporary, contents, "time_step") as writes:
        transfers = [Transfer(variable, writes[name]) for name, variable in tables.items()]
        for field in fields:
            variable = source.dataset.variables[field.name].to_base_variable()
            if "time" not in variable.dims:
                variable = variable.set_dims({"time": steps, **variable.sizes})  # type: ignore[no-untyped-call]
            scatter = _Scatter(field, variable.dims, writes, starts, source.nodes, notes.sizes["node"])
            transfers.append(Transfer(variable, scatter.write))
        stream(transfers, output.progress, path.name)


def _attributes(notes: Notes, tables: dict[str, xr.Variable], is_wide: bool) -> dict[str, Any]:
    longest = max(int((x.values != b"").sum(1).max()) for x in tables.values() if "len_name" in x.dims)
    if longest > _LINE_BYTES:
        warn(f"libMesh, and so MOOSE, refuses a name of {longest} bytes. For them, keep to {_LINE_BYTES}.")
    title = str(notes.attrs.get("title", "")).encode(errors="replace")[:_LINE_BYTES].decode(errors="ignore")
    return {
        "api_version": _VERSION,
        "version": _VERSION,
        "floating_point_word_size": np.int32(8),
        "file_size": np.int32(1),
        "maximum_name_length": np.int32(max(longest, 32)),
        "int64_status": np.int32(_ALL_INTEGERS_WIDE if is_wide else 0),
        "title": title,
    }


def _result_variables(notes: Notes, starts: list[int]) -> dict[str, xr.Variable]:
    """Placeholders that have the shapes of the result variables, and take no memory."""

    def stand_in(dim: str, size: int) -> xr.Variable:
        return xr.Variable(("time_step", dim), np.broadcast_to(0.0, (notes.sizes["time"], size)))

    variables = {}
    if count := len(notes.results["global"]):
        variables["vals_glo_var"] = stand_in("num_glo_var", count)
    for number in range(1, len(notes.results["node"]) + 1):
        variables[f"vals_nod_var{number}"] = stand_in("num_nodes", notes.sizes["node"])
    for block, size in enumerate(np.diff(starts).tolist(), 1):
        for number in range(1, len(notes.results["element"]) + 1 if size else 0):
            variables[f"vals_elem_var{number}eb{block}"] = stand_in(f"num_el_in_blk{block}", size)
    return variables


class _Scatter(NamedTuple):
    """Splits each block of a field among the file's variables, by component and element block."""

    field: Field
    dims: tuple[Any, ...]
    writes: Mapping[str, Write]
    starts: list[int]
    nodes: NDArray[np.intp] | None
    node_count: int

    def write(self, key: Key, block: NDArray[Any]) -> None:
        name, place, inner, numbers, _ = self.field
        if block.dtype.kind in "iu" and max(-int(block.min()), int(block.max())) > 2**53:
            raise ValueError(f"Exodus would round the integers of {name!r} beyond 2**53. Write .nc.")
        where = dict(zip(self.dims, key, strict=True))
        outer = ["time"] if place == "global" else ["time", place]
        block = block.transpose([self.dims.index(dim) for dim in (*inner, *outer)])
        for index, number in np.ndenumerate(numbers[tuple(where[dim] for dim in inner)]):
            values = np.asarray(block[index], np.float64)
            if place == "global":
                self.writes["vals_glo_var"]((where["time"], number), values)
            elif place == "node":
                self._write_nodes(number + 1, where["time"], where[place], values)
            else:
                self._write_elements(number + 1, where["time"], where[place], values)

    def _write_elements(self, number: int, steps: slice, span: slice, values: NDArray[Any]) -> None:
        for block, (start, stop) in enumerate(itertools.pairwise(self.starts), 1):
            if (first := max(start, span.start)) < (last := min(stop, span.stop)):
                write = self.writes[f"vals_elem_var{number}eb{block}"]
                write(
                    (steps, slice(first - start, last - start)),
                    values[:, first - span.start : last - span.start],
                )

    def _write_nodes(self, number: int, steps: slice, span: slice, values: NDArray[Any]) -> None:
        write = self.writes[f"vals_nod_var{number}"]
        if self.nodes is None:
            write((steps, span), values)
            return
        # The fields have only some nodes. Each span also writes NaN for the others, up to the next span.
        first = self.nodes[span.start] if span.start else 0
        last = self.nodes[span.stop] if span.stop < len(self.nodes) else self.node_count
        row = np.full(last - first, np.nan)
        for step, entries in enumerate(values, steps.start):
            row[self.nodes[span] - first] = entries
            write((step, slice(first, last)), row)


def _mesh_tables(mesh: MeshParts) -> dict[str, xr.Variable]:
    """The mesh's variables. Empty ones are left out, as Exodus requires."""
    topology, position = mesh.topology, _position(mesh)
    axes = "xyz"[: topology.dimension]
    variables = {f"coord{axis}": xr.Variable("num_nodes", position[:, at]) for at, axis in enumerate(axes)}
    variables["coor_names"] = _name_table("num_dim", list(axes))
    variables["node_num_map"] = xr.Variable("num_nodes", _ids(mesh, "node"))
    variables["elem_num_map"] = xr.Variable("num_elem", _ids(mesh, "element"))
    variables |= _listing("eb", "num_el_blk", topology.blocks, [x.connectivity for x in topology.blocks])
    variables |= _listing("ns", "num_node_sets", topology.node_sets, [x.nodes for x in topology.node_sets])
    variables |= _listing("ss", "num_side_sets", topology.side_sets, [x.sides for x in topology.side_sets])
    for number, block in enumerate(topology.blocks, 1):
        variables[f"connect{number}"] = _connectivity(number, block, topology.dimension)
    for number, node_set in enumerate(topology.node_sets, 1):
        variables[f"node_ns{number}"] = xr.Variable(f"num_nod_ns{number}", node_set.nodes + 1)
    for number, side_set in enumerate(topology.side_sets, 1):
        variables[f"elem_ss{number}"] = xr.Variable(f"num_side_ss{number}", side_set.elements + 1)
        variables[f"side_ss{number}"] = xr.Variable(f"num_side_ss{number}", side_set.sides)
    if axis := (mesh.axis_of_revolution or "").upper().encode():  # as MOOSE records it
        lines = [b"coord_type = RZ", b"rz_coord_axis = " + axis]
        lines = [b"coord_type = OTHER"] if axis == b"OTHER" else lines
        variables["info_records"] = xr.Variable(("num_info", "len_line"), _characters(lines, _LINE_BYTES + 1))
    return {name: variable for name, variable in variables.items() if variable.size}


def _name_table(dim: str, names: Sequence[str]) -> xr.Variable:
    for name in names:
        if not name.isprintable() or name != name.strip() or len(name.encode()) > _LONGEST_NAME:
            raise ValueError(
                f"Exodus cannot hold the name {name!r}. Choose a printable one of at most {_LONGEST_NAME} "
                "bytes, with no spaces at its ends."
            )
    return xr.Variable((dim, "len_name"), _characters([name.encode() for name in names], _LONGEST_NAME + 1))


def _characters(rows: Sequence[bytes], width: int) -> NDArray[Any]:
    return np.array(rows, f"S{width}").view("S1").reshape(len(rows), width)


def _position(mesh: MeshParts) -> NDArray[np.float64]:
    remedy = "Save the undeformed mesh with its displacement as a field, or write .pvd."
    if (axis := mesh.position.dims[0]) != "node":
        raise AxisError(f"Exodus holds one position per node, but this mesh moves along {axis!r}. {remedy}")
    position, dimension = np.asarray(mesh.position.to_numpy(), np.float64), mesh.topology.dimension
    if position[:, dimension:].any():
        extra = " or ".join("xyz"[dimension:])
        raise ValueError(f"Exodus cannot hold a {dimension}-D mesh with a nonzero {extra}. {remedy}")
    return position


def _ids(mesh: MeshParts, axis: str) -> NDArray[Any]:
    ids = mesh.topology.ids(axis).values
    unfit = ids[(ids < 1) | (ids >= 2**63)] if ids.dtype.kind in "iu" else ids
    if len(unfit):
        raise ValueError(
            f"ids in Exodus are integers from 1, but the mesh has the {axis} {show_label(unfit[0])}. "
            "Build it with other ids, or write .vtu or .nc."
        )
    return ids.astype(np.int64)


def _listing(
    prefix: str, dim: str, groups: Sequence[Block | NodeSet | SideSet], members: Sequence[NDArray[Any]]
) -> dict[str, xr.Variable]:
    """The ids, status and names of blocks or sets. Repeats, which a surface may have, are made unique."""
    ids = np.array([group.id for group in groups], np.int64)
    repeats = np.delete(np.arange(len(ids)), np.unique(ids, return_index=True)[1])
    ids[repeats] = ids.max(initial=0) + 1 + np.arange(len(repeats))
    names = iter(distinct_names([(group.name, "") for group in groups if group.name], []))
    return {
        f"{prefix}_prop1": xr.Variable(dim, ids, {"name": "ID"}),
        f"{prefix}_status": xr.Variable(dim, np.array([len(rows) > 0 for rows in members], np.int32)),
        f"{prefix}_names": _name_table(dim, [group.name and next(names) for group in groups]),
    }


def _connectivity(number: int, block: Block, dimension: int) -> xr.Variable:
    rows, spelling = block.connectivity + 1, block.spelling
    if block.type is not None:
        order, spelling = exodus_order(block.type), spelling or exodus_name(block.type, dimension)
        rows = rows if order == sorted(order) else rows.take(np.argsort(order), 1)
    elif len(rows) and not rows.size:
        raise ValueError(
            f"block {block.name or block.id!r} has elements of type {spelling!r}, whose nodes were not read. "
            "Select the elements of the other blocks, or write .nc."
        )
    attrs = {"elem_type": spelling} | ({"neml2_rule": json.dumps(block.rule)} if block.rule else {})
    return xr.Variable((f"num_el_in_blk{number}", f"num_nod_per_el{number}"), rows, attrs)
