"""How types and roles are recorded in xarray objects. Files use the same convention."""

import json
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal

import xarray as xr

from .._core import FIXED_TYPES
from ..axes import INPUT_SUFFIX, MANDEL_SUFFIX, ROLES, AxisError, BaseAxis, Role, base_axis, placeholder_role

Packing = Literal["physical", "mandel"]

FORMAT_VERSION = 2
FORMAT_ATTR = "neml2_format"  # on the dataset
NOTES_ATTR = "neml2"  # on a variable: a JSON object
ROLE_ATTR = "neml2_role"  # on a coordinate
AXIS_ATTR = "neml2_axis"  # on a coordinate of components: its original name, to detect a rename
UNITS_ATTR = "neml2_units"  # on a variable: its unit, in our own spelling
ADDED_ATTR = "neml2_added"  # a JSON object: the attributes that are in a file only for other programs
CONVENTION_ATTRS = (NOTES_ATTR, ROLE_ATTR, AXIS_ATTR, UNITS_ATTR, ADDED_ATTR)


def check_packing(packing: object) -> None:
    if packing not in ("physical", "mandel"):
        raise ValueError(f"packing must be 'physical' or 'mandel', not {packing!r}.")


def component_axis(dim: Hashable) -> BaseAxis | None:
    """The reserved axis that a dimension such as `sr2`, `sr2_in` or `sr2_mandel` stands for."""
    return base_axis(dim.removesuffix(MANDEL_SUFFIX)) if isinstance(dim, str) else None


def packed_name(dim: str, packing: Packing) -> str:
    """A dimension's name under a packing, such as `sr2` or `sr2_mandel`. Most have only one name."""
    axis = component_axis(dim)
    if axis is None or axis.weights is None:
        return dim
    return axis.name + MANDEL_SUFFIX if packing == "mandel" else axis.name


def base_coords(dims: Sequence[Hashable]) -> dict[Hashable, xr.Variable]:
    """The coordinates of the reserved base axes among `dims`, such as a type's `BASE_DIMS`."""
    return {
        dim: xr.Variable((dim,), list(axis.labels), {ROLE_ATTR: "base", AXIS_ATTR: dim})
        for dim in dims
        if (axis := component_axis(dim))
    }


