"""Exodus II results, read lazily."""

import contextlib
import itertools
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._storage import NETCDF_LOCK, Handle, default_fill, is_netcdf, read_header, require_memory, stored
from .._xarray import Key, base_coords, lazy_variable
from ._grouping import Group, distinct_names, group_components

# Writers differ in which of these attributes and variables they leave out.
_MARKS = frozenset(["floating_point_word_size", "floating point word size", "time_whole", "eb_prop1"])
_BYTES_PER_LABEL = 64
_LIMITS = {"num_el_blk": 10**6, "num_elem_var": 10**5, "num_nod_var": 10**5, "num_glo_var": 10**5}
_LABELLED = re.compile(r"time_step|num_nodes|num_el_in_blk\d+")
_READ_WHOLE = re.compile(r"name_\w+_var|elem_var_tab|eb_prop1|coord[xyz]?|time_whole")
_ELEMENT_RESULT = re.compile(r"vals_elem_var([1-9][0-9]*)eb([1-9][0-9]*)")


class _Piece(NamedTuple):
    """Where the file keeps one component for a run of elements or nodes."""

    variable: str
    start: int = 0
    size: int = 1
    column: int | None = None  # on the second axis, in a variable that holds several results


class _Kind(NamedTuple):
    """The results on elements, on nodes, or on the whole model."""

    suffix: str
    sizes: dict[str, int]
    names: list[str]
    pieces: list[list[_Piece]]  # for each name


def recognises(path: Path, head: bytes) -> bool:
    """Whether this is a NetCDF file that follows the Exodus II data model."""
    if not is_netcdf(path, head):
        return False
    with NETCDF_LOCK, contextlib.closing(Handle(path)) as handle, explained(f"{path} is damaged"):
        file = handle.store.ds
        return "num_dim" in file.dimensions and not _MARKS.isdisjoint([*file.ncattrs(), *file.variables])


def read(path: Path) -> xr.Dataset:
    """Element, nodal and global results as lazy fields. Only names, ids and the mesh are read now."""
    handle = Handle(path)
    with NETCDF_LOCK, closed_on_error(handle), explained(f"{path} is not a complete Exodus II file"):
        file = handle.store.ds
        _check_sizes(path, file)
        times = _times_of_whole_steps(path, file)
        handle.remember(time_step=len(times))
        dataset = _describe(handle, file, times, _blocks(path, file))
    dataset.set_close(handle.close)
    return dataset


class _Result(NamedTuple):
    """One field, put together from a variable for each component and block when it is read."""

    handle: Handle
    components: list[list[_Piece]]
    lead_shape: tuple[int, ...]
    base_shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def read(self, key: Key) -> NDArray[Any]:
        # xarray hands over only ascending positions, and restores their order itself.
        picks = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else part % size
            for part, size in zip(key, self.lead_shape + self.base_shape, strict=True)
        ]
        lead = len(self.lead_shape)
        steps, entities = picks[0], picks[1] if lead > 1 else np.arange(1)
        components = np.arange(len(self.components)).reshape(self.base_shape)[np.ix_(*picks[lead:])]
        block = np.full((len(steps), len(entities), components.size), np.nan, self.dtype)
        for slot, component in enumerate(components.flat):
            for piece in self.components[component]:
                first, last = np.searchsorted(entities, [piece.start, piece.start + piece.size])
                if first < last and len(steps):
                    wanted = entities[first:last] - piece.start
                    with self.handle.reading(piece.variable) as file:
                        _read_piece(file, piece, steps, wanted, out=block[:, first:last, slot])
        return block.reshape([len(pick) for pick in picks])


def _read_piece(
    file: Any, piece: _Piece, steps: NDArray[np.intp], wanted: NDArray[np.intp], out: NDArray[Any]
) -> None:
    variable = stored(file, piece.variable)
    column = () if piece.column is None else (piece.column,)
    period, span = slice(steps[0], steps[-1] + 1), slice(wanted[0], wanted[-1] + 1)
    if variable.ndim == 1 + len(column):  # a global result
        out[:, 0] = _read(variable, (period, *column))[steps - steps[0]]
    elif _is_run(steps) and _is_run(wanted):
        out[:] = _read(variable, (period, *column, span))
    else:
        # The library reads strided or scattered entries one at a time, which is far slower than this.
        for row, step in enumerate(steps):
            out[row] = _read(variable, (step, *column, span))[wanted - wanted[0]]


