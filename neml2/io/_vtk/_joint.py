"""Joins the pieces of a VTK step into one mesh, dropping ghosts and merging what the pieces share."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._piece import HIDDEN_POINT, POINTS, Cells, Piece

Rows = NDArray[np.intp]

# VTK's flags for a duplicate, a refined and a hidden cell. Cells with any other flag are kept.
_GHOST_CELL = 1 | 8 | 32
_ROUNDING = 1e-14  # relative to the largest coordinate; FEniCSx recomputes the points for each function
_NO_TWINS = np.zeros((2, 0), np.intp)


class Joint(NamedTuple):
    """How the cells and points of all pieces, numbered end to end as rows, map to elements and nodes."""

    rows: dict[str, Rows | range]  # the rows that become elements and nodes; a range if all do, in order
    twins: dict[str, Rows]  # shape (2, n): the rows of duplicates that are not ghosts, and of their originals
    nodes: Rows | range  # the position of each point's node

    def cells(self, pieces: Sequence[Piece]) -> Cells:
        """The elements' cells, with the positions of nodes in place of points."""
        cells, rows = _all_cells(pieces), self.rows["element"]
        cells = cells if isinstance(rows, range) else cells.take(rows)
        return cells if isinstance(self.nodes, range) else cells._replace(points=self.nodes[cells.points])

    def blocks(self, pieces: Sequence[Piece]) -> Rows:
        """For each element, the index of the first piece of its block."""
        blocks, rows = _block_of(pieces, "element"), self.rows["element"]
        return blocks if isinstance(rows, range) else blocks[rows]

    def kinds(self, pieces: Sequence[Piece]) -> Rows:
        """For each element, a code for its block (from bit 40 up) and its kind of cell."""
        return np.asarray((self.blocks(pieces) << 40) + self.cells(pieces).kinds())

    def numbers(self, place: str) -> Rows:
        """The default ids of the elements or nodes, counted from 1 in the order of the files."""
        rows = self.rows[place]
        return 1 + (np.arange(len(rows)) if isinstance(rows, range) else np.searchsorted(np.sort(rows), rows))


def join(pieces: Sequence[Piece], by_type: bool) -> Joint:
    """With `by_type`, the cells are grouped by type, since each block of a mesh has one type."""
    flags = {place: np.concatenate([piece.flags(place) for piece in pieces]) for place in ("element", "node")}
    if len(pieces) > 1 or (flags["element"] & _GHOST_CELL).any() or flags["node"].any():
        joint = _merged(pieces, flags)
    else:
        everything: dict[str, Rows | range] = {place: range(len(own)) for place, own in flags.items()}
        joint = Joint(everything, dict.fromkeys(flags, _NO_TWINS), everything["node"])
    if not by_type or (len(pieces) == 1 and pieces[0].is_structured):
        return joint
    kinds = joint.kinds(pieces)
    if (kinds == kinds[:1]).all():
        return joint
    _, firsts, codes = np.unique(kinds, return_index=True, return_inverse=True)
    elements = np.asarray(joint.rows["element"])[np.argsort(firsts[codes], kind="stable")]
    return joint._replace(rows=joint.rows | {"element": elements})


def _merged(pieces: Sequence[Piece], flags: dict[str, NDArray[Any]]) -> Joint:
    cells, is_ghost = _all_cells(pieces), flags["node"] != 0
    is_real = (flags["element"] & _GHOST_CELL == 0) & ~cells.any(flags["node"] & HIDDEN_POINT != 0)
    # A point that belongs to no cell is kept, since it may be a particle or a reference node.
    is_kept = ~is_ghost
    is_kept[cells.points] = False
    is_kept[cells.points[np.repeat(is_real, np.diff(cells.offsets))]] = True
    kept, owners, repeats = np.flatnonzero(is_kept), np.arange(len(is_kept)), [_NO_TWINS]
    if len(pieces) > 1 and len(kept):
        sites = np.full(len(is_kept), -1)
        sites[kept], owners[kept] = _merge_points(pieces, kept, is_ghost)
        is_shared = np.bincount(sites[kept])[sites] > 1
        suspects = np.flatnonzero(is_real & cells.any(is_shared) & ~cells.any(~is_shared))
        for pairs, (points, originals) in _duplicates(cells, suspects, _piece_of(pieces, "element"), sites):
            is_real[pairs[0]], owners[points] = False, owners[originals]
            repeats.append(pairs)
        while (owners != owners[owners]).any():
            owners = owners[owners]
    is_node = is_kept & (owners == np.arange(len(owners)))
    copies = np.flatnonzero(is_kept & ~is_node & ~is_ghost)
    return Joint(
        {"element": np.flatnonzero(is_real), "node": np.flatnonzero(is_node)},
        {"element": np.hstack(repeats), "node": np.stack([copies, owners[copies]])},
        (is_node.cumsum() - 1)[owners],
    )


