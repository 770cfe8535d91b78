"""Lazily joins a Dataset's components into types, and its integration points into an axis."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..._core import shared_attrs
from ..._fields import TYPES, is_stress
from ..._units import ONE, same_unit
from ..._xarray import (
    FORMAT_ATTR,
    STEPWISE,
    UNITS_ATTR,
    base_coords,
    distinct_names,
    is_stepwise,
    mesh_dimension,
    read_roles,
    recorded_unit,
    stacked,
    write_roles,
)
from ...axes import did_you_mean, warn
from .._format import Format, Option, PlainShears, by_field
from ._arrays import complete_order, typed_arrays
from ._names import ComponentSet, find_sets, point_in, stray_shears
from ._shears import WITH_SHEARS, Shears, with_plain_shears

POINT_AXIS = "qp"

# The options of every format.
GATHERING = (
    Option("gather", None, "keep the file's own names, such as stress_xx"),
    Option("shear", "[NAME=]SCALING", "tensor, mandel or engineering; may be repeated", by_field),
    Option("order", "[NAME=]ORDER", "of unnamed components, such as sfepy or 'xx xy yy zz=0'", by_field),
)

_STORED_AS = "neml2_stored_as"  # a key in `encoding`: the name in the file, and a suffix such as `_node`
_TRUNCATED = re.compile(r".{30}_[xyz]", re.IGNORECASE)  # Exodus keeps 32 characters, so `_x` may be `_xx`


class _Field(NamedTuple):
    name: str
    suffix: str  # added if the name is taken; empty for a variable of the file itself
    variable: xr.Variable
    sources: list[str]  # the variables that it replaces
    may_end_in_point: bool = False  # true for `stress_xx_1`, but not for `backstress_1_xx`


def named_apart(
    fields: Sequence[tuple[str, str, xr.Variable]], taken: Iterable[str]
) -> dict[str, xr.Variable]:
    """Give unique names to (name, suffix, variable) entries. A repeated name gets its suffix: `_node`."""
    for name, suffix, variable in fields:
        variable.encoding[_STORED_AS] = name, suffix
    names = distinct_names([field[:2] for field in fields], taken)
    return {name: variable for name, (_, _, variable) in zip(names, fields, strict=True)}


class Gathering:
    """Applies the options `gather`, `shear` and `order` to one file."""

    def __init__(
        self,
        path: Path,
        file_format: Format,
        gather: object = True,
        shear: object = None,
        order: object = None,
    ) -> None:
        if not isinstance(gather, bool):
            raise TypeError(f"gather= takes True or False. For a pattern, use read(...).gather({gather!r}).")
        self._path, self._format, self._is_on, self._shears = path, file_format, gather, Shears(shear)
        self._has_options = shear is not None or order is not None
        if self._has_options and not gather:
            raise ValueError("shear= and order= say how to gather components. Leave out gather=False.")
        self._orders = {x: complete_order(order[x]) for x in order} if isinstance(order, Mapping) else {}
        self._order = None if order is None or isinstance(order, Mapping) else complete_order(order)

    def applied_to(self, dataset: xr.Dataset, keep: Collection[str]) -> xr.Dataset:
        """The Dataset with its components joined. Components named in `keep` also stay as variables.

        A file from `save` records its types, so it is left as it is unless `shear=` or `order=` is given.
        """
        if not self._is_on or (FORMAT_ATTR in dataset.attrs and not self._has_options):
            return dataset
        dataset = self._with_typed_arrays(self._with_numbered_columns(dataset))
        base = {dim for dim, role in read_roles(dataset).items() if role == "base"}
        numeric = {str(x): dataset.variables[x] for x in dataset.data_vars}
        numeric = {name: variable for name, variable in numeric.items() if variable.dtype.kind in "iuf"}
        scalars = {name: variable for name, variable in numeric.items() if base.isdisjoint(variable.dims)}
        typed = self._typed_sets(dataset, scalars)
        self._shears.finish(self._path)
        used = {source for field in typed for source in field.sources}
        fields = [
            _Field(_stored_as(name, x)[0], "", x, [name], name in scalars)
            for name, x in numeric.items()
            if name not in used
        ]
        fields, points = fields + typed, 0
        if POINT_AXIS not in (*dataset.dims, *dataset.variables):
            fields, points = _with_points(fields, base | {x for cls in TYPES.values() for x in cls.BASE_DIMS})
        # `u_x_1` is a component of a vector only if 1 has turned out to be an integration point.
        new = [x for x in fields if x.suffix and (not x.may_end_in_point or _is_tensor(x.variable.dims))]
        dataset = _replaced(dataset, new, keep) if new else dataset
        if points:
            dataset = dataset.assign_coords({POINT_AXIS: np.arange(1, points + 1)})
        return write_roles(dataset, {POINT_AXIS: "sub"}) if points else dataset

    def _with_numbered_columns(self, dataset: xr.Dataset) -> xr.Dataset:
        """If `order=` names `s`, the variables `s_1`, `s_2`... become one array."""
        for name in [name for name in self._orders if name not in dataset.data_vars]:
            pattern, width = re.escape(str(name)) + r"[_. -]?\[?([0-9]+)\]?", len(self._orders[name].columns)
            found = {int(m[1]): m[0] for x in dataset.data_vars if (m := re.fullmatch(pattern, str(x)))}
            sources = [found[number] for number in sorted(found)]
            parts = [dataset.variables[source] for source in sources]
            is_count = sorted(found) in (list(range(width)), list(range(1, width + 1)))
            if not is_count or len({(x.dims, recorded_unit(x.attrs)) for x in parts}) > 1:
                hint = did_you_mean(str(name), list(map(str, dataset.data_vars)))
                raise ValueError(
                    f"order= names {name!r}, but {self._path} has no such array, nor {width} columns "
                    f"{name}_1, {name}_2... with the same axes and unit.{hint}"
                )
            array = _joined(parts, {f"component_{width}": width}, parts[0].ndim)
            dataset = _replaced(dataset, [_Field(name, "_array", array, sources)], ())
        return dataset

    def _with_typed_arrays(self, dataset: xr.Dataset) -> xr.Dataset:
        typed = typed_arrays(self._path, dataset, self._orders or self._order, self._shears)
        typed = {name: x for name, x in typed.items() if _has_our_order(dataset, x.dims)}
        if not typed:
            return dataset
        plain = {dataset.variables[name].dims[-1] for name in typed}
        variables = {name: typed.get(str(name), x) for name, x in dataset.variables.items()}
        plain -= {dim for name, x in variables.items() if name not in plain for dim in x.dims}
        return _with_variables(dataset, {name: x for name, x in variables.items() if name not in plain})

    def _typed_sets(self, dataset: xr.Dataset, scalars: dict[str, xr.Variable]) -> list[_Field]:
        # A file from `save` may hold the ungathered columns of a table of Mandel stresses.
        plain = "none" if FORMAT_ATTR in dataset.attrs else self._format.plain_shears
        by_axes: dict[tuple[Any, ...], dict[str, str]] = {}
        for name, variable in scalars.items():
            stored, kind = _stored_as(name, variable)
            by_axes.setdefault((kind, *variable.dims), {})[stored] = name
        longest = max([len(stored) for names in by_axes.values() for stored in names], default=0)
        sets: list[tuple[ComponentSet, list[str]]] = []
        for (kind, *dims), names in by_axes.items():
            is_plane = kind != "_mesh" and "node" in dims and mesh_dimension(dataset) == 2
            found = find_sets(list(names), is_plane)
            found = [x for x in found if _has_our_order(dataset, TYPES[x.kind].BASE_DIMS)]
            sets += [(x, [names[name] for name in x.members]) for x in found if not self._is_cut(x, longest)]
            used = {stored for x in found for stored in x.members}
            self._shears.refuse_incomplete(self._path, stray_shears([x for x in names if x not in used]))
        # Sets with one stem are one tensor to `shear=`, so it has a default scaling only if all of them do.
        defaults: dict[str, str | None] = {}
        for one in [one for one, _ in sets if one.kind in WITH_SHEARS]:
            stem = _without_point(one.stem)
            defaults[stem] = defaults.get(stem, "tensor") and _usual_shear(one, plain)
        factors, fields = self._shears.factors(defaults), []
        for one, sources in sets:
            factor = factors.get(_without_point(one.stem)) if one.kind in WITH_SHEARS else 1.0
            parts, cls = [scalars[name] for name in sources], TYPES[one.kind]
            if factor is not None and self._is_in_one_unit(one.name, parts):
                if len(parts) == 2:  # a vector in a plane
                    zeros = np.broadcast_to(parts[0].dtype.type(0), parts[0].shape)
                    parts.append(parts[0].copy(deep=False, data=zeros))
                sizes = dict(zip(cls.BASE_DIMS, cls.BASE_SHAPE, strict=True))
                variable = with_plain_shears(_joined(parts, sizes, parts[0].ndim), one.kind, factor)
                fields.append(_Field(one.name, f"_{one.kind}", variable, sources, bool(one.number)))
        return fields

    def _is_cut(self, found: ComponentSet, longest: int) -> bool:
        first = found.members[0]
        if is_cut := self._format.cuts_names and len(first) == longest and bool(_TRUNCATED.fullmatch(first)):
            warn(
                f"{self._path}: {first!r} and its y and z stay Scalars, since they may be xx, yy and zz cut "
                f"to {longest} characters. If they are a vector, use .gather('{first[:-1]}{{vec}}')."
            )
        return is_cut

    def _is_in_one_unit(self, name: str, parts: Sequence[xr.Variable]) -> bool:
        """Whether components share a unit. One may have none, except beside `%` or in a file from `save`."""
        units = [recorded_unit(part.attrs) for part in parts]
        is_strict = "%" in units or any(UNITS_ATTR in part.attrs for part in parts)
        stated = sorted({unit or ONE for unit in units if unit or is_strict})
        if not (is_one := all(same_unit(stated[0], unit) for unit in stated)):
            warn(
                f"{self._path}: the components of {name!r} stay Scalars, since they are in "
                f"{' and '.join(stated)}. Fields.gather(...) converts and joins them."
            )
        return is_one


def _stored_as(name: Hashable, variable: xr.Variable) -> tuple[str, str]:
    stored_as: tuple[str, str] = variable.encoding.get(_STORED_AS, (name, ""))
    return stored_as


def _is_tensor(dims: Collection[Hashable]) -> bool:
    return "sr2" in dims or "r2_i" in dims


def _has_our_order(dataset: xr.Dataset, dims: Sequence[Hashable]) -> bool:
    """Whether each of a type's axes is either absent from the Dataset, or has our labels in our order."""
    ours = base_coords(dims)
    return all(dataset[x].values.tolist() == ours[x].values.tolist() for x in ours if x in dataset.dims)


