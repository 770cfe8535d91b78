"""What a mesh is apart from where its nodes lie: blocks, sets and ids.

Nodes and elements are referred to by their positions, from 0. Elements count on from block to block.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..axes import Labels, show_label
from ._reference import BAR, QUAD, TRI, Corners, ElementType, PointRule

Indices = NDArray[np.signedinteger[Any]]

AXES = ("element", "node")
POINTS, OWN_NODES = "qp", "local_node"  # the axes of places within an element


class Block(NamedTuple):
    """Elements of one type.

    Attributes:
        name: empty if it has none.
        type: None for one that we lack, whose nodes stay in their file's order.
        connectivity: a row of nodes for each element.
        spelling: what a file called the type, if one did.
        rule: where the integration points lie, if that is known.
    """

    id: int
    name: str
    type: ElementType | None
    connectivity: Indices
    spelling: str = ""
    rule: PointRule | None = None


class NodeSet(NamedTuple):
    id: int
    name: str
    nodes: Indices


class SideSet(NamedTuple):
    """Pairs of an element and a side, which is numbered as in Exodus, from 1."""

    id: int
    name: str
    elements: Indices
    sides: Indices


class Sides(NamedTuple):
    """The same side of some elements of a block, which are given by their rows there and in the mesh."""

    block: Block
    kind: ElementType
    corners: Corners
    rows: Indices
    elements: Indices

    def picked(self, key: NDArray[Any] | slice) -> "Sides":
        return self._replace(rows=self.rows[key], elements=self.elements[key])


BlockOrSet = Block | NodeSet | SideSet


def title(group: BlockOrSet) -> str:
    """What a message calls a block or a set."""
    kind = {Block: "block", NodeSet: "node set", SideSet: "side set"}[type(group)]
    return f"{kind} {group.name or group.id!r}"


@dataclass(frozen=True, eq=False)
class Topology:
    """The part of a mesh that stays as it deforms. Its arrays are shared, and so never changed.

    Attributes:
        dimension: how many coordinates a node was given.
    """

    dimension: int
    node_ids: Labels
    element_ids: Labels
    blocks: tuple[Block, ...]
    node_sets: tuple[NodeSet, ...] = ()
    side_sets: tuple[SideSet, ...] = ()

    def __post_init__(self) -> None:
        nodes, elements = len(self.node_ids), self.starts[-1]
        if self.dimension not in (1, 2, 3):
            raise ValueError(f"its nodes have {self.dimension!r} coordinates. Give 1, 2 or 3.")
        if len(self.element_ids) != elements:
            raise ValueError(
                f"there are {elements:,} elements but {len(self.element_ids):,} ids. Give one id for each."
            )
        for block, start in zip(self.blocks, self.starts, strict=False):
            if (stray := _first_outside(block.connectivity, nodes)) is not None:
                element = show_label(self.element_ids.values[start + stray[0]])
                owner = f"element {element}, which is row {stray[0]} of {title(block)},"
                raise _no_such(owner, "node", block.connectivity[stray], nodes)
        for node_set in self.node_sets:
            if (stray := _first_outside(node_set.nodes, nodes)) is not None:
                raise _no_such(title(node_set), "node", node_set.nodes[stray], nodes)
        for side_set in self.side_sets:
            if (stray := _first_outside(side_set.elements, elements)) is not None:
                raise _no_such(title(side_set), "element", side_set.elements[stray], elements)

    def __eq__(self, other: object) -> bool:
        """Whether all is the same but for the spelling of types that we know."""
        if not isinstance(other, Topology):
            return NotImplemented
        pairs = itertools.zip_longest(self._contents(), other._contents())
        return self is other or all(
            np.array_equal(a, b) if isinstance(a, np.ndarray) else not isinstance(b, np.ndarray) and a == b
            for a, b in pairs
        )

    def has_elements_of(self, other: "Topology") -> bool:
        """Whether each id of an element that both have stands for the same nodes, in whatever order."""
        _, ours, theirs = np.intersect1d(
            self.element_ids.values, other.element_ids.values, return_indices=True
        )
        node_ids = np.union1d(self.node_ids.values, other.node_ids.values)
        return np.array_equal(self._checksums(node_ids)[ours], other._checksums(node_ids)[theirs])

    def _checksums(self, node_ids: NDArray[Any]) -> NDArray[np.int64]:
        squares = np.searchsorted(node_ids, self.node_ids.values).astype(np.int64) ** 2
        return np.concatenate([squares[:0], *[squares[block.connectivity].sum(1) for block in self.blocks]])

    def _contents(self) -> Iterator[Any]:
        yield from (self.dimension, self.node_ids.values, self.element_ids.values)
        yield len(self.blocks), len(self.node_sets), len(self.side_sets)
        for block in self.blocks:
            yield from (block.id, block.name, block.type or block.spelling, block.rule, block.connectivity)
        yield from itertools.chain(*self.node_sets, *self.side_sets)

    @property
    def starts(self) -> list[int]:
        """Each block's first element, and then the number of elements."""
        return list(itertools.accumulate([len(block.connectivity) for block in self.blocks], initial=0))

    def ids(self, axis: str) -> Labels:
        return self.node_ids if axis == "node" else self.element_ids

    def by_block(self, elements: Indices | None) -> Iterator[tuple[Block, slice, Indices]]:
        """Each block that has some of these ascending elements, or of all, with their places and its rows."""
        starts = self.starts
        bounds = starts if elements is None else np.searchsorted(elements, starts).tolist()
        for block, start, (first, last) in zip(self.blocks, starts, itertools.pairwise(bounds), strict=False):
            if first < last:
                rows = np.arange(last - first) if elements is None else elements[first:last] - start
                yield block, slice(first, last), rows

    def nodes_in(self, elements: Indices) -> Indices:
        """The nodes of some ascending elements."""
        is_used = np.zeros(len(self.node_ids), bool)
        for block, _, rows in self.by_block(elements):
            is_used[block.connectivity[rows]] = True
        return np.flatnonzero(is_used)

    def elements_among(self, nodes: Indices) -> Indices:
        """The elements that have no other nodes than these."""
        is_given = np.zeros(len(self.node_ids), bool)
        is_given[nodes] = True
        wholes = [is_given[block.connectivity].all(1) for block in self.blocks]
        return np.flatnonzero(np.concatenate([np.zeros(0, bool), *wholes]))

    def nodes_of(self, group: NodeSet | SideSet) -> Indices:
        """The nodes of a set, once each and in the mesh's order."""
        if isinstance(group, NodeSet):
            return np.unique(group.nodes)
        is_member = np.zeros(len(self.node_ids), bool)
        for sides in self.sides_of(group):
            is_member[sides.block.connectivity[sides.rows][:, sides.kind.nodes_on(sides.corners)]] = True
        return np.flatnonzero(is_member)

    def sides_of(self, group: SideSet) -> Iterator[Sides]:
        order = np.argsort(group.elements)
        for block, places, rows in self.by_block(group.elements[order]):
            if block.type is None:
                raise unknown_type(block, f"so the nodes of {title(group)} are not known")
            sides = _sides(block.type, block.spelling.upper(), self.dimension)
            numbers = group.sides[order[places]]
            for side in np.unique(numbers).tolist():
                if not 1 <= side <= len(sides):
                    raise ValueError(
                        f"{title(group)} has side {side} of a {block.type.name}, whose sides are 1 to "
                        f"{len(sides)}. The file that it came from is damaged."
                    )
                is_it = numbers == side
                yield Sides(
                    block, block.type, sides[side - 1], rows[is_it], group.elements[order[places]][is_it]
                )

    @property
    def most_points(self) -> int:
        """The size of the axis `qp`. An element with fewer points has the first entries."""
        return max([len(block.rule.weights) for block in self.blocks if block.rule], default=0)

    @property
    def most_nodes(self) -> int:
        return max([block.connectivity.shape[1] for block in self.blocks], default=0)

    def part(self, elements: Indices, nodes: Indices | None = None) -> tuple["Topology", Indices]:
        """The topology of some elements, in the mesh's order, and the nodes that it keeps.

        Those are the elements' own, or else the ascending `nodes`. Blocks and sets that are left empty go.
        """
        elements = np.unique(elements)
        nodes = self.nodes_in(elements) if nodes is None else nodes
        renumbered = as_indices(np.full(len(self.node_ids), -1))
        renumbered[nodes] = np.arange(len(nodes))
        blocks = [
            block._replace(connectivity=renumbered[block.connectivity[rows]])
            for block, _, rows in self.by_block(elements)
        ]
        node_sets = [
            group._replace(nodes=renumbered[group.nodes[kept]])
            for group in self.node_sets
            if (kept := renumbered[group.nodes] >= 0).any()
        ]
        side_sets = [
            group._replace(elements=np.searchsorted(elements, group.elements[kept]), sides=group.sides[kept])
            for group in self.side_sets
            if (kept := np.isin(group.elements, elements)).any()
        ]
        ids = self.node_ids[nodes], self.element_ids[elements]
        return Topology(self.dimension, *ids, tuple(blocks), tuple(node_sets), tuple(side_sets)), nodes


