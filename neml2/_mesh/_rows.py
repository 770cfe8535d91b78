"""A field as a plain tensor that lines up with its mesh, and the conversion of results back to values."""

import functools
import math
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from .._core import Core, Rule, acting_along, line_up, with_labels
from .._engines import as_table, holds_rotations, inexact, require_symmetry
from .._kernels import quaternions
from .._kernels.averages import rotation_mean
from .._kernels.basics import outer
from ..axes import AxisError, Labels, Names
from ._geometry import ElementBatch, Geometry
from ._matching import axis_of, positions_in, refuse_repeats
from ._topology import OWN_NODES, POINTS, Block, Indices, rule_of, title

V = TypeVar("V", bound=Core)


class FieldRows(Generic[V]):
    """A field as a table with a row for each node or element, in a form that can be weighted and added.

    Attributes:
        axis: "node" or "element".
        inner: `qp` or `local_node`, if a field on the elements has that axis. Each element then has `width`
            rows of data, one after the other.
        mesh: the mesh, at the states that the field has.
        rows: the index in the mesh of each node or element, or None if the field has all of them in order.
        data: (..., row, column). The mesh's states come last among the leading axes, so that they broadcast.
            The columns are the stored components. For a rotation they are q qᵀ, which is equal for q and −q.
        others: the data of any further operands, with the same leading axes.
    """

    def __init__(
        self, verb: str, mesh: Geometry, value: V, axis: str | None = None, others: Sequence[Core] = ()
    ) -> None:
        self.axis = axis_of(verb, value, axis)
        self.rows = positions_in(mesh, value, self.axis)
        mesh = mesh._at_states_of(value)
        for operand in others:
            mesh = mesh._at_states_of(operand)
        self.mesh, self.is_rotation = mesh, holds_rotations(value, verb)
        inner = [x for x in (POINTS, OWN_NODES) if self.axis == "element" and x in value._layout.lead]
        self.inner: str | None = inner[0] if inner else None
        self.width = value.sizes[inner[0]] if inner else 1
        if self.is_rotation and (inner or verb in ("mean", "to_nodes", "to_elements")):
            require_symmetry("a mean, as in x.mean('element', weights='volume')", [value], None)
        places = [value._layout.position(name) for name in (self.axis, *inner[:1])]
        self.value = acting_along(inexact(value), places)
        nodes = as_table(mesh._position, [len(mesh._states)])
        lined, self._layout, self._labels = line_up([nodes, as_table(self.value, places), *others])
        lead = len(self._layout.lead)
        self._found = tuple([self._layout.position(name) for name in mesh._states])
        self._last = tuple(range(lead - len(self._found), lead))
        _, data, *self.others = [tensor.movedim(self._found, self._last) for tensor in lined]
        if self.is_rotation:
            data = outer(q := quaternions.from_either(data.double()), q)
        self.inner_labels = value._labelled.get(self.inner or "")
        if self.inner is not None:
            data = self._in_order(self.inner, data, lead + 1).flatten(lead, lead + 1)
        self.data = data.reshape(*data.shape[: lead + 1], math.prod(data.shape[lead + 1 :]))

    def _in_order(self, name: str, data: Tensor, axis: int) -> Tensor:
        """Sort each element's points by their labels, and check that there is the right number of them."""
        topology, labels = self.mesh._topology, self.inner_labels
        if labels is not None and labels.values.dtype.kind in "iu" and len(labels):
            self.inner_labels = labels[order := np.argsort(labels.values)]
            numbers = self.inner_labels.values
            if numbers[0] not in (0, 1) or (np.diff(numbers) != 1).any():
                raise AxisError(f"the axis {name!r} has only the entries {numbers}. Give the whole axis.")
            if (np.diff(order) < 0).any():
                data = data.index_select(axis, torch.from_numpy(order).to(data.device))
        most = topology.most_points if name == POINTS else topology.most_nodes
        # A part that was saved from a mesh of several types still has the padding of the whole.
        if self.width > most and (name == OWN_NODES or data.tensor_split([most], axis)[1].isnan().all()):
            most = self.width
        for block, _, _ in topology.by_block(None if self.rows is None else np.sort(self.rows)):
            if not (count := self._rows_in(block)) <= self.width <= most:
                raise AxisError(
                    f"the axis {name!r} has {self.width} entries, but each element of {title(block)} has "
                    f"{count}. Give the whole axis, or pick one entry with sel."
                )
        return data

    def _rows_in(self, block: Block) -> int:
        """The number of rows that each element of a block uses. Any further rows are padding."""
        if self.inner == POINTS:
            return len(rule_of(block).weights)
        return block.connectivity.shape[1] if self.inner else 1

    def covered(self) -> Indices | None:
        """The sorted elements that the field has, or whose nodes it all has. None stands for all."""
        topology, rows = self.mesh._topology, self.rows
        refuse_repeats(topology, self.axis, rows)
        if rows is None or self.axis == "element":
            return None if rows is None else np.sort(rows)
        if not len(elements := topology.elements_among(rows)):
            raise AxisError(
                f"the field's {len(rows):,} nodes make up no whole element, so it has no extent in the mesh. "
                "Select more of them, or take a plain mean or sum over 'node'."
            )
        return elements

    def rows_of(self, batch: ElementBatch) -> Tensor:
        """The rows of `in_mesh_order` that belong to each element of a batch: (row, element)."""
        if self.axis == "node":
            return batch.nodes
        within = np.arange(self._rows_in(batch.block))[:, None]
        return batch.nodes.new_tensor(batch.elements.astype(np.int64) * self.width + within)

    def within(self, batch: ElementBatch) -> Tensor:
        """The numbers of the elements in a batch: (..., column, row, element)."""
        return batch._replace(nodes=self.rows_of(batch)).gather(self.in_mesh_order)

    @property
    def copies(self) -> int:
        """The amount of data in a row, counted in vectors of three numbers. It sets the size of batches."""
        return math.prod(self.data.shape[:-2]) * self.data.shape[-1] // 3

    def zeros(self, rows: int, columns: int) -> Tensor:
        """Allocate a result, with the leading axes and the dtype that the field and mesh give together."""
        nothing = self.data[..., :0, :1] * self.mesh._position._data[..., :0, :1].double()
        return nothing.new_zeros(*nothing.shape[:-2], rows, columns)

    @functools.cached_property
    def in_mesh_order(self) -> Tensor:
        """The data with a row for every node or element of the mesh. Rows that the field lacks are 0."""
        if self.rows is None:
            return self.data
        *lead, _, columns = self.data.shape
        whole = self.data.new_zeros(*lead, len(self.mesh._topology.ids(self.axis)), self.width, columns)
        whole[..., self.rows, :, :] = self.data.unflatten(-2, (len(self.rows), self.width))
        return whole.flatten(-3, -2)

    def in_layout_order(self, data: Tensor) -> Tensor:
        """Move the leading axes from their order in `data` to their order in a result."""
        return data.movedim(self._last, self._found)

    def result(
        self,
        rule: Rule,
        data: Tensor,
        along: Sequence[tuple[str, Labels | None]] = (),
        factors: Sequence[Core] = (),
        base: tuple[type[Core], Names, Sequence[int]] | None = None,
    ) -> V:
        """Wrap numbers that are laid out like `data` as a value.

        Args:
            along: the axes that replace the field's mesh axes, with their labels. Empty after a reduction.
            factors: the other operands of the rule.
            base: the result's type and the names and sizes of its base axes, if they differ from the field's.
        """
        value = self.value
        cls, names, shape = base or (type(value), value._layout.base, value.base_shape)
        if self.is_rotation:
            data = _mean_quaternion(data.unflatten(-1, (4, 4)))
            data = quaternions.to_mrp(data) if value._ROTATION == "mrp" else data
        data = self.in_layout_order(data.reshape((*data.shape[:-1], *shape)))
        layout, labels = self._layout.with_base(names), self._labels
        own = value._layout.position(self.axis)
        for name, entries in along:
            if name in (POINTS, OWN_NODES):
                role = value.roles[value.dims.index(name)] if name in value.dims else "sub"
                place = layout.region(role).index("element") + 1 if "element" in layout.region(role) else 0
            else:
                later = value.dims[own + 1 : value._layout.span(role := value.roles[own]).stop]
                place = len(layout.region(role)) - sum([x is None or x != self.inner for x in later])
            layout, labels = layout.with_axes(role, place, [name]), with_labels(labels, name, entries)
        sources = range(len(self._layout.lead), len(layout.lead))
        data = data.movedim(tuple(sources), tuple([layout.position(name) for name, _ in along]))
        result: V = rule.result([value, *factors], data, layout.checked(), labels, cls, [self.mesh._position])
        return result


def _mean_quaternion(moments: Tensor) -> Tensor:
    """The principal eigenvector of a sum of q qᵀ. The matrix's square shares it, so it is the rows' mean."""
    weights = (moments * moments).sum(-1, keepdim=True)
    return rotation_mean(moments.masked_fill(weights == 0, 1), (moments.ndim - 2,), weights, False)