def _without_point(name: str) -> str:
    """A tensor's name without the prefix of its integration point, as `shear=` names it."""
    point = point_in(name, may_end_in_it=False)
    return point[0] if point else name


def _usual_shear(found: ComponentSet, plain: PlainShears) -> str | None:
    if found.is_lettered and plain != "stresses":
        return "tensor" if plain == "all" else None
    return "tensor" if is_stress(_without_point(found.stem)) else None


def _with_points(fields: list[_Field], base: Collection[Hashable]) -> tuple[list[_Field], int]:
    """Join the fields of integration points 1 to n, and return all fields and n. Only a tensor can set n."""
    families: dict[tuple[Any, ...], list[tuple[int, _Field]]] = {}
    for field in fields:
        dims = field.variable.dims
        point = point_in(field.name, field.may_end_in_point)
        if point and "element" in dims:
            key = (point[0], dims, str(field.variable.attrs.get("units")))
            families.setdefault(key, []).append((point[1], field))
    whole = {
        key: [field for _, field in sorted(family, key=lambda entry: entry[0])]
        for key, family in families.items()
        if sorted([number for number, _ in family]) == list(range(1, len(family) + 1))
    }
    points = max([len(family) for key, family in whole.items() if _is_tensor(key[1])], default=0)
    if points < 2:
        return fields, 0
    joined, used = [], set[int]()
    for (stem, dims, _), family in whole.items():
        if len(family) == points:
            at = len([dim for dim in dims if dim not in base])
            variable = _joined([field.variable for field in family], {POINT_AXIS: points}, at)
            sources = [source for field in family for source in field.sources]
            joined.append(_Field(stem, f"_{POINT_AXIS}", variable, sources))
            used.update(map(id, family))
    return [field for field in fields if id(field) not in used] + joined, points


