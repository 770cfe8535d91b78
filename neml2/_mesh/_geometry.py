"""The stored data of a mesh, and iteration over its elements in batches."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from .._compat import any_true, is_plain, read_numbers
from .._core import relabelled, with_name
from .._units import unit_in, units_differ
from ..axes import show_label
from ..types import Vec
from ._reference import ElementType, Integrals, is_folded, mend_tetrahedra, quadrature
from ._topology import Block, Indices, Topology

T = TypeVar("T")
# "other" is a coordinate system that neml2 does not support, such as a spherical one. Integrals then raise.
Revolution = Literal["x", "y", "other"] | None

# With this many quadrature points in a batch, its temporary arrays stay in the processor's cache.
# It is not a power of two, which would make the rows compete for the same cache lines.
_BATCH_POINTS = 120_000
# As fractions of a mesh's extent: the round-off of double precision, and of positions once stored in single.
_ROUNDING, _OFF_PLANE = 1e-12, 1e-7


class ElementBatch(NamedTuple):
    """Some elements of one type."""

    kind: ElementType
    places: slice  # of the batch, within the elements that were asked for
    nodes: Tensor  # (node, element)
    indices: Indices  # `nodes` as a numpy array
    block: Block  # the first block, if the batch spans several that share a rule
    elements: Indices  # their indices in the mesh

    def gather(self, table: Tensor) -> Tensor:
        """Pick this batch's entries from nodal numbers (..., node, column): (..., column, node, element)."""
        columns = table.mT.gather(-1, self.nodes.flatten().expand(*table.mT.shape[:-1], -1))
        dtype = torch.promote_types(table.dtype, torch.float64)
        return torch.unflatten(columns, -1, self.nodes.shape).to(dtype)