def as_indices(positions: NDArray[Any]) -> Indices:
    """A copy of some integers, in 32 bits if they fit, since connectivity is most of a mesh's memory."""
    fits = positions.min(initial=0) >= -(2**31) and positions.max(initial=0) < 2**31
    return positions.astype(np.int32 if fits else np.int64, order="C")


def rule_of(block: Block) -> PointRule:
    if block.rule is None:
        raise ValueError(
            f"the places of the integration points in {title(block)} are not known. State them, as in "
            "run.with_quadrature(8, order='xyz'), or reduce the axis 'qp' first, as with "
            ".mean('qp', weights=1)."
        )
    return block.rule


def unknown_type(block: Block, consequence: str) -> ValueError:
    return ValueError(
        f"{title(block)} has elements of type {block.spelling!r} with {block.connectivity.shape[1]} nodes, "
        f"which neml2 lacks, {consequence}."
    )


def _sides(kind: ElementType, spelling: str, dimension: int) -> tuple[Corners, ...]:
    """The corners of sides 1, 2... As in Exodus, a shell or a beam starts with its front and back."""
    is_two_faced = {
        BAR: dimension > 1 and not (spelling or "BAR").startswith(("BAR", "EDGE", "TRU")),
        TRI: "SHELL" in spelling or dimension == 3,
        QUAD: "SHELL" in spelling if spelling else dimension == 3,
    }
    whole = tuple(range(len(kind.shape.corners)))
    return (whole, whole, *kind.shape.sides) if is_two_faced.get(kind.shape) else kind.shape.sides


def _first_outside(positions: Indices, count: int) -> Sequence[int] | None:
    if positions.size == 0 or (positions.min() >= 0 and positions.max() < count):
        return None
    return tuple(np.argwhere((positions < 0) | (positions >= count))[0].tolist())


def _no_such(owner: str, axis: str, position: Any, count: int) -> ValueError:
    return ValueError(
        f"{owner} refers to the {axis} at position {position}, but the mesh has {count:,} {axis}s. "
        f"Give positions from 0 to {count - 1}, not ids."
    )
