"""Checks and converts the arguments of `Mesh` and its methods, and finds blocks and sets by name or id."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from .._core import Core, as_array, as_data, axis_labels
from .._kernels.basics import direction
from ..axes import XYZ, AxisError, LabelError, Labels, did_you_mean, show_label
from ..types import Vec
from ._reference import ELEMENT_TYPES, gauss_rule, point_rule
from ._topology import AXES, Block, Indices, NodeSet, SideSet, Topology, as_indices, title

G = TypeVar("G", bound=Block | NodeSet | SideSet)

_MOST_LISTED = 20


def as_vectors(given: Any, argument: str) -> torch.Tensor:
    """Convert numbers with 1, 2 or 3 coordinates on their last axis, padding them to 3 with zeros."""
    if isinstance(given, Core):
        raise TypeError(f"{argument} must be a Vec or an array of coordinates, not {given._describe()}.")
    data = as_data(given)
    if data.ndim == 0 or not 1 <= data.shape[-1] <= 3 or data.is_complex():
        raise AxisError(
            f"{argument} has the shape {tuple(data.shape)}. Give 1, 2 or 3 real coordinates on its last axis."
        )
    data = data if data.is_floating_point() else data.double()
    return torch.nn.functional.pad(data, (0, 3 - data.shape[-1]))


def as_points(given: Any) -> Vec:
    """Convert one point, or rows of points, to a `Vec`. Rows get the axis `point`."""
    points = given if isinstance(given, Vec) else Vec(as_vectors(given, "points"))
    if points._layout.lead.count(None) > 1:
        raise AxisError("points has several axes without names. Give one row per point, or a Vec with dims.")
    return points.named("point") if points._layout.lead == (None,) else points


def as_point(given: Any, argument: str) -> torch.Tensor:
    data = given._data if isinstance(given, Vec) else as_vectors(given, argument)
    if data.ndim != 1:
        raise AxisError(f"{argument} has the shape {tuple(data.shape)}. Give one point, such as (0, 0, 1).")
    return data


def as_direction(given: Any, argument: str) -> torch.Tensor:
    """Convert a vector, or "x", "y" or "z", to a unit vector."""
    if isinstance(given, str):
        if given not in XYZ:
            raise ValueError(f"{argument} is 'x', 'y', 'z' or a direction, not {given!r}.")
        given = [float(given == name) for name in XYZ]
    if not (unit := direction(as_point(given, argument).double())).isfinite().all():
        raise ValueError(f"{argument} has no direction. Give a vector that is not zero.")
    return unit


def as_position(given: Any) -> tuple[Vec, int]:
    """Return a `Vec` whose last batch axis is `node`, and the number of coordinates that were given."""
    given = given.compute() if isinstance(given, Vec) else given
    dimension = 3
    if not isinstance(given, Vec):
        data = as_vectors(given, "position")
        if data.ndim != 2:
            raise AxisError("position must have one row for each node, or be a Vec on the axis 'node'.")
        given, dimension = Vec(data, dims="node"), as_data(given).shape[-1]
    elif given._layout.lead == (None,):
        given = given.named("node")
    layout = given._layout
    if "node" not in layout.batch or layout.lead != layout.batch or None in layout.batch:
        raise AxisError(
            f"the nodes' positions are {given._describe()}. They need a batch axis 'node', and any other "
            "axis must be a named batch axis too, such as 'time'. Use named, rename or retag."
        )
    return given.transpose(..., "node"), dimension


def as_topology(position: Vec, dimension: int, elements: Any, element_ids: Any, node_sets: Any) -> Topology:
    blocks = _as_blocks(elements, dimension)
    nodes, count = position.sizes["node"], sum([len(block.connectivity) for block in blocks])
    node_ids = Labels(position.coords["node"] if "node" in position._labelled else np.arange(1, nodes + 1))
    element_ids = axis_labels("element", np.arange(1, count + 1) if element_ids is None else element_ids)
    sets = [
        NodeSet(number, name, _integers(members, f"node set {name or number!r}").ravel())
        for (number, name), members in zip(_ids_and_names(node_sets), node_sets.values(), strict=True)
    ]
    topology = Topology(dimension, node_ids, element_ids, blocks, tuple(sets))
    for axis in AXES:
        ids = np.sort(topology.ids(axis).values)
        if len(repeats := ids[1:][ids[1:] == ids[:-1]]):
            raise AxisError(
                f"the {axis} id {show_label(repeats[0])} is given more than once. Use unique ids."
            )
    return topology


def _as_blocks(elements: Mapping[Any, Any], dimension: int) -> tuple[Block, ...]:
    if not isinstance(elements, Mapping):
        raise TypeError(
            f"elements must be a mapping, such as {{'hex8': connectivity}}, not a {type(elements).__name__}."
        )
    blocks = []
    for (number, name), (key, given) in zip(_ids_and_names(elements), elements.items(), strict=True):
        has_type = isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str)
        spelling, rows = given if has_type else (str(key), given)
        if (kind := ELEMENT_TYPES.get(spelling.lower())) is None:
            raise ValueError(
                f"there is no element type {spelling!r}.{did_you_mean(spelling, ELEMENT_TYPES)} "
                f"The types are {', '.join(ELEMENT_TYPES)}. "
                "A block with a name is given as {'steel': ('hex8', connectivity)}."
            )
        connectivity = _integers(rows, f"the connectivity of block {key!r}")
        if connectivity.shape[1:] != (len(kind.nodes),):
            raise ValueError(
                f"the connectivity of block {key!r} has the shape {connectivity.shape}. "
                f"Give one row of {len(kind.nodes)} nodes for each {kind.name}."
            )
        if kind.shape.dimension > dimension:
            raise ValueError(
                f"block {key!r} is of {kind.name}, whose nodes need {kind.shape.dimension} coordinates, "
                f"but position has {dimension}."
            )
        blocks.append(Block(number, name, kind, connectivity))
    return tuple(blocks)


def _ids_and_names(groups: Mapping[Any, Any]) -> list[tuple[int, str]]:
    """The id and name of each block or set. Those given by name take the lowest free ids."""
    for key in groups:
        if not isinstance(key, str | int | np.integer):
            raise TypeError(f"{key!r} cannot identify a block or a set. Use a name or an integer id.")
    free = (number for number in range(1, len(groups) + 1) if number not in groups)
    return [(next(free), str(key)) if isinstance(key, str) else (int(key), "") for key in groups]


def _integers(given: Any, what: str) -> Indices:
    try:
        array = as_array(given) if isinstance(given, torch.Tensor) else np.asarray(given)
    except ValueError:
        raise ValueError(f"the rows of {what} differ in length. Give each type its own block.") from None
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{what} holds {array.dtype}. Give the positions of nodes, as integers from 0.")
    return as_indices(array)


def elements_of(topology: Topology, keys: Sequence[Any], dimension: int | None) -> Indices:
    if dimension not in (None, 0, 1, 2, 3):
        raise ValueError(f"elements: dimension is 0, 1, 2 or 3, not {dimension!r}.")
    is_chosen = [
        is_named and dimension in (None, block.type and block.type.shape.dimension)
        for block, is_named in zip(topology.blocks, _are_named(topology.blocks, keys), strict=True)
    ]
    return np.flatnonzero(np.repeat(is_chosen, np.diff(topology.starts)))


def sets_named(topology: Topology, key: Any, kind: str | None) -> list[NodeSet | SideSet]:
    """The node sets, and then the side sets, whose name or id is `key`."""
    if kind not in ("node", "side", None):
        raise ValueError(f"the kind of a set is 'node' or 'side', not {kind!r}.")
    sets = (() if kind == "side" else topology.node_sets) + (() if kind == "node" else topology.side_sets)
    return _named(sets, key, f"{kind or 'node set or side'} set")


def nodes_of(topology: Topology, keys: Sequence[Any], kind: str | None) -> Indices:
    is_member = np.full(len(topology.node_ids), not keys)
    for key in keys:
        groups = sets_named(topology, key, kind)
        first, *others = [topology.nodes_of(group) for group in groups]
        if not all([np.array_equal(first, other) for other in others]):
            raise LabelError(
                f"{key!r} stands for {' and '.join(map(title, groups))}, whose nodes differ. "
                "Say which is meant with kind='node' or kind='side', or by its id."
            )
        is_member[first] = True
    return np.flatnonzero(is_member)


def with_rule(
    topology: Topology, keys: Sequence[Any], points: Any, order: str | None, weights: Any
) -> Topology:
    """Set the integration points of some blocks, or of all. `points` is a count, or local coordinates."""
    is_count = isinstance(points, int | np.integer)
    if is_count and order is None and points != 1:
        raise ValueError(
            "solvers number their points in different orders, so give order=. It is 'xyz' if the first local "
            "coordinate runs fastest, 'zyx' if the last does, and 'nodes' if point i is next to node i."
        )
    if (weights if is_count else order) is not None:
        raise TypeError("order= goes with a number of points, and weights= with their coordinates.")
    blocks = []
    for block, is_named in zip(topology.blocks, _are_named(topology.blocks, keys), strict=True):
        if is_named and block.type and len(block.connectivity):
            try:
                if is_count:
                    rule = gauss_rule(block.type.shape, points, order or "xyz")
                else:
                    rule = point_rule(block.type.shape, points, weights)
            except ValueError as error:
                raise ValueError(f"{title(block)}: {error}") from None
            block = block._replace(rule=rule)
        blocks.append(block)
    return dataclasses.replace(topology, blocks=tuple(blocks))


def listing(groups: Sequence[Block | NodeSet | SideSet]) -> str:
    texts = [f"{group.id} {group.name!r}" if group.name else str(group.id) for group in groups]
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def _are_named(blocks: Sequence[Block], keys: Sequence[Any]) -> list[bool]:
    """Whether each block has one of these names or ids. If there are no keys, all blocks are chosen."""
    named = {id(block) for key in keys for block in _named(blocks, key, "block")}
    return [not keys or id(block) in named for block in blocks]


def _named(groups: Sequence[G], key: Any, what: str) -> list[G]:
    if not isinstance(key, str | int | np.integer):
        raise TypeError(f"a {what} is chosen by its name or id, not by {key!r}. Give several one by one.")
    if found := [group for group in groups if key in (group.id, group.name or None)]:
        return found
    hint = did_you_mean(str(key), [group.name for group in groups if group.name])
    raise LabelError(f"the mesh has no {what} {key!r}. It has {listing(groups) or 'none'}.{hint}")