def _all_cells(pieces: Sequence[Piece]) -> Cells:
    parts = [piece.cells() for piece in pieces]
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *[piece.count("node") for piece in pieces]])
    return Cells(
        np.concatenate([part.types for part in parts]),
        np.r_[0, np.concatenate([np.diff(part.offsets) for part in parts]).cumsum()],
        np.concatenate([part.points + start for part, start in zip(parts, starts, strict=False)]),
    )


def _piece_of(pieces: Sequence[Piece], place: str) -> Rows:
    return np.repeat(np.arange(len(pieces)), [piece.count(place) for piece in pieces])


def _block_of(pieces: Sequence[Piece], place: str) -> Rows:
    blocks = [piece.block for piece in pieces]
    return np.repeat([blocks.index(block) for block in blocks], [piece.count(place) for piece in pieces])


def _merge_points(pieces: Sequence[Piece], rows: Rows, is_ghost: NDArray[Any]) -> tuple[Rows, Rows]:
    """For each of these points, a number for its location, and the point into which it is merged.

    That is the first point at the location, preferably not a ghost. Points are not merged where one piece
    has two of them, as on a crack, nor across blocks, which may only touch.
    """
    places = np.concatenate([piece.arrays[POINTS].values for piece in pieces])[rows]
    rounding, ranks = _ROUNDING * np.fmax.reduce(abs(places), None), []
    for column in places.T:
        distinct, codes = np.unique(column, return_inverse=True)
        ranks.append((~(np.diff(distinct, prepend=np.nan) <= rounding)).cumsum()[codes])
    sites, _ = _group_rows(np.transpose(ranks))
    own, firsts = _group_rows(np.c_[sites, _block_of(pieces, "node")[rows]], is_ghost[rows])
    pairs, counts = np.unique(own * len(pieces) + _piece_of(pieces, "node")[rows], return_counts=True)
    return sites, np.where(np.isin(own, pairs[counts > 1] // len(pieces)), rows, rows[firsts][own])


def _duplicates(cells: Cells, suspects: Rows, piece_of: Rows, sites: Rows) -> Iterator[tuple[Rows, Rows]]:
    """For each kind of cell, the (duplicate, original) pairs of cells across pieces, and of their points.

    Cells that coincide within one piece are all kept: the second of them can only duplicate another second.
    """
    kinds = cells.kinds()[suspects]
    for kind in np.unique(kinds):
        rows = suspects[kinds == kind]
        points = cells.take(rows).points.reshape(len(rows), -1)
        points = np.take_along_axis(points, np.argsort(sites[points], 1, kind="stable"), 1)
        shapes, _ = _group_rows(sites[points])
        stacks, _ = _group_rows(np.c_[shapes, piece_of[rows]])
        order, ranks = np.argsort(stacks, kind="stable"), np.empty_like(stacks)
        ranks[order] = np.arange(len(rows)) - np.searchsorted(stacks[order], stacks[order])
        classes, firsts = _group_rows(np.c_[shapes, ranks])
        pairs = np.stack([np.arange(len(rows)), firsts[classes]])
        pairs = pairs[:, pairs[0] != pairs[1]]
        yield rows[pairs], points[pairs]


def _group_rows(table: NDArray[Any], *ranks: NDArray[Any]) -> tuple[Rows, Rows]:
    """Group equal rows. Returns the group of each row, and the first row of lowest rank in each group."""
    order, classes = np.lexsort([*ranks, *table.T]), np.empty(len(table), np.intp)
    is_first = np.r_[True, (table[order[1:]] != table[order[:-1]]).any(1)]
    classes[order] = is_first.cumsum() - 1
    return classes, order[is_first]
