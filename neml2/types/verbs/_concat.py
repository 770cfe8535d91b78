"""Joining values along an axis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from ..._core import Core, CoreT, as_labels, entry_point, labels_without, promote, relabelled, wrong_types
from ..._engines import in_common_dtype, join
from ...axes import ROLES, AxisError, Role
from ._arguments import axis_position, one_of


@entry_point()
def concat(
    values: Iterable[CoreT],
    dim: str | Mapping[str, Any] | Core,
    *,
    role: Literal["k", "batch", "sub"] | None = None,
) -> CoreT:
    """Join values of one type along an axis that they have, or along a new one.

    The other axes broadcast as in arithmetic, so their labels must be equal. The result has the attrs
    that all the values have alike, and values in different `units` are an error.

    Args:
        values: the values. One that lacks the axis counts as a single entry on it.
        dim: the axis's name; or the labels that it gets, as a mapping from its name, a `Scalar` or
            `DataArray` on that axis, or a named `pandas.Index`.
        role: the role of a new axis, which goes first in its region. By default batch.

    Examples:
        >>> import neml2
        >>> slow, fast = neml2.SR2.zeros(41).named("time"), neml2.SR2.ones(41).named("time")
        >>> neml2.concat([slow, fast], "time").sizes
        {'time': 82, 'sr2': 6}
        >>> neml2.concat([slow, fast], {"rate": [0.01, 1.0]}).sizes
        {'rate': 2, 'time': 41, 'sr2': 6}
    """
    if isinstance(values, Core | Mapping):
        raise TypeError("concat takes its values in a list, as in concat([a, b], 'time').")
    parts = list(values)
    one_of(role, "role", (None, *ROLES[:-1]))
    _check_alike(parts)
    name, coords = _name_and_coords(dim)
    its_role, at = _place(parts, name, role)
    if coords is not None:
        parts = [relabelled(part, labels_without(part, [name])) for part in parts]
    _check_labelled_alike(parts, name)
    positions = [part.dims.index(name) if name in part.dims else None for part in parts]
    joined = join(promote(in_common_dtype(parts)), positions, (name, its_role, at), broadcast=True)
    return relabelled(joined, {**joined._labels, **as_labels(coords, joined._layout, joined.shape)})


def _check_alike(parts: Sequence[Core]) -> None:
    if not parts:
        raise ValueError("concat needs at least one value.")
    first = parts[0]
    for part in parts:
        if not isinstance(part, Core) or type(part) is not type(first):
            raise wrong_types("concat", ["values of one type"], [first, part])
        if part._layout.base != first._layout.base or part.base_shape != first.base_shape:
            raise AxisError("the bases differ in their names or sizes. Join values whose entries are alike.")
        if part.k_ndim != first.k_ndim:
            raise AxisError("the values differ in their number of k axes. Join tangents only with tangents.")


def _name_and_coords(dim: Any) -> tuple[str, Mapping[str, Any] | None]:
    if isinstance(dim, str):
        return dim, None
    if isinstance(dim, Mapping) and len(dim) == 1:
        return next(iter(dim)), dim
    names = dim.dims if hasattr(dim, "dims") else [getattr(dim, "name", None)]
    if len(names) == 1 and isinstance(names[0], str):
        return names[0], {names[0]: dim}
    raise AxisError(
        f"dim must be one name, or a mapping such as {{'case': labels}}, not {type(dim).__name__}."
    )


def _place(parts: Sequence[Core], name: str, asked: Role | None) -> tuple[Role, int]:
    """The role of the axis, and its place within that region."""
    having = [part._layout for part in parts if name in part._layout.dims]
    roles = [layout.roles[axis_position(layout, name)] for layout in having] + ([asked] if asked else [])
    for role in roles:
        if role != roles[0]:
            raise AxisError(
                f"axis {name!r} would have the roles {roles[0]!r} and {role!r}. Give it one with .retag(...)."
            )
    role = roles[0] if roles else "batch"
    return role, having[0].region(role).index(name) if having else 0


def _check_labelled_alike(parts: Sequence[Core], name: str) -> None:
    some = any([name in part._labels for part in parts])
    for number, part in enumerate(parts, 1):
        if some and name not in part._labels:
            raise AxisError(
                f"operand {number} has no labels on axis {name!r}, while others have. Label it with "
                f"assign_coords or expand_dims({{{name!r}: [label]}}), or remove theirs with drop_vars."
            )
