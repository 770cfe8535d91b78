"""The blocks, sets and ids of a mesh: everything but the coordinates of its nodes.

Nodes and elements are referred to by their indices, from 0. Elements are numbered block after block. An
argument `elements` holds such indices in ascending order, and None stands for all elements.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..axes import AxisError, Labels, show_label, warn
from ._reference import BAR, QUAD, TRI, Corners, ElementType, PointRule, is_first, mend_tetrahedra

Indices = NDArray[np.signedinteger[Any]]

AXES = ("element", "node")
POINTS, OWN_NODES = "qp", "local_node"  # the axes of locations within an element
_MEASURES = ("points", "lengths", "areas", "volumes")


class Block(NamedTuple):
    """Elements of one type."""

    id: int
    name: str  # empty if it has none
    type: ElementType | None  # None if neml2 does not know it. The nodes then keep their file's order.
    connectivity: Indices  # a row of nodes for each element
    spelling: str = ""  # the name of the type in the file, if the block came from one
    rule: PointRule | None = None  # the integration points, if they are known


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
    """The same side of several elements of one block. `rows` index the block, and `elements` the mesh."""

    block: Block
    kind: ElementType
    corners: Corners
    rows: Indices
    elements: Indices

    def picked(self, key: NDArray[Any] | slice) -> "Sides":
        return self._replace(rows=self.rows[key], elements=self.elements[key])

    def nodes(self) -> Indices:
        """All the nodes of the elements, not only those on this side: (node, element)."""
        nodes = np.ascontiguousarray(self.block.connectivity.take(self.rows, 0).T)
        mend_tetrahedra(self.kind, nodes)
        return nodes

    def uncollapsed(self) -> "Sides":
        """Without the sides that have collapsed, such as a face to a line."""
        return self.picked(is_first(self.nodes()[list(self.corners)]).sum(0) >= self.kind.shape.dimension)


def title(group: Block | NodeSet | SideSet) -> str:
    """The name of a block or a set in a message."""
    kind = {Block: "block", NodeSet: "node set", SideSet: "side set"}[type(group)]
    return f"{kind} {group.name or group.id!r}"


@dataclass(frozen=True, eq=False)
class Topology:
    """The part of a mesh that does not change as it deforms. Its arrays are shared, so never modify them."""

    dimension: int  # the number of coordinates that the nodes were given
    node_ids: Labels
    element_ids: Labels
    blocks: tuple[Block, ...]
    node_sets: tuple[NodeSet, ...] = ()
    side_sets: tuple[SideSet, ...] = ()

    def __post_init__(self) -> None:
        elements = self.starts[-1]
        if self.dimension not in (1, 2, 3):
            raise ValueError(f"its nodes have {self.dimension!r} coordinates. Give 1, 2 or 3.")
        if len(self.element_ids) != elements:
            raise ValueError(
                f"there are {elements:,} elements but {len(self.element_ids):,} ids. Give one id for each."
            )
        for block, start in zip(self.blocks, self.starts, strict=False):
            self._check_range(block, "node", block.connectivity, start)
        for node_set in self.node_sets:
            self._check_range(node_set, "node", node_set.nodes)
        for side_set in self.side_sets:
            self._check_range(side_set, "element", side_set.elements)

    def _check_range(self, group: Any, axis: str, indices: Indices, start: int | None = None) -> None:
        count = len(self.ids(axis))
        if indices.size and (indices.min() < 0 or indices.max() >= count):
            stray, owner = tuple(np.argwhere((indices < 0) | (indices >= count))[0]), title(group)
            if start is not None:
                element = show_label(self.element_ids.values[start + stray[0]])
                owner = f"element {element}, which is row {stray[0]} of {owner},"
            raise ValueError(
                f"{owner} refers to the {axis} at position {indices[stray]}, but the mesh has {count:,} "
                f"{axis}s. Give positions from 0 to {count - 1}, not ids."
            )

    def __eq__(self, other: object) -> bool:
        """Compare everything, except how a file spelled the name of a known element type."""
        if not isinstance(other, Topology):
            return NotImplemented
        pairs = itertools.zip_longest(self._contents(), other._contents())
        return self is other or all(
            np.array_equal(a, b) if isinstance(a, np.ndarray) else not isinstance(b, np.ndarray) and a == b
            for a, b in pairs
        )

    def has_elements_of(self, other: "Topology") -> bool:
        """Whether every element id that both topologies have stands for the same nodes, in any order."""
        ids = self.element_ids.values, other.element_ids.values
        _, ours, theirs = np.intersect1d(*ids, return_indices=True)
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
        """The index of each block's first element, followed by the number of elements."""
        return list(itertools.accumulate([len(block.connectivity) for block in self.blocks], initial=0))

    def ids(self, axis: str) -> Labels:
        return self.node_ids if axis == "node" else self.element_ids

    def by_block(self, elements: Indices | None) -> Iterator[tuple[Block, slice, Indices]]:
        """Yield each block that has some of the elements, their slice of `elements`, and their rows."""
        starts = self.starts
        bounds = starts if elements is None else np.searchsorted(elements, starts).tolist()
        for block, start, (first, last) in zip(self.blocks, starts, itertools.pairwise(bounds), strict=False):
            if first < last:
                rows = np.arange(last - first) if elements is None else elements[first:last] - start
                yield block, slice(first, last), rows

    def whole_elements(self, elements: Indices | None) -> list[Sides]:
        """Some elements, block by block, as `Sides` without corners. Unknown types are left out."""
        chosen = np.arange(self.starts[-1]) if elements is None else elements
        return [Sides(x, x.type, (), rows, chosen[at]) for x, at, rows in self.by_block(elements) if x.type]

    def common_dimension(self, elements: Indices | None) -> int | None:
        """The dimension of some elements. Raises if they have several, since their sizes cannot be added."""
        examples = {}
        for block, _, _ in self.by_block(elements):
            if block.type is None:
                raise _unknown_type(block, "their size is not known. Select other blocks with mesh.elements")
            examples[block.type.shape.dimension] = f"{title(block)} ({block.type.name})"
        if len(examples) > 1:
            low, high = min(examples), max(examples)
            raise AxisError(
                f"the field covers {examples[high]} and {examples[low]}, and {_MEASURES[high]} are never "
                f"added to {_MEASURES[low]}. Select one kind, as in x.sel(element=mesh.elements("
                f"dimension={high})); for a field on the nodes, do so after mesh.to_elements(x)."
            )
        return next(iter(examples), None)

    def warn_of_unknown(self, elements: Indices | None, consequence: str) -> None:
        for block, _, _ in self.by_block(elements):
            if block.type is None:
                warn(str(_unknown_type(block, f"they {consequence}")))

    def nodes_in(self, elements: Indices) -> Indices:
        is_used = np.zeros(len(self.node_ids), bool)
        for block, _, rows in self.by_block(elements):
            is_used[block.connectivity[rows]] = True
        return np.flatnonzero(is_used)

    def elements_among(self, nodes: Indices) -> Indices:
        """The elements whose nodes are all among `nodes`."""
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
                raise _unknown_type(block, f"the nodes of {title(group)} are not known")
            sides = _sides(block.type, block.spelling.upper(), self.dimension)
            numbers, elements = group.sides[order[places]], group.elements[order[places]]
            for side in np.unique(numbers).tolist():
                if not 1 <= side <= len(sides):
                    raise ValueError(
                        f"{title(group)} has side {side} of a {block.type.name}, whose sides are 1 to "
                        f"{len(sides)}. The file that it came from is damaged."
                    )
                chosen = numbers == side
                yield Sides(block, block.type, sides[side - 1], rows[chosen], elements[chosen])

    @property
    def most_points(self) -> int:
        """The size of the axis `qp`. An element with fewer points has the first entries."""
        return max([len(block.rule.weights) for block in self.blocks if block.rule], default=0)

    @property
    def most_nodes(self) -> int:
        return max([block.connectivity.shape[1] for block in self.blocks], default=0)

    def part(self, elements: Indices, nodes: Indices | None = None) -> tuple["Topology", Indices]:
        """The topology of some elements, in the mesh's order, and the nodes that it keeps.

        It keeps the ascending `nodes`, or by default those of the elements. Empty blocks and sets go.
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
    """Copy integers, as 32 bits if they fit, since the connectivity is most of a mesh's memory."""
    fits = positions.min(initial=0) >= -(2**31) and positions.max(initial=0) < 2**31
    return positions.astype(np.int32 if fits else np.int64, order="C")


def rule_of(block: Block) -> PointRule:
    if block.rule is None:
        raise ValueError(
            f"the locations of the integration points in {title(block)} are not known. State them, as in "
            "run.with_quadrature(8, order='xyz'), or reduce the axis 'qp' first, as with "
            ".mean('qp', weights=1)."
        )
    return block.rule


def _unknown_type(block: Block, consequence: str) -> ValueError:
    return ValueError(
        f"{title(block)} has elements of type {block.spelling!r} with {block.connectivity.shape[1]} nodes, "
        f"which neml2 does not support, so {consequence}."
    )


def _sides(kind: ElementType, spelling: str, dimension: int) -> tuple[Corners, ...]:
    """The corners of each side, in order. As in Exodus, a shell or beam starts with its front and back."""
    is_two_faced = {
        BAR: dimension > 1 and not (spelling or "BAR").startswith(("BAR", "EDGE", "TRU")),
        TRI: "SHELL" in spelling or dimension == 3,
        QUAD: "SHELL" in spelling if spelling else dimension == 3,
    }
    whole = tuple(range(len(kind.shape.corners)))
    return (whole, whole, *kind.shape.sides) if is_two_faced.get(kind.shape) else kind.shape.sides
