"""Joining values along an axis that is given by its position in a region view."""

from collections.abc import Iterable, Sequence

from ..._core import JOINED, Core, CoreT, convert_operands, entry_point, promote, wrong_types
from ..._engines import join
from ...axes import AxisError
from .._views import IndexedView, KView, ShapedView, View
from ._along_views import SHAPED_VIEWS

__all__ = ["cat", "stack"]


@entry_point()
def stack(views: Iterable[ShapedView[CoreT]], dim: int = 0) -> CoreT:
    """Values of one type and shape, on a new, unnamed axis of the viewed region.

    Examples:
        >>> from neml2.types import Vec, stack
        >>> stack([Vec.zeros(4).sub_batch, Vec.ones(4).sub_batch]).shape
        torch.Size([4, 2, 3])
    """
    views = list(views)
    values = _operands("stack", views, (ShapedView,))
    at = views[0]._position(dim, new_axes=1) - views[0]._span.start
    return join(values, [None] * len(values), (None, views[0]._ROLE, at), broadcast=False)


@entry_point()
def cat(views: Iterable[IndexedView[CoreT] | KView[CoreT]], dim: int = -1) -> CoreT:
    """Values of one type, end to end along an axis of the viewed region. Their labels are joined too.

    `dim` counts in the first view. If that axis has a name, it is found in the others by name.

    Examples:
        >>> from neml2.types import Scalar, cat
        >>> cat([Scalar([1, 2]).dynamic_batch, Scalar([3]).dynamic_batch]).data
        tensor([1., 2., 3.], dtype=torch.float64)
    """
    views = list(views)
    values = _operands("cat", views, (IndexedView, KView))
    position = views[0]._position(dim)
    role = values[0]._layout.roles[position]
    name, positions = _joined_axis(values, position)
    return join(
        values, positions, (name, role, position - values[0]._layout.span(role).start), broadcast=False
    )


def _operands(function: str, views: Sequence[View[CoreT]], kinds: tuple[type, ...]) -> Sequence[CoreT]:
    if not views:
        raise AxisError("there is nothing to join. Give at least one view.")
    first = views[0]
    for view in views:
        if not isinstance(view, kinds):
            raise wrong_types(function, SHAPED_VIEWS, [view])
        if type(view) is not type(first) or type(view._value) is not type(first._value):
            raise TypeError(f"{function} takes the same view of values of one type, not {first} and {view}.")
        if [len(names) for names in view._value._layout] != [len(names) for names in first._value._layout]:
            raise AxisError(
                "the values differ in their numbers of k, batch, sub or base axes. "
                "Give them the same axes first, with retag, expand or broadcast_like."
            )
    return promote(convert_operands(JOINED, [view._value for view in views]))


def _joined_axis(values: Sequence[Core], position: int) -> tuple[str | None, list[int]]:
    """The name of the joined axis, and its position in each value."""
    at_position = [value._layout.dims[position] for value in values]
    names = [name for name in at_position if name is not None]
    name = names[0] if names else None
    role = values[0]._layout.roles[position]
    if role == "base":  # base axes go by position, and keep a name only if they agree on it
        return name if set(at_position) <= {name, None} else None, [position] * len(values)
    positions = []
    for number, value in enumerate(values, 1):
        dims = value._layout.dims
        axis = dims.index(name) if name is not None and name in dims else position
        if dims[axis] not in (name, None) or value._layout.roles[axis] != role:
            raise AxisError(
                f"operand {number} has no {role} axis {name!r} to join. Rename or retag its axis."
            )
        positions.append(axis)
    return name, positions
