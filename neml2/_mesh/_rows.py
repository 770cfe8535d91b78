"""A field as plain numbers that line up with its mesh, and the way back to a value."""

import math
from collections.abc import Sequence
from typing import Generic, TypeVar

from torch import Tensor

from .._core import Core, Rule, acting_along, line_up, with_labels
from .._engines import as_table, holds_rotations, inexact, require_symmetry
from .._kernels import quaternions
from .._kernels.averages import rotation_mean
from .._kernels.basics import outer
from ..axes import Labels, Names
from ._geometry import Geometry
from ._matching import axis_of, positions_in

V = TypeVar("V", bound=Core)


class FieldRows(Generic[V]):
    """A field with a row for each of its nodes or elements, whose entries may be weighted and added.

    Attributes:
        axis: "node" or "element".
        mesh: at the states that the field has.
        rows: where each lies in the mesh; None if they are the whole mesh's, in order.
        data: (..., row, column). The mesh's states come last among the leading axes, so that they broadcast.
            The columns are the stored components, or for a rotation q qᵀ, which is the same for q and −q.
        others: the data of further operands, with the same leading axes.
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
        if self.is_rotation and verb in ("mean", "to_nodes", "to_elements"):
            require_symmetry("a mean, as in x.mean('element', weights='volume')", [value], None)
        self._place = value._layout.position(self.axis)
        self.value = acting_along(inexact(value), [self._place])
        nodes = as_table(mesh._position, [len(mesh._states)])
        lined, self._layout, self._labels = line_up([nodes, as_table(self.value, [self._place]), *others])
        lead = len(self._layout.lead)
        self._found = tuple([self._layout.position(name) for name in mesh._states])
        self._last = tuple(range(lead - len(self._found), lead))
        _, data, *self.others = [tensor.movedim(self._found, self._last) for tensor in lined]
        if self.is_rotation:
            data = outer(q := quaternions.from_either(data.double()), q)
        self.data = data.reshape(*data.shape[: lead + 1], math.prod(data.shape[lead + 1 :]))

    @property
    def copies(self) -> int:
        """How many vectors' worth of numbers there are in a row."""
        return math.prod(self.data.shape[:-2]) * self.data.shape[-1] // 3

    def zeros(self, rows: int, columns: int) -> Tensor:
        """Room for a result."""
        nothing = self.data[..., :0, :1] * self.mesh._position._data[..., :0, :1].double()
        return nothing.new_zeros(*nothing.shape[:-2], rows, columns)

    def in_mesh_order(self) -> Tensor:
        """The data with a row for every node or element of the mesh, which is 0 where the field has none."""
        if self.rows is None:
            return self.data
        *lead, _, columns = self.data.shape
        whole = self.data.new_zeros(*lead, len(self.mesh._topology.ids(self.axis)), columns)
        whole[..., self.rows, :] = self.data
        return whole

    def in_layout_order(self, data: Tensor) -> Tensor:
        """Numbers with the leading axes of `data`, in the order that a result has them."""
        return data.movedim(self._last, self._found)

    def result(
        self,
        rule: Rule,
        data: Tensor,
        along: tuple[str, Labels | None] | None = None,
        factors: Sequence[Core] = (),
        base: tuple[type[Core], Names, Sequence[int]] | None = None,
    ) -> V:
        """A value from numbers that are laid out like `data`.

        Args:
            along: the axis that takes the place of the field's, if the numbers have rows.
            factors: the other operands of the rule.
            base: the type, and the names and sizes of its axes, if they are not the field's.
        """
        value = self.value
        cls, names, shape = base or (type(value), value._layout.base, value.base_shape)
        if self.is_rotation:
            data = _mean_quaternion(data.unflatten(-1, (4, 4)))
            data = quaternions.to_mrp(data) if value._ROTATION == "mrp" else data
        data = self.in_layout_order(data.reshape((*data.shape[:-1], *shape)))
        layout, labels = self._layout.with_base(names), self._labels
        if along is not None:
            role = value.roles[self._place]
            followers = value._layout.span(role).stop - self._place - 1
            layout = layout.with_axes(role, len(layout.region(role)) - followers, along[:1])
            data = data.movedim(len(self._layout.lead), layout.position(along[0]))
            labels = with_labels(labels, *along)
        result: V = rule.result([value, *factors], data, layout.checked(), labels, cls, [self.mesh._position])
        return result


def _mean_quaternion(moments: Tensor) -> Tensor:
    """The principal vector of a sum of q qᵀ. It is that of the square too, and so the mean of its rows."""
    weights = (moments * moments).sum(-1, keepdim=True)
    return rotation_mean(moments.masked_fill(weights == 0, 1), (moments.ndim - 2,), weights, False)
