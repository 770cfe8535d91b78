"""How a mesh with an axis, such as `time` or a sweep over shapes, follows the verbs of its fields.

The fields get a coordinate that numbers the mesh's states. Whatever a verb does to the axis it does to that
coordinate, which then says which states are left, in which order, and on which axis.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from .._core import relabelled
from ..axes import Labels, with_coordinates, with_entry, without_coordinates
from ..types import Scalar

P = ParamSpec("P")
F = TypeVar("F", bound=Any)


def _mark(dim: str) -> str:
    return f"<state along {dim}>"


def mesh_follows(verb: Callable[Concatenate[F, P], F]) -> Callable[Concatenate[F, P], F]:
    @functools.wraps(verb)
    def method(fields: F, /, *args: P.args, **kwargs: P.kwargs) -> F:
        before = with_state_numbers(fields)
        result = verb(before, *args, **kwargs)
        return result if before is fields else with_followed_mesh(result)

    return method


def with_state_numbers(fields: F) -> F:
    """The fields with the numbers of their mesh's states, unless they have them, or the mesh has but one."""
    dims = [dim for dim in fields.mesh._states if dim in fields.sizes] if fields.mesh is not None else []
    if not dims or _mark(dims[0]) in fields.coords:
        return fields
    frame, mesh = fields._frame(dims), fields.mesh
    mesh = mesh._at_states_of(frame)
    frame.broadcast_like(mesh._position)  # which checks the sizes
    marks = {
        dim: Labels.blank(size).with_auxiliary({_mark(dim): Labels(np.arange(size))})
        for dim, size in frame.sizes.items()
    }
    result = fields._each(
        lambda _, x: relabelled(
            x, with_coordinates(x._labels, {dim: marks[dim] for dim in x.dims if dim in marks})
        )
    )
    result._mesh = mesh
    return result  # type: ignore[no-any-return]


def with_followed_mesh(fields: F) -> F:
    """Marked fields after a verb, without the marks and on the mesh in the states that they now have."""
    mesh = fields.mesh
    if mesh is None or not mesh._states:
        return fields
    marks = [_mark(dim) for dim in mesh._states]
    if not all([_is_untouched(fields, dim) for dim in mesh._states]):
        mesh = mesh._with_states(_position_after(fields, marks))
    result = fields._each(lambda _, value: value.drop_vars(marks, errors="ignore"))
    result._link(mesh)
    return result  # type: ignore[no-any-return]


def _position_after(fields: Any, marks: list[str]) -> Any:
    """The nodes' positions in the states that the marks name, with the fields' labels."""
    position = fields.mesh._position
    for dim, mark in zip(fields.mesh._states, marks, strict=True):
        axes = fields._axes_of(mark) if mark in fields.coords else None
        if axes is None or set(axes) & {"element", "node"}:  # it was reduced, or each point has its own state
            continue
        states = Scalar(fields.coords[mark].copy(), dims=axes)
        position = _at(position.drop_vars(dim, errors="ignore").rename({dim: mark}), mark, states)
        labels = position._labels | {axis: fields._labels[axis].with_auxiliary({}) for axis in axes}
        if not axes and dim in fields._scalars:
            labels = with_entry(labels, dim, fields._scalars[dim], 0)
        position = relabelled(position, without_coordinates(labels, marks))
    return position.transpose(..., "node")


def _is_untouched(fields: Any, dim: str) -> bool:
    """Whether the mesh, and with it all that it has computed, can stay as it is along an axis."""
    if _mark(dim) not in fields.coords:
        return True
    position, axis = fields.mesh._position, fields._labels.get(dim)
    ours, theirs = position._labels.get(dim, Labels.blank(position.sizes[dim])), fields.coords[_mark(dim)]
    return axis is not None and axis.equals(ours) and np.array_equal(theirs, np.arange(len(ours)))


def _at(position: Any, dim: str, states: Scalar) -> Any:
    """Positions in some states. A fraction lies between two, and NaN stands for none."""
    if not states.dtype.is_floating_point:
        return position.isel({dim: states}, drop=True)
    numbered = position.assign_coords({dim: np.arange(position.sizes[dim])})
    return numbered.interp({dim: states}, fill_value="extrapolate" if position.sizes[dim] > 1 else np.nan)
