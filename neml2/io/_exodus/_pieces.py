"""Joining the pieces of a parallel run into one Dataset and one mesh, by element and node ids."""

import re
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, SideSet, Topology, as_indices
from ..._xarray import Key, add_mesh, key_shape, lazy_variable, read_mesh, without_mesh
from ...axes import Labels, first_difference, show_label, warn
from ...types import Vec
from .._errors import FileFormatError
from ._read_mesh import DAMAGED_SETS

_ROUNDING = 1e-6  # how far pieces may disagree, relative to the largest coordinate or value


class _Axis(NamedTuple):
    """The elements or the nodes of the whole."""

    ids: NDArray[Any]
    owners: NDArray[np.intp]  # for each id, the first piece that has it
    places: list[NDArray[np.intp]]  # for each piece, where its entries lie in the whole
    are_first: list[NDArray[np.bool_]]  # for each piece, which of its entries occur there first


def join_pieces(paths: Sequence[Path], datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """Join the pieces lazily. Nodes are sorted by id, and elements by block and then by id."""
    steps = _common_steps(paths, datasets)
    damaged = {group for dataset in datasets for group in dataset.encoding.get(DAMAGED_SETS, ())}
    meshes = list(map(read_mesh, datasets, paths))
    datasets = [without_mesh(dataset).isel(time=slice(steps), missing_dims="ignore") for dataset in datasets]
    known = {number: MeshParts.of(mesh) for number, mesh in enumerate(meshes) if mesh is not None}
    if any(number not in known and dataset.sizes.get("node") for number, dataset in enumerate(datasets)):
        known = {}
    blocks = _blocks_by_id(known)
    ranks = np.concatenate([_block_ranks(mesh, list(blocks)) for mesh in known.values()]) if known else None
    elements, nodes = _axis(datasets, "element", ranks), _axis(datasets, "node")
    for path, places, is_first in zip(paths, elements.places, elements.are_first, strict=True):
        for place in places[~is_first][:1]:
            raise FileFormatError(
                f"element {elements.ids[place]} of {path} is also in {paths[elements.owners[place]]}. Pieces "
                "are joined by their ids, which must be those of the whole mesh. Read them one at a time."
            )
    names = dict.fromkeys(name for dataset in datasets for name in dataset.variables)
    variables = {
        name: _variable(name, paths, datasets, {"element": elements, "node": nodes}) for name in names
    }
    coords = {name for dataset in datasets for name in dataset.coords}
    whole = xr.Dataset(variables, attrs=datasets[0].attrs).set_coords(coords)
    if known:
        add_mesh(whole, _mesh(paths, known, blocks, elements, nodes, damaged))
    return whole


def _common_steps(paths: Sequence[Path], datasets: Sequence[xr.Dataset]) -> int:
    times = [_labels(dataset, "time") for dataset in datasets]
    steps = min(map(len, times))
    for path, own in zip(paths, times, strict=True):
        if (step := first_difference(own[:steps], times[0][:steps])) is not None:
            raise FileFormatError(
                f"{path} has the time {show_label(own[step])} where {paths[0]} has "
                f"{show_label(times[0][step])}, so they are pieces of different runs."
            )
    if steps < (most := max(map(len, times))):
        shortest = paths[[len(own) for own in times].index(steps)]
        warn(f"{shortest} has only {steps:,} of its run's {most:,} steps, and the rest are left out.")
    return steps


def _labels(dataset: xr.Dataset, dim: str) -> NDArray[Any]:
    return dataset[dim].values if dim in dataset.dims else np.zeros(0, np.int64)


def _axis(datasets: Sequence[xr.Dataset], dim: str, ranks: NDArray[Any] | None = None) -> _Axis:
    """The distinct ids of all pieces, sorted by their `ranks` if given, and then by id."""
    labels = [_labels(dataset, dim) for dataset in datasets]
    starts = np.cumsum([0, *map(len, labels)])
    ids, firsts, places = np.unique(np.concatenate(labels), return_index=True, return_inverse=True)
    if ranks is not None:
        order = np.argsort(ranks[firsts], kind="stable")
        ids, firsts, places = ids[order], firsts[order], np.argsort(order)[places]
    owners, are_first = np.searchsorted(starts, firsts, "right") - 1, firsts[places] == np.arange(len(places))
    return _Axis(ids, owners, np.split(places, starts[1:-1]), np.split(are_first, starts[1:-1]))


def _variable(
    name: Hashable, paths: Sequence[Path], datasets: Sequence[xr.Dataset], axes: Mapping[str, _Axis]
) -> xr.Variable:
    parts = {piece: x.variables[name] for piece, x in enumerate(datasets) if name in x.variables}
    source, first = next(iter(parts.items()))
    dim = next((dim for dim in axes if dim in first.dims), None)
    if name in first.dims:
        attrs = {key: attr for part in parts.values() for key, attr in part.attrs.items()}
        return first if dim is None else xr.Variable(dim, axes[dim].ids, attrs)
    for piece in range(len(paths)) if dim else parts:
        has_some = dim is None or len(axes[dim].places[piece])
        if has_some and (piece not in parts or parts[piece].dims != first.dims):
            problem = f"{paths[piece]} lacks the field {name!r} of {paths[source]}"
            raise FileFormatError(f"{problem}, so they are pieces of different runs.")
    dtype = np.result_type(*{part.dtype for part in parts.values() if part.size} or [first.dtype])
    sizes = {x: len(axes[dim].ids) if dim and x == dim else size for x, size in first.sizes.items()}
    field = _Field(str(name), paths, parts, datasets[source])
    read = partial(field.read, dim, axes[dim], sizes, dtype) if dim else field.read_global
    whole = lazy_variable(read, sizes, dtype, first.attrs)
    whole.encoding = first.encoding
    return whole


class _Field(NamedTuple):
    """One variable in all pieces. Pieces that share a node or a global value must agree on it."""

    name: str
    paths: Sequence[Path]
    parts: Mapping[int, xr.Variable]
    sample: xr.Dataset  # a piece that has it

    def read_global(self, key: Key) -> NDArray[Any]:
        first, *others = [part[key].values for part in self.parts.values()]
        for piece, values in zip(list(self.parts)[1:], others, strict=True):
            self._compare(piece, first, values, key)
        return first

    def read(self, dim: str, axis: _Axis, sizes: dict[Any, int], dtype: Any, key: Key) -> NDArray[Any]:
        at, shape = list(sizes).index(dim), key_shape(key, sizes.values())
        wanted, repeats = np.unique(np.arange(sizes[dim])[key[at]], return_inverse=True)
        slots = np.full(len(axis.ids), -1)
        slots[wanted], shape[at] = np.arange(len(wanted)), len(wanted)
        block = np.empty(shape, dtype).swapaxes(0, at)
        for piece, part in self.parts.items():
            if len(rows := np.flatnonzero((targets := slots[axis.places[piece]]) >= 0)):
                # Read as one run of entries, which is faster than a list of them.
                span = part[*key[:at], rows[0] : rows[-1] + 1, *key[at + 1 :]].values.swapaxes(0, at)
                new, known = rows[axis.are_first[piece][rows]], rows[~axis.are_first[piece][rows]]
                block[targets[new]] = span[new - rows[0]]
                self._compare(piece, block[targets[known]], span[known - rows[0]], key[:at])
        return np.take(block.swapaxes(0, at), repeats, at)

    def _compare(self, piece: int, ours: NDArray[Any], theirs: NDArray[Any], key: Key) -> None:
        if np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == "f"):
            return
        if ours.dtype.kind == "f":  # the tolerance follows the whole tensor, since a component may be noise
            pattern, dims = re.escape(self.name.rstrip("xyzXYZ")) + "[xyzXYZ]*", self.sample[self.name].dims
            components = [x for name, x in self.sample.variables.items() if re.fullmatch(pattern, str(name))]
            values = [theirs, *[x[key].values for x in components if x.dims == dims]]
            scale = max(np.abs(x).max(where=np.isfinite(x), initial=0) for x in values)
            if np.allclose(ours, theirs, 0, _ROUNDING * scale, equal_nan=True):
                return
        raise FileFormatError(
            f"{self.paths[piece]} and an earlier piece disagree on {self.name!r}, at a shared node or "
            "as a global value. Leave it out with fields=, or read the pieces one at a time."
        )


