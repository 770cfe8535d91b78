"""Putting several values together: `align` gives them the same labels, and `concat` joins them."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ... import _engines
from ..._compat import untraced
from ..._core import (
    JOINED,
    Core,
    CoreT,
    as_labels,
    axis_attrs,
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
    first_difference,
    merge_labels,
    on_common_mesh,
    require_same_codes,
    snapped,
    with_coordinates,
    without_coordinates,
)
from ._arguments import as_tuple, axis_position, one_of, require_axis, required_labels
from ._lookup import find_labels, index_of
from ._units import in_same_coordinate_units

Join = Literal["inner", "outer", "left", "right", "exact", "override"]


@entry_point()
@untraced
def align(
    *values: Any, join: Join, fill_value: Any = math.nan, exclude: str | Iterable[str] = ()
) -> tuple[Any, ...]:
    """The implementation of `neml2.align` for values."""
    one_of(join, "join", get_args(Join))
    if not all([isinstance(value, Core) for value in values]):
        raise wrong_types("align", ["values"], values)
    excluded = as_tuple(exclude)
    results = in_same_coordinate_units(values)
    for dim in excluded:
        require_axis(values, dim)
    for name in dict.fromkeys([name for value in values for name in value._layout.lead]):
        sharing = [number for number, value in enumerate(values) if name in value._layout.lead]
        if name is not None and name not in excluded and len(sharing) > 1:
            results = _merge_rounded_labels(results, name, join)
            if join == "exact":
                merge_labels([{name: v._labels[name]} if name in v._labels else {} for v in results])
            aligned = _align_axis([results[number] for number in sharing], name, join, fill_value)
            for number, value in zip(sharing, aligned, strict=True):
                results[number] = value
    return tuple(results)


def _merge_rounded_labels(values: Sequence[Core], name: str, join: str) -> list[Core]:
    """Make labels equal that differ only by rounding.

    A left or right join keeps the labels of that side. Other joins keep those of the highest precision.
    """
    axes = list({value._labels[name]: None for value in values if name in value._labelled})
    if all([axis.equals(axes[0]) for axis in axes]):
        return list(values)
    axes = axes[::-1] if join == "right" else axes
    if join in ("inner", "outer"):
        axes.sort(key=lambda axis: -axis.values.itemsize)
    earlier: dict[np.dtype[Any], NDArray[Any]] = {}  # by dtype, since rounding depends on it
    changed = {}
    for axis in [axis for axis in axes if axis.values.dtype.kind in "iuf"]:
        own = axis.values
        for known in earlier.values():
            labels = snapped(own, known)
            if first_difference(labels, own) is not None:
                _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
                own = np.where(counts[places] > 1, own, labels)  # never merge two labels of one axis
                changed[axis] = Labels(own, axis.attrs)
        earlier[own.dtype] = np.union1d(earlier.get(own.dtype, own), own)
    return [
        _with_labels(value, name, changed[value._labels[name]])
        if value._labels.get(name) in changed
        else value
        for value in values
    ]


def _align_axis(values: Sequence[Core], name: str, join: str, fill_value: Any) -> Sequence[Core]:
    axes = [value._labels[name] for value in values if name in value._labelled]
    sizes = [value.sizes[name] for value in values]
    same_size = all([size == sizes[0] for size in sizes])
    if same_size and not axes:
        return values
    if same_size and join == "override":
        return [_with_labels(value, name, axes[0]) for value in values]
    if same_size and all([axes[0].equals(axis) for axis in axes]):
        labels = on_common_mesh(name, axes[0].with_attrs(axis_attrs(name, axes)), axes)
        return [_with_labels(value, name, labels) for value in values]
    if join in ("exact", "override"):
        raise AxisError(
            f"axis {name!r} has the sizes {', '.join(map(str, sizes))}, and join={join!r} moves no entries. "
            "Use 'inner', 'outer', 'left' or 'right'."
        )
    axes = [required_labels(value, name) for value in values]
    attrs = axis_attrs(name, axes)
    labels = on_common_mesh(name, Labels(_joined_labels(axes, join), attrs), axes)
    return [
        reindex("align", value, name, find_labels(name, axis, labels.values), labels, fill_value)
        for value, axis in zip(values, axes, strict=True)
    ]


def _joined_labels(axes: Sequence[Labels], join: str) -> Any:
    if join in ("left", "right"):
        return axes[0 if join == "left" else -1].values
    indexes = [index_of(axis) for axis in dict.fromkeys(axes)]
    joined = functools.reduce(lambda a, b: a.union(b) if join == "outer" else a.intersection(b), indexes)
    dtypes = [axis.values.dtype for axis in axes]
    return np.asarray(joined, dtypes[0] if len(set(dtypes)) == 1 and dtypes[0].kind in "iu" else None)


def _with_labels(value: Core, name: str, labels: Labels) -> Core:
    return relabelled(value, with_coordinates(value._labels, {name: labels.with_auxiliary({})}))


@entry_point()
def concat(
    values: Iterable[CoreT],
    dim: str | Mapping[str, Any] | Core,
    *,
    role: Literal["k", "batch", "sub"] | None = None,
    join: Join | None = None,
    fill_value: Any = math.nan,
) -> CoreT:
    """The implementation of `neml2.concat` for values."""
    parts = list(values)
    one_of(role, "role", (None, *ROLES[:-1]))
    _check_joinable(parts)
    require_same_codes([part._attrs for part in parts])
    parts = in_same_coordinate_units(convert_operands(JOINED, parts))
    name, coords = name_and_coords(dim)
    its_role, at = _place(parts, name, role)
    meshes = [next(filter(None, [axis.mesh for axis in part._labels.values()]), None) for part in parts]
    mesh = joined_mesh(meshes, parts, dim, join)
    parts = [with_mesh_link(part, mesh) for part in _with_scalars_along(parts, name, its_role)]
    if join is not None:
        parts = _aligned(parts, name, join, fill_value)
    if coords is not None:
        parts = [relabelled(part, without_coordinates(part._labels, [name])) for part in parts]
    _check_all_or_none_labelled(parts, name)
    positions = [part.dims.index(name) if name in part.dims else None for part in parts]
    joined = _engines.join(promote(in_common_dtype(parts)), positions, (name, its_role, at), broadcast=True)
    given = as_labels(coords, joined._layout, joined.shape)
    return relabelled(joined, with_coordinates(joined._labels, given))


def with_mesh_link(value: CoreT, mesh: Any) -> CoreT:
    """Link the value's element and node labels to `mesh`. None marks the mesh as unavailable."""
    link = MeshLink(mesh)
    labels = {name: axis.on_mesh(link) for name, axis in value._labels.items() if MESH in axis.origin}
    return relabelled(value, value._labels | labels) if labels else value


