"""Writing Exodus II: a classic NetCDF file with a variable for each component and element block."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._xarray import Key
from ...axes import warn
from .._files import Transfer, Write, on_mesh, replacing, stream
from .._format import Output
from .._netcdf import Contents, create_classic
from ._notes import NOTES_VARIABLE, Notes
from ._results import Field, plan_results, warn_of_paraview
from ._write_mesh import LINE_BYTES, mesh_tables, name_table

_VERSION = np.float32(8.11)
_ALL_INTEGERS_WIDE = 0x1C00  # maps, ids and connectivity
_SPELLINGS = {"element": "elem", "node": "nod", "global": "glo"}


def write(path: Path, output: Output) -> None:
    source = on_mesh(output, "Exodus")
    tables = mesh_tables(source.mesh)
    fields, notes = plan_results(source)
    warn_of_paraview(source, fields, notes.results)
    steps, starts = notes.sizes["time"], source.mesh.topology.starts
    times = np.full(steps, source.instant or 0.0) if source.times is None else source.times
    tables["time_whole"] = xr.Variable("time_step", times)
    tables[NOTES_VARIABLE] = xr.Variable("len_neml2_notes", np.frombuffer(notes.encoded(), "S1"))
    for place, names in notes.results.items():
        if names:
            tables[f"name_{_SPELLINGS[place]}_var"] = name_table(f"num_{_SPELLINGS[place]}_var", names)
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
    if longest > LINE_BYTES:
        warn(f"libMesh, and so MOOSE, refuses a name of {longest} bytes. For them, keep to {LINE_BYTES}.")
    title = str(notes.attrs.get("title", "")).encode(errors="replace")[:LINE_BYTES].decode(errors="ignore")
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