def _blocks_by_id(meshes: Mapping[int, MeshParts]) -> dict[int, Block]:
    """Each block as the first piece that has some of its elements describes it."""
    blocks: dict[int, Block] = {}
    for mesh in meshes.values():
        for block in mesh.topology.blocks:
            if block.id not in blocks or not len(blocks[block.id].connectivity):
                blocks[block.id] = block
    return blocks


def _block_ranks(mesh: MeshParts, ids: list[int]) -> NDArray[Any]:
    rank, topology = {id: rank for rank, id in enumerate(ids)}, mesh.topology
    return np.repeat(np.array([rank[block.id] for block in topology.blocks], int), np.diff(topology.starts))


def _mesh(
    paths: Sequence[Path],
    meshes: Mapping[int, MeshParts],
    blocks: Mapping[int, Block],
    elements: _Axis,
    nodes: _Axis,
    damaged: Collection[tuple[str, int]],
) -> MeshParts:
    rows: dict[int, list[tuple[NDArray[Any], NDArray[Any]]]] = {id: [] for id in blocks}
    node_sets: list[NodeSet] = []
    side_sets: list[SideSet] = []
    for piece, mesh in meshes.items():
        own, node, element = mesh.topology, as_indices(nodes.places[piece]), elements.places[piece]
        for block, places, _ in own.by_block(None):
            if block.type != blocks[block.id].type:
                raise FileFormatError(
                    f"block {block.id} of {paths[piece]} has another type in another piece."
                )
            rows[block.id].append((element[places], node[block.connectivity]))
        node_sets += [group._replace(nodes=node[group.nodes]) for group in own.node_sets]
        side_sets += [group._replace(elements=element[group.elements]) for group in own.side_sets]
    first = next(iter(meshes.values()))
    topology = Topology(
        first.topology.dimension,
        Labels(nodes.ids),
        Labels(elements.ids),
        tuple(_whole_block(block, rows[id]) for id, block in blocks.items()),
        tuple(NodeSet(*group) for group in _whole_sets(node_sets) if ("node", group[0]) not in damaged),
        tuple(SideSet(*group) for group in _whole_sets(side_sets) if ("side", group[0]) not in damaged),
    )
    axis = next((mesh.axis_of_revolution for mesh in meshes.values() if mesh.axis_of_revolution), None)
    position = torch.from_numpy(_position(paths, meshes, nodes))
    return MeshParts(topology, Vec(position, dims="node", attrs=first.position.attrs), axis)