def _is_run(positions: NDArray[np.intp]) -> bool:
    return bool((np.diff(positions) == 1).all())


def _read(variable: Any, key: Any) -> NDArray[Any]:
    """Part of a variable, with NaN where nothing was written."""
    values = variable[key]
    return np.where(values == _fill_value(variable), np.nan, values)


def _fill_value(variable: Any) -> Any:
    return getattr(variable, "_FillValue", default_fill(variable.dtype))


def _size(file: Any, dim: str) -> int:
    """Exodus leaves out the dimensions whose size would be 0."""
    return len(file.dimensions.get(dim, ()))


def _check_sizes(path: Path, file: Any) -> None:
    for dim, limit in _LIMITS.items():
        if (count := max(_size(file, dim), len(file.variables.get(dim.replace("num", "name"), ())))) > limit:
            raise FileFormatError(f"{path} seems damaged: its {dim} is {count:,}; the limit is {limit:,}.")
    labels = sum(_size(file, dim) for dim in filter(_LABELLED.fullmatch, file.dimensions))
    entries = sum(math.prod(file[name].shape) for name in filter(_READ_WHOLE.fullmatch, file.variables))
    require_memory(path, _BYTES_PER_LABEL * labels + 8 * entries, "its names, ids and node positions")


def _blocks(path: Path, file: Any) -> list[int]:
    """The number of elements in each block."""
    blocks = [_size(file, f"num_el_in_blk{number + 1}") for number in range(_size(file, "num_el_blk"))]
    if sum(blocks) != (declared := _size(file, "num_elem")):
        warn(
            f"{path} declares {declared:,} elements, but its blocks hold {sum(blocks):,}. Those are read, "
            "and numbered from 1 unless the file has as many ids."
        )
    return blocks


def _times_of_whole_steps(path: Path, file: Any) -> NDArray[Any]:
    """A run that crashed leaves a step that is counted, and reads as zeros where it was never written."""
    if "time_whole" not in file.variables:
        return np.empty(0)
    steps = begun = len(file["time_whole"])
    if file.disk_format == "NETCDF3" and (header := read_header(path, may_be_cut=True)).record_size:
        steps = min(begun, header.records)
    times = _read(stored(file, "time_whole"), slice(steps))
    is_broken = np.isnan(times)
    if (last := getattr(file, "last_written_time", None)) is not None:  # Sierra's mark, maybe a float32's
        is_later = times > last if last in times else times.astype(np.float32) > np.float32(last)
        is_broken |= is_later | ((times == 0) & (last > 0) & (np.arange(steps) > 0))
    if (steps := len(np.trim_zeros(~is_broken, "b"))) < begun:
        warn(
            f"{path}: only the first {steps:,} of its {begun:,} steps are whole, and the rest are left out. "
            "Its run has crashed or is still writing, or the file is truncated."
        )
    return times[:steps]


def _describe(handle: Handle, file: Any, times: NDArray[Any], blocks: list[int]) -> xr.Dataset:
    coords = {"time": xr.Variable("time", times)}
    # In the order in which they may claim a name, each with the suffix that it takes otherwise.
    fields = [
        (group.name, kind.suffix, _result(handle, file, kind, group))
        for kind in _kinds(file, len(times), blocks)
        for group in group_components(kind.names)
    ]
    if sum(blocks):
        coords["element"] = xr.Variable("element", _ids(file, "elem_num_map", sum(blocks)))
        ids = np.repeat(_ids(file, "eb_prop1", len(blocks)), blocks)
        fields.append(("block", "_mesh", xr.Variable("element", ids)))
    if count := _size(file, "num_nodes"):
        coords["node"] = xr.Variable("node", _ids(file, "node_num_map", count))
        fields += _node_positions(file)

    names = distinct_names([field[:2] for field in fields], taken=["time", "element", "node"])
    variables = {name: variable for name, (_, _, variable) in zip(names, fields, strict=True)}
    components = base_coords([dim for variable in variables.values() for dim in variable.dims])
    title = str(getattr(file, "title", "")).strip()
    return xr.Dataset(variables, {**coords, **components}, {"title": title} if title else {})


