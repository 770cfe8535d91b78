"""Exodus II results, read lazily."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ...axes import warn
from .._errors import FileFormatError, closed_on_error, explained
from .._storage import (
    NETCDF_LOCK,
    NOTES_VARIABLE,
    Handle,
    Notes,
    is_netcdf,
    read_header,
    require_memory,
    stored,
)
from .._xarray import Key, base_coords, lazy_variable
from ._exodus_file import block_sizes, fill_value, read_coordinates, read_ids, read_lines, size_of
from ._exodus_mesh import read_mesh
from ._format import SAVED_BY_US
from ._grouping import Group, distinct_names, group_components, may_be_cut
from ._meshes import offer_mesh

# Writers differ in which of these attributes and variables they leave out.
_MARKS = frozenset(["floating_point_word_size", "floating point word size", "time_whole", "eb_prop1"])
_BYTES_PER_LABEL = 64
_LIMITS = {"num_el_blk": 10**6, "num_elem_var": 10**5, "num_nod_var": 10**5, "num_glo_var": 10**5}
_LABELLED = re.compile(r"time_step|num_nodes|num_el_in_blk\d+")
_READ_WHOLE = re.compile(rf"name_\w+_var|elem_var_tab|eb_prop1|coord[xyz]?|time_whole|{NOTES_VARIABLE}")
_ELEMENT_RESULT = re.compile(r"vals_elem_var([1-9][0-9]*)eb([1-9][0-9]*)")


class _Piece(NamedTuple):
    """Where the file keeps one component for a run of elements or nodes."""

    variable: str
    start: int = 0
    size: int = 1
    column: int | None = None  # on the second axis, in a variable that holds several results


class _Kind(NamedTuple):
    """The results on elements, on nodes, or on the whole model."""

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
    """Element, nodal and global results as lazy fields. Only names, ids and positions are read now."""
    handle = Handle(path)
    with NETCDF_LOCK, closed_on_error(handle), explained(f"{path} is not a complete Exodus II file"):
        file = handle.store.ds
        _check_sizes(path, file)
        times = _times_of_whole_steps(path, file)
        handle.remember(time_step=len(times))
        blocks = _blocks(path, file)
        kinds, given = _kinds(file, len(times), blocks), _without_results(file, times, blocks)
        if notes := _notes(path, file, kinds):
            dataset = notes.restored(given, partial(_noted_result, handle, file, kinds))
            dataset.encoding[SAVED_BY_US] = True
        else:
            dataset = _by_names(path, handle, file, kinds, given)
    dataset.set_close(handle.close)
    offer_mesh(dataset, partial(read_mesh, path, handle, notes.position_attrs if notes else {}))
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
    return np.where(values == fill_value(variable), np.nan, values)


def _check_sizes(path: Path, file: Any) -> None:
    for dim, limit in _LIMITS.items():
        if (
            count := max(size_of(file, dim), len(file.variables.get(dim.replace("num", "name"), ())))
        ) > limit:
            raise FileFormatError(f"{path} seems damaged: its {dim} is {count:,}; the limit is {limit:,}.")
    labels = sum(size_of(file, dim) for dim in filter(_LABELLED.fullmatch, file.dimensions))
    entries = sum(math.prod(file[name].shape) for name in filter(_READ_WHOLE.fullmatch, file.variables))
    require_memory(path, _BYTES_PER_LABEL * labels + 8 * entries, "its names, ids and node positions")


def _blocks(path: Path, file: Any) -> list[int]:
    blocks = block_sizes(file)
    if sum(blocks) != (declared := size_of(file, "num_elem")):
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


def _without_results(file: Any, times: NDArray[Any], blocks: list[int]) -> dict[str, xr.Variable]:
    """The labels of the axes, and the fields that describe the mesh."""
    variables = {"time": xr.Variable("time", times)}
    if sum(blocks):
        variables["element"] = _id_variable("element", read_ids(file, "elem_num_map", sum(blocks)))
        variables["block"] = xr.Variable(
            "element", np.repeat(read_ids(file, "eb_prop1", len(blocks)), blocks)
        )
    if count := size_of(file, "num_nodes"):
        variables["node"] = _id_variable("node", read_ids(file, "node_num_map", count))
        axes = list(read_coordinates(file))
        # A `Vec`, or for a plane mesh two `Scalar`s, like its displacements.
        for group in group_components([f"position_{axis}" for axis in "xyz"[: len(axes)]]):
            values = np.stack([axes[member] for member in group.members], -1).reshape(-1, *group.base_shape)
            variables[group.name] = xr.Variable(("node", *group.base_dims), values)
    return variables


def _by_names(
    path: Path, handle: Handle, file: Any, kinds: dict[str, _Kind], given: dict[str, xr.Variable]
) -> xr.Dataset:
    """The fields that the names of the results suggest."""
    coords = {name: variable for name, variable in given.items() if variable.dims == (name,)}
    longest = max([len(name) for kind in kinds.values() for name in kind.names], default=0)
    # In the order in which they may claim a name, each with the suffix that it takes otherwise.
    fields = [
        (group.name, f"_{place}", _result(handle, file, kind, group))
        for place, kind in kinds.items()
        for group in _groups(path, kind.names, longest)
    ]
    fields += [(name, "_mesh", variable) for name, variable in given.items() if name not in coords]
    names = distinct_names([field[:2] for field in fields], taken=["time", "element", "node"])
    variables = {name: variable for name, (_, _, variable) in zip(names, fields, strict=True)}
    components = base_coords([dim for variable in variables.values() for dim in variable.dims])
    title = str(getattr(file, "title", "")).strip()
    return xr.Dataset(variables, {**coords, **components}, {"title": title} if title else {})


def _groups(path: Path, names: list[str], longest: int) -> Iterator[Group]:
    """`group_components`, without the vectors that may be the diagonal of a tensor whose names were cut."""
    for group in group_components(names):
        if group.base_dims and may_be_cut(first := names[group.members[0]]) and len(first) == longest:
            warn(
                f"{path}: {first!r} and its y and z stay Scalars, since they may be xx, yy and zz cut to "
                f"{longest} characters. If they are a vector, use .gather('{first[:-1]}{{vec}}')."
            )
            yield from [Group(names[member], (member,)) for member in group.members]
        else:
            yield group


def _notes(path: Path, file: Any, kinds: dict[str, _Kind]) -> Notes | None:
    """What `save` noted of the fields, if that still describes the file."""
    if NOTES_VARIABLE not in file.variables:
        return None
    notes = Notes.parse(stored(file, NOTES_VARIABLE)[:].tobytes())
    sizes = kinds["element"].sizes | kinds["node"].sizes
    if notes and (notes.sizes, notes.results) == (
        sizes,
        {place: kind.names for place, kind in kinds.items()},
    ):
        return notes
    warn(
        f"{path} is not as neml2.save wrote it, so its fields are found by their names, as in any Exodus "
        "file, and lack their units and sub axes."
    )
    return None


def _id_variable(axis: str, ids: NDArray[Any]) -> xr.Variable:
    return xr.Variable(axis, ids)


def _kinds(file: Any, steps: int, blocks: list[int]) -> dict[str, _Kind]:
    starts = list(itertools.accumulate(blocks, initial=0))
    element_names, node_names, global_names = (_names(file, kind) for kind in ("elem", "nod", "glo"))
    # The truth table is optional, and may rule out a variable for which the file has room.
    defined = stored(file, "elem_var_tab")[:] if "elem_var_tab" in file.variables else None
    on_elements: list[list[_Piece]] = [[] for _ in element_names]
    for match in filter(None, map(_ELEMENT_RESULT.fullmatch, file.variables)):
        number, block = int(match[1]) - 1, int(match[2]) - 1
        if number < len(on_elements) and block < len(blocks) and (defined is None or defined[block, number]):
            on_elements[number].append(_Piece(match[0], starts[block], blocks[block]))
    nodes = size_of(file, "num_nodes")
    on_nodes = [[_Piece(f"vals_nod_var{number + 1}", 0, nodes)] for number in range(len(node_names))]
    if "vals_nod_var" in file.variables:  # older files keep all nodal results in one variable
        on_nodes = [[_Piece("vals_nod_var", 0, nodes, number)] for number in range(len(node_names))]
    on_whole = [[_Piece("vals_glo_var", column=number)] for number in range(len(global_names))]
    return {
        "element": _Kind({"time": steps, "element": starts[-1]}, element_names, on_elements),
        "node": _Kind({"time": steps, "node": nodes}, node_names, on_nodes),
        "global": _Kind({"time": steps}, global_names, on_whole),
    }


def _names(file: Any, kind: str) -> list[str]:
    names = read_lines(file, f"name_{kind}_var", size_of(file, f"num_{kind}_var"))
    return [name or f"{kind}_var{number}" for number, name in enumerate(names, 1)]


def _noted_result(
    handle: Handle, file: Any, kinds: dict[str, _Kind], place: str, members: list[int], sizes: dict[str, int]
) -> xr.Variable:
    return _result(handle, file, kinds[place], Group("", tuple(members), tuple(sizes), tuple(sizes.values())))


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
