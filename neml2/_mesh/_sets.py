"""Blocks and sets, by name or id."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..axes import LabelError, did_you_mean
from ._topology import Block, Indices, NodeSet, SideSet, Topology, title

G = TypeVar("G", bound=Block | NodeSet | SideSet)

_MOST_LISTED = 20


def elements_of(topology: Topology, keys: Sequence[Any], dimension: int | None) -> Indices:
    if dimension not in (None, 0, 1, 2, 3):
        raise ValueError(f"elements: dimension is 0, 1, 2 or 3, not {dimension!r}.")
    named = {id(block) for key in keys for block in _named(topology.blocks, key, "block")}
    is_chosen = [
        (not keys or id(block) in named) and dimension in (None, block.type and block.type.shape.dimension)
        for block in topology.blocks
    ]
    return np.flatnonzero(np.repeat(is_chosen, np.diff(topology.starts)))


def nodes_of(topology: Topology, keys: Sequence[Any], kind: str | None) -> Indices:
    sets: dict[str | None, Sequence[NodeSet | SideSet]] = {
        "node": topology.node_sets,
        "side": topology.side_sets,
        None: topology.node_sets + topology.side_sets,
    }
    if kind not in sets:
        raise ValueError(f"nodes: kind is 'node' or 'side', not {kind!r}.")
    is_member = np.full(len(topology.node_ids), not keys)
    for key in keys:
        groups = _named(sets[kind], key, f"{kind or 'node set or side'} set")
        first, *others = [topology.nodes_of(group) for group in groups]
        if not all([np.array_equal(first, other) for other in others]):
            raise LabelError(
                f"{key!r} stands for {' and '.join(map(title, groups))}, whose nodes differ. "
                "Say which is meant with kind='node' or kind='side', or by its id."
            )
        is_member[first] = True
    return np.flatnonzero(is_member)


def listing(groups: Sequence[Block | NodeSet | SideSet]) -> str:
    texts = [f"{group.id} {group.name!r}" if group.name else str(group.id) for group in groups]
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(texts[:_MOST_LISTED]) + more


def _named(groups: Sequence[G], key: Any, what: str) -> list[G]:
    if not isinstance(key, str | int | np.integer):
        raise TypeError(f"a {what} goes by its name or its id, not by {key!r}. Give several one by one.")
    if found := [group for group in groups if key in (group.id, group.name or None)]:
        return found
    hint = did_you_mean(str(key), [group.name for group in groups if group.name])
    raise LabelError(f"the mesh has no {what} {key!r}. It has {listing(groups) or 'none'}.{hint}")
