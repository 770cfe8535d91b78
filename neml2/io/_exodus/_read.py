"""Reading Exodus II results lazily."""

import contextlib
import itertools
import math
import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import AXES
from ..._xarray import (
    BLOCK_BYTES,
    FORMAT_ATTR,
    FORMAT_VERSION,
    Key,
    base_coords,
    distinct_names,
    lazy_variable,
    stacked,
    warning_if_damaged,
)
from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._files import NETCDF_LOCK, require_memory
from .._gather import named_apart
from .._netcdf import Handle, is_netcdf, read_header, read_rows, stored
from ._file import fill_value, map_of, read_coordinates, read_ids, read_lines, size_of
from ._notes import NOTES_VARIABLE, Notes
from ._read_mesh import add_mesh_of

# Writers differ in which of these attributes and variables they leave out.
_MARKS = frozenset(["floating_point_word_size", "floating point word size", "time_whole", "eb_prop1"])
_BYTES_PER_LABEL = 64
_FEW_BLOCKS = 32
_LIMITS = dict.fromkeys(["num_el_blk", "num_node_sets", "num_side_sets"], 10**6)
_LIMITS |= dict.fromkeys(["num_elem_var", "num_nod_var", "num_glo_var"], 10**5)
_LABELLED = re.compile(r"time_step|num_nodes|num_el_in_blk\d+")
_READ_WHOLE = re.compile(
    rf"name_\w+_var|elem_var_tab|\w+_(prop1|names)|coord[xyz]?|time_whole|info_records|{NOTES_VARIABLE}"
    r"|(connect|node_ns|elem_ss|side_ss)\d+"
)
_ELEMENT_RESULT = re.compile(r"vals_elem_var([1-9][0-9]*)eb([1-9][0-9]*)")


class _Extent(NamedTuple):
    """Where the file keeps one result for a range of elements or nodes."""

    variable: str
    start: int = 0
    size: int = 1
    column: tuple[int, ...] = ()  # the index on the second axis, if the variable holds several results


class _Place(NamedTuple):
    """The results on elements, on nodes, or on the whole model."""

    sizes: dict[str, int]
    names: list[str]
    extents: list[list[_Extent]]  # for each name


def recognises(path: Path, head: bytes) -> bool:
    """Whether this is a NetCDF file that follows the Exodus II data model."""
    if not is_netcdf(path, head):
        return False
    with NETCDF_LOCK, contextlib.closing(Handle(path)) as handle, explained(f"{path} is damaged"):
        file = handle.store.ds
        return "num_dim" in file.dimensions and not _MARKS.isdisjoint([*file.ncattrs(), *file.variables])


def read(path: Path) -> xr.Dataset:
    """Element, nodal and global results as lazy fields. Only names and the mesh are read now."""
    handle = Handle(path)
    with NETCDF_LOCK, closed_on_error(handle), explained(f"{path} is not a complete Exodus II file"):
        file = handle.store.ds
        _check_sizes(path, file)
        times, is_whole = _steps(path, file)
        handle.remember(time_step=len(times))
        blocks = _block_sizes(path, file)
        places, given = _places(file, len(times), blocks), _labels_and_positions(file, times, blocks)
        if notes := _notes(path, file, places):
            dataset = notes.restored(given, partial(_noted_result, handle, file, places))
            dataset.attrs[FORMAT_ATTR] = FORMAT_VERSION
        else:
            dataset = _by_names(handle, file, places, given)
        with warning_if_damaged(path), handle.unchanged():
            add_mesh_of(path, file, dataset, given, notes.position_attrs if notes else {})
    dataset = dataset if is_whole.all() else dataset.isel(time=is_whole)
    dataset.set_close(handle.close)
    return dataset


def _read_result(handle: Handle, extents: list[_Extent], shape: tuple[int, ...], dtype: Any, key: Key) -> Any:
    """A block of one result, which the file keeps in a variable for each block of elements."""
    are_runs = len(key) == 2 and all(isinstance(x, slice) and x.step == 1 and x.start < x.stop for x in key)
    if are_runs and len(extents) == 1 and extents[0].size == shape[-1]:  # then no copy is needed
        with handle.reading(extents[0].variable) as file:
            values = _read(stored(file, extents[0].variable), (key[0], *extents[0].column, key[1]))
            return values.astype(dtype, copy=False)
    # xarray hands over only ascending positions, and restores their order itself.
    picks = [
        np.arange(*part.indices(size)) if isinstance(part, slice) else part % size
        for part, size in zip(key, shape, strict=True)
    ]
    steps, entities = picks[0], picks[1] if len(picks) > 1 else np.arange(1)
    block = np.empty((len(steps), len(entities)), dtype)
    if sum(extent.size for extent in extents) < math.prod(shape[1:]):
        block[:] = np.nan
    for extent in extents:
        first, last = np.searchsorted(entities, [extent.start, extent.start + extent.size])
        if first < last and len(steps):
            with handle.reading(extent.variable) as file:
                _read_extent(
                    file, extent, steps, entities[first:last] - extent.start, out=block[:, first:last]
                )
    return block.reshape([len(pick) for pick in picks])