def _kinds(file: Any, steps: int, blocks: list[int]) -> tuple[_Kind, _Kind, _Kind]:
    starts = list(itertools.accumulate(blocks, initial=0))
    element_names, node_names, global_names = (_names(file, kind) for kind in ("elem", "nod", "glo"))
    # The truth table is optional, and may rule out a variable for which the file has room.
    defined = stored(file, "elem_var_tab")[:] if "elem_var_tab" in file.variables else None
    on_elements: list[list[_Piece]] = [[] for _ in element_names]
    for match in filter(None, map(_ELEMENT_RESULT.fullmatch, file.variables)):
        number, block = int(match[1]) - 1, int(match[2]) - 1
        if number < len(on_elements) and block < len(blocks) and (defined is None or defined[block, number]):
            on_elements[number].append(_Piece(match[0], starts[block], blocks[block]))
    nodes = _size(file, "num_nodes")
    on_nodes = [[_Piece(f"vals_nod_var{number + 1}", 0, nodes)] for number in range(len(node_names))]
    if "vals_nod_var" in file.variables:  # older files keep all nodal results in one variable
        on_nodes = [[_Piece("vals_nod_var", 0, nodes, number)] for number in range(len(node_names))]
    on_whole = [[_Piece("vals_glo_var", column=number)] for number in range(len(global_names))]
    return (
        _Kind("_element", {"time": steps, "element": starts[-1]}, element_names, on_elements),
        _Kind("_node", {"time": steps, "node": nodes}, node_names, on_nodes),
        _Kind("_global", {"time": steps}, global_names, on_whole),
    )


def _names(file: Any, kind: str) -> list[str]:
    name, count = f"name_{kind}_var", _size(file, f"num_{kind}_var")
    rows = stored(file, name)[:] if name in file.variables else np.zeros((count, 1), "S1")
    # Writers leave stray bytes after the terminating NUL, and Fortran ones pad with spaces.
    names = [row.tobytes().partition(b"\0")[0].decode(errors="replace").strip() for row in rows]
    return [name or f"{kind}_var{number}" for number, name in enumerate(names, 1)]


def _ids(file: Any, name: str, count: int) -> NDArray[np.int64]:
    """The ids in a map, or from 1 if the map is absent, does not fit or was never filled in."""
    if name in file.variables and file[name].shape == (count,):
        variable = stored(file, name)
        if ((ids := variable[:]) != _fill_value(variable)).any():
            return np.asarray(ids, np.int64)
    return np.arange(1, count + 1, dtype=np.int64)


def _result(handle: Handle, file: Any, kind: _Kind, group: Group) -> xr.Variable:
    # Some writers make room for a result only when they write its first step.
    components = [kind.pieces[member] if kind.sizes["time"] else [] for member in group.members]
    dtypes = []
    for piece in itertools.chain(*components):
        variable = file[piece.variable]
        if variable.shape[0] < kind.sizes["time"] or (
            len(kind.sizes) > 1 and variable.shape[-1] != piece.size
        ):
            raise ValueError(f"{piece.variable} has the shape {variable.shape}, which does not fit the mesh")
        dtypes.append(variable.dtype)
    dtype = np.result_type(np.float32, *set(dtypes or [np.float64]))
    result = _Result(handle, components, tuple(kind.sizes.values()), group.base_shape, dtype)
    sizes = kind.sizes | dict(zip(group.base_dims, group.base_shape, strict=True))
    return lazy_variable(result.read, sizes, dtype)


def _node_positions(file: Any) -> list[tuple[str, str, xr.Variable]]:
    """A `Vec`, or for a plane mesh two `Scalar`s, like its displacements."""
    if "coord" in file.variables:
        axes = list(stored(file, "coord")[:])
    else:
        axes = [stored(file, f"coord{axis}")[:] for axis in "xyz" if f"coord{axis}" in file.variables]
    fields = []
    for group in group_components([f"position_{axis}" for axis in "xyz"[: len(axes)]]):
        values = np.stack([axes[member] for member in group.members], -1).reshape(-1, *group.base_shape)
        fields.append((group.name, "_mesh", xr.Variable(("node", *group.base_dims), values)))
    return fields