def _joined(parts: Sequence[xr.Variable], sizes: dict[Any, int], at: int) -> xr.Variable:
    units = next(({"units": part.attrs["units"]} for part in parts if "units" in part.attrs), {})
    joined = stacked(parts, sizes, at, shared_attrs([part.attrs for part in parts]) | units)
    joined.encoding[STEPWISE] = all(map(is_stepwise, parts))
    return joined


def _replaced(dataset: xr.Dataset, new: Sequence[_Field], keep: Collection[str]) -> xr.Dataset:
    """Put each new field in the place of the first of its sources, and resolve clashes of names.

    Within a kind of variables, such as nodal ones, the file's own keep their names. Otherwise the first does.
    """
    owners = {source: field for field in new for source in field.sources}
    kinds: dict[str, dict[int, _Field]] = {}
    for name in map(str, dataset.data_vars):
        stored, kind = _stored_as(name, variable := dataset.variables[name])
        own = [_Field(stored, "", variable, [name])] * (name not in owners or name in keep)
        for field in [owners[name], *own] if name in owners else own:
            kinds.setdefault(kind, {})[id(field)] = field
    taken, fields = [*map(str, (*dataset.coords, *dataset.dims))], []
    for kind, members in kinds.items():
        claims = sorted(members, key=lambda key: (members[key].suffix == "_qp", bool(members[key].suffix)))
        names = distinct_names([members[key][:2] for key in claims], [] if kind else taken)
        granted = dict(zip(claims, names, strict=True))
        fields += [(granted[key], kind, field.variable.copy(deep=False)) for key, field in members.items()]
    return _with_variables(dataset, {**named_apart(fields, taken), **dataset.coords.variables})


def _with_variables(dataset: xr.Dataset, variables: dict[Any, xr.Variable]) -> xr.Dataset:
    """A Dataset like `dataset` but with these variables, and with labels for any new component axes."""
    dims = [dim for variable in variables.values() for dim in variable.dims if dim not in dataset.dims]
    coords = {name: variables.pop(name) for name in dataset.coords if name in variables}
    result = xr.Dataset(variables, coords | base_coords(dims), dataset.attrs)
    result.encoding = dataset.encoding
    return result