def _read_extent(
    file: Any, extent: _Extent, steps: NDArray[np.intp], wanted: NDArray[np.intp], out: NDArray[Any]
) -> None:
    variable, column = stored(file, extent.variable), extent.column
    period, span = slice(steps[0], steps[-1] + 1), slice(wanted[0], wanted[-1] + 1)
    if variable.ndim == 1 + len(column):  # a global result
        out[:, 0] = _read(variable, (period, *column))[steps - steps[0]]
    elif _is_run(steps) and _is_run(wanted):
        out[:] = _read(variable, (period, *column, span))
    else:
        # The library reads strided or scattered entries one at a time, which is far slower than this.
        for row, step in enumerate(steps):
            out[row] = _read(variable, (slice(step, step + 1), *column, span))[0, wanted - wanted[0]]


def _is_run(positions: NDArray[np.intp]) -> bool:
    return bool(positions[-1] - positions[0] == len(positions) - 1 and (np.diff(positions) == 1).all())


def _read(variable: Any, key: Any) -> NDArray[Any]:
    """Part of a variable, with NaN where nothing was written."""
    is_rows = isinstance(key, tuple) and list(map(type, key)) == [slice, slice]
    values: NDArray[Any] = read_rows(variable, *key) if is_rows else variable[key]
    is_unwritten = values == fill_value(variable)
    return np.where(is_unwritten, np.nan, values) if is_unwritten.any() else values


def _check_sizes(path: Path, file: Any) -> None:
    for dim, limit in _LIMITS.items():
        count = max(size_of(file, dim), len(file.variables.get(dim.replace("num", "name"), ())))
        if count > limit:
            raise FileFormatError(f"{path} seems damaged: its {dim} is {count:,}; the limit is {limit:,}.")
    labels = sum(size_of(file, dim) for dim in filter(_LABELLED.fullmatch, file.dimensions))
    tables = [file[name] for name in filter(_READ_WHOLE.fullmatch, file.variables)]
    entries = sum(math.prod(x.shape) * x.dtype.itemsize for x in tables)
    require_memory(path, _BYTES_PER_LABEL * labels + entries, "its names, ids and mesh")


def _block_sizes(path: Path, file: Any) -> list[int]:
    blocks = [size_of(file, f"num_el_in_blk{number + 1}") for number in range(size_of(file, "num_el_blk"))]
    if sum(blocks) != (declared := size_of(file, "num_elem")):
        warn(
            f"{path} declares {declared:,} elements, but its blocks hold {sum(blocks):,}. Those are read, "
            "and numbered from 1 unless the file has as many ids."
        )
    return blocks


