"""A mesh's state, and the way through its elements."""

from __future__ import annotations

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
# "other" stands for a solver's coordinates that we lack, such as spherical ones. No integral is known then.
Revolution = Literal["x", "y", "other"] | None

# With so many quadrature points in a batch, its temporaries stay in the processor's cache.
# A power of two would have its rows compete for the same lines there.
_BATCH_POINTS = 120_000
# As shares of a mesh's extent: the rounding of double precision, and of positions that were once in single.
_ROUNDING, _OFF_PLANE = 1e-12, 1e-7


class ElementBatch(NamedTuple):
    """Some elements of one type."""

    kind: ElementType
    places: slice  # among the elements that were asked for
    nodes: Tensor  # (node, element)
    indices: Indices  # the same in numpy
    block: Block  # the first, if they are from several with one rule
    elements: Indices  # in the mesh

    def gather(self, table: Tensor) -> Tensor:
        """From numbers on the mesh's nodes, (..., node, column), those here: (..., column, node, element)."""
        columns = table.mT.gather(-1, self.nodes.flatten().expand(*table.mT.shape[:-1], -1))
        return torch.unflatten(columns, -1, self.nodes.shape).to(
            torch.promote_types(table.dtype, torch.float64)
        )


class Geometry:
    """The state of a mesh and what derives from it. `Mesh` adds the behaviour.

    A mesh may have several states, such as one for each time. They are the `...` in the shapes of tensors.

    Attributes:
        _position: on the axes of the states, and then `node`.
        _axis: of revolution.
        _undeformed: the positions before they were displaced, by which inverted elements are known.
    """

    _topology: Topology
    _position: Vec
    _axis: Revolution
    _undeformed: Tensor | None

    @classmethod
    def _of(
        cls,
        topology: Topology,
        position: Vec,
        axis: Revolution = None,
        undeformed: Tensor | None = None,
    ) -> Self:
        """A mesh from parts that are known to fit, which it shares."""
        mesh = object.__new__(cls)
        mesh.__setstate__((topology, position, axis, undeformed))
        return mesh

    def __getstate__(self) -> tuple[Any, ...]:
        return self._topology, self._position, self._axis, self._undeformed

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._topology, position, self._axis, self._undeformed = state
        labels = {**position._labels, "node": self._topology.node_ids}
        self._position = with_name(relabelled(position, labels), "position")
        self._memory: dict[str, Any] = {}

    @property
    def _states(self) -> tuple[str, ...]:
        """The names of the states' axes."""
        return tuple(self._position.sizes)[:-2]

    @property
    def _radial(self) -> int | None:
        """Which coordinate is the radius."""
        if self._axis == "other":
            raise ValueError(
                "the sizes of the elements are not known: the file does not say whether it is axisymmetric, "
                "or has a coord_type that we lack, such as a spherical one. Give weights of your own, or say "
                "what holds with Fields(run, mesh=...): mesh.axisymmetric('y'), or mesh.axisymmetric(None) "
                "for Cartesian coordinates."
            )
        return None if self._axis is None else "yx".index(self._axis)

    def _cartesian(self) -> Self:
        """For what needs the shapes of the elements, and not their sizes."""
        if self._axis != "other":
            return self
        return self._of(self._topology, self._position, None, self._undeformed)

    def _at_states_of(self, value: Any) -> Self:
        """The mesh at those of its times, say, that a value has as labels or as a scalar coordinate."""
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
        """The mesh with other positions of its nodes, or with the same under another unit."""
        if position is self._position:
            return self
        return self._of(self._topology, position, self._axis, self._undeformed)

    def _remembered(self, name: str, compute: Callable[[], T]) -> T:
        """What is computed only once, unless derivatives are recorded: a graph serves one backward pass."""
        data = self._position._data
        if data.requires_grad or (data.is_cpu and not is_plain(data)):
            return compute()
        if name not in self._memory:
            with torch.inference_mode(False):
                self._memory[name] = compute()
        result: T = self._memory[name]
        return result

    def _batches(self, elements: Indices | None, copies: int = 1) -> Iterator[ElementBatch]:
        """Elements in their blocks' order, or all, less unknown types. Sized for `copies` of a vector."""
        for (kind, _), run in itertools.groupby(
            self._topology.by_block(elements), lambda x: (x[0].type, x[0].rule)
        ):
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
                yield ElementBatch(
                    kind, here, torch.from_numpy(nodes).to(self._position.device), nodes, block, chosen
                )

    def _integrals(
        self, elements: Indices | None, copies: int = 1
    ) -> Iterator[tuple[ElementBatch, Integrals]]:
        """The batches with their integrals. An element that has none raises."""
        position, undeformed = self._position._data, self._undeformed
        span = self._remembered("span", lambda: _span(position))
        span_before = 3 if undeformed is None else _span(undeformed)
        extent = position.amax() - position.amin() if position.numel() else position.sum()
        for batch in self._batches(elements, max(copies, math.prod(position.shape[:-2]))):
            dimension = batch.kind.shape.dimension
            integrals = Integrals(batch.kind, batch.gather(position), span <= dimension, self._radial)
            if "measures" not in self._memory:  # or all have been found sound
                before = None
                if undeformed is not None and max(span, span_before) <= dimension:
                    before = Integrals(batch.kind, batch.gather(undeformed), True, None)
                if (folded := is_folded(batch.kind, batch.indices)).any():
                    flaw = "repeats nodes in a way that makes no simpler solid"
                    has_it = torch.from_numpy(folded).expand(integrals.measure.shape)
                    raise self._degenerate(batch, flaw, has_it)
                for flaw, has_it in integrals.flaws(extent, before):
                    if any_true(has_it):
                        raise self._degenerate(batch, flaw, has_it)
            yield batch, integrals

    def _measures(self, elements: Indices | None = None) -> Tensor:
        """Of any elements, or of all: (..., element). It is 1 for a point, and NaN for an unknown type."""

        def measure(elements: Indices | None) -> Tensor:
            count = len(self._topology.element_ids if elements is None else elements)
            position = self._position._data
            measures = position.new_full((*position.shape[:-2], count), math.nan, dtype=torch.float64)
            for batch, integrals in self._integrals(elements):
                measures[..., batch.places] = integrals.measure
            return measures

        if elements is None:
            return self._remembered("measures", lambda: measure(None))
        if "measures" in self._memory:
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
            f"element {show_label(element)}, a {batch.kind.name}, is "
            f"degenerate{''.join(when)}: it {flaw}. Check its nodes, which go in "
            "VTK's order, or leave it out of the field with drop_sel."
        )


def is_plane(position: Tensor) -> bool:
    """Whether some nodes, (..., node, 3), lie in z = 0 but for rounding."""
    return not position.numel() or not any_true(
        position[..., 2].abs() > _OFF_PLANE * _spread(position).amax()
    )


def _spread(position: Tensor) -> Tensor:
    """For each coordinate, how far from the first node of its state any node lies."""
    offsets = (position.detach() - position.detach()[..., :1, :]).abs_().nan_to_num_(0, 0)
    return torch.stack([column.amax() for column in offsets.unbind(-1)])


def _span(position: Tensor) -> int:
    """How many coordinates the nodes need, from x on: the later ones are the same for all."""
    if not position.numel():
        return 1
    spread = _spread(position)
    return next((axis + 1 for axis in (2, 1) if any_true(spread[axis] > _ROUNDING * spread.amax())), 1)
