"""Joining values along an axis."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ... import _engines
from ..._core import (
    JOINED,
    Core,
    CoreT,
    as_labels,
    convert_operands,
    entry_point,
    promote,
    relabelled,
    wrong_types,
)
from ..._engines import in_common_dtype, reindex
from ...axes import (
    IS_UNION,
    MESH,
    ROLES,
    AxisError,
    Labels,
    MeshLink,
    Role,
    require_same_codes,
    with_coordinates,
    without_coordinates,
)
from ._align import Join, align
from ._arguments import axis_position, one_of
from ._units import in_same_coordinate_units


@entry_point()
def concat(
    values: Iterable[CoreT],
    dim: str | Mapping[str, Any] | Core,
    *,
    role: Literal["k", "batch", "sub"] | None = None,
    join: Join | None = None,
    fill_value: Any = math.nan,
) -> CoreT:
    """`neml2.concat` of values."""
    parts = list(values)
    one_of(role, "role", (None, *ROLES[:-1]))
    _check_alike(parts)
    require_same_codes([part._attrs for part in parts])
    parts = in_same_coordinate_units(convert_operands(JOINED, parts))
    name, coords = name_and_coords(dim)
    its_role, at = _place(parts, name, role)
    mesh = joined_mesh([mesh_of(part) for part in parts], parts, dim, join)
    parts = [with_mesh_link(part, mesh) for part in _with_scalars_along(parts, name, its_role)]
    if join is not None:
        parts = _aligned(parts, name, join, fill_value)
    if coords is not None:
        parts = [relabelled(part, without_coordinates(part._labels, [name])) for part in parts]
    _check_labelled_alike(parts, name)
    positions = [part.dims.index(name) if name in part.dims else None for part in parts]
    joined = _engines.join(promote(in_common_dtype(parts)), positions, (name, its_role, at), broadcast=True)
    return relabelled(
        joined, with_coordinates(joined._labels, as_labels(coords, joined._layout, joined.shape))
    )


def mesh_of(value: Core) -> Any:
    """The mesh that a value's elements or nodes know, if any."""
    return next(filter(None, [axis.mesh for axis in value._labels.values()]), None)


def with_mesh_link(value: CoreT, mesh: Any) -> CoreT:
    """The value with another mesh in place of the one that it knows. None is one that is not at hand."""
    link = MeshLink(mesh)
    labels = {name: axis.on_mesh(link) for name, axis in value._labels.items() if MESH in axis.origin}
    return relabelled(value, value._labels | labels) if labels else value


def joined_mesh(meshes: Sequence[Any], parts: Sequence[Any], dim: Any, join: Join | None) -> Any:
    """The mesh of some parts once they are joined. If its nodes differ between them, it gains their axis."""
    known, name = [mesh for mesh in meshes if mesh is not None], name_and_coords(dim)[0]
    if not known or (name not in known[0]._states and all([mesh == known[0] for mesh in known])):
        return next(iter(known), None)
    if name in ("element", "node") and all(map(known[0]._is_same_body, known)):  # parts of one mesh
        whole = max(known, key=lambda mesh: len(mesh._topology.ids(name)))
        ids = [part.coords.get(name, ()) for part in parts]
        return whole if all([np.isin(own, whole._topology.ids(name).values).all() for own in ids]) else None
    if len(known) < len(meshes) or name in ("element", "node") or not all(map(known[0]._has_rows_of, known)):
        raise AxisError(
            "the parts lie on different meshes, so one id of an element or a node means several things. "
            "Bring each to common axes first, with mesh.mean or mesh.probe, or leave such fields out."
        )
    positions = [mesh._position_along(name, part) for mesh, part in zip(meshes, parts, strict=True)]
    return known[0]._of_joined(concat(positions, dim, join=join).transpose(..., "node"))


def _with_scalars_along(parts: Sequence[Any], name: str, role: Role) -> list[Any]:
    """As in xarray, the scalar coordinate `name` labels the axis, and those that differ lie along it."""
    if not any([part._scalars for part in parts]):
        return list(parts)
    along: list[set[str]] = [
        {name, *x._labels[name].auxiliary} if name in x._labels else set() for x in parts
    ]
    everywhere = set.intersection(*[{*part._scalars, *own} for part, own in zip(parts, along, strict=True)])
    first = parts[0]._scalars
    fixed = {
        key
        for key in first.keys() - {name}
        if all([key in part._scalars and first[key].equals(part._scalars[key]) for part in parts])
    }
    results = []
    for part in parts:
        moving = {key: entry for key, entry in part._scalars.items() if key in everywhere - fixed}
        part = part.drop_vars(part._scalars.keys() - fixed - (moving.keys() & {name}))
        if moving:
            part = part if name in part.dims else part.expand_dims(name, role=role)
            rows = np.zeros(part.sizes[name], int)
            entries = {key: (name, x.values[rows], x.attrs) for key, x in moving.items() if key != name}
            part = part.assign_coords(entries)
        results.append(part)
    return results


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


def _aligned(parts: Sequence[CoreT], joined: str, join: Join, fill_value: Any) -> list[CoreT]:
    exclude = [joined] if any([joined in part.dims for part in parts]) else []
    padded = _padded(parts, joined, fill_value) if join == "outer" else parts
    results = list(align(*padded, join=join, fill_value=fill_value, exclude=exclude))
    grown = {
        dim for a, b in zip(parts, results, strict=True) for dim in b._labelled if a.sizes[dim] < b.sizes[dim]
    }
    for part in results if join == "outer" else ():
        for dim in grown & part._labels.keys():
            part._labels[dim].origin[IS_UNION] = True  # on labels that `align` has just made
    return results


def _padded(parts: Sequence[CoreT], joined: str, fill_value: Any) -> list[CoreT]:
    """The parts with each axis that none of them labels at its greatest size."""
    labelled = {name for part in parts for name in part._labelled} | {joined}
    sizes: dict[str, int] = {}
    for part in parts:
        for name in part._layout.lead:
            if name is not None and name not in labelled:
                sizes[name] = max(sizes.get(name, 0), part.sizes[name])
    padded = []
    for part in parts:
        for name, size in sizes.items():
            if (own := part.sizes.get(name, size)) < size:
                sources = np.where(np.arange(size) < own, np.arange(size), -1)
                part = reindex("concat", part, name, sources, Labels.blank(size), fill_value)
        padded.append(part)
    return padded


def name_and_coords(dim: Any) -> tuple[str, Mapping[str, Any] | None]:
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
    some = any([name in part._labelled for part in parts])
    for number, part in enumerate(parts, 1):
        if some and name not in part._labelled:
            raise AxisError(
                f"operand {number} has no labels on axis {name!r}, while others have. Label it with "
                f"assign_coords or expand_dims({{{name!r}: [label]}}), or remove theirs with drop_vars."
            )