def _steps(path: Path, file: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The times up to the last complete step, and which steps are complete. Unwritten ones may read as 0."""
    if "time_whole" not in file.variables:
        return np.empty(0), np.empty(0, bool)
    steps = begun = len(file["time_whole"])
    if file.disk_format == "NETCDF3" and (header := read_header(path, may_be_cut=True)).record_size:
        steps = min(begun, header.records)
    times = _read(stored(file, "time_whole"), slice(steps))
    is_whole = ~np.isnan(times)
    # A time of 0 after a later one may be an unwritten step, except in a file from `save`, which is atomic.
    resets = np.flatnonzero((times == 0) & (np.fmax.accumulate(times) > 0))
    if (last := getattr(file, "last_written_time", None)) is not None:  # Sierra's, perhaps in float32
        is_whole &= times <= last if last in times else times.astype(np.float32) <= np.float32(last)
        is_whole[resets] = False
    elif NOTES_VARIABLE not in file.variables:
        results = [stored(file, name) for name in file.variables if name.startswith("vals_")]
        is_whole[resets] = [any(np.nan_to_num(_read(x, step)).any() for x in results) for step in resets]
    if (whole := int(is_whole.sum())) < begun:
        warn(
            f"{path}: only {'the first ' * bool(is_whole[:whole].all())}{whole:,} of its {begun:,} steps are "
            "whole, and the rest are left out. Its run has crashed or is still writing, or it is truncated."
        )
    is_whole = np.trim_zeros(is_whole, "b")
    return times[: len(is_whole)], is_whole


def _labels_and_positions(file: Any, times: NDArray[Any], blocks: list[int]) -> dict[str, xr.Variable]:
    """The labels of the axes, and the fields that describe the mesh."""
    variables = {"time": xr.Variable("time", times)}
    if sum(blocks):
        variables["element"] = xr.Variable("element", read_ids(file, map_of(file, "elem"), sum(blocks)))
        block_ids = read_ids(file, "eb_prop1", len(blocks))
        variables["block"] = xr.Variable("element", np.repeat(block_ids, blocks))
    if count := size_of(file, "num_nodes"):
        variables["node"] = xr.Variable("node", read_ids(file, map_of(file, "node"), count))
        axes = list(read_coordinates(file))
        if len(axes) == 3:
            variables["position"] = xr.Variable(("node", "vec"), np.stack(axes, -1))
        else:
            variables |= {f"position_{x}": xr.Variable("node", y) for x, y in zip("xy", axes, strict=False)}
    return variables


def _by_names(
    handle: Handle, file: Any, places: dict[str, _Place], given: dict[str, xr.Variable]
) -> xr.Dataset:
    """A Dataset with one field for each result, for a file without valid notes."""
    coords = {name: variable for name, variable in given.items() if variable.dims == (name,)}
    fields = [
        (name, f"_{suffix}", _result(handle, file, place, number))
        for suffix, place in places.items()
        for number, name in enumerate(distinct_names([(name, "") for name in place.names]))
    ]
    fields += [(name, "_mesh", variable) for name, variable in given.items() if name not in coords]
    variables = named_apart(fields, ["time", *AXES])
    components = base_coords([dim for variable in variables.values() for dim in variable.dims])
    title = str(getattr(file, "title", "")).strip()
    return xr.Dataset(variables, {**coords, **components}, {"title": title} if title else {})


def _notes(path: Path, file: Any, places: dict[str, _Place]) -> Notes | None:
    """The notes that `save` wrote, if they still describe the file."""
    if NOTES_VARIABLE not in file.variables:
        return None
    notes = Notes.parse(stored(file, NOTES_VARIABLE)[:].tobytes())
    sizes = places["element"].sizes | places["node"].sizes
    names = {name: place.names for name, place in places.items()}
    if notes and notes.sizes == sizes and notes.results == names:
        return notes
    warn(
        f"{path} is not as neml2.save wrote it, so its fields are found by their names, as in any Exodus "
        "file, and lack their units and sub axes."
    )
    return None


def _places(file: Any, steps: int, blocks: list[int]) -> dict[str, _Place]:
    starts = list(itertools.accumulate(blocks, initial=0))
    element_names, node_names, global_names = (_names(file, kind) for kind in ("elem", "nod", "glo"))
    # The truth table is optional, and may rule out a variable for which the file has room.
    defined = stored(file, "elem_var_tab")[:] if "elem_var_tab" in file.variables else None
    on_elements: list[list[_Extent]] = [[] for _ in element_names]
    for match in filter(None, map(_ELEMENT_RESULT.fullmatch, file.variables)):
        number, block = int(match[1]) - 1, int(match[2]) - 1
        if number < len(on_elements) and block < len(blocks) and (defined is None or defined[block, number]):
            on_elements[number].append(_Extent(match[0], starts[block], blocks[block]))
    nodes = size_of(file, "num_nodes")
    on_nodes = [[_Extent(f"vals_nod_var{number + 1}", 0, nodes)] for number in range(len(node_names))]
    if "vals_nod_var" in file.variables:  # older files keep all nodal results in one variable
        on_nodes = [[_Extent("vals_nod_var", 0, nodes, (number,))] for number in range(len(node_names))]
    on_whole = [[_Extent("vals_glo_var", column=(number,))] for number in range(len(global_names))]
    return {
        "element": _Place({"time": steps, "element": starts[-1]}, element_names, on_elements),
        "node": _Place({"time": steps, "node": nodes}, node_names, on_nodes),
        "global": _Place({"time": steps}, global_names, on_whole),
    }


def _names(file: Any, kind: str) -> list[str]:
    names = read_lines(file, f"name_{kind}_var", size_of(file, f"num_{kind}_var"))
    return [name or f"{kind}_var{number}" for number, name in enumerate(names, 1)]


def _noted_result(
    handle: Handle,
    file: Any,
    places: dict[str, _Place],
    place: str,
    members: list[int],
    sizes: dict[str, int],
) -> xr.Variable:
    parts = [_result(handle, file, places[place], number) for number in members]
    return stacked(parts, sizes, parts[0].ndim, {})


def _result(handle: Handle, file: Any, place: _Place, number: int) -> xr.Variable:
    # Some writers define a result's variables only when they write the first step.
    extents = place.extents[number] if place.sizes["time"] else []
    for extent in extents:
        shape = file[extent.variable].shape
        if shape[0] < place.sizes["time"] or (len(place.sizes) > 1 and shape[-1] != extent.size):
            raise ValueError(f"{extent.variable} has the shape {shape}, which does not fit the mesh")
    dtype = np.result_type(np.float32, *{file[extent.variable].dtype for extent in extents} or [np.float64])
    read = partial(_read_result, handle, extents, tuple(place.sizes.values()), dtype)
    variable = lazy_variable(read, place.sizes, dtype)
    if len(extents) > _FEW_BLOCKS:  # each block costs a call, so read several steps at once
        variable.encoding["preferred_chunks"] = {"time": max(BLOCK_BYTES // (8 * variable.shape[1]), 1)}
    return variable