def _whole_block(block: Block, parts: list[tuple[NDArray[Any], NDArray[Any]]]) -> Block:
    if not parts:
        return block
    places, rows = map(np.concatenate, zip(*parts, strict=True))
    return block._replace(connectivity=rows[np.argsort(places)])


def _whole_sets(groups: Sequence[NodeSet | SideSet]) -> Iterator[tuple[Any, ...]]:
    """Merge the pieces' parts of each set. Yields its id, its name and its sorted, distinct members."""
    by_id: dict[int, list[Any]] = {}
    for group in groups:
        by_id.setdefault(group.id, []).append(group)
    for id, parts in by_id.items():
        members = np.unique(np.concatenate([np.stack(part[2:], 1) for part in parts]), axis=0)
        yield id, max(part.name for part in parts), *map(as_indices, members.T)


def _position(paths: Sequence[Path], meshes: Mapping[int, MeshParts], nodes: _Axis) -> NDArray[Any]:
    parts = {piece: mesh.position.to_numpy() for piece, mesh in meshes.items()}
    position = np.empty((len(nodes.ids), 3), np.result_type(*{part.dtype for part in parts.values()}))
    for piece in reversed(parts):
        position[nodes.places[piece]] = parts[piece]
    tolerance = _ROUNDING * abs(position).max()
    for piece, part in parts.items():
        places = nodes.places[piece]
        for place in places[abs(position[places] - part).max(1) > tolerance][:1]:
            raise FileFormatError(
                f"node {nodes.ids[place]} of {paths[piece]} lies elsewhere in {paths[nodes.owners[place]]}. "
                "Pieces are joined by their ids, which must be those of the whole mesh."
            )
    return position
