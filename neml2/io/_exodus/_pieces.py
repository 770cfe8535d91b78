"""The pieces of a parallel run as one Dataset and one mesh, joined by the ids of their elements and nodes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

from ..._mesh import Block, MeshParts, NodeSet, SideSet, Topology, as_indices
from ..._xarray import Key, add_mesh, lazy_variable, read_mesh, without_mesh
from ...axes import Labels, first_difference, show_label, warn
from ...types import Vec
from .._errors import FileFormatError

_SAME_PLACE = 1e-6  # of the largest coordinate


class _Axis(NamedTuple):
    """The elements or the nodes of the whole."""

    ids: NDArray[Any]
    owners: NDArray[np.intp]  # for each, the first piece that has it
    rows: NDArray[np.intp]  # and where it lies in that piece
    places: list[NDArray[np.intp]]  # for each piece, where its entries lie in the whole


def join_pieces(paths: Sequence[Path], datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """The whole, still lazy. Nodes go by id, and elements by block and then by id."""
    steps = _common_steps(paths, datasets)
    meshes = list(map(read_mesh, datasets, paths))
    datasets = [without_mesh(dataset).isel(time=slice(steps), missing_dims="ignore") for dataset in datasets]
    known = {number: MeshParts.of(mesh) for number, mesh in enumerate(meshes) if mesh is not None}
    if any(number not in known and dataset.sizes.get("node") for number, dataset in enumerate(datasets)):
        known = {}
    blocks = _blocks_by_id(known)
    ranks = np.concatenate([np.zeros(0, int), *[_block_ranks(mesh, list(blocks)) for mesh in known.values()]])
    axes = {"element": _axis(datasets, "element", ranks if known else None), "node": _axis(datasets, "node")}
    _refuse_shared_elements(paths, axes["element"])
    names = dict.fromkeys(name for dataset in datasets for name in dataset.variables)
    variables = {name: _variable(name, paths, datasets, axes) for name in names}
    coords = {name for dataset in datasets for name in dataset.coords}
    whole = xr.Dataset(variables, attrs=datasets[0].attrs).set_coords(coords)
    if known:
        add_mesh(whole, _mesh(paths, known, blocks, axes["element"], axes["node"]))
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
    """Each id once, in the order of their ranks if they have some."""
    labels = [_labels(dataset, dim) for dataset in datasets]
    starts = np.cumsum([0, *map(len, labels)])
    ids, firsts, places = np.unique(np.concatenate(labels), return_index=True, return_inverse=True)
    if ranks is not None:
        order = np.argsort(ranks[firsts], kind="stable")
        ids, firsts, places = ids[order], firsts[order], np.argsort(order)[places]
    owners = np.searchsorted(starts, firsts, "right") - 1
    return _Axis(ids, owners, firsts - starts[owners], np.split(places, starts[1:-1]))


def _refuse_shared_elements(paths: Sequence[Path], elements: _Axis) -> None:
    for path, (piece, places) in zip(paths, enumerate(elements.places), strict=True):
        is_repeat = (elements.owners[places] != piece) | (elements.rows[places] != np.arange(len(places)))
        for place in places[is_repeat][:1]:
            raise FileFormatError(
                f"element {elements.ids[place]} of {path} is also in {paths[elements.owners[place]]}. Pieces "
                "are joined by their ids, which must be those of the whole mesh. Read them one at a time."
            )


def _variable(
    name: Hashable, paths: Sequence[Path], datasets: Sequence[xr.Dataset], axes: Mapping[str, _Axis]
) -> xr.Variable:
    parts = {
        piece: dataset.variables[name] for piece, dataset in enumerate(datasets) if name in dataset.variables
    }
    source, first = next(iter(parts.items()))
    dim = next((dim for dim in axes if dim in first.dims), None)
    if dim is None:
        return first
    if name == dim:
        return xr.Variable(dim, axes[dim].ids, first.attrs)
    for piece, places in enumerate(axes[dim].places):
        if len(places) and (piece not in parts or parts[piece].dims != first.dims):
            raise FileFormatError(
                f"{paths[piece]} lacks the field {name!r} of {paths[source]}, so they are pieces of "
                "different runs."
            )
    dtype = np.result_type(*{part.dtype for part in parts.values() if part.size} or [first.dtype])
    sizes = {**first.sizes, dim: len(axes[dim].ids)}
    read = partial(_read, parts, axes[dim], first.dims.index(dim), tuple(sizes.values()), dtype)
    whole = lazy_variable(read, sizes, dtype, first.attrs)
    whole.encoding = first.encoding
    return whole


def _read(
    parts: Mapping[int, xr.Variable], axis: _Axis, at: int, shape: tuple[int, ...], dtype: Any, key: Key
) -> NDArray[Any]:
    block = np.empty([len(np.arange(size)[part]) for size, part in zip(shape, key, strict=True)], dtype)
    owners, rows = axis.owners[key[at]], axis.rows[key[at]]
    order = np.argsort(owners, kind="stable")
    for piece, places in enumerate(np.split(order, np.cumsum(np.bincount(owners))[:-1])):
        if len(places):
            # Read as one run of entries, which is faster than a list of them.
            first, last = rows[places].min(), rows[places].max()
            span = parts[piece][*key[:at], first : last + 1, *key[at + 1 :]].values
            block.swapaxes(0, at)[places] = span.swapaxes(0, at)[rows[places] - first]
    return block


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
        tuple(NodeSet(*group) for group in _whole_sets(node_sets)),
        tuple(SideSet(*group) for group in _whole_sets(side_sets)),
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
    """The id, the name and the members of each set, once each and in order."""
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
    tolerance = _SAME_PLACE * abs(position).max()
    for piece, part in parts.items():
        places = nodes.places[piece]
        for place in places[abs(position[places] - part).max(1) > tolerance][:1]:
            raise FileFormatError(
                f"node {nodes.ids[place]} of {paths[piece]} lies elsewhere in {paths[nodes.owners[place]]}. "
                "Pieces are joined by their ids, which must be those of the whole mesh."
            )
    return position