def read_notes(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """A variable's notes, which are the JSON object in its attribute `neml2`. Empty if it has none."""
    text = attrs.get(NOTES_ATTR, "{}")
    try:
        notes = json.loads(text)
    except (TypeError, ValueError):
        notes = None
    kinds = {"roles": dict, "base": list}
    if not isinstance(notes, dict) or not all(isinstance(notes[x], kinds[x]) for x in kinds if x in notes):
        raise ValueError(
            f"the attribute {NOTES_ATTR!r} should be a JSON object that records the roles of axes, "
            f"but is {text!r}. Delete it and state the roles with roles=."
        )
    return notes


def with_notes(attrs: Mapping[Any, Any], **notes: Any) -> dict[Any, Any]:
    """A copy of `attrs` with these entries set in the attribute `neml2`. Empty entries are left out."""
    merged = {key: note for key, note in {**read_notes(attrs), **notes}.items() if note}
    rest = {key: value for key, value in attrs.items() if key != NOTES_ATTR}
    return {**rest, NOTES_ATTR: json.dumps(merged, sort_keys=True)} if merged else rest


def with_renamed_axes(attrs: Mapping[Any, Any], names: Mapping[Any, str]) -> dict[Any, Any]:
    """A copy of `attrs` whose notes follow a renaming of axes."""
    notes = read_notes(attrs)
    roles = {names.get(dim, dim): role for dim, role in notes.get("roles", {}).items()}
    return with_notes(attrs, roles=roles, base=[names.get(dim, dim) for dim in notes.get("base", [])])


def with_added(attrs: Mapping[Any, Any], **defaults: str) -> dict[Any, Any]:
    """A copy of `attrs` with those `defaults` that it lacks. They are listed, so reading can remove them."""
    new = {key: default for key, default in defaults.items() if key not in attrs}
    added = json.loads(attrs.get(ADDED_ATTR, "{}")) | new
    return {**attrs, **new, ADDED_ATTR: json.dumps(added)} if added else dict(attrs)


def without_added(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    """Undo `with_added`, except for attributes that have been changed since."""
    added = json.loads(attrs.get(ADDED_ATTR, "{}"))
    unchanged = [key for key in added if key in attrs and str(attrs[key]) == added[key]]
    return {key: x for key, x in attrs.items() if key not in (ADDED_ATTR, *unchanged)}


def mesh_variables(obj: xr.Dataset | xr.DataArray) -> dict[str, Hashable]:
    """The name of the variable that holds each part of the mesh, such as "connectivity".

    Results that xarray computes from one inherit its notes, so the first match counts, coordinates first.
    """
    fields = {} if isinstance(obj, xr.DataArray) else obj.variables
    parts: dict[str, Hashable] = {}
    for name, variable in {**obj.coords.variables, **fields}.items():
        may_be_part = '"mesh"' in str(variable.attrs.get(NOTES_ATTR))  # cheaper than parsing
        if may_be_part and (part := read_notes(variable.attrs).get("mesh")):
            parts.setdefault(str(part), name)
    return parts


def distinct_names(wishes: Sequence[tuple[str, str]], taken: Iterable[Hashable] = ()) -> list[str]:
    """A unique name for each (name, suffix). A name that is taken gets the suffix, then a number too."""
    claimed, names, numbers = set(taken), [], Counter[str]()
    used = claimed | {name for name, _ in wishes}
    for name, suffix in wishes:
        if name in claimed or role_in_name(name):
            name = stem = name + suffix
            while name in used or role_in_name(name):
                numbers[stem] += 1
                name = f"{stem}_{numbers[stem] + 1}"
            used.add(name)
        claimed.add(name)
        names.append(name)
    return names


def role_in_name(dim: Hashable) -> Role | None:
    """The role that a reserved name such as `sr2` or `sub_0` implies."""
    return "base" if component_axis(dim) else placeholder_role(str(dim))


def write_roles(dataset: xr.Dataset, roles: Mapping[str, Role]) -> xr.Dataset:
    """A shallow copy that records each role other than `batch` on the axis's coordinate and variables."""
    dataset = dataset.copy()
    written = {dim: role for dim, role in roles.items() if role != "batch" and role_in_name(dim) is None}
    for name, variable in dataset.variables.items():
        if name in written:
            variable.attrs[ROLE_ATTR] = written[str(name)]
        elif written.keys() & variable.dims:
            # The same text on all variables, since xarray's arithmetic drops attributes that conflict.
            variable.attrs = with_notes(variable.attrs, roles=written)
    return dataset


def read_roles(obj: xr.Dataset | xr.DataArray, skip: Container[Hashable] = ()) -> dict[Hashable, Role]:
    """The role of each dimension not in `skip`, from its name, else its coordinate, else the notes."""
    variables = [obj.variable] if isinstance(obj, xr.DataArray) else list(obj.variables.values())
    noted: dict[Hashable, Any] = {}
    for variable in variables:
        for dim, role in read_notes(variable.attrs).get("roles", {}).items():
            if dim in variable.dims and role not in noted.setdefault(dim, []):
                noted[dim].append(role)
    roles: dict[Hashable, Role] = {}
    for dim in [dim for dim in obj.dims if dim not in skip]:
        coordinate = obj.coords.variables.get(dim)
        stated = role_in_name(dim) or (None if coordinate is None else coordinate.attrs.get(ROLE_ATTR))
        found: list[Any] = [stated] if stated else noted.get(dim, ["batch"])
        if len(found) > 1 or found[0] not in ROLES:
            raise AxisError(
                f"axis {dim!r} is recorded with the role {' and '.join(map(repr, found))}, but needs exactly "
                f"one of {', '.join(ROLES)}. State it with roles=."
            )
        roles[dim] = found[0]
    return roles


def check_distinct_dims(dims: Sequence[Hashable], owner: str) -> None:
    for position, dim in enumerate(dims):
        if dim in dims[:position]:
            raise AxisError(
                f"{owner} has two axes named {dim!r}, which cannot be told apart. "
                f"Give them two names, such as {dim!r} and {f'{dim}_2'!r}."
            )


def usual_base_order(dims: Sequence[str]) -> list[str]:
    """The default order of base axes: alphabetical, with the input axes (`_in`) last."""

    def rank(dim: str) -> tuple[bool, int, str]:
        name = dim.removesuffix(MANDEL_SUFFIX)
        number = int(name.rpartition("_")[2]) if placeholder_role(name) else 0
        return name.endswith(INPUT_SUFFIX), -number, name

    return sorted(dims, key=rank)


def lone_half(dims: Sequence[str]) -> tuple[str, str] | None:
    """Find an axis such as `r2_i` whose partner `r2_j` is not in `dims`. Returns both names."""
    names = [dim.removesuffix(MANDEL_SUFFIX) for dim in dims]
    for dim, name in zip(dims, names, strict=True):
        stem = name.removesuffix(INPUT_SUFFIX)
        for base in FIXED_TYPES:
            for partner in map(str, base if stem in base else ()):
                if partner + name.removeprefix(stem) not in names:
                    return dim, partner + dim.removeprefix(stem)
    return None