class Geometry:
    """The stored data of a mesh, and what follows from it. `Mesh` adds the public methods.

    A mesh may have several states, such as one for each time. They are the `...` in the shapes of tensors.
    """

    _topology: Topology
    _position: Vec  # the coordinates of the nodes, on the axes of the states and then `node`
    _axis: Revolution
    _undeformed: Tensor | None  # the positions before any displacement, which reveal inverted elements

    @classmethod
    def _of(
        cls, topology: Topology, position: Vec, axis: Revolution = None, undeformed: Tensor | None = None
    ) -> Self:
        """Build a mesh from parts, without checking or copying them."""
        mesh = object.__new__(cls)
        mesh.__setstate__((topology, position, axis, undeformed))
        return mesh

    def __getstate__(self) -> tuple[Any, ...]:
        return self._topology, self._position, self._axis, self._undeformed

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._topology, position, self._axis, self._undeformed = state
        labels = {**position._labels, "node": self._topology.node_ids}
        self._position = with_name(relabelled(position, labels), "position")
        self._cache: dict[str, Any] = {}

    @property
    def _states(self) -> tuple[str, ...]:
        """The names of the states' axes."""
        return tuple(self._position.sizes)[:-2]

    @property
    def _radial(self) -> int | None:
        """The index of the radial coordinate, or None if the mesh is not axisymmetric."""
        if self._axis == "other":
            raise ValueError(
                "the sizes of the elements are not known: the file does not say whether it is axisymmetric, "
                "or has an unsupported coord_type, such as a spherical one. Give your own weights, or call "
                "Fields(run, mesh=...) with mesh.axisymmetric('y'), or mesh.axisymmetric(None) if Cartesian."
            )
        return None if self._axis is None else "yx".index(self._axis)

    def _refuse_degenerate(self, elements: Indices | None) -> None:
        """Check the shapes of some elements, which is possible even in an unknown coordinate system."""
        is_known = self._axis != "other"
        mesh = self if is_known else self._of(self._topology, self._position, None, self._undeformed)
        mesh._measures(elements)

    def _at_states_of(self, value: Any) -> Self:
        """Select the states, such as times, that a value has as labels or as a scalar coordinate."""
        position = self._position
        for name in self._states:
            theirs = value._labelled.get(name) or value._scalars.get(name)
            if name in value._auxiliary and name in position._labelled:  # as after a concat of single states
                position = position.sel({name: value[name]}).transpose(..., "node")
            if theirs is None or name not in position._labelled:
                continue
            ours, unit = position._labels[name], unit_in(theirs.attrs)
            if unit and units_differ(ours.attrs, theirs.attrs):
                position = position.to_units({name: unit})
            if name not in value.sizes or not position._labels[name].equals(theirs):
                position = position.sel({name: value.coords[name]})
        return self._with_states(position)

    def _with_states(self, position: Vec) -> Self:
        """The same mesh with other node positions."""
        if position is self._position:
            return self
        return self._of(self._topology, position, self._axis, self._undeformed)

    def _cached(self, name: str, compute: Callable[[], T]) -> T:
        """Cache a result, unless derivatives are being recorded: a graph serves only one backward pass."""
        data = self._position._data
        if data.requires_grad or (data.is_cpu and not is_plain(data)):
            return compute()
        if name not in self._cache:
            with torch.inference_mode(False):
                self._cache[name] = compute()
        result: T = self._cache[name]
        return result

    def _batches(self, elements: Indices | None, copies: int = 1) -> Iterator[ElementBatch]:
        """Split elements into batches, skipping unknown types. `copies` is the number of vectors per node."""
        blocks = self._topology.by_block(elements)
        for (kind, _), run in itertools.groupby(blocks, lambda x: (x[0].type, x[0].rule)):
            if kind is None:
                continue
            (block, places, rows), *others = parts = list(run)
            table = block.connectivity
            if others:  # a polycrystal has thousands of small blocks
                table = np.concatenate([x.connectivity[own] for x, _, own in parts])
                rows = np.arange(len(table))
            size = max(_BATCH_POINTS // len(quadrature(kind, True).weights) // max(copies, 1), 64)
            for start in range(0, len(rows), size):
                nodes = table.take(rows[start : start + size], 0).T.astype(np.int64, "C")
                mend_tetrahedra(kind, nodes)
                here = slice(places.start + start, places.start + start + nodes.shape[1])
                chosen = np.arange(here.start, here.stop) if elements is None else elements[here]
                on_device = torch.from_numpy(nodes).to(self._position.device)
                yield ElementBatch(kind, here, on_device, nodes, block, chosen)

    def _integrals(self, elements: Indices | None, copies: int) -> Iterator[tuple[ElementBatch, Integrals]]:
        """Yield each batch with its integrals. Raises for a degenerate element."""
        position, undeformed = self._position._data, self._undeformed
        span = self._cached("span", lambda: _span(position))
        span_before = 3 if undeformed is None else _span(undeformed)
        extent = position.amax() - position.amin() if position.numel() else position.sum()
        for batch in self._batches(elements, max(copies, math.prod(position.shape[:-2]))):
            dimension = batch.kind.shape.dimension
            integrals = Integrals(batch.kind, batch.gather(position), span <= dimension, self._radial)
            if "measures" not in self._cache:  # otherwise all elements have been checked already
                before = None
                if undeformed is not None and max(span, span_before) <= dimension:
                    before = Integrals(batch.kind, batch.gather(undeformed), True, None)
                if (folded := is_folded(batch.kind, batch.indices)).any():
                    has_it = torch.from_numpy(folded).expand(integrals.measure.shape)
                    raise self._degenerate(batch, "repeats nodes without forming a simpler solid", has_it)
                for flaw, has_it in integrals.flaws(extent, before):
                    if any_true(has_it):
                        raise self._degenerate(batch, flaw, has_it)
            yield batch, integrals

    def _measures(self, elements: Indices | None = None) -> Tensor:
        """The sizes of elements in any order: (..., element). A point gets 1, and an unknown type NaN."""

        def measure(elements: Indices | None) -> Tensor:
            count = len(self._topology.element_ids if elements is None else elements)
            position = self._position._data
            measures = position.new_full((*position.shape[:-2], count), math.nan, dtype=torch.float64)
            for batch, integrals in self._integrals(elements, 1):
                measures[..., batch.places] = integrals.measure
            return measures

        if elements is None:
            return self._cached("measures", lambda: measure(None))
        if "measures" in self._cache:
            return self._measures()[..., elements]
        ascending, places = np.unique(elements, return_inverse=True)
        return measure(ascending)[..., places]

    def _degenerate(self, batch: ElementBatch, flaw: str, has_it: Tensor) -> ValueError:
        *state, place = np.argwhere(read_numbers(has_it))[0][-has_it.ndim :]  # vmap would add an axis
        element, labels = self._topology.element_ids.values[batch.elements[place]], self._position.coords
        when = [
            f" at {name}={show_label(labels[name][at])}" if name in labels else f" at {name}[{at}]"
            for name, at in zip(self._states, state, strict=True)
        ]
        return ValueError(
            f"element {show_label(element)}, a {batch.kind.name}, is degenerate{''.join(when)}: it {flaw}. "
            "Check its nodes, which must be in VTK's order, or leave it out of the field with drop_sel."
        )


def is_plane(position: Tensor) -> bool:
    """Whether the nodes (..., node, 3) lie in the plane z = 0, to within round-off."""
    heights = position[..., 2].abs()
    return not position.numel() or not any_true(heights > _OFF_PLANE * _spread(position).amax())


def _spread(position: Tensor) -> Tensor:
    """For each coordinate, the largest distance of any node from the first node of the same state."""
    offsets = (position.detach() - position.detach()[..., :1, :]).abs_().nan_to_num_(0, 0)
    return torch.stack([column.amax() for column in offsets.unbind(-1)])


def _span(position: Tensor) -> int:
    """The number of coordinates that vary between the nodes: 1 for x alone, 2 for x and y, otherwise 3."""
    if not position.numel():
        return 1
    spread = _spread(position)
    return next((axis + 1 for axis in (2, 1) if any_true(spread[axis] > _ROUNDING * spread.amax())), 1)