def joined_mesh(meshes: Sequence[Any], parts: Sequence[Any], dim: Any, join: Join | None) -> Any:
    """The mesh of the concatenated parts. If the node positions differ, the mesh gets the axis `dim`."""
    known, name = [mesh for mesh in meshes if mesh is not None], name_and_coords(dim)[0]
    if not known or (name not in known[0]._states and all([mesh == known[0] for mesh in known])):
        return next(iter(known), None)
    if name in ("element", "node") and all(map(known[0]._is_same_body, known)):  # parts of one mesh
        whole = max(known, key=lambda mesh: len(mesh._topology.ids(name)))
        ids = [part.coords.get(name, ()) for part in parts]
        return whole if all([np.isin(own, whole._topology.ids(name).values).all() for own in ids]) else None
    if len(known) < len(meshes) or name in ("element", "node") or not all(map(known[0]._has_rows_of, known)):
        raise AxisError(
            "the parts lie on different meshes, so the same element or node id means different places. "
            "Bring each to common axes first, with mesh.mean or mesh.probe, or leave such fields out."
        )
    positions = [mesh._position_along(name, part) for mesh, part in zip(meshes, parts, strict=True)]
    return known[0]._of_joined(concat(positions, dim, join=join).transpose(..., "node"))


def _with_scalars_along(parts: Sequence[Any], name: str, role: Role) -> list[Any]:
    """Turn scalar coordinates into coordinates along the joined axis, as xarray's `concat` does.

    The one called `name` becomes the axis's labels, and those that differ between the parts become auxiliary.
    """
    if not any([part._scalars for part in parts]):
        return list(parts)
    along = [{name, *x._labels[name].auxiliary} if name in x._labels else set[str]() for x in parts]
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


def _check_joinable(parts: Sequence[Core]) -> None:
    if not parts:
        raise ValueError("concat needs at least one value.")
    first = parts[0]
    for part in parts:
        if not isinstance(part, Core) or type(part) is not type(first):
            raise wrong_types("concat", ["values of one type"], [first, part])
        if part._layout.base != first._layout.base or part.base_shape != first.base_shape:
            raise AxisError("the bases differ in their names or sizes. Give all values the same base axes.")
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
    """Pad each axis that has no labels in any part to the largest size that it has."""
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
    """The role of the joined axis, and its position within that region."""
    having = [part._layout for part in parts if name in part._layout.dims]
    roles = [layout.roles[axis_position(layout, name)] for layout in having] + ([asked] if asked else [])
    for role in roles:
        if role != roles[0]:
            raise AxisError(
                f"axis {name!r} would have the roles {roles[0]!r} and {role!r}. Give it one with .retag(...)."
            )
    role = roles[0] if roles else "batch"
    return role, having[0].region(role).index(name) if having else 0


def _check_all_or_none_labelled(parts: Sequence[Core], name: str) -> None:
    some = any([name in part._labelled for part in parts])
    for number, part in enumerate(parts, 1):
        if some and name not in part._labelled:
            raise AxisError(
                f"operand {number} has no labels on axis {name!r}, while others have. Label it with "
                f"assign_coords or expand_dims({{{name!r}: [label]}}), or remove theirs with drop_vars."
            )
